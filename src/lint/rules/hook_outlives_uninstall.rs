use super::{Fault, Rule, Scene};
use crate::explanation::Doc;
use crate::manifest::{Fields, Kind, keys};
use crate::plan::{Hook, HookEvent};
use crate::report::Severity;

pub const RULE: Rule =
    Rule { id: "hook-outlives-uninstall", summary: "A hook is left behind by `helm uninstall`", doc: DOC, check };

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

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    let needed = scene.release.needed_for_good();
    scene.helm_hooks().filter(|hook| stays(hook)).map(|hook| fault(hook, needed.contains(&hook.object.id()))).collect()
}

fn stays(hook: &Hook) -> bool {
    let (object, kind) = (&hook.object, hook.object.kind());
    let is_meant_to = object.is_kept() || kind.is_data() || kind == Kind::CustomResourceDefinition;
    let goes = hook.policy.on_success || object.int("spec.ttlSecondsAfterFinished").is_some();
    !is_meant_to && !goes && hook.events != [HookEvent::Test]
}

fn fault(hook: &Hook, is_needed: bool) -> Fault {
    let (object, policy) = (&hook.object, keys::HELM_HOOK_POLICY);
    match object.kind() {
        kind if kind.is_workload() => {
            let fix = format!("remove {}, and let `--wait auto` or an init container keep the order", keys::HELM_HOOK);
            Fault::of(object, "is a hook, so it outlives `helm uninstall` and keeps running", fix)
        }
        kind if kind.runs_once() => {
            let fix =
                format!("add hook-succeeded to {policy}, unless pods wait for it; `run delete` removes it anyway");
            Fault::of(object, "is a hook, so it outlives `helm uninstall`", fix).severity(Severity::Info)
        }
        _ if is_needed => {
            let fix = format!(
                "workloads use it, so no delete policy fits: remove {}, unless a pre hook needs it too; `run delete` removes it anyway",
                keys::HELM_HOOK
            );
            Fault::of(object, "is a hook, so it outlives `helm uninstall`", fix)
        }
        _ => {
            let fix = format!("if only hooks use it, set {policy}: before-hook-creation,hook-succeeded");
            Fault::of(object, "is a hook, so it outlives `helm uninstall`", fix)
        }
    }
}
