//! `helm.sh/resource-policy: keep`.

use super::{Check, Guard};
use crate::guard::change::{Cause, Change};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::Object;
use crate::manifest::data::DataRisk;
use crate::manifest::keys;

pub const GUARD: Guard = Guard {
    name: "resource-policy",
    rule: "An object with `helm.sh/resource-policy: keep` is never deleted. As in Helm, a hook's own delete \
           policy comes first, unless the hook is data.",
    if_unknown: "",
    flags: &[],
    check: Check::Change(check),
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Some(delete) = change.as_delete() else { return Vec::new() };
    let follows_own_policy = delete.cause.is_hook_policy()
        && DataRisk::of(&delete.object).is_none()
        && change.live.as_ref().is_none_or(|live| scene.is_leftover_hook(live));
    let is_listed = matches!(delete.cause, Cause::Named | Cause::Recreated | Cause::Replaced | Cause::Recorded);
    let manifest = is_listed.then(|| scene.facts.manifests().get(&change.id)).flatten();
    let is_kept =
        !follows_own_policy && [&delete.object].into_iter().chain(&change.live).chain(manifest).any(Object::is_kept);
    Vec::from_iter(is_kept.then(|| Verdict::Keep(format!("{} is keep", keys::HELM_RESOURCE_POLICY))))
}
