use super::data::PURGE;
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Cause, Change};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::data::DataRisk;
use crate::manifest::keys;
use crate::plan::{Intent, argo};

pub const GUARD: Guard = Guard {
    name: "resource-policy",
    summary: "An object with `helm.sh/resource-policy` is not deleted, except by its own hook delete policy",
    doc: DOC,
    if_unknown: "",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The annotation holds against a step, a prune, an uninstall and `--purge`. Any value counts, as it does in Helm's
uninstall. As in Helm, a hook's own delete policy still deletes the hook, unless the hook is data.

In plain manifests, Argo CD's sync options `Prune=false` and `Delete=false` are honoured too. `Prune=confirm` and
`Delete=confirm` keep the object unless `--purge` is given.",
    why: "
Chart authors put this annotation on objects that must outlive the release, such as PVCs and CRDs.",
    example: r#"
`run delete --purge` leaves this PVC, and lists it under "Keeps".

```yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  annotations: {helm.sh/resource-policy: keep}
```"#,
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Some(delete) = change.as_delete() else { return Vec::new() };
    let follows_own_policy = delete.cause.is_hook_policy()
        && DataRisk::of(&delete.object).is_none()
        && change.live.as_ref().is_none_or(|live| scene.is_leftover_hook(live));
    let is_listed = matches!(delete.cause, Cause::Named | Cause::Recreated | Cause::Replaced | Cause::Recorded);
    let manifest = is_listed.then(|| scene.facts.manifests().get(&change.id)).flatten();
    let forms = || [&delete.object].into_iter().chain(&change.live).chain(manifest);
    if !follows_own_policy && let Some(policy) = forms().find_map(|form| form.annotation(keys::HELM_RESOURCE_POLICY)) {
        let policy = if policy.trim().is_empty() { "empty" } else { policy.trim() };
        return vec![Verdict::Keep(format!("{} is {policy}", keys::HELM_RESOURCE_POLICY))];
    }
    if !scene.facts.plan.bundle.source.kind.follows_argo() || !matches!(delete.cause, Cause::Recorded | Cause::Purged) {
        return Vec::new();
    }
    let verb = if scene.facts.phase.intent == Intent::Remove { "Delete" } else { "Prune" };
    let has = |value: &str| forms().any(|form| argo::has_sync_option(form, &format!("{verb}={value}")));
    if has("false") {
        return vec![Verdict::Keep(format!("its sync-options have {verb}=false"))];
    }
    if has("confirm") && !scene.allows(&PURGE) {
        return vec![Verdict::Keep(format!("its sync-options have {verb}=confirm, which only --purge gives"))];
    }
    Vec::new()
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (plain, hook) = (object("ConfigMap", "a"), object("ConfigMap", "a").kept().hook());
        let (kept, data) = (plain.clone().kept(), pvc("a").kept().hook());
        let policy = |value| plain.clone().annotated("helm.sh/resource-policy", value);
        let argo = |option, phase, purges: bool| {
            let marked = plain.clone().annotated("argocd.argoproj.io/sync-options", option);
            let mut trial = live([&marked]).phase(phase);
            trial.bundle.source.kind = crate::plan::SourceKind::Manifests;
            (if purges { trial.flag("purge") } else { trial }, delete(&marked, Cause::Recorded))
        };
        let row = |(trial, change), expected| (trial, change, expected);
        let rows = [
            (live([]), delete(&policy("retain"), Cause::Recorded), "keep: helm.sh/resource-policy is retain"),
            (live([]), delete(&policy(""), Cause::Recorded), "keep: helm.sh/resource-policy is empty"),
            row(argo("Prune=confirm", "update", false), "keep: its sync-options have Prune=confirm"),
            row(argo("Prune=confirm", "delete", false), ""),
            row(argo("Replace=true, Delete=confirm", "delete", false), "keep"),
            row(argo("Delete=confirm", "delete", true), ""),
            row(argo("Delete=false", "delete", true), "keep"),
            (live([&plain]), delete(&plain, Cause::Recorded), ""),
            (live([&kept]).flag("purge"), delete(&kept, Cause::Named), "keep"),
            (live([&plain]).rendering([&kept]), delete(&plain, Cause::Recorded), "keep"),
            (live([&hook]), delete(&hook, Cause::BeforeHook), ""),
            (live([&data]).flag("purge"), delete(&data, Cause::BeforeHook), "keep"),
        ];
        check_table(&super::GUARD, rows);
    }
}
