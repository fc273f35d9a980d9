//! One edge of the graph.

use crate::manifest::{Object, ObjectId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WaitEdge {
    /// Any one of these will do. There are several only where labels pick them, and never none.
    pub targets: Vec<ObjectId>,
    pub until: WaitGoal,
    pub hold: Firmness,
    pub via: Via,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitGoal {
    Exists,
    /// Ready, or for a Job complete.
    Ready,
}

/// Whether the wait keeps its object from becoming ready, or finishing. Ordered from the firmest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Firmness {
    Certain,
    /// The script may take another path, or give up and carry on.
    Likely,
    /// The object counts as ready meanwhile: it is a CronJob, has no replicas, or has no probe.
    Never,
}

/// How the wait is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Via {
    Reference,
    Annotation,
    Entrypoint,
    WaitFor,
    Kubectl,
    Network,
    Selector,
    /// No manifest defines the object, but a script of the target, or its operator, creates it.
    Maker,
}

impl WaitEdge {
    pub(super) fn on(target: ObjectId, until: WaitGoal, via: Via) -> Self {
        Self { targets: vec![target], until, hold: Firmness::Certain, via }
    }

    pub(super) fn on_any<'a>(objects: impl IntoIterator<Item = &'a Object>, until: WaitGoal, via: Via) -> Option<Self> {
        let targets: Vec<_> = objects.into_iter().map(Object::id).collect();
        (!targets.is_empty()).then_some(Self { targets, until, hold: Firmness::Certain, via })
    }
}
