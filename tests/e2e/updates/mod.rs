//! After an update, an object is what its manifest says, plus what others really own.

mod differential;
mod generate;

use kubectl_lifecycle::Fields;
use serde_json::json;

use crate::setups::{idle_set, pvc_of_set};
use crate::support::Cluster;
use crate::support::manifests::{config_map, deployment, object, service, widget, widget_crd};

#[test]
fn a_program_that_embeds_helm_is_taken_over_and_a_hand_edit_is_not() {
    let app = Cluster::new();
    app.chart(config_map("main").set("data.old", "x"));
    app.helm3("install app .").succeeds();
    let rename = r#"[{"op": "replace", "path": "/metadata/managedFields/0/manager", "value": "helm-controller"}]"#;
    app.kubectl("patch configmap main --type json -p").arg(rename).succeeds();
    app.kubectl(r#"patch configmap main -p '{"data": {"theirs": "y"}}'"#).succeeds();
    app.chart(config_map("main").set("data.key", "new")).lifecycle("diff").exits(1).says("-  old: x");
    app.lifecycle("run update").succeeds();
    assert_eq!(app.get("configmap/main").at("data"), &json!({"key": "new", "theirs": "y"}));
}

#[test]
fn taking_over_a_secret_asks_before_it_drops_a_key() {
    let app = Cluster::new();
    let secret = object("v1", "Secret", "login").set("stringData.user", "ann");
    app.write("all.yaml", secret.clone().set("stringData.token", "correct-horse"));
    app.kubectl("apply -f all.yaml").succeeds();
    let adopt = "run init -f all.yaml --release app --take-ownership";
    app.write("all.yaml", secret)
        .lifecycle(adopt)
        .exits(3)
        .says("drops the key `token` of secret/login")
        .never_says("correct-horse");
    app.lifecycle(&format!("{adopt} --yes")).succeeds();
    assert_eq!(app.get("secret/login").secret_value("token"), None);
}

#[test]
fn string_data_that_is_no_mapping_is_refused() {
    let app = Cluster::new();
    app.write("all.yaml", object("v1", "Secret", "login").set("stringData", "password:correct-horse"));
    app.lifecycle("run init -f all.yaml --release app")
        .exits(2)
        .says("`stringData` of secret/login")
        .never_says("correct-horse");
}

#[test]
fn a_null_in_a_custom_resource_stays_where_the_schema_allows_it() {
    let app = Cluster::new();
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    let spec = "{type: object, properties: {size: {type: integer}, values: {type: object, x-kubernetes-preserve-unknown-fields: true}}}";
    let crd = widget_crd().set("spec.versions.0.schema.openAPIV3Schema.properties.spec", spec);
    app.write("all.yaml", format!("{crd}{}", widget("main").set("spec", "{size: null, values: {limits: null}}")));
    app.lifecycle("run init -f all.yaml --release app --wait none").succeeds();
    assert_eq!(app.get("widgets.$NS.example.com/main").at("spec"), &json!({"values": {"limits": null}}));
    app.lifecycle("diff -f all.yaml --release app").succeeds();
}

#[test]
fn an_object_that_server_side_apply_refuses_keeps_what_others_added() {
    let app = Cluster::new();
    let web = deployment("web")
        .set("spec.replicas", "0")
        .container("env", "[{name: A, value: a}, {name: A, value: a}, {name: B}]");
    app.chart(&web);
    app.helm3("install app .").succeeds();
    app.kubectl("patch deployment web -p")
        .arg(r#"{"spec": {"template": {"spec": {"containers": [{"name": "side", "image": "x"}]}}}}"#)
        .succeeds();
    app.chart(web.container("env", "[{name: A, value: b}, {name: A, value: b}]")).lifecycle("run update").succeeds();
    let live = app.get("deployment/web");
    let variables = |name| {
        live.containers().find(|container| container.text("name") == name).map(|container| container.items("env").len())
    };
    assert_eq!([variables("main"), variables("side")], [Some(2), Some(0)]);
}

#[test]
fn a_node_port_that_the_old_service_holds_is_named_before_any_write() {
    let app = Cluster::new();
    app.chart(service("old").set("spec.type", "NodePort")).lifecycle("run init").succeeds();
    let port = app.get("service/old").items("spec.ports")[0]["nodePort"].to_string();
    app.chart(service("new").set("spec.type", "NodePort").set("spec.ports.0.nodePort", &port));
    app.lifecycle("run update --yes").exits(3).says("which service/old holds");
}

#[test]
fn a_larger_volume_claim_template_says_that_the_pvcs_keep_their_size() {
    let app = Cluster::new();
    app.chart(idle_set()).lifecycle("run init").succeeds();
    app.apply(pvc_of_set(0));
    app.chart(idle_set().set("spec.volumeClaimTemplates.0.spec.resources.requests.storage", "5Mi"));
    app.lifecycle("run update --yes --replace-immutable").succeeds().says("data-db-0 keeps its size of 1Mi");
}

#[test]
fn a_crd_stays_when_it_moves_between_templates_and_crds() {
    let app = Cluster::new();
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    app.chart(config_map("main")).write("crds/widget.yaml", widget_crd()).lifecycle("run init").succeeds();
    let first = app.get("crd/widgets.$NS.example.com");
    app.chart(format!("{}{}", config_map("main"), widget_crd()))
        .write("crds/widget.yaml", "")
        .lifecycle("run update --yes")
        .succeeds();
    app.lifecycle("rollback app --yes").succeeds();
    app.lifecycle("rollback app 2 --yes").succeeds();
    app.chart(config_map("main")).write("crds/widget.yaml", widget_crd()).lifecycle("run update --yes").succeeds();
    assert_eq!(app.get("crd/widgets.$NS.example.com").uid(), first.uid());
}

#[test]
fn a_record_that_is_stored_apart_from_its_objects_is_about_those_objects() {
    let app = Cluster::new();
    app.on_cleanup("delete namespace $NS-target --wait=false");
    app.chart(config_map("main"));
    app.helm3("install app . -n $NS-target --create-namespace").succeeds();
    let mut record = app.get("secret/sh.helm.release.v1.app.v1 -n $NS-target").essence();
    record.set(&["metadata", "namespace"], app.namespace.as_str());
    app.apply(record.json());
    app.kubectl("delete secret/sh.helm.release.v1.app.v1 -n $NS-target").succeeds();
    app.lifecycle("doctor app").succeeds();
    app.chart(config_map("main").set("data.key", "new")).lifecycle("run update").succeeds();
    assert_eq!(app.get("configmap/main -n $NS-target").text("data.key"), "new");
    app.helm3("status app").succeeds().says(&format!("NAMESPACE: {}-target", app.namespace));
    app.lifecycle("run delete --yes").succeeds();
    assert!(!app.exists("configmap/main -n $NS-target") && !app.exists("configmap/main"));
}
