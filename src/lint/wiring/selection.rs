//! A Service whose selector matches no pod and no workload.

use itertools::Itertools;

use super::pods::{has_label, labels_of, pairs};
use super::{Flaw, WiringRule, WiringWorld};
use crate::health::{self, State, Surroundings};
use crate::manifest::data::may_hold_data;
use crate::manifest::{Fields, Kind, Object};
use crate::report::Severity;

pub const RULE: WiringRule = WiringRule {
    id: "no-endpoints",
    summary: "A Service's selector matches no pod and no workload",
    why: "
Kubernetes accepts a selector that matches nothing. The rollout succeeds and every pod is ready, yet each
request to the Service fails.",
    lint_details: "
The rule compares each Service's selector with the pod templates of the release. It is a warning if a workload
has nearly those labels, and otherwise info. It is never an error, because another release may supply the
pods.",
    lint_example: "
The selector has a typo.

```yaml
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: wbe}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web}]
```

Make the selector match the labels of the pod template.",
    doctor_details: "
The finding names the workload with the nearest labels. It does not report ExternalName Services, Services
with no selector, workloads that are scaled to zero, or pods that an operator has yet to start.

It is an error, and `status` then reports `healthy: false`. It is a warning if the pods may set that label on
themselves, or if the operator of a ready custom resource may start such pods.",
    doctor_example: "
The Service selects `app=wbe`, and the pods have `app=web`. `doctor` names both. Correct the selector in the
source, then update:

```text
$ kubectl lifecycle doctor shop -n shop
$ kubectl lifecycle run update -f ./shop -n shop
```",
};

/// How many workloads and pods are searched for the nearest labels.
const SEARCHED: usize = 300;
/// Like those that hold no data, the operators of these groups start no pod for a Service to select.
const PODLESS_GROUPS: [&str; 8] = [
    ".k8s.io",
    "cloud.google.com",
    "k8s.aws",
    "kyverno.io",
    "networking.gke.io",
    "openshift.io",
    "projectcontour.io",
    "traefik.containo.us",
];
const PODLESS_ENDINGS: [&str; 9] =
    ["Config", "Dashboard", "Monitor", "Policy", "Probe", "Rule", "Scrape", "Secret", "User"];

/// Whether it is a Service that finds its endpoints by labels.
pub(super) fn selects(service: &Object) -> bool {
    service.kind() == Kind::Service && service.text("spec.type") != "ExternalName" && service.pod_selector().is_some()
}

pub fn check(service: &Object, world: &WiringWorld<'_>) -> Vec<Flaw> {
    let namespace = service.namespace().unwrap_or_default();
    let is_empty = selects(service) && world.pods.is_known(namespace) && world.pods.selected_by(service).is_empty();
    Vec::from_iter(is_empty.then(|| flaw(service, world)).flatten())
}

