//! Ordering faults, found without running anything. Pure: a plan in, findings out.

use std::collections::BTreeSet;

use crate::manifest::ObjectId;
use crate::plan::{Phase, Plan};
use crate::report::Finding;

/// What a run knows of its cluster, to rule out false alarms.
#[derive(Debug, Default)]
pub struct Live {
    /// Those of the plan's objects and hooks that exist now.
    pub existing: BTreeSet<ObjectId>,
}

/// Checks one phase just before it runs.
pub fn check_phase(_plan: &Plan, _phase: &Phase, _live: &Live) -> Vec<Finding> {
    Vec::new()
}
