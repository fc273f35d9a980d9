//! A `targetPort`, or the port of an Ingress's or route's backend, that nothing offers.

use itertools::Itertools;
use serde_json::Value;

use super::backends::{RouteLink, links_of};
use super::selection::selects;
use super::{Flaw, WiringRule, WiringWorld};
use crate::manifest::managers::is_by_hand;
use crate::manifest::{Fields, Object};
use crate::report::Severity;

pub const RULE: WiringRule = WiringRule {
    id: "wrong-port",
    summary: "A Service, Ingress or route names a port that nothing offers",
    why: "
Kubernetes does not check that these ports agree. Readiness probes go straight to the pod, so they pass while
traffic through the Service fails.",
    lint_details: "
The rule compares a Service's `targetPort` with the ports of its pods, and the port of an Ingress or a Gateway
API route with the ports of its Service. This is a warning.",
    lint_example: "
The Service targets the port `http`, which the container calls `web`.

```yaml
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          ports: [{name: web, containerPort: 8080}]
```

Use the same port name in both.",
    doctor_details: "
A named `targetPort` that no pod declares is an error. So is a port of an Ingress or a Gateway API route that
its Service lacks. `status` then reports `healthy: false`.

A numeric `targetPort` that the pods do not declare is a warning, because pods need not declare their ports.
It is not reported if the pods declare and probe no port at all. It is an error if it was set by hand, or if the
Service's own pods declare it and the selector also matches a workload outside the release that does not.",
    doctor_example: "
The Service targets the port `http`, and the container calls it `web`. `doctor` lists the ports that the pods
offer. Correct the name in the source, then update:

```text
$ kubectl lifecycle doctor shop -n shop
$ kubectl lifecycle run update -f ./shop -n shop
```",
};

pub fn check(object: &Object, world: &WiringWorld<'_>) -> Vec<Flaw> {
    if selects(object) {
        let sources = world.pods.selected_by(object);
        return object.items("spec.ports").iter().filter_map(|port| of_target(object, port, &sources, world)).collect();
    }
    links_of(object).iter().filter_map(|link| of_backend(object, link, world)).collect()
}

fn protocol(port: &Value) -> &str {
    port.filled("protocol").unwrap_or("TCP")
}

/// `8080 (http)`, or `53/UDP`.
fn described(port: &Value, number: &str) -> String {
    let protocol = Some(protocol(port)).filter(|protocol| *protocol != "TCP").map(|protocol| format!("/{protocol}"));
    let name = port.filled("name").map(|name| format!(" ({name})"));
    format!("{}{}{}", port[number], protocol.unwrap_or_default(), name.unwrap_or_default())
}

fn offering(name: &str, ports: &[String]) -> String {
    format!("{name} offers {}", if ports.is_empty() { "no port".to_owned() } else { ports.join(", ") })
}

fn of_target(service: &Object, port: &Value, sources: &[&Object], world: &WiringWorld<'_>) -> Option<Flaw> {
    let target = Some(&port["targetPort"]).filter(|target| !target.is_null() && **target != "" && **target != 0);
    let target = target.unwrap_or(&port["port"]);
    let containers = || sources.iter().flat_map(|source| source.containers());
    let declared = || containers().flat_map(|container| container.items("ports"));
    let key = if target.is_string() { "name" } else { "containerPort" };
    let is_target = |offer: &Value| offer[key] == *target && protocol(offer) == protocol(port);
    if declared().any(is_target) {
        let lacks_it = |source: &&&Object| !source.containers().flat_map(|one| one.items("ports")).any(is_target);
        // A named port gives such a pod no endpoint, and a headless Service only lists addresses.
        let is_balanced = target.is_number() && service.text("spec.clusterIP") != "None";
        return sources
            .iter()
            .filter(|_| is_balanced)
            .filter(lacks_it)
            .find_map(|one| of_stranger(service, one, target, world));
    }
    let probes =
        containers().flat_map(|one| ["readinessProbe", "livenessProbe", "startupProbe"].map(|probe| &one[probe]));
    let probed: Vec<_> =
        probes.flat_map(|probe| ["httpGet", "tcpSocket", "grpc"].map(|way| probe[way].int("port"))).flatten().collect();
    let offers: Vec<_> = match declared().next() {
        Some(_) => declared().map(|offer| described(offer, "containerPort")).unique().collect(),
        None => probed.iter().map(|port| format!("{port} (probed)")).unique().collect(),
    };
    let (severity, effect) = match target.as_i64() {
        None => (Severity::Error, "so it has no endpoint"),
        // Pods need not declare ports, so those that mention none say nothing against it.
        Some(number) if offers.is_empty() || probed.contains(&number) => return None,
        Some(_) if is_set_by_hand(service) => (Severity::Error, "and which was set by hand"),
        Some(_) => (Severity::Warning, "and perhaps none listens on"),
    };
    let source = world.name(&sources.first()?.id(), service);
    let (from, to) = (&port["port"], target.unquoted());
    let predicate = format!("sends port {from} to the targetPort {to}, which none of its pods declares, {effect}");
    let advice = match world.is_live {
        true => format!(
            "Set targetPort to a port that the pods listen on. To see the Service: kubectl get {} -n {} -o yaml",
            service.id().short(),
            service.namespace().unwrap_or_default()
        ),
        false => "set targetPort to a port that the pods listen on, or declare that port".to_owned(),
    };
    Some(Flaw::new(severity, predicate, advice).evidence([offering(&source, &offers)]))
}

fn is_set_by_hand(service: &Object) -> bool {
    let has_a_target = |entry: &Value| {
        let ports = entry["fieldsV1"]["f:spec"]["f:ports"].as_object();
        ports.is_some_and(|ports| ports.values().any(|port| port.get("f:targetPort").is_some()))
    };
    service.items("metadata.managedFields").iter().any(|entry| is_by_hand(entry.text("manager")) && has_a_target(entry))
}

/// A workload of someone else's that happens to have the labels.
fn of_stranger(service: &Object, source: &Object, target: &Value, world: &WiringWorld<'_>) -> Option<Flaw> {
    let is_own = world.release.iter().any(|own| own.id() == source.id()) || source.controller().is_some();
    if is_own || !source.kind().is_workload() || source.int("spec.replicas") == Some(0) {
        return None;
    }
    let name = world.name(&source.id(), service);
    let predicate =
        format!("also sends requests to {name}, which is not in the release and does not declare port {target}");
    let flaw = Flaw::new(Severity::Error, predicate, "Add a label to the selector that only the right pods have");
    Some(flaw.evidence([format!("its pods have {}", service.pod_selector()?)]))
}

fn of_backend(router: &Object, link: &RouteLink, world: &WiringWorld<'_>) -> Option<Flaw> {
    let (wanted, service) = (link.port.as_ref()?, world.found(&link.target)?);
    let (ports, key) = (service.items("spec.ports"), if wanted.is_string() { "name" } else { "port" });
    if service.text("spec.type") == "ExternalName" || ports.iter().any(|port| port[key] == *wanted) {
        return None;
    }
    let name = world.name(&link.target, router);
    let offers = ports.iter().map(|port| described(port, "port")).collect_vec();
    let advice = match world.is_live {
        true => format!(
            "Name one of the Service's own ports, not its targetPort. To see them: kubectl get {} -n {}",
            link.target.short(),
            service.namespace().unwrap_or_default()
        ),
        false => "name one of the Service's own ports, not its targetPort".to_owned(),
    };
    let predicate = format!("sends requests to port {} of {name}, which has no such port", wanted.unquoted());
    Some(Flaw::new(Severity::Error, predicate, advice).evidence([offering(&name, &offers)]))
}
