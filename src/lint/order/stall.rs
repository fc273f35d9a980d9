//! A point at which a phase cannot go on, and how to say why.

use std::fmt;

use super::timeline::PhaseStage;
use crate::lint::fault::Fault;
use crate::manifest::{Kind, Object, ObjectId};
use crate::report::Severity;

#[derive(Clone, Debug)]
pub struct Stall {
    /// `None` if it is a step that needs something.
    pub waiter: Option<Object>,
    pub stage: PhaseStage,
    /// The objects between the waiter and the blocker. A long chain keeps only its first few.
    pub through: Vec<ObjectId>,
    pub blocker: ObjectId,
    /// What else the last in the chain lacks for the same kind of cause.
    pub also: Vec<ObjectId>,
    pub cause: StallCause,
    /// The last link is a wait in a script or an annotation, and not a reference.
    pub is_wait: bool,
    pub verdict: StallVerdict,
    pub phase: String,
    pub fix: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StallCause {
    /// The blocker is created at a later stage.
    Late(PhaseStage),
    Deleted(PhaseStage),
    /// The release defines the blocker, but this phase neither finds nor creates it.
    Absent,
    /// The blocker waits, in the end, for itself.
    Cycle,
}

/// Ordered from the most severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum StallVerdict {
    Certain,
    /// It rests on a wait that may give up, or on pods that may not be replaced.
    Likely,
    /// Our order gets past it, and Helm's does not.
    HelmOnly,
}

impl Stall {
    pub fn waiter_id(&self) -> Option<ObjectId> {
        self.waiter.as_ref().map(Object::id)
    }

    pub fn blockers(&self) -> impl Iterator<Item = &ObjectId> {
        [&self.blocker].into_iter().chain(&self.also)
    }

    pub fn fault(&self) -> Fault {
        let severity = if self.verdict == StallVerdict::Certain { Severity::Error } else { Severity::Warning };
        let step = if let PhaseStage::Step { origin, .. } = &self.stage { origin.clone() } else { None };
        let location = self.waiter.as_ref().and_then(|waiter| waiter.origin.clone()).or(step);
        Fault { subject: self.waiter.clone(), ..Fault::at(location, self.to_string(), &self.fix) }
            .severity(severity)
            .involving(self.through.iter().chain(self.blockers()).cloned())
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let waiter = self.waiter_id().map_or_else(|| self.stage.to_string(), |id| id.to_string());
        write!(f, "{waiter}")?;
        self.through.iter().try_for_each(|link| write!(f, " waits for {link}, which"))?;
        write!(f, " {} {}", if self.is_wait { "waits for" } else { "needs" }, self.blocker)?;
        let end = match &self.waiter {
            Some(waiter) if waiter.kind().runs_once() => "has finished",
            _ => "is ready",
        };
        match &self.cause {
            StallCause::Late(_) if self.is_wait => write!(f, ", which starts only after {waiter} {end}"),
            StallCause::Late(stage) if *stage == self.stage => write!(f, ", which comes later in {stage}"),
            StallCause::Late(stage) => write!(f, ", which is created only later, by {stage}"),
            StallCause::Deleted(PhaseStage::Hooks(event)) => {
                write!(f, ", which its policy deletes after the {event} hooks")
            }
            StallCause::Deleted(PhaseStage::Main) => write!(f, ", which has already been deleted with the release"),
            StallCause::Deleted(stage) => write!(f, ", which {stage} has already deleted"),
            StallCause::Absent => write!(f, ", which is not there and which this phase does not create"),
            StallCause::Cycle => write!(f, ", closing a cycle"),
        }?;
        match self.verdict {
            StallVerdict::Certain => write!(f, ", so `{}` cannot finish", self.phase),
            StallVerdict::Likely => write!(f, ", so `{}` may not finish", self.phase),
            StallVerdict::HelmOnly if self.stage == PhaseStage::Main => {
                let is_job = self.waiter.as_ref().is_some_and(|waiter| waiter.kind() == Kind::Job);
                let flag = if is_job { "--wait --wait-for-jobs" } else { "--wait" };
                write!(f, ". `--wait auto` gets past this, but `helm {flag}` hangs")
            }
            StallVerdict::HelmOnly => write!(f, " when Helm runs `{}`", self.phase),
        }
    }
}
