use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::keys;
use crate::plan::{DeletePolicy, Hook};
use crate::report::closest;

pub const RULE: LintRule =
    LintRule { id: "unknown-hook-policy", summary: "A delete policy is unknown, and does nothing", doc: DOC, check };

const DOC: Doc = Doc {
    details: "
The known values of `helm.sh/hook-delete-policy` are `before-hook-creation`, `hook-succeeded` and
`hook-failed`. Any other value is a warning.",
    why: "
Helm never checks this annotation, and any value turns the default policy off. A typo therefore leaves the
hook in the cluster, where it blocks its own next run.",
    example: "
The policy is misspelt, so nothing ever deletes this hook.

```yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: hook-succeded
```

Write `before-hook-creation,hook-succeeded`.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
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
