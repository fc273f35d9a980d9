//! `apply`: server-side, concurrent, in tiers.

mod candidate;
mod check;
mod fields;
mod forecast;
mod preview;
mod refusal;
mod run;

pub use fields::{is_within, overlay, sendable};
pub use preview::{check_owners, preview, preview_crds};
pub use run::{await_definitions, put, run};

use super::Doomed;
use crate::manifest::{Object, ObjectId};

/// One object to apply, and how.
#[derive(Clone)]
pub struct Write {
    /// As it will be sent.
    pub object: Object,
    mode: Mode,
    force: bool,
    /// What must be done first, in order.
    preparations: Vec<Preparation>,
    /// The live object, if it cannot be changed in place and so goes first.
    replaces: Option<Doomed>,
    /// A StatefulSet's pods that it will not replace by itself.
    stuck_pods: Vec<Doomed>,
}

#[derive(Clone, PartialEq)]
enum Mode {
    Apply,
    /// `skip_if_exists`, for an object that was not there at the preview.
    ApplyIfAbsent,
    /// It exists, and `skip_if_exists` leaves it.
    Skip,
    /// The server said that applying it would change nothing.
    Unchanged,
    /// Server-side apply refuses it, so it is created, or patched from this earlier manifest, as Helm 3 would.
    ClientSide(Option<Object>),
}

#[derive(Clone)]
enum Preparation {
    /// Gives the fields that Helm 3 wrote to the applying manager of the same name.
    Fold(Object),
    /// Removes another release's stamp.
    Unstamp,
    /// The server defaults `rollingUpdate`, and then refuses it beside another strategy.
    SwitchStrategy { field: &'static str, to: String },
    /// Keeps the replica count, which an autoscaler now decides, from falling to one.
    HandOverReplicas,
    /// Frees this retained volume for the claim.
    Rebind { claim: ObjectId, volume: Object },
}

impl Write {
    pub fn new(object: Object) -> Self {
        Self {
            object,
            mode: Mode::Apply,
            force: false,
            preparations: Vec::new(),
            replaces: None,
            stuck_pods: Vec::new(),
        }
    }
}
