//! The operator and the chart in `examples/`.

use crate::support::manifests::{IMAGE, object};
use crate::support::{Cluster, eventually};

#[test]
fn the_operator_is_torn_down_by_its_plan_once_no_queue_is_left() {
    let app = Cluster::new();
    app.copy("examples/operator");
    for file in ["lifecycle.yaml", "manifests/crds.yaml", "manifests/broker.yaml", "manifests/operator.yaml.j2"] {
        app.edit(file, "messaging.example.com", "$NS.example.com");
    }
    app.on_cleanup(r#"patch brokers.$NS.example.com/main --type merge -p '{"metadata": {"finalizers": null}}'"#);
    app.on_cleanup("delete crd brokers.$NS.example.com queues.$NS.example.com --wait=false");
    app.lifecycle(&format!("run init --set image={IMAGE}")).succeeds();
    assert_eq!(app.names("deployments"), ["broker", "broker-operator"]);
    eventually("the operator has made its ConfigMap", || app.exists("configmap/broker-operator-state"));

    app.apply(object("$NS.example.com/v1", "Queue", "orders"));
    app.lifecycle("run delete --yes").exits(1).says("orders");
    assert!(!app.get("brokers.$NS.example.com/main").is_terminating());

    app.kubectl("delete queues.$NS.example.com/orders").succeeds();
    app.lifecycle("run delete --yes").succeeds();
    let left = app.names("brokers.$NS.example.com,deployments,pods,roles,rolebindings,configmaps,serviceaccounts");
    assert_eq!(left, ["default", "kube-root-ca.crt"]);
}

#[test]
fn the_chart_runs_its_hooks_by_weight() {
    let app = Cluster::new();
    app.copy("examples/chart");
    app.lifecycle(&format!("run init --set image={IMAGE} --set greeting=Ahoy"))
        .succeeds()
        .says_in_order(&["migrated to schema 0.1.0", "filled the tables"]);
    app.lifecycle("run test").succeeds().says("Ahoy");
    app.lifecycle("run delete --yes").succeeds().says("backed up schema 0.1.0");
    assert_eq!(app.names("deployments,services,jobs,configmaps"), ["kube-root-ca.crt"]);
}
