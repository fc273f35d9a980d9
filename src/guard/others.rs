//! What a release's guards are told of the other releases of its run.

use std::rc::Rc;

use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::plan::ReleaseId;
use crate::snapshot::Answer;
use crate::stack::{Contents, ReleaseLink};

/// What the releases before this one will have done by the time that it starts. A preview that counts on that shows
/// what is to come, and is made again before it is run.
#[derive(Clone, Default)]
pub struct Others {
    pub applied: Vec<Object>,
    pub removed: Vec<ObjectId>,
    pub kept: Vec<ObjectId>,
    /// Whether they start pods, which may register kinds of their own.
    pub starts_pods: bool,
    /// For a release of a stack: all the releases, and this one's index among them.
    pub peers: Option<(Rc<Peers>, usize)>,
    /// The stack that has the release now, if that is not the run's.
    pub holder: Option<HoldingStack>,
    /// For a release that is to be installed: what it was before its stack's file moved or renamed it.
    pub left_behind: Vec<Rc<LeftCopy>>,
}

#[derive(Clone)]
pub struct HoldingStack {
    pub title: String,
    /// It is the run's own stack, in another of its environments.
    pub is_sibling: bool,
}

pub struct LeftCopy {
    pub release: ReleaseId,
    pub context: String,
    /// Less what the new release goes on using.
    pub data: Answer<ObjectId>,
    /// False if it may as well be of another stack with no name, in a folder that is called the same.
    pub is_certain: bool,
}

/// The releases of a run, followed by those of its stack that take no part.
#[derive(Default)]
pub struct Peers {
    pub all: Vec<Peer>,
    /// For each of them, if its source could be read.
    pub contents: Vec<Option<Contents>>,
    pub links: Vec<ReleaseLink>,
}

pub struct Peer {
    pub name: String,
    pub release: ReleaseId,
    pub fate: Fate,
    /// What the stack file says, or else its record.
    pub needs: Vec<ReleaseId>,
    /// Only the record can name a release that has left the file.
    pub recorded_needs: Vec<ReleaseId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Stays,
    Deleted,
    /// It is deleted because it has left the stack file.
    Pruned,
    /// It is not installed.
    Absent,
}

impl Others {
    /// As the preview shows it.
    pub fn own_name(&self) -> &str {
        self.peers.as_ref().and_then(|(peers, own)| peers.all.get(*own)).map_or("the release", |own| &own.name)
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Object> {
        self.applied.iter().filter(|object| object.kind() == Kind::CustomResourceDefinition)
    }

    pub fn has_namespace(&self, name: &str) -> bool {
        self.applied.iter().any(|object| object.kind() == Kind::Namespace && object.name() == name)
    }

    /// Where the group's CRDs are at hand, a kind that is not among them is a slip.
    pub fn may_register(&self, group: &str) -> bool {
        self.starts_pods && group.contains('.') && self.definitions().all(|crd| crd.text("spec.group") != group)
    }
}
