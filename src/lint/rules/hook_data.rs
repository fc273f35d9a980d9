//! Delete policies apply to PVCs, PVs and Namespaces too, whatever `resource-policy` says.

use super::{Fault, Rule, Scene};
use crate::manifest::data::DataRisk;
use crate::manifest::keys;
use crate::plan::{Hook, HookEvent};

pub const RULE: Rule = Rule { id: "hook-data", summary: "A hook is data, which its delete policy destroys", check };

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    let is_data = |hook: &&Hook| DataRisk::of(&hook.object).is_some() && hook.events != [HookEvent::Test];
    let fault = |hook: &Hook| {
        let policy = hook.policy.names().into_iter().next()?;
        let predicate = format!("is data, and as a hook with the policy {policy} Helm deletes it with all it holds");
        Some(Fault::of(
            &hook.object,
            predicate,
            format!("remove {}, so that it is an ordinary object", keys::HELM_HOOK),
        ))
    };
    scene.hooks().filter(is_data).filter_map(fault).collect()
}
