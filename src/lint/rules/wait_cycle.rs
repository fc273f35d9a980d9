//! Waits that lead back to where they began.

use super::{Fault, Rule, Scene};
use crate::lint::order::{Cause, Stall};

pub const RULE: Rule =
    Rule { id: "wait-cycle", summary: "Objects wait for each other, so no order can start them", check };

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    scene.stalls.iter().filter(|stall| stall.cause == Cause::Cycle).map(Stall::fault).collect()
}
