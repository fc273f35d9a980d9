use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Cause, Change};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::Object;
use crate::manifest::data::DataRisk;
use crate::manifest::keys;
use crate::plan::{Intent, argo};

pub const GUARD: Guard = Guard {
    name: "resource-policy",
    summary: "An object with `helm.sh/resource-policy: keep` is not deleted, except by its own hook delete policy",
    doc: DOC,
    if_unknown: "",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The annotation holds against a step, a prune, an uninstall and `--purge`. As in Helm, a hook's own delete
policy still deletes the hook, unless the hook is data.

In plain manifests, Argo CD's sync options `Prune=false` and `Delete=false` are honoured too.",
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
    let is_kept =
        !follows_own_policy && [&delete.object].into_iter().chain(&change.live).chain(manifest).any(Object::is_kept);
    let option = if scene.facts.phase.intent == Intent::Remove { "Delete=false" } else { "Prune=false" };
    let is_opted_out = scene.facts.plan.bundle.source.kind.follows_argo()
        && matches!(delete.cause, Cause::Recorded | Cause::Purged)
        && argo::has_sync_option(&delete.object, option);
    let reason = is_kept.then(|| format!("{} is keep", keys::HELM_RESOURCE_POLICY));
    Vec::from_iter(reason.or(is_opted_out.then(|| format!("its sync-options have {option}"))).map(Verdict::Keep))
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (plain, hook) = (object("ConfigMap", "a"), object("ConfigMap", "a").kept().hook());
        let (kept, data) = (plain.clone().kept(), pvc("a").kept().hook());
        let rows = [
            (live([&plain]), delete(&plain, Cause::Recorded), ""),
            (live([&kept]).flag("purge"), delete(&kept, Cause::Named), "keep"),
            (live([&plain]).rendering([&kept]), delete(&plain, Cause::Recorded), "keep"),
            (live([&hook]), delete(&hook, Cause::BeforeHook), ""),
            (live([&data]).flag("purge"), delete(&data, Cause::BeforeHook), "keep"),
        ];
        check_table(&super::GUARD, rows);
    }
}
