//! Whether objects fit together: a Service and its pods, a route and its Service, a certificate and the date.
//!
//! `lint` runs these checks on manifests, and `doctor` on live objects. They differ only in the [`WiringWorld`] they give.

pub mod autoscaler;
pub mod backends;
pub mod certificate;
pub mod eviction;
mod pods;
pub mod ports;
pub mod selection;
#[cfg(test)]
mod tests;

use jiff::Timestamp;

pub use self::autoscaler::target_of;
pub use self::backends::links_of;
pub use self::certificate::is_unreadable_certificate;
pub use self::pods::{Pods, labels_of};
use crate::manifest::waits::made_for;
use crate::manifest::{Kind, Object, ObjectId};
use crate::report::Severity;

/// What a check says of itself, as a rule of `lint` and as one of `doctor`.
pub struct WiringRule {
    pub id: &'static str,
    pub summary: &'static str,
    pub why: &'static str,
    pub lint_details: &'static str,
    pub lint_example: &'static str,
    pub doctor_details: &'static str,
    pub doctor_example: &'static str,
}

pub type WiringCheck = fn(&Object, &WiringWorld<'_>) -> Vec<Flaw>;

pub enum ObjectPresence {
    Found(Object),
    Absent,
    Unknown,
}

pub struct WiringWorld<'a> {
    /// The objects of the release.
    pub release: &'a [&'a Object],
    pub pods: &'a Pods<'a>,
    pub find: &'a dyn Fn(&ObjectId) -> ObjectPresence,
    /// If not, it is made of manifests, and others may supply what it lacks.
    pub is_live: bool,
    pub now: Timestamp,
}

pub struct Flaw {
    /// In a cluster. `lint` lowers it.
    pub severity: Severity,
    /// What follows the object's name in a sentence.
    pub predicate: String,
    pub evidence: Vec<String>,
    pub advice: String,
    /// The object that is not there, if that is the flaw.
    pub lacks: Option<ObjectId>,
    /// In manifests, it is more often than not supplied by someone else.
    pub is_often_supplied: bool,
}

impl Flaw {
    fn new(severity: Severity, predicate: String, advice: impl Into<String>) -> Self {
        Self { severity, predicate, evidence: Vec::new(), advice: advice.into(), lacks: None, is_often_supplied: false }
    }

    fn evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }
}

impl WiringWorld<'_> {
    fn found(&self, id: &ObjectId) -> Option<Object> {
        if let ObjectPresence::Found(object) = (self.find)(id) { Some(object) } else { None }
    }

    fn lacks(&self, id: &ObjectId) -> bool {
        matches!((self.find)(id), ObjectPresence::Absent)
    }

    /// How a sentence says that something is absent.
    fn absence(&self) -> &'static str {
        if self.is_live { "does not exist" } else { "the release does not define" }
    }

    /// `service/db`, or as lint names objects, `Service/db`.
    fn name(&self, id: &ObjectId, from: &Object) -> String {
        if self.is_live { id.seen_from(from.namespace().unwrap_or_default()) } else { id.to_string() }
    }
}

fn is(object: &Object, group: &str, kind: &str) -> bool {
    object.kind_name() == kind && object.group() == group
}

/// Whether a check reads more of such an object than its metadata.
pub fn is_checked(object: &Object) -> bool {
    object.kind() == Kind::Service
        || certificate::holds_certificate(object)
        || is(object, "policy", "PodDisruptionBudget")
        || target_of(object).is_some()
        || backends::is_router(object)
        || made_for(object).is_some()
}

/// The other objects that the checks of this one look for.
pub fn needs_of(object: &Object) -> Vec<ObjectId> {
    let links = links_of(object).into_iter().map(|link| link.target);
    links.chain(target_of(object)).chain(certificate::mounted_secrets(object)).chain(made_for(object)).collect()
}
