//! What reaches the cluster is what was written, or the run is refused before its first write.

use serde_json::json;

use super::{showing, shown};
use crate::support::manifests::{config_map, deployment, job, pod, service};
use crate::support::{Cluster, Fields};

#[test]
fn text_that_yaml_would_alter_arrives_whole() {
    let (app, text) = (Cluster::new(), "a \u{85} \u{2028} \u{7f} \u{feff} 😀 b");
    let manifest =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shown"}, "data": {"text": text}});
    app.write("all.json", manifest).lifecycle("run init -f all.json --release app").succeeds();
    assert_eq!(shown(&app), text);
}

#[test]
fn set_file_gives_the_bytes_of_a_pipe_to_each_rendering() {
    let app = Cluster::new();
    app.chart(showing("{{ .Values.text | quote }}")).write("crds/.keep", "");
    app.lifecycle("run init --set-file text=-").stdin("one\r\ntwo").succeeds();
    assert_eq!(shown(&app), "one\r\ntwo");
}

#[test]
fn a_credential_that_is_given_empty_is_never_generated() {
    let app = Cluster::new();
    let params = "{secret: login, keys: password, from_env: DB_PASSWORD, env_file: db.env}";
    app.plan(&format!("init: [{{action: create-credentials, params: {params}}}]"));
    app.write("db.env", "PASSWORD=\n").lifecycle("run init").exits(2).says("PASSWORD in the `env_file` is empty");
    app.lifecycle("run init").env("DB_PASSWORD", "").exits(2).says("the variable DB_PASSWORD is empty");
    app.write("db.env", "PASWORD=tiger42\n").lifecycle("run init").exits(2).says("none of the").never_says("tiger42");
    assert_eq!(app.names("secrets"), [""; 0]);
}

#[test]
fn a_dependency_that_is_not_the_locked_one_is_refused() {
    let app = Cluster::new();
    app.chart(config_map("main")).write("charts/cache/Chart.yaml", "{apiVersion: v2, name: cache, version: 1.0.0}");
    app.write("Chart.lock", "dependencies: [{name: cache, version: 2.0.0, repository: 'file://../cache'}]");
    app.lifecycle("run init")
        .exits(2)
        .says("has cache 1.0.0, and Chart.lock names 2.0.0")
        .says("helm dependency build");
    app.edit("Chart.lock", "2.0.0", "1.0.0").lifecycle("run init").succeeds();
}

#[test]
fn a_renamed_chart_needs_an_answer() {
    let app = Cluster::new();
    app.chart(config_map("main")).lifecycle("helm install app . --repo '' --timeout 0").succeeds();
    app.edit("Chart.yaml", "name: app", "name: other");
    app.lifecycle("helm upgrade app .").exits(3).says("replaces the chart app with other");
    app.lifecycle("helm upgrade app . --yes").succeeds();
}

#[test]
fn a_hook_that_cannot_be_created_stops_the_run_before_its_first_write() {
    let app = Cluster::new();
    let marker =
        |field: &str| config_map("marker").set(field, "{v: x}").hook("post-install,post-upgrade", 0, "hook-failed");
    app.chart(format!("{}{}", showing("first"), marker("data"))).lifecycle("run init").succeeds();
    let late = pod("late").pod("serviceAccountName", "late").pod("restartPolicy", "Nevr").hook("post-upgrade", 0, "");
    let unserved = job("late", "true").set("apiVersion", "batch/v1beta1").hook("post-upgrade", 0, "");
    for (hook, cause) in [(marker("dta"), "dta"), (late, "Nevr"), (unserved, "batch/v1beta1")] {
        app.chart(format!("{}{hook}", showing("second"))).lifecycle("run update --yes").exits(2).says(cause);
        assert_eq!(shown(&app), "first");
    }
}

#[test]
fn a_service_that_stops_being_headless_is_replaced_on_request() {
    let app = Cluster::new();
    app.chart(service("web").set("spec.clusterIP", "None")).lifecycle("run init").succeeds();
    app.chart(service("web")).lifecycle("run update --yes").exits(3).says("spec.clusterIP");
    app.lifecycle("run update --yes --replace-immutable").succeeds();
    assert_ne!(app.get("service/web").text("spec.clusterIP"), "None");
}

#[test]
fn a_variable_that_was_set_by_hand_moves_to_a_reference() {
    let (app, web) = (Cluster::new(), deployment("web").set("spec.replicas", "0"));
    app.chart(&web).lifecycle("run init").succeeds();
    app.kubectl("set env deployment/web NODE=by-hand").succeeds();
    app.chart(web.container("env", "[{name: NODE, valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}}]"));
    app.lifecycle("run update").exits(3).says("--force-conflicts");
    app.lifecycle("run update --force-conflicts").succeeds();
    let live = app.get("deployment/web");
    let variable = &live.containers().next().unwrap()["env"][0];
    assert!(variable["value"].is_null() && variable["valueFrom"].is_object(), "{variable}");
    app.lifecycle("diff").succeeds();
}
