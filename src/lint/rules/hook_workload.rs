//! A hook is deleted and created again, never updated, which for a workload means an outage.

use super::{Fault, Rule, Scene};
use crate::manifest::keys;
use crate::plan::{Hook, HookEvent};

pub const RULE: Rule =
    Rule { id: "hook-workload", summary: "A workload is a hook, so each upgrade deletes and recreates it", check };

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    let is_recreated = |hook: &&Hook| {
        let on_upgrade =
            hook.events.iter().any(|event| matches!(event, HookEvent::PreUpgrade | HookEvent::PostUpgrade));
        hook.object.kind().is_workload() && on_upgrade && hook.policy.before_creation && !hook.policy.on_success
    };
    let fix = format!("remove {}, so that it gets a rolling update", keys::HELM_HOOK);
    let predicate = "is a hook, so it is deleted and recreated on each upgrade, with all its pods down meanwhile";
    scene.helm_hooks().filter(is_recreated).map(|hook| Fault::of(&hook.object, predicate, &fix)).collect()
}
