//! A policy without `before-hook-creation` can leave an object that blocks the next attempt.

use super::{Fault, Rule, Scene};
use crate::manifest::{Fields, Kind, keys};
use crate::plan::Hook;

pub const RULE: Rule =
    Rule { id: "hook-not-retryable", summary: "A hook is left in the way of its own next run", check };

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    scene.helm_hooks().filter_map(fault).collect()
}

fn fault(hook: &Hook) -> Option<Fault> {
    let (object, policy) = (&hook.object, hook.policy);
    let is_out_of_the_way = policy.before_creation
        || object.has_generated_name()
        || object.int("spec.ttlSecondsAfterFinished") == Some(0)
        // What is meant to last must not be told to delete itself, and Helm never deletes a CRD.
        || object.kind().is_data()
        || object.is_kept()
        || object.kind() == Kind::CustomResourceDefinition;
    let predicate = match (policy.on_success, policy.on_failure || !object.kind().runs_once()) {
        _ if is_out_of_the_way => return None,
        (true, true) => return None,
        (true, false) => "cannot be retried: after a failure it stays, and Helm's next attempt finds it already exists",
        (false, _) => "cannot be run again: it stays, and Helm's next attempt finds it already exists",
    };
    Some(Fault::of(object, predicate, format!("add before-hook-creation to {}", keys::HELM_HOOK_POLICY)))
}
