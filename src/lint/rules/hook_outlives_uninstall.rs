use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::{Fields, keys};
use crate::plan::{Hook, HookEvent};
use crate::report::Severity;

pub const RULE: LintRule =
    LintRule { id: "hook-outlives-uninstall", summary: "A hook is left behind by `helm uninstall`", doc: DOC, check };

const DOC: Doc = Doc {
    details: "
The rule reports a hook that has neither the `hook-succeeded` delete policy nor a TTL. It skips tests, CRDs,
data, and hooks with `helm.sh/resource-policy: keep`.

This is a warning. For a Job or a Pod it is info.",
    why: "
Helm does not track a hook after running it, so only the hook's own delete policy ever removes it.
Credentials, RBAC permissions and running workloads then stay in the cluster after the uninstall.
`kubectl lifecycle run delete` does remove them.",
    example: "
This Secret stays after `helm uninstall`.

```yaml
apiVersion: v1
kind: Secret
metadata:
  name: migration-login
  annotations: {helm.sh/hook: pre-install}
```

If only hooks use it, add `helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded`.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    let needed = scene.release.needed_for_good();
    scene.helm_hooks().filter(|hook| stays(hook)).map(|hook| fault(hook, needed.contains(&hook.object.id()))).collect()
}

fn stays(hook: &Hook) -> bool {
    let object = &hook.object;
    let goes = hook.policy.on_success || object.int("spec.ttlSecondsAfterFinished").is_some();
    !hook.is_meant_to_last() && !goes && hook.events != [HookEvent::Test]
}

fn fault(hook: &Hook, is_needed: bool) -> Fault {
    let (object, kind) = (&hook.object, hook.object.kind());
    let (annotation, policy) = (keys::HELM_HOOK, keys::HELM_HOOK_POLICY);
    let predicate = "is a hook, so it outlives `helm uninstall`";
    if kind.is_workload() {
        let fix = format!("remove {annotation}, and let `--wait auto` or an init container keep the order");
        Fault::of(object, format!("{predicate} and keeps running"), fix)
    } else if kind.runs_once() {
        let fix = format!("add hook-succeeded to {policy}, unless pods wait for it; `run delete` removes it anyway");
        Fault::of(object, predicate, fix).severity(Severity::Info)
    } else if is_needed {
        let fix = format!(
            "workloads use it, so no delete policy fits: remove {annotation}, unless a pre hook needs it too; `run delete` removes it anyway"
        );
        Fault::of(object, predicate, fix)
    } else {
        let fix = format!("if only hooks use it, set {policy}: before-hook-creation,hook-succeeded");
        Fault::of(object, predicate, fix)
    }
}
