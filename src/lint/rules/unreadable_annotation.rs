use super::{Fault, LintRule, LintScene, RULES};
use crate::explanation::Doc;
use crate::health;
use crate::manifest::{Fields, Object, keys, waits};
use crate::report::closest;

pub const RULE: LintRule = LintRule {
    id: "unreadable-annotation",
    summary: "An annotation is misspelt or misplaced, or has an entry that means nothing",
    doc: DOC,
    check,
};

const DOC: Doc = Doc {
    details: "
The rule checks the `waits-for`, `lint-ignore` and readiness annotations of `kubectl-lifecycle.dev`. It also
finds a misspelt `helm.sh/hook` annotation, and one that is on the pod template instead of the object. This is
a warning.",
    why: "
Kubernetes accepts any annotation, so one with a typo does nothing and reports nothing.",
    example: "
Helm does not read `helm.sh/hooks`, so this ConfigMap is not a hook.

```yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations: {helm.sh/hooks: pre-install}
```

Write `helm.sh/hook`.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for object in scene.release.objects.iter().filter(|_| scene.live.is_none()) {
        for entry in waits::unreadable_annotation(object, &scene.release.index) {
            let predicate = format!("has {entry:?} in {}, which is not a known Kind/name", keys::WAITS_FOR);
            faults.push(Fault::of(object, predicate, "write a comma list such as \"Job/migrate,Service/db\""));
        }
        for (key, reason) in health::unreadable_annotations(object) {
            let fix = "write it as for `kubectl wait --for`, such as \"condition=Ready\"";
            faults.push(Fault::of(object, format!("has an unreadable {key}: {reason}"), fix));
        }
        faults.extend(among_helms(object));
        let ids = || RULES.iter().map(|rule| rule.id).chain(["all"]);
        for entry in object.listed(keys::LINT_IGNORE).filter(|entry| !ids().any(|id| id == *entry)) {
            let fix =
                closest(entry, ids()).map_or_else(|| "name a rule, or \"all\"".into(), |id| format!("write {id:?}"));
            faults.push(Fault::of(object, format!("has {entry:?} in {}, which is not a rule", keys::LINT_IGNORE), fix));
        }
    }
    faults
}

fn among_helms(object: &Object) -> Option<Fault> {
    const KNOWN: [&str; 5] = [
        keys::HELM_HOOK,
        keys::HELM_HOOK_WEIGHT,
        keys::HELM_HOOK_POLICY,
        "helm.sh/hook-output-log-policy",
        "helm.sh/hook-delete-timeout",
    ];
    let mut written = object.at("metadata.annotations").as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    if let Some(key) = written.find(|key| key.starts_with(keys::HELM_HOOK) && !KNOWN.contains(key)) {
        let fix = format!("write {}", closest(key, KNOWN).unwrap_or(keys::HELM_HOOK));
        return Some(Fault::of(object, format!("has the annotation {key}, which Helm does not read"), fix));
    }
    let on_pods = object.pod_template()?.at("metadata.annotations").get(keys::HELM_HOOK);
    let predicate = format!("has {} only on its pod template, and so is no hook", keys::HELM_HOOK);
    (on_pods.is_some() && object.annotation(keys::HELM_HOOK).is_none())
        .then(|| Fault::of(object, predicate, "move it to the object's own metadata"))
}
