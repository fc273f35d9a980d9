//! What a preview hands to a run. Everything here that writes holds the guards' [`Cleared`] for it.

use std::collections::BTreeMap;
use std::time::Duration;

use secrecy::SecretString;

use crate::cluster::Propagation;
use crate::guard::{Cleared, DeleteMode, Safeguard};
use crate::manifest::managers::{Installers, OwnedSince};
use crate::manifest::{Object, ObjectId};
use crate::plan::{Amendment, DeletePolicy, Exec, Executable, HookEvent, Rotation, StepId, Targets, Until};
use crate::release::StepRecord;
use std::ops::Range;

/// A step, with everything that it will act on worked out.
pub struct Task {
    pub id: StepId,
    pub title: String,
    /// What the journal calls it.
    pub journal_key: String,
    /// Names the step's hooks across runs, though flags may add or drop other steps around it.
    pub key: String,
    pub depth: usize,
    pub delay: Duration,
    pub timeout: Duration,
    pub retries: u32,
    pub course: Course,
    /// For a step of an `on_failure`: the tasks whose failure makes it run.
    pub follows_failure_of: Option<Range<usize>>,
    /// How it stood when the run being resumed stopped.
    pub earlier: Option<StepRecord>,
}

pub enum Course {
    Run(Vec<Work>),
    /// There is nothing to do, for this reason.
    Skip(String),
    /// The run being resumed did it.
    DoneEarlier,
}

/// An effect, worked out against the cluster.
pub enum Work {
    Apply(Writes),
    Delete(Vec<Cleared>),
    Rollout(Rollout),
    /// Earlier steps may change what these targets find, so they are found and judged again at their turn.
    LateRollout {
        targets: Targets,
        replicas: Option<u32>,
    },
    Wait(Targets, Goal),
    RequireAbsent(Targets),
    Hooks(HookSet),
    Exec(Exec),
    Rotate(Box<Rotate>),
    Credentials(Vec<Fill>),
    Protect(Vec<Cleared>),
    Volumes(super::volume_work::VolumeWork),
    Program(Executable),
    Amend(Amendment),
    Repair(ObjectRepair),
}

#[derive(Clone, Debug)]
pub enum Goal {
    /// `insists` keeps waiting for a custom resource that could report a status and does not.
    Ready {
        insists: bool,
    },
    Until(Until),
    /// A Job or Pod has run to its end.
    Completed,
    Gone,
}

#[derive(Default)]
pub struct Writes {
    /// In tiers.
    pub writes: Vec<Write>,
    /// These exist, and `skip_if_exists` leaves them.
    pub skipped: Vec<ObjectId>,
}

/// One object to apply.
#[derive(Clone)]
pub struct Write {
    pub cleared: Cleared,
    pub sending: Sending,
    /// The deletion of the live object, if that cannot be changed in place.
    pub replaces: Option<Cleared>,
    /// The deletions of a StatefulSet's pods that it will not replace by itself.
    pub stuck_pods: Vec<Cleared>,
}

/// How an object is sent.
#[derive(Clone)]
pub struct Sending {
    pub object: Object,
    pub mode: Mode,
    pub force: bool,
    pub installers: Installers,
    /// What must be done first, in order.
    pub preparations: Vec<Preparation>,
}

#[derive(Clone, PartialEq)]
pub enum Mode {
    Apply,
    /// `skip_if_exists`, for an object that was not there at the preview.
    ApplyIfAbsent,
    /// The server said that applying it would change nothing.
    Unchanged,
    /// Server-side apply refuses it, so it is created, or patched three-way with this earlier manifest, as Helm 3 would.
    ClientSide(Option<Object>),
}

