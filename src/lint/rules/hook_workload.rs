use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::keys;
use crate::plan::{Hook, HookEvent};

pub const RULE: LintRule = LintRule {
    id: "hook-workload",
    summary: "A workload is a hook, so each upgrade deletes and recreates it",
    doc: DOC,
    check,
};

const DOC: Doc = Doc {
    details: "
The rule reports a Deployment, StatefulSet or DaemonSet that is a pre-upgrade or post-upgrade hook. This is a
warning.",
    why: "
A hook is never updated in place. It is deleted and created again, so all of its pods are down during every
upgrade.",
    example: r#"
This Deployment has an outage at each upgrade.

```yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  annotations: {helm.sh/hook: "post-install,post-upgrade"}
spec:
  template:
    spec:
      containers: [{name: worker}]
```

Remove `helm.sh/hook`, so that the Deployment gets a rolling update."#,
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    let is_recreated = |hook: &&Hook| {
        let on_upgrade =
            hook.events.iter().any(|event| matches!(event, HookEvent::PreUpgrade | HookEvent::PostUpgrade));
        hook.object.kind().is_workload() && on_upgrade && hook.policy.before_creation && !hook.policy.on_success
    };
    let fix = format!("remove {}, so that it gets a rolling update", keys::HELM_HOOK);
    let predicate = "is a hook, so it is deleted and recreated on each upgrade, with all its pods down meanwhile";
    scene.helm_hooks().filter(is_recreated).map(|hook| Fault::of(&hook.object, predicate, &fix)).collect()
}
