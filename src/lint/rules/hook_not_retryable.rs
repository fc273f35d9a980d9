use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::{Fields, keys};
use crate::plan::Hook;

pub const RULE: LintRule =
    LintRule { id: "hook-not-retryable", summary: "A hook is left in the way of its own next run", doc: DOC, check };

const DOC: Doc = Doc {
    details: "
The rule reports a hook whose delete policy lacks `before-hook-creation`, and so can leave the object in the
cluster. It skips hooks with a `generateName`, CRDs, data, and hooks that are marked to be kept. This is a
warning.",
    why: r#"
Setting any delete policy turns the default one off. After one failure the old Job is still there, and every
later attempt by Helm fails with "already exists" until someone deletes it."#,
    example: "
If this Job fails once, Helm cannot run it again.

```yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: hook-succeeded
spec:
  template:
    spec:
      containers: [{name: migrate}]
```

Set the policy to `before-hook-creation,hook-succeeded`.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    scene.helm_hooks().filter_map(fault).collect()
}

fn fault(hook: &Hook) -> Option<Fault> {
    let (object, policy) = (&hook.object, hook.policy);
    let is_out_of_the_way = policy.before_creation
        || object.has_generated_name()
        || object.int("spec.ttlSecondsAfterFinished") == Some(0)
        // What is meant to last must not be told to delete itself.
        || hook.is_meant_to_last();
    let predicate = match (policy.on_success, policy.on_failure || !object.kind().runs_once()) {
        _ if is_out_of_the_way => return None,
        (true, true) => return None,
        (true, false) => "cannot be retried: after a failure it stays, and Helm's next attempt finds it already exists",
        (false, _) => "cannot be run again: it stays, and Helm's next attempt finds it already exists",
    };
    Some(Fault::of(object, predicate, format!("add before-hook-creation to {}", keys::HELM_HOOK_POLICY)))
}
