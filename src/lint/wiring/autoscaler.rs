//! An autoscaler with no target, or that cannot get its metrics.

use serde_json::Value;

use super::{Flaw, WiringRule, WiringWorld, is};
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::report::Severity;

pub const RULE: WiringRule = WiringRule {
    id: "autoscaler",
    summary: "An autoscaler has no target, or cannot get the metrics or requests that it needs",
    why: "
Utilization is a percentage of the request. Without a request, a target or metrics, the workload keeps its
current number of replicas, which you may first notice under load.",
    lint_details: "
The rule checks that the target of each HorizontalPodAutoscaler or KEDA ScaledObject is in the release. For a
utilization metric, it also checks that every container requests that resource. This is a warning.",
    lint_example: "
The autoscaler uses CPU by default, and the container requests none.

```yaml
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 5
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers: [{name: web}]
```

Give every container a `resources.requests.cpu`.",
    doctor_details: "
The rule finds a HorizontalPodAutoscaler or KEDA ScaledObject whose target is absent, and a
HorizontalPodAutoscaler that reports it cannot get its metrics. It names a container that lacks the resource
request. The finding is a warning.",
    doctor_example: "
`kubectl get hpa` shows `<unknown>` as the current value. Find the cause, and check that metrics are served:

```text
$ kubectl lifecycle doctor shop -n shop
$ kubectl top pods -n shop
```",
};

/// Where `autoscaling/v1` keeps them.
const CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";

/// What a HorizontalPodAutoscaler or one of KEDA's ScaledObjects scales.
pub fn target_of(scaler: &Object) -> Option<ObjectId> {
    let is_scaler = scaler.kind() == Kind::HorizontalPodAutoscaler || is(scaler, "keda.sh", "ScaledObject");
    let target = is_scaler.then(|| scaler.at("spec.scaleTargetRef"))?;
    let group = target.filled("apiVersion").unwrap_or("apps/v1").split_once('/').map_or("", |(group, _)| group);
    Some(ObjectId::new(
        group,
        target.filled("kind").unwrap_or("Deployment"),
        scaler.namespace(),
        target.filled("name")?,
    ))
}

pub fn check(scaler: &Object, world: &WiringWorld<'_>) -> Vec<Flaw> {
    let Some(target) = target_of(scaler) else { return Vec::new() };
    let (name, namespace) = (world.name(&target, scaler), scaler.namespace().unwrap_or_default());
    if world.lacks(&target) {
        let advice = match world.is_live {
            true => format!("Correct its scaleTargetRef: kubectl get {} -n {namespace}", target.kind.to_lowercase()),
            false => "correct its scaleTargetRef".to_owned(),
        };
        let flaw = Flaw::new(Severity::Warning, format!("scales {name}, which {}", world.absence()), advice);
        return vec![Flaw { lacks: Some(target), ..flaw }];
    }
    let unrequested = world.found(&target).and_then(|target| unrequested(scaler, &target));
    let flaw = match (world.is_live, unrequested) {
        (true, unrequested) => complaint(scaler).map(|complaint| {
            let advice = match unrequested {
                Some(_) => "Give every container a request for that resource".to_owned(),
                None => format!(
                    "Check that its metrics are served: kubectl get apiservices; kubectl top pods -n {namespace}"
                ),
            };
            let predicate = format!("cannot get what it needs to scale {name}, whose replicas stay as they are");
            Flaw::new(Severity::Warning, predicate, advice).evidence([complaint].into_iter().chain(unrequested))
        }),
        (false, unrequested) => unrequested.map(|unrequested| {
            let advice = "give every container a request for that resource, unless a LimitRange does";
            Flaw::new(Severity::Warning, format!("cannot work out the utilization of {name}"), advice)
                .evidence([unrequested])
        }),
    };
    Vec::from_iter(flaw)
}

/// A target that was scaled to zero switches it off on purpose.
fn complaint(scaler: &Object) -> Option<String> {
    let annotated: Value =
        scaler.annotation(CONDITIONS).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let mut conditions = scaler.items("status.conditions").iter().chain(annotated.as_array().into_iter().flatten());
    let failed = conditions.find(|condition| {
        matches!(condition.text("type"), "AbleToScale" | "ScalingActive")
            && condition.text("status") == "False"
            && condition.text("reason") != "ScalingDisabled"
    })?;
    Some(format!("{}: {}", failed.text("reason"), failed.text("message")))
}

/// Utilization is a share of the request, which defaults to the limit.
fn unrequested(scaler: &Object, target: &Object) -> Option<String> {
    let by_share =
        scaler.items("spec.metrics").iter().filter(|metric| metric.text("resource.target.type") == "Utilization");
    let by_default = scaler.kind() == Kind::HorizontalPodAutoscaler && scaler.items("spec.metrics").is_empty();
    let containers = target.pod_template()?.items("spec.containers");
    by_share.map(|metric| metric.text("resource.name")).chain(by_default.then_some("cpu")).find_map(|resource| {
        let lacks_it =
            |one: &&Value| ["requests", "limits"].iter().all(|kind| one["resources"][kind][resource].is_null());
        Some(format!("the container {} requests no {resource}", containers.iter().find(lacks_it)?.text("name")))
    })
}
