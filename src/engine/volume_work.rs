//! The work on volumes that a preview hands to a run. Everything here that writes holds the guards' [`Cleared`] for it.

use crate::guard::Cleared;
use crate::manifest::{Object, ObjectId, Size};
use crate::plan::NewCheckpoint;
use crate::release::checkpoint::{Checkpoint, Contents, Transfer};

pub enum VolumeWork {
    /// Stands in for a checkpoint until it is known whether the run changes anything.
    Undecided(NewCheckpoint),
    Take(Box<Take>),
    Transfer(Box<TransferWork>),
    /// Removes what an earlier run left, and starts what it stopped.
    Recover(Leftovers, Vec<Cleared>),
    /// Starts workloads that have stayed stopped until their manifests were applied.
    StartApplied(Vec<Cleared>),
    /// Removes the record of a swap.
    EndTransfer,
    /// Raises the requests of a StatefulSet's PVCs. Those of any other are raised by its manifest.
    Grow(Vec<(Cleared, Size)>),
    AwaitGrowth(Vec<(ObjectId, Size)>),
    /// Deletes the records of these checkpoints, once the objects that hold their data have gone.
    Forget(Vec<(String, Vec<ObjectId>)>),
}

/// An object that is made for a checkpoint or a copy.
#[derive(Clone)]
pub struct Made {
    pub cleared: Cleared,
    pub object: Object,
}

/// One stage on the way from some data to a volume or snapshot that holds the same.
#[derive(Clone)]
pub enum Filling {
    Snapshot(Made),
    /// The pod only makes the scheduler choose a node, for which a class may wait.
    FromSnapshot {
        snapshot: ObjectId,
        pvc: Made,
        pod: Made,
    },
    /// The `probe` runs before any workload stops, and finds most of what would make the copy fail.
    Copy {
        source: ObjectId,
        pvc: Made,
        pod: Made,
        probe: Option<Made>,
    },
}

/// What runs that were cut short have left, and no one needs.
#[derive(Clone, Default)]
pub struct Leftovers {
    pub objects: Vec<Cleared>,
    pub checkpoints: Vec<String>,
}

/// What has to stop so that some PVCs stand still.
#[derive(Clone, Default)]
pub struct Standstill {
    pub pvcs: Vec<ObjectId>,
    pub workloads: Vec<Cleared>,
}

pub struct Take {
    pub leftovers: Leftovers,
    pub record: (Checkpoint, Contents),
    pub standstill: Standstill,
    pub stays_stopped: bool,
    pub fillings: Vec<Filling>,
}

pub struct TransferWork {
    /// `None` for a swap that has begun.
    pub preparation: Option<SwapPreparation>,
    pub transfer: Transfer,
    pub standstill: Standstill,
    /// For the outgoing volumes, and once they are known the incoming ones, in the order of the transfer's.
    pub handovers: Vec<Cleared>,
    pub keys: Vec<Cleared>,
    /// The deletions of the finished pods that would keep an outgoing PVC from going.
    pub finished_pods: Vec<Cleared>,
    /// The stopped workloads that no later step applies or prunes.
    pub to_start: Vec<Cleared>,
}

pub struct SwapPreparation {
    pub leftovers: Leftovers,
    /// What the outgoing volumes become.
    pub record: Option<(Checkpoint, Contents)>,
    /// For each incoming volume, its stages. The last leaves it under the PVC that its handover starts from.
    pub fillings: Vec<Vec<Filling>>,
    /// Whether the sources are in use, so that the workloads stop before the copies and not after them.
    pub copies_live_data: bool,
}

impl Filling {
    pub fn made(&self) -> Vec<&Made> {
        match self {
            Self::Snapshot(snapshot) => vec![snapshot],
            Self::FromSnapshot { pvc, pod, .. } => vec![pvc, pod],
            Self::Copy { pvc, pod, probe, .. } => [pvc, pod].into_iter().chain(probe).collect(),
        }
    }
}

/// How to leave things as they were, should a step end before its point of no return.
#[derive(Clone)]
pub struct Retreat {
    pub made: Vec<Made>,
    pub workloads: Vec<Cleared>,
}
