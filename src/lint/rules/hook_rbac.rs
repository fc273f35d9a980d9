use indexmap::{IndexMap, IndexSet};

use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::lint::requests::{self, KubectlRequest, RequestScope};
use crate::manifest::Object;
use crate::manifest::needs::service_account_of;
use crate::plan::Effect;
use crate::report::Severity;

pub const RULE: LintRule = LintRule {
    id: "hook-rbac",
    summary: "A hook's kubectl commands need verbs that its ServiceAccount is not granted",
    doc: DOC,
    check,
};

const DOC: Doc = Doc {
    details: "
Lint reads the kubectl commands of each hook, and compares them with the Roles and bindings in the release. It
does not read what `kubectl apply -f` applies. It assumes that a role from outside the release allows
everything, unless that role is `view`.

`kubectl delete` waits until the object is gone, which needs `get`, `list` and `watch`. Without `list` it
hangs. Without `watch` it logs errors and ends late. Without `get` it skips the wait, which is reported as
info.

Otherwise this is a warning, because the cluster may grant more than the release does.",
    why: "
The hook fails with `Forbidden`, or hangs, in the middle of a run. A delete hook that does so blocks the
uninstall.",
    example: "
No Role lets the ServiceAccount delete ConfigMaps.

```yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: cleaner}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cleanup
  annotations: {helm.sh/hook: pre-delete}
spec:
  template:
    spec:
      serviceAccountName: cleaner
      containers:
        - name: cleanup
          command: [kubectl, delete, configmap, leader]
```

Bind the ServiceAccount to a Role with the verbs that the finding lists.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    let of_steps = scene.effects().filter(|effect| matches!(effect, Effect::RunHooks(_))).flat_map(Effect::manifests);
    scene.hooks().map(|hook| &hook.object).chain(of_steps).flat_map(|job| check_job(job, scene)).collect()
}

fn check_job(job: &Object, scene: &LintScene<'_>) -> Vec<Fault> {
    let (service_account, release) = (service_account_of(job), &scene.release);
    if service_account.name != "default" && release.index.get(&service_account).is_none() {
        return Vec::new();
    }
    let mut refused = IndexMap::<_, Vec<KubectlRequest<'_>>>::new();
    for request in requests::of(job, release) {
        if !release.rbac.grants(&service_account).any(|grant| grant.allows(&request)) {
            refused.entry((request.action.clone(), request.resource, request.path())).or_default().push(request);
        }
    }
    let fault = |requests: &Vec<KubectlRequest<'_>>| {
        let first = requests.first()?;
        let verbs: Vec<_> = requests.iter().map(|request| request.verb).collect::<IndexSet<_>>().into_iter().collect();
        let (path, group) = (first.path(), &first.resource.group);
        let only_the_wait = requests.iter().all(|request| request.awaits_deletion);
        // When it may not even get the object, kubectl gives up the wait and succeeds.
        let (severity, effect) = match (only_the_wait, verbs.contains(&"get")) {
            (true, true) => (Severity::Info, ", so it returns before the object is gone"),
            (true, false) if verbs == ["watch"] => {
                (Severity::Warning, ", so it logs errors and sees the object go late")
            }
            (true, false) => (Severity::Warning, ", so it hangs unless the object goes at once"),
            (false, _) => (Severity::Warning, ""),
        };
        let role = match first.reach {
            RequestScope::Cluster => "a ClusterRole".to_owned(),
            RequestScope::Namespace(namespace) => format!("a Role in {namespace}"),
            RequestScope::UnknownNamespace => "a Role".to_owned(),
        };
        let fix = match severity {
            Severity::Info => {
                format!("if the order matters, let {service_account} get, list and watch what it deletes")
            }
            _ => format!(
                "bind {service_account} to {role} with {{apiGroups: [\"{group}\"], resources: [{path}], verbs: [{}]}}",
                verbs.join(", ")
            ),
        };
        let refused = match verbs.split_last()? {
            (last, []) => (*last).to_owned(),
            (last, others) => format!("{} or {last}", others.join(", ")),
        };
        let predicate =
            format!("runs `kubectl {}`, but {service_account} may not {refused} {path}{effect}", first.action);
        let target = first.name.map(|name| first.resource.id(job.namespace(), name));
        Some(
            Fault::of(job, predicate, fix)
                .severity(severity)
                .involving([service_account.clone()].into_iter().chain(target)),
        )
    };
    refused.values().filter_map(fault).collect()
}
