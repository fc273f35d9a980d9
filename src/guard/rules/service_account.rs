use serde_json::Value;

use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Cause, Change};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::health;
use crate::manifest::{Fields, keys};
use crate::manifest::{Kind, Object};

pub const GUARD: Guard = Guard {
    name: "service-account",
    summary: "A ServiceAccount that running pods use is not recreated unless it has changed",
    doc: DOC,
    if_unknown: "It is taken to be in use.",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The guard applies when a hook's delete policy or a step would delete a ServiceAccount and create it again. If
it has changed, it is recreated, and the run warns that its pods need a restart.",
    why: "
A pod's token names the UID of its ServiceAccount. A new ServiceAccount of the same name has another UID, so
the API server rejects the tokens of the running pods.",
    example: r#"
Helm recreates this hook at every upgrade. `run update` leaves it in place while pods run as it.

```yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: api
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
```"#,
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let (Some(delete), Some(live)) = (change.as_delete(), &change.live) else { return Vec::new() };
    if live.kind() != Kind::ServiceAccount || !(delete.cause.has_successor() || delete.cause == Cause::AfterHook) {
        return Vec::new();
    }
    let users = scene.snapshot.workloads_using(&change.id);
    let is_running = |user: &&Object| {
        user.kind() == Kind::Pod && health::is_running(user) && !user.is_terminating() && !scene.is_going(&user.id())
    };
    let pods = match users.found.iter().find(is_running) {
        Some(pod) => format!("pods such as {}", pod.name()),
        None if users.unknown.iter().any(|read| read.is_about(Kind::Pod)) => "any pods that use it".to_owned(),
        None => return Vec::new(),
    };
    if delete.successor.as_ref().is_some_and(|successor| settings(successor) == settings(live)) {
        return vec![Verdict::Keep(format!(
            "it is unchanged, and creating it again would invalidate the tokens of {pods}"
        ))];
    }
    let shown = scene.shown(&change.id);
    vec![Verdict::warn(format!("{shown} is deleted, which invalidates the tokens of {pods}: restart them afterwards"))]
}

/// Without the labels and annotations that Helm and this tool keep up.
fn settings(service_account: &Object) -> Vec<Value> {
    let is_bookkeeping =
        |key: &str| key.contains("helm.sh/") || key.starts_with("kubectl-lifecycle.dev/") || key == keys::MANAGED_BY;
    let own = |path| service_account.at(path).as_object().into_iter().flatten().filter(|(key, _)| !is_bookkeeping(key));
    let metadata = ["metadata.labels", "metadata.annotations"]
        .map(|path| own(path).map(|(key, value)| (key.clone(), value.clone())).collect());
    let lists = ["imagePullSecrets", "secrets"].map(|path| service_account.items(path).into());
    metadata.into_iter().chain(lists).chain([service_account.at("automountServiceAccountToken").clone()]).collect()
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (service_account, pod) = (object("ServiceAccount", "a"), workload("Pod", "p").running_as("a"));
        let rows = [
            (live([&service_account]), delete(&service_account, Cause::BeforeHook), ""),
            (live([&service_account, &pod]), delete(&service_account, Cause::BeforeHook), "keep: it is unchanged"),
            (
                live([&service_account]).denying("Pod"),
                delete(&service_account, Cause::Recreated),
                "keep: it is unchanged",
            ),
            (
                live([&service_account, &pod]),
                delete(&service_account, Cause::AfterHook),
                "tell: serviceaccount/a is deleted, which invalidates",
            ),
        ];
        check_table(&super::GUARD, rows);
    }
}
