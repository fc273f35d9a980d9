//! The repairs that `doctor` makes. No plan file can name them.

use crate::manifest::{Object, ObjectId};

#[derive(Clone, Debug)]
pub enum Repair {
    /// Changes the release's record, and nothing else.
    Record(Amendment),
    /// Lets a deleted object go without waiting for the controllers of these finalizers.
    DropFinalizers { object: Object, finalizers: Vec<String> },
    /// Makes a PV outlive its PVC.
    Retain { pvc: ObjectId, pv: Object },
    /// Reserves a released PV for the PVC of this name.
    Rebind { pvc: ObjectId, pv: Object },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Amendment {
    /// A pending revision becomes failed.
    Fail,
    /// Like [`Self::Fail`], on the way to another run.
    TakeOver,
    /// A revision whose remaining steps have been run becomes deployed.
    Complete,
    /// A release whose uninstall stopped stands as it did before.
    Reinstate,
    MoveApis(Vec<ApiMove>),
}

/// A kind at an API version that is no longer served.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ApiMove {
    pub kind: String,
    pub from: String,
    /// `None` if the kind is gone altogether.
    pub to: Option<String>,
}

impl Repair {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Record(Amendment::Fail | Amendment::TakeOver) => "mark-failed",
            Self::Record(Amendment::Complete) => "mark-deployed",
            Self::Record(Amendment::Reinstate) => "reinstate",
            Self::Record(Amendment::MoveApis(_)) => "rewrite-record",
            Self::DropFinalizers { .. } => "remove-finalizers",
            Self::Retain { .. } => "retain",
            Self::Rebind { .. } => "rebind",
        }
    }
}

impl ApiMove {
    pub fn covers(&self, object: &Object) -> bool {
        (object.kind_name(), object.api_version()) == (&self.kind, &self.from)
    }
}
