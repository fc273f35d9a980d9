//! The checks on inline objects: each flaw beside what only looks like it.

use super::*;
use crate::manifest::fixtures;

const EXPIRED: &str = include_str!("../../../tests/e2e/outages/expired.pem");

fn flaws_at(now: &str, is_live: bool, check: WiringCheck, documents: &[String]) -> Vec<String> {
    let objects = fixtures(&documents.join("\n---\n"));
    let find = |id: &ObjectId| {
        objects.iter().find(|one| one.id() == *id).cloned().map_or(ObjectPresence::Absent, ObjectPresence::Found)
    };
    let (release, pods) = (Vec::from_iter(&objects), Pods::of(&objects, []));
    let world = WiringWorld { release: &release, pods: &pods, find: &find, is_live, now: now.parse().unwrap() };
    let line = |flaw: Flaw| format!("{:?} {} {}", flaw.severity, flaw.predicate, flaw.evidence.join("; "));
    objects.iter().flat_map(|object| check(object, &world)).map(line).collect()
}

/// `expected` is the start and a part of the one flaw, or empty for none.
#[track_caller]
fn expect(is_live: bool, check: WiringCheck, documents: &[String], expected: &str) {
    let found = flaws_at("2020-01-01T01:00:00Z", is_live, check, documents);
    match expected.split_once(' ') {
        None => assert_eq!(found, [""; 0]),
        Some((severity, part)) => {
            assert!(matches!(&found[..], [one] if one.starts_with(severity) && one.contains(part)), "{found:?}");
        }
    }
}

fn object(api_version: &str, kind: &str, metadata: &str, rest: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {metadata}}}, {rest}}}")
}

fn web(spec: &str, container: &str) -> String {
    let template =
        format!("{{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: main, {container}}}]}}}}");
    object("apps/v1", "StatefulSet", "web", &format!("spec: {{template: {template}, {spec}}}"))
}

fn service(spec: &str) -> String {
    object("v1", "Service", "web", &format!("spec: {{{spec}}}"))
}

#[test]
fn a_selector_must_match_something() {
    let resource = |kind, status: &str| object("a.io/v1", kind, "db", &format!("status: {{{status}}}"));
    let pod = |phase| {
        object("v1", "Pod", "p, labels: {app: job}", &format!("spec: {{containers: []}}, status: {{phase: {phase}}}"))
    };
    for (selector, other, expected) in [
        ("selector: {app: wbe}", String::new(), "Error statefulset/web, with app=web"),
        ("selector: {app: web, tier: front}", String::new(), "Error no label tier"),
        ("selector: {app: wbe}", resource("Cluster", ""), "Error app=wbe"),
        ("selector: {cluster: db}", resource("ServiceMonitor", ""), "Error cluster=db"),
        ("selector: {cluster: db}", resource("Cluster", "phase: Ready"), "Warning the operator of cluster/db"),
        ("selector: {app: job}", pod("Succeeded"), "Error app=job"),
        ("selector: {app: job}", pod("Pending"), ""),
        ("selector: {cluster: db}", resource("Cluster", ""), ""),
        ("selector: {statefulset.kubernetes.io/pod-name: web-0}", String::new(), ""),
        ("selector: {app: other}, type: ExternalName", String::new(), ""),
        ("ports: []", String::new(), ""),
    ] {
        expect(true, selection::check, &[service(selector), web("", ""), other], expected);
    }
    expect(true, selection::check, &[service("selector: {app: web, role: primary}"), web("replicas: 0", "")], "");
}

#[test]
fn a_target_port_must_be_offered() {
    let http = "ports: [{name: http, containerPort: 8080}]";
    for (port, container, expected) in [
        ("targetPort: htpp", http, "Error 8080 (http)"),
        ("targetPort: http, protocol: UDP", http, "Error http"),
        ("targetPort: 9090", http, "Warning 9090"),
        ("name: a", http, "Warning targetPort 80"),
        ("targetPort: 9090", "readinessProbe: {httpGet: {port: 8080}}", "Warning 8080 (probed)"),
        ("targetPort: http", http, ""),
        ("targetPort: 8080", http, ""),
        ("targetPort: 9090", "", ""),
    ] {
        let service = service(&format!("selector: {{app: web}}, ports: [{{port: 80, {port}}}]"));
        expect(true, ports::check, &[service, web("", container)], expected);
    }
}