#[derive(Clone)]
pub enum Preparation {
    /// Gives the fields that earlier installers wrote in this live object to the field manager that applies.
    MergeManagers(Object),
    /// Removes another release's ownership label.
    Disown,
    /// The server defaults `rollingUpdate`, and then refuses it beside another strategy.
    SwitchStrategy { field: &'static str, to: String },
    /// Keeps the replica count, which an autoscaler now decides, from falling to one.
    HandOverReplicas,
}

pub struct Rollout {
    pub workloads: Vec<RolledOut>,
    /// `None` restarts.
    pub replicas: Option<u32>,
}

pub struct RolledOut {
    pub cleared: Cleared,
    pub stuck_pods: Vec<Cleared>,
}

pub struct HookSet {
    /// `None` for a `run-job` or a custom action.
    pub event: Option<HookEvent>,
    pub hooks: Vec<Launch>,
    /// Whether a hook that is a workload is awaited at the end.
    pub awaits_workloads: bool,
}

/// One hook, ready to send.
pub struct Launch {
    pub cleared: Cleared,
    pub object: Object,
    /// Its name in the records, before any generated suffix.
    pub key: String,
    pub policy: DeletePolicy,
    /// The deletion of what is in its place. `None` if the policy or a guard rules that out.
    pub before: Option<Cleared>,
    /// Its deletion once it has run, likewise.
    pub after: Option<Cleared>,
    /// What is in its place is data, and stays as it is.
    pub is_left_alone: bool,
}

/// The keys that one Secret lacked at the preview. `None` is a value to generate.
pub struct Fill {
    pub cleared: Cleared,
    pub values: BTreeMap<String, Option<SecretString>>,
}

pub enum ObjectRepair {
    DropFinalizers { cleared: Cleared, finalizers: Vec<String> },
    Retain { pv: Cleared, pvc: ObjectId },
    Rebind { pv: Cleared, pvc: Cleared },
}

/// The release's namespace, which holds its lock and records.
pub enum Namespace {
    Present,
    ToCreate(Box<Write>),
    /// Only a delete or a repair can run without it, and then leaves no record.
    Absent,
}

impl Task {
    pub fn works(&self) -> &[Work] {
        if let Course::Run(works) = &self.course { works } else { &[] }
    }

    /// Whether it has nothing to do in a run that succeeds.
    pub fn is_skipped(&self) -> bool {
        !matches!(self.course, Course::Run(_)) || self.follows_failure_of.is_some()
    }

    pub fn deletes(&self) -> bool {
        self.works().iter().any(|work| matches!(work, Work::Delete(_)))
    }

    pub fn runs_code(&self) -> bool {
        self.works().iter().any(Work::runs_code)
    }

    pub fn hook_event(&self) -> Option<HookEvent> {
        self.works().iter().find_map(|work| if let Work::Hooks(hooks) = work { hooks.event } else { None })
    }
}

impl Work {
    /// Whether it runs code of the user's, so that a repeat may do harm and later steps may find anything.
    pub fn runs_code(&self) -> bool {
        match self {
            Self::Hooks(set) => {
                set.hooks.iter().any(|hook| hook.object.pod_template().is_some() || hook.object.is_custom())
            }
            Self::Exec(_) | Self::Rotate(..) | Self::Program(_) => true,
            _ => false,
        }
    }
}

impl Sending {
    pub fn new(object: Object, manager: &'static str) -> Self {
        let installers = Installers::of(&Object::stub(&object.id()), manager, OwnedSince::New);
        Self { object, installers, mode: Mode::Apply, force: false, preparations: Vec::new() }
    }
}

impl Write {
    pub fn new(cleared: Cleared, sending: Sending) -> Self {
        Self { cleared, sending, replaces: None, stuck_pods: Vec::new() }
    }
}

pub fn delete_mode_of(deletion: &Cleared) -> Option<&DeleteMode> {
    deletion.change().as_delete().map(|delete| &delete.mode)
}

pub fn propagation_of(deletion: &Cleared) -> Propagation {
    let orphans =
        delete_mode_of(deletion) == Some(&DeleteMode::Orphaning) || deletion.has(&Safeguard::OrphanDependents);
    if orphans { Propagation::Orphan } else { Propagation::Background }
}

impl From<Work> for Course {
    fn from(work: Work) -> Self {
        Self::Run(vec![work])
    }
}

#[derive(Clone)]
pub struct Rotate {
    pub cleared: Cleared,
    pub rotation: Rotation,
    pub command: Exec,
    /// Whether a chart sets the key, so that a revision has to hold the new value.
    pub is_recorded: bool,
    /// The keys of the release's Secrets that repeat the value.
    pub copies: Vec<(Cleared, String)>,
}
