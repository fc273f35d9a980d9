use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::data::DataRisk;
use crate::manifest::keys;
use crate::plan::{Hook, HookEvent};

pub const RULE: LintRule =
    LintRule { id: "hook-data", summary: "A hook is data, which its delete policy destroys", doc: DOC, check };

const DOC: Doc = Doc {
    details: "
The rule reports a hook that is a PVC, a PV, a Namespace or other data, and that has a delete policy. A hook
with no policy has the default one, `before-hook-creation`. This is a warning.",
    why: "
Helm applies delete policies to data too, even with `helm.sh/resource-policy: keep`. The next run of the hook
deletes the PVC and everything on it. `kubectl lifecycle` keeps such a hook unless you pass `--purge`.",
    example: r#"
Helm deletes and recreates this PVC at each upgrade.

```yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
```

Remove `helm.sh/hook`, so that the PVC is an ordinary object."#,
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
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