fn flaw(service: &Object, world: &WiringWorld<'_>) -> Option<Flaw> {
    let (selector, namespace) = (service.at("spec.selector"), service.namespace().unwrap_or_default());
    let near = nearest(service, world);
    let unmet = |source: &Object| pairs(selector).filter(|(key, value)| !has_label(source, key, value)).collect_vec();
    // It has the other labels, and only the keys of the rest are missing, which its pods may set on themselves.
    let may_label_itself = near.is_some_and(|near| {
        let unmet = unmet(near);
        unmet.len() < pairs(selector).count() && unmet.iter().all(|(key, _)| labels_of(near).get(key).is_none())
    });
    if may_label_itself && near.is_some_and(|near| near.int("spec.replicas") == Some(0)) {
        return None;
    }
    let does_label_itself = may_label_itself
        && near.is_some_and(|near| {
            let has_keys = |pod: &Object| unmet(near).iter().all(|(key, _)| pod.label(key).is_some());
            world.pods.all_in(namespace).iter().any(|pod| pod.kind() == Kind::Pod && near.has_pod(pod) && has_keys(pod))
        });
    let operated = operated(service, near, world);
    if operated.is_some_and(|resource| health::assess(resource, &Surroundings::default()).state != State::Ready) {
        return None;
    }

    let severity = if does_label_itself || operated.is_some() { Severity::Warning } else { Severity::Error };
    let predicate = format!("selects {}, which matches no pod and no workload", service.pod_selector()?);
    let advice = match world.is_live {
        true => format!(
            "Make the selector and the pods' labels agree. To see those: kubectl get pods -n {namespace} --show-labels"
        ),
        false => "make the selector and the labels of the pod template agree".to_owned(),
    };
    let nearest = near.map(|near| {
        let label = |(key, _): (&str, &str)| match labels_of(near)[key].as_str() {
            Some(value) => format!("{key}={value}"),
            None => format!("no label {key}"),
        };
        format!(
            "the nearest is {}, with {}",
            world.name(&near.id(), service),
            unmet(near).into_iter().map(label).join(", ")
        )
    });
    let operator =
        operated.map(|one| format!("the operator of {} may be meant to start them", world.name(&one.id(), service)));
    let flaw = Flaw::new(severity, predicate, advice).evidence(nearest.into_iter().chain(operator));
    Some(Flaw { is_often_supplied: near.is_none() || may_label_itself, ..flaw })
}

/// The workload or pod whose labels are most like the selector, if any has one of its keys or values.
fn nearest<'w>(service: &Object, world: &'w WiringWorld<'_>) -> Option<&'w Object> {
    let likeness = |source: &Object| {
        let labels = labels_of(source);
        let of_label = |(key, wanted): (&str, &str)| match labels[key].as_str() {
            Some(found) if found == wanted => 2.0,
            Some(found) => 0.1 + strsim::normalized_damerau_levenshtein(found, wanted),
            None => f64::from(u8::from(pairs(labels).any(|(_, found)| found == wanted))),
        };
        pairs(service.at("spec.selector")).map(of_label).sum::<f64>()
    };
    let own = world.release.iter().filter(|own| own.namespace() == service.namespace() && own.kind().is_workload());
    let all = world.pods.all_in(service.namespace().unwrap_or_default()).iter();
    let is_a_copy = |one: &Object| {
        one.kind() == Kind::Pod && one.controller().is_some_and(|owner| owner["apiVersion"] == "apps/v1")
    };
    let sources = own.take(SEARCHED).chain(all.filter(|source| !is_a_copy(source)).take(SEARCHED));
    let scored = sources.map(|source| (likeness(source), *source)).filter(|(likeness, _)| *likeness > 0.0);
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, source)| source)
}

/// The custom resource of the release whose operator may start the pods.
fn operated<'w>(service: &Object, near: Option<&Object>, world: &'w WiringWorld<'_>) -> Option<&'w Object> {
    let may_have_pods = |resource: &&Object| {
        may_hold_data(resource.group(), resource.kind_name())
            && resource.pod_template().is_none()
            && !PODLESS_GROUPS.iter().any(|group| resource.group().ends_with(group))
            && !PODLESS_ENDINGS.iter().any(|ending| resource.kind_name().ends_with(ending))
    };
    let resources = || world.release.iter().copied().filter(may_have_pods);
    let is_named = |resource: &&Object| {
        pairs(service.at("spec.selector")).any(|(key, value)| {
            value == resource.name()
                || value.eq_ignore_ascii_case(resource.kind_name())
                || key.contains(resource.group())
        })
    };
    let first = resources().next()?;
    // A workload of the release that no Service selects is the likelier aim.
    let is_unserved = |near: &Object| {
        let serves =
            |other: &&Object| selects(other) && world.pods.selected_by(other).iter().any(|one| one.id() == near.id());
        world.release.iter().any(|own| own.id() == near.id()) && !world.release.iter().any(serves)
    };
    resources().find(is_named).or(Some(first).filter(|_| !near.is_some_and(is_unserved)))
}
