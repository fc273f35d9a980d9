//! Argo CD's annotations, which count in manifests and kustomizations. A chart runs as it does under Helm.

use itertools::Itertools;

use super::{Bundle, Hook, HookEvent, ReleaseOperation, Sorted, SourceKind};
use crate::manifest::{Fields, Object, keys};

pub const HOOK: &str = "argocd.argoproj.io/hook";
const DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";

/// The hooks that have no Helm event to stand for them.
#[derive(Clone, Copy, Debug)]
pub enum SyncMoment {
    /// With the objects of its wave.
    Sync,
    /// After a deployment has failed.
    SyncFail,
}

impl SourceKind {
    pub fn follows_argo(self) -> bool {
        matches!(self, Self::Manifests | Self::Kustomization)
    }
}

pub fn wave(object: &Object) -> i64 {
    object.annotation(SYNC_WAVE).and_then(|wave| wave.trim().parse().ok()).unwrap_or(0)
}

/// `option` is such as `Prune=false`.
pub fn has_sync_option(object: &Object, option: &str) -> bool {
    object.listed(SYNC_OPTIONS).contains(option)
}

/// Takes Argo CD's hooks out of `objects`, and sorts the rest as Helm would.
pub fn sort(objects: Vec<Object>) -> Sorted {
    let (own, rest): (Vec<_>, Vec<_>) = objects.into_iter().partition(|object| object.listed(HOOK).next().is_some());
    let mut sorted = Sorted::of(rest);
    for object in own {
        match as_hook(&object) {
            Ok(Some(hook)) => sorted.hooks.push(hook),
            Ok(None) => sorted.ignored.push(object),
            Err(unknown) => {
                sorted.warnings.push(format!("{} is left out: Argo CD has no hook `{unknown}`", object.id()));
                sorted.ignored.push(object);
            }
        }
    }
    let is_garbled = |object: &&Object| {
        object
            .at("metadata.annotations")
            .get(SYNC_WAVE)
            .is_some_and(|wave| wave.as_str().is_none_or(|wave| wave.trim().parse::<i64>().is_err()))
    };
    let garbled = sorted.objects.iter().chain(sorted.hooks.iter().map(|hook| &hook.object)).filter(is_garbled);
    let warnings: Vec<_> = garbled
        .map(|object| format!("the sync-wave of {} is not a whole number in quotes, so it counts as 0", object.id()))
        .collect();
    sorted.warnings.extend(warnings);
    sorted
}

/// `None` for one that is to be skipped.
fn as_hook(object: &Object) -> Result<Option<Hook>, String> {
    let mut events = Vec::new();
    for name in object.listed(HOOK) {
        match name {
            "PreSync" => events.extend(ReleaseOperation::ALL.map(|operation| operation.events()[0])),
            "PostSync" => events.extend(ReleaseOperation::ALL.map(|operation| operation.events()[1])),
            "PreDelete" => events.push(HookEvent::PreDelete),
            "PostDelete" => events.push(HookEvent::PostDelete),
            "Sync" | "SyncFail" => {}
            "Skip" => return Ok(None),
            unknown => return Err(unknown.to_owned()),
        }
    }
    let helms = |name| match name {
        "BeforeHookCreation" => Some("before-hook-creation"),
        "HookSucceeded" => Some("hook-succeeded"),
        "HookFailed" => Some("hook-failed"),
        _ => None,
    };
    // In Helm's words, which are those that a record keeps.
    let (policies, mut object) = (object.listed(DELETE_POLICY).filter_map(helms).join(","), object.clone());
    if !policies.is_empty() {
        object.set_annotation(keys::HELM_HOOK_POLICY, &policies);
    }
    let (wave, hook) = (object.annotation(SYNC_WAVE).map(|_| wave(&object)), Hook::new(object, events));
    Ok(Some(Hook { weight: wave.unwrap_or(hook.weight), ..hook }))
}

/// In the order that they run.
pub fn hooks_at(bundle: &Bundle, moment: SyncMoment) -> Vec<Hook> {
    let name = if let SyncMoment::Sync = moment { "Sync" } else { "SyncFail" };
    let is_meant = |hook: &&Hook| bundle.source.kind.follows_argo() && hook.object.listed(HOOK).contains(name);
    super::in_run_order(bundle.hooks.iter().filter(is_meant))
}

#[cfg(test)]
mod tests {
    use crate::plan::{Bundle, Derivation, Plan, Step};

    fn titles(annotations: &[&str], phase: &str) -> Vec<String> {
        let object = |(index, annotations)| {
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{index}, annotations: {{{annotations}}}}}}}")
        };
        let text = annotations
            .iter()
            .enumerate()
            .map(object)
            .collect::<Vec<_>>()
            .join("\n---\n")
            .replace("a/", "argocd.argoproj.io/");
        let plan = Plan::new(Bundle::fixture(&text), Derivation::default());
        plan.phase(phase).unwrap().in_order().into_iter().map(Step::title).collect()
    }

    #[test]
    fn waves_are_applied_and_awaited_in_order_between_the_hooks() {
        let objects = [
            "a/sync-wave: '1'",
            "a/sync-wave: '-1'",
            "a/hook: Sync",
            "a/hook: PreSync",
            "a/hook: PostSync",
            "a/hook: Skip",
            "a/hook: PostDelete",
        ];
        let expected = [
            "pre-install 1 hook",
            "apply configmap/c1",
            "wait-ready configmap/c1",
            "sync 1 hook",
            "apply configmap/c0",
            "wait-ready configmap/c0",
            "post-install 1 hook",
        ];
        assert_eq!(titles(&objects, "init"), expected);
        assert_eq!(
            titles(&objects, "delete"),
            ["delete configmap/c0, configmap/c1", "post-delete 1 hook", "clean-hooks"]
        );
    }
}
