//! An object of the release that is not there when it is needed, and will not come.

use super::{Fault, Rule, Scene};
use crate::lint::order::{Cause, Stall};

pub const RULE: Rule = Rule {
    id: "missing-dependency",
    summary: "A hook or step needs an object that is already deleted, or that only another phase creates",
    check,
};

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    let stalls = scene.stalls.iter().filter(|stall| matches!(stall.cause, Cause::Deleted(_) | Cause::Absent));
    stalls.map(Stall::fault).collect()
}
