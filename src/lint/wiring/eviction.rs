//! A PodDisruptionBudget that allows no disruption although all its pods are ready.

use serde_json::Value;

use super::{Flaw, WiringRule, WiringWorld, is, target_of};
use crate::manifest::{Fields, Kind, Object};
use crate::report::{Severity, count};

pub const RULE: WiringRule = WiringRule {
    id: "blocked-eviction",
    summary: "A PodDisruptionBudget allows no eviction even with all its pods ready",
    why: "
`kubectl drain` retries the eviction forever, so node upgrades and scale-downs hang.",
    lint_details: "
The rule compares `minAvailable` or `maxUnavailable` with the replicas of the workloads that the budget
selects. This is a warning.",
    lint_example: "
The budget requires the only replica to stay available.

```yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: web}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web}]
```

Add a replica, or set `maxUnavailable: 1` instead.",
    doctor_details: "
The rule reads the budget's live status. The finding is a warning, and gives the budget's limit and its number
of pods.",
    doctor_example: "
A drain hangs on a budget with `minAvailable: 1` and one pod. Find the budget, then add a replica or allow one
pod to be unavailable:

```text
$ kubectl lifecycle doctor -A
```",
};

pub fn check(budget: &Object, world: &WiringWorld<'_>) -> Vec<Flaw> {
    if !is(budget, "policy", "PodDisruptionBudget") {
        return Vec::new();
    }
    let pods = if world.is_live { blocked_now(budget) } else { blocked_by_spec(budget, world) };
    let flaw = |pods: i64| {
        let limits = ["minAvailable", "maxUnavailable"].into_iter();
        let limits = limits.filter_map(|key| Some(format!("{key} is {}", budget.at("spec").get(key)?)));
        let pods = count(usize::try_from(pods).unwrap_or_default(), "pod");
        let advice = match world.is_live {
            true => format!(
                "Add a replica, or allow one pod to be unavailable. To see the budget: kubectl get {} -n {}",
                budget.id().short(),
                budget.namespace().unwrap_or_default()
            ),
            false => "add a replica, or allow one pod to be unavailable".to_owned(),
        };
        let predicate = "allows no eviction even with all its pods ready, so it blocks every drain of their nodes";
        Flaw::new(Severity::Warning, predicate.to_owned(), advice)
            .evidence(limits.map(|limit| format!("{limit}, with {pods}")))
    };
    Vec::from_iter(pods.filter(|pods| *pods > 0).map(flaw))
}

/// How many pods it covers, if its controller says that none may go.
fn blocked_now(budget: &Object) -> Option<i64> {
    let expected = budget.int("status.expectedPods")?;
    let is_current = budget.int("status.observedGeneration") >= budget.int("metadata.generation");
    let is_blocked = budget.int("status.disruptionsAllowed")? == 0 && budget.int("status.currentHealthy")? >= expected;
    (is_current && is_blocked).then_some(expected)
}

/// The same from the manifests, for the fewest replicas that they allow.
fn blocked_by_spec(budget: &Object, world: &WiringWorld<'_>) -> Option<i64> {
    let replicas = |workload: &Object| {
        let scaler = world.release.iter().find(|other| target_of(other) == Some(workload.id()));
        let fewest = scaler.map(|scaler| scaler.int("spec.minReplicas").or(scaler.int("spec.minReplicaCount")));
        (workload.kind() != Kind::DaemonSet).then(|| fewest.unwrap_or(workload.int("spec.replicas")).unwrap_or(1))
    };
    let workloads =
        world.pods.matched_by(budget).into_iter().filter(|one| !matches!(one.kind(), Kind::Job | Kind::CronJob));
    let pods = workloads.map(replicas).try_fold(0_i64, |sum, replicas| Some(sum.saturating_add(replicas?)))?;
    let is_blocked = match amount(budget.at("spec.maxUnavailable"), pods) {
        Some(unavailable) => unavailable == 0,
        None => amount(budget.at("spec.minAvailable"), pods)? >= pods,
    };
    is_blocked.then_some(pods)
}

/// A percentage is rounded up.
fn amount(limit: &Value, pods: i64) -> Option<i64> {
    let percent = || limit.as_str()?.strip_suffix('%')?.parse::<i64>().ok();
    limit.as_i64().or_else(|| Some(percent()?.saturating_mul(pods).saturating_add(99) / 100))
}
