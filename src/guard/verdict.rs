//! What a guard can say. A guard that says nothing allows the change.

use crate::manifest::{Object, ObjectId};
use crate::report::{Failure, Finding};
use crate::snapshot::Unknown;

#[derive(Clone, Debug)]
pub enum Verdict {
    /// The change goes ahead, and the user is told this.
    Allow(Notice),
    /// The object is not deleted, for this reason, and the run goes on.
    Keep(String),
    /// Like [`Self::Keep`], because these reads failed.
    KeepUnchecked(Vec<Unknown>),
    /// The run does not start.
    Refuse(Failure),
    /// The change goes ahead with a safeguard.
    Amend(Safeguard),
}

#[derive(Clone, Debug)]
pub enum Notice {
    /// The deletion destroys this data.
    Data(String),
    /// Shown beside the deletion.
    Detail(String),
    /// It needs the user's agreement. The text follows "It".
    Consequence(String),
    /// Like [`Self::Consequence`], for the loss of data inside objects that stay.
    Erasure(String),
    Remark(String),
    Warning(String),
    NotChecked(Vec<Unknown>),
    Finding(Finding),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Safeguard {
    /// The StatefulSet is first set to retain its PVCs.
    RetainPvcs,
    /// The object is deleted without what it owns.
    OrphanDependents,
    /// These PVs, if they are protected, first get back the reclaim policy that they had.
    RestoreReclaimPolicy(Vec<ObjectId>),
    /// This PV is first reserved for the PVC that is about to be created.
    Rebind { pvc: ObjectId, pv: Object },
    /// The PVC's PV is set to `Retain`.
    RetainPv,
    /// The Namespace goes after the records and the lock that are in it.
    GoLast,
    /// The run starts only once these objects have gone.
    AwaitGone(Vec<Object>),
}

impl Verdict {
    /// `None` if nothing is unknown.
    pub fn keep_unless_known(unknown: Vec<Unknown>) -> Option<Self> {
        (!unknown.is_empty()).then_some(Self::KeepUnchecked(unknown))
    }

    /// `None` if nothing is unknown.
    pub fn not_checked(unknown: Vec<Unknown>) -> Option<Self> {
        (!unknown.is_empty()).then_some(Self::Allow(Notice::NotChecked(unknown)))
    }

    /// `None` if nothing is unknown. `doubt` is what the failed reads leave open.
    pub fn refuse_unless_known(unknown: &[Unknown], doubt: impl FnOnce() -> String) -> Option<Self> {
        let failure = || Failure::refused(format!("{}: {}", doubt(), Unknown::sentences(unknown).join("; ")));
        (!unknown.is_empty()).then(|| {
            Self::Refuse(failure().hint("ask for that RBAC permission, or choose another user with --context or --as"))
        })
    }

    pub fn remark(remark: String) -> Self {
        Self::Allow(Notice::Remark(remark))
    }

    pub fn warn(warning: String) -> Self {
        Self::Allow(Notice::Warning(warning))
    }
}
