//! One write or deletion, resolved to a named object. Nothing reaches the cluster that was not one of these first.

use crate::manifest::{Kind, Object, ObjectId};
use crate::release::checkpoint::Handover;
use crate::snapshot::{Link, Unknown};

#[derive(Clone, Debug)]
pub struct Change {
    pub id: ObjectId,
    /// As it is now, with its UID. `None` if it does not exist, or an earlier change deletes it.
    pub live: Option<Object>,
    pub operation: Operation,
}

#[derive(Clone, Debug)]
pub enum Operation {
    Delete(Delete),
    Apply(Apply),
    Rollout(RolloutChange),
    /// Adds keys to a Secret. These are the ones whose values are generated.
    FillSecret {
        generated: Vec<String>,
    },
    /// Brings a CRD of a chart's `crds/` up to this manifest.
    UpdateCrd(Object),
    /// Gives this key of a Secret a new value.
    Rotate {
        key: String,
    },
    /// Marks a PVC or a PV as protected.
    Protect,
    /// Reserves a released PV for a PVC.
    Rebind,
    /// Creates the release's namespace, which no manifest defines.
    CreateNamespace,
    /// A part of a checkpoint, or of moving data to another volume.
    Volume(VolumeChange),
}

#[derive(Clone, Debug)]
pub enum VolumeChange {
    /// Reads a PVC into a snapshot or a copy. If it `stops`, nothing may write to it meanwhile.
    Capture {
        stops: bool,
    },
    /// Raises a PVC's request.
    Grow,
    /// Deletes a PVC, and gives its PV to a new one.
    HandOver {
        pv: ObjectId,
        to: ObjectId,
    },
    /// Stops a workload, and starts it again.
    Stop,
    Start,
    /// Gives a Secret the values that open the incoming data.
    Keys,
    /// Creates a snapshot, a PVC or a pod, and deletes it again unless it becomes part of a checkpoint.
    Scratch,
}

#[derive(Clone, Debug)]
pub struct Delete {
    /// As the earlier changes will leave it. For one that the run itself makes, its manifest.
    pub object: Object,
    pub cause: Cause,
    pub mode: DeleteMode,
    /// What is created in its place.
    pub successor: Option<Object>,
    /// Why it is not known whether the object exists.
    pub unread: Option<Unknown>,
}

/// Why an object is up for deletion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A `delete` step names it.
    Named,
    /// A `recreate` step names it.
    Recreated,
    /// An immutable field of it changes.
    Replaced,
    /// The release's records have it, and the release no longer does.
    Recorded,
    /// It is the release's data, or the password to that.
    Purged,
    /// It is a hook that is about to be created again.
    BeforeHook,
    /// It is a hook whose policy deletes it once it has run.
    AfterHook,
    /// It is a hook of a release that is being deleted, or a Job in the way of a PVC.
    LeftoverHook,
    /// `doctor` or `hooks clean` found it, and has settled whose it is.
    Found,
    /// Like [`Self::Found`], and the user picked it in full knowledge of its state.
    Picked,
    /// It is a pod that its StatefulSet would never replace.
    StuckPod,
    /// The cluster deletes it because of a change to another object.
    Along { with: ObjectId, link: Link },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeleteMode {
    WithDependents,
    /// What it owns stays.
    Orphaning,
    /// It is being deleted already, and these finalizers are taken off.
    DroppingFinalizers(Vec<String>),
    /// It is a released PV, and is left to the reclaim policy that it first had.
    Reclaiming,
}

#[derive(Clone, Debug)]
pub struct Apply {
    /// As it will be sent.
    pub wanted: Object,
    /// For a workload that exists and keeps its pods: what the server will make of it.
    pub after: Option<Object>,
    /// What the dry run ran into.
    pub obstacle: Option<Obstacle>,
    pub is_hook: bool,
}

#[derive(Clone, Debug)]
pub enum Obstacle {
    /// Each field, and the other field manager that has it.
    Conflict(Vec<(String, String)>),
    /// Another Service has a node port that it asks for.
    NodePortTaken,
    Immutable {
        fields: Vec<String>,
        leaves_pods: bool,
    },
}

#[derive(Clone, Debug)]
pub struct RolloutChange {
    /// As the earlier changes will leave it.
    pub before: Object,
    /// `None` restarts it.
    pub replicas: Option<u32>,
    /// A file names it, where otherwise a query found it.
    pub is_from_file: bool,
}

impl Change {
    /// `live` is the PVC that still has the PV, if any.
    pub fn of_handover(handover: &Handover, live: Option<Object>) -> Self {
        let change = VolumeChange::HandOver { pv: Kind::PersistentVolume.global(&handover.pv), to: handover.to.id() };
        Self { id: handover.from.id(), live, operation: Operation::Volume(change) }
    }

    pub fn as_delete(&self) -> Option<&Delete> {
        if let Operation::Delete(delete) = &self.operation { Some(delete) } else { None }
    }

    pub fn as_apply(&self) -> Option<&Apply> {
        if let Operation::Apply(apply) = &self.operation { Some(apply) } else { None }
    }
}

impl Apply {
    pub fn new(wanted: Object) -> Self {
        Self { wanted, after: None, obstacle: None, is_hook: false }
    }
}

impl RolloutChange {
    pub fn after(&self) -> Object {
        let mut after = self.before.clone();
        self.replicas.into_iter().for_each(|replicas| after.set(&["spec", "replicas"], replicas));
        after
    }
}

impl Cause {
    /// Whether leaving the object would not be what was asked for, so that data stops the run and is not just kept.
    pub fn insists(&self) -> bool {
        matches!(self, Self::Named | Self::Recreated | Self::Picked | Self::StuckPod | Self::Along { .. })
    }

    /// Whether an object of the same name takes its place at once.
    pub fn has_successor(&self) -> bool {
        matches!(self, Self::Recreated | Self::Replaced | Self::BeforeHook)
    }

    /// Whether the run can go on if the object stays.
    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Named | Self::Recorded | Self::Purged | Self::LeftoverHook | Self::Found)
    }

    pub fn is_hook_policy(&self) -> bool {
        matches!(self, Self::BeforeHook | Self::AfterHook)
    }

    /// Whether it goes with the Namespace or CRD that holds it, whose verdict as data covers its own.
    pub fn is_contained(&self) -> bool {
        matches!(self, Self::Along { link: Link::Content | Link::Instance, .. })
    }
}
