//! A ServiceAccount, Secret, ConfigMap, PVC, Role, Namespace or CRD that comes too late.

use super::{Fault, Rule, Scene};
use crate::lint::order::{Cause, Stall};

pub const RULE: Rule =
    Rule { id: "late-dependency", summary: "A hook or step needs an object that the phase creates only later", check };

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    let stalls = scene.stalls.iter().filter(|stall| !stall.is_wait && matches!(stall.cause, Cause::Late(_)));
    stalls.map(Stall::fault).collect()
}
