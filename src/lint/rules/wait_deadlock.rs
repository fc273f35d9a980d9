//! A wait for something that the phase starts only once that wait is over.

use super::{Fault, Rule, Scene};
use crate::lint::order::{Cause, Stall};

pub const RULE: Rule =
    Rule { id: "wait-deadlock", summary: "A workload or Job waits for something that starts only after it", check };

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    let stalls = scene.stalls.iter().filter(|stall| stall.is_wait && matches!(stall.cause, Cause::Late(_)));
    stalls.map(Stall::fault).collect()
}
