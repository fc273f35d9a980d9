//! Everyday outages, each beside a sound release that looks like it. Helm installs them, and `doctor` has no chart.

mod causes;
mod drift;
mod recent;
mod references;
mod wiring;

use serde_json::Value;

use crate::support::charts::documents;
use crate::support::manifests::{Manifest, deployment, object, service};
use crate::support::{Cluster, Fields};

fn installed(manifests: impl IntoIterator<Item = Manifest>) -> Cluster {
    let app = Cluster::new();
    install(&app, manifests);
    app
}

fn install(app: &Cluster, manifests: impl IntoIterator<Item = Manifest>) {
    app.chart(documents(manifests));
    app.helm("upgrade --install app .").succeeds();
}

/// Each finding about the release, as its severity, rule and first object.
fn findings(app: &Cluster) -> Vec<String> {
    let brief =
        |found: &Value| format!("{} {} {}", found.text("severity"), found.text("rule"), found.texts("objects")[0]);
    let of = |reach: &str| {
        let all = app.alone(&format!("doctor {reach} -o json")).run().json();
        let own = all.as_array().unwrap().iter().filter(|found| found["namespace"] == *app.namespace);
        let mut own: Vec<_> = own.map(brief).collect();
        own.sort();
        own
    };
    // A whole cluster is read in another way.
    let found = of("app");
    assert_eq!(of("-A"), found);
    found
}

const NONE: [&str; 0] = [];

/// With no pods, so that there is nothing to wait for.
fn idle(name: &str) -> Manifest {
    deployment(name).set("spec.replicas", "0").container("ports", "[{name: http, containerPort: 8080}]")
}

fn web_service() -> Manifest {
    service("web").set("spec.ports.0.targetPort", "http")
}

fn ingress(name: &str, service: &str, port: &str) -> Manifest {
    let path = format!("{{path: /, pathType: Prefix, backend: {{service: {{name: {service}, port: {{{port}}}}}}}}}");
    object("networking.k8s.io/v1", "Ingress", name).set("spec.rules", &format!("[{{http: {{paths: [{path}]}}}}]"))
}

fn autoscaler(name: &str, target: &str, fewest: u8) -> Manifest {
    let target = format!("{{apiVersion: apps/v1, kind: Deployment, name: {target}}}");
    object("autoscaling/v2", "HorizontalPodAutoscaler", name)
        .set("spec", &format!("{{scaleTargetRef: {target}, minReplicas: {fewest}, maxReplicas: 3}}"))
}