#[test]
fn a_route_needs_its_service_and_its_port() {
    let route = |backend: &str| {
        object(
            "gateway.networking.k8s.io/v1",
            "HTTPRoute",
            "r",
            &format!("spec: {{rules: [{{backendRefs: [{{{backend}}}]}}]}}"),
        )
    };
    let with = |backend| [route(backend), service("ports: [{port: 80}]")];
    expect(true, backends::check, &with("name: web, namespace: other"), "Error service/web (in other)");
    expect(true, ports::check, &with("name: web, port: 81"), "Error offers 80");
    for sound in ["name: web, port: 80", "name: old, weight: 0", "name: b, group: a.io, kind: Bucket"] {
        expect(true, backends::check, &with(sound), "");
        expect(true, ports::check, &with(sound), "");
    }
}

#[test]
fn cert_manager_gets_some_time_to_issue() {
    let ingress = |metadata: &str| {
        object("networking.k8s.io/v1", "Ingress", &format!("i, {metadata}"), "spec: {tls: [{secretName: tls}]}")
    };
    let issued = |time| {
        ingress(&format!("annotations: {{cert-manager.io/issuer: a}}, creationTimestamp: '2020-01-01T{time}:00Z'"))
    };
    expect(true, backends::check, &[ingress("")], "Error secret/tls");
    expect(true, backends::check, &[issued("00:59")], "");
    expect(true, backends::check, &[issued("00:00")], "Error should have made it");
}

#[test]
fn a_certificate_is_reported_sooner_if_nothing_renews_it() {
    let severity = |now: &str, metadata: &str| {
        let secret =
            object("v1", "Secret", &format!("s, {metadata}"), &format!("stringData: {{tls.crt: {EXPIRED:?}}}"));
        let found = flaws_at(&format!("2020-{now}T00:00:00Z"), true, certificate::check, &[secret]).concat();
        found.split(' ').next().unwrap().to_owned()
    };
    let dates = ["02-01", "03-10", "03-30", "04-02"];
    assert_eq!(dates.map(|now| severity(now, "")), ["", "Warning", "Warning", "Error"]);
    let renewed = "annotations: {cert-manager.io/certificate-name: c}";
    assert_eq!(dates.map(|now| severity(now, renewed)), ["", "", "Warning", "Error"]);
    assert!(is_unreadable_certificate(&fixtures(&object("v1", "Secret", "s", "stringData: {tls.crt: junk}"))[0]));
}

#[test]
fn a_budget_must_leave_room_for_one_eviction() {
    for (limit, replicas, expected) in [
        ("minAvailable: 1", 1, "Warning with 1 pod"),
        ("minAvailable: 70%", 3, "Warning 70%"),
        ("maxUnavailable: 0", 5, "Warning maxUnavailable is 0"),
        ("maxUnavailable: 1%", 1, ""),
        ("minAvailable: 1", 2, ""),
        ("minAvailable: 1", 0, ""),
    ] {
        let budget = object(
            "policy/v1",
            "PodDisruptionBudget",
            "b",
            &format!("spec: {{{limit}, selector: {{matchLabels: {{app: web}}}}}}"),
        );
        expect(false, eviction::check, &[budget, web(&format!("replicas: {replicas}"), "")], expected);
    }
}

#[test]
fn an_autoscaler_needs_its_target_and_its_metrics() {
    let scaler = |name: &str, reason: &str| {
        let status = format!("status: {{conditions: [{{type: ScalingActive, status: 'False', reason: {reason}}}]}}");
        let spec =
            format!("spec: {{scaleTargetRef: {{apiVersion: apps/v1, kind: StatefulSet, name: {name}}}}}, {status}");
        object("autoscaling/v2", "HorizontalPodAutoscaler", "h", &spec)
    };
    expect(true, autoscaler::check, &[scaler("gone", "FailedGetScale"), web("", "")], "Warning statefulset/gone");
    expect(
        true,
        autoscaler::check,
        &[scaler("web", "FailedGetResourceMetric"), web("", "")],
        "Warning requests no cpu",
    );
    expect(true, autoscaler::check, &[scaler("web", "ScalingDisabled"), web("", "")], "");
    expect(false, autoscaler::check, &[scaler("web", "x"), web("", "")], "Warning requests no cpu");
    expect(false, autoscaler::check, &[scaler("web", "x"), web("", "resources: {limits: {cpu: 1}}")], "");
}
