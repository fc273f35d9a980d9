//! Helm never checks a delete policy, and any value switches the default one off.

use super::{Fault, Rule, Scene};
use crate::manifest::keys;
use crate::plan::{DeletePolicy, Hook};
use crate::report::closest;

pub const RULE: Rule =
    Rule { id: "unknown-hook-policy", summary: "A delete policy is unknown, and does nothing", check };

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    scene.hooks().filter_map(fault).collect()
}

fn fault(hook: &Hook) -> Option<Fault> {
    let mut policies = hook.object.annotation(keys::HELM_HOOK_POLICY)?.split(',').map(str::trim);
    let unknown = policies.find(|policy| !DeletePolicy::NAMES.contains(&policy.to_lowercase().as_str()))?;
    let fix = match closest(unknown, DeletePolicy::NAMES) {
        Some(meant) => format!("write {meant:?} for {unknown:?}"),
        None => format!("choose from: {}", DeletePolicy::NAMES.join(", ")),
    };
    let effect = if hook.policy.before_creation { "does nothing" } else { "only turns before-hook-creation off" };
    Some(Fault::of(&hook.object, format!("has the unknown delete policy {unknown:?}, which {effect}"), fix))
}
