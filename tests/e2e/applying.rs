//! `apply`: reading manifests as kubectl does, and the traps of server-side apply.

use crate::support::manifests::{Manifest, config_map, deployment, object, pod, stateful_set, widget, widget_crd};
use crate::support::{Cluster, Fields, eventually};

fn applying(manifests: impl std::fmt::Display) -> Cluster {
    let app = Cluster::new();
    app.write("all.yaml", manifests).plan("init: [{action: apply, file: all}]");
    app
}

/// Needs no pods to be judged.
fn idle() -> Manifest {
    deployment("web").set("spec.replicas", "0")
}

#[test]
fn scalars_keys_and_encodings_arrive_as_kubectl_would_send_them() {
    let spec = "spec:\n  mode: 0744\n  quoted: '0744'\n  word: 'no'\n  flag: yes\n  on: key\n  twice: 1\n  twice: 2\n  \
                base: &base {p: 1, q: 1}\n  merged: {<<: *base, q: 2}\n  text: |\n    one\n    two\n";
    let text = |name| format!("apiVersion: $NS.example.com/v1\nkind: Widget\nmetadata:\n  name: {name}\n{spec}");
    let app = applying(widget_crd());
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    app.write("more/crlf.yaml", format!("\u{feff}{}", text("crlf").replace('\n', "\r\n")));
    let wide = format!("\u{feff}{}", text("wide").replace("$NS", &app.namespace));
    app.write_bytes("more/wide.yml", &wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    app.plan("init: [{action: apply, file: all}, {action: apply, file: more}]");
    app.lifecycle("run init").succeeds().says("crlf.yaml:12");

    app.write("oracle.yaml", text("oracle"));
    let by_kubectl = app.kubectl("label --local -f oracle.yaml a=b -o json").succeeds().json();
    for name in ["crlf", "wide"] {
        assert_eq!(app.get(&format!("widgets.$NS.example.com/{name}")).at("spec"), by_kubectl.at("spec"), "{name}");
    }
}

#[test]
fn one_file_may_hold_objects_before_what_they_depend_on() {
    let account = object("v1", "ServiceAccount", "runner");
    let nulls = widget("first").set("spec", "{size: 1, colour: null}").set("metadata.creationTimestamp", "null");
    let elsewhere = config_map("far").set("metadata.namespace", "$NS-far");
    let runner = pod("runner").pod("serviceAccountName", "runner").pod("nodeSelector.none", "none");
    let crd = widget_crd().set("metadata.namespace", "ignored");
    let app = applying(format!("{nulls}{elsewhere}{runner}{account}{crd}{}", object("v1", "Namespace", "$NS-far")));
    app.on_cleanup("delete crd/widgets.$NS.example.com namespace/$NS-far --wait=false");
    app.lifecycle("run init").succeeds();
    assert_eq!(app.get("widgets.$NS.example.com/first").at("spec"), &serde_json::json!({"size": 1, "colour": null}));
    assert!(app.exists("configmap/far -n $NS-far") && app.exists("pod/runner"));
}

#[test]
fn what_the_server_would_reject_is_found_before_the_first_write() {
    let app = applying("");
    app.write("first.yaml", config_map("first"))
        .plan("init: [{action: apply, file: first}, {action: apply, file: all}]");
    for (manifest, named) in [
        (idle().set("spec.replicaz", "1"), "replicaz"),
        (idle().container("env", "[{name: TWICE, value: a}, {name: TWICE, value: b}]"), "TWICE"),
        (idle().container("env", "[{name: A, value: true}]"), "value"),
        (idle().set("spec.replicas", "-1"), "spec.replicas"),
        (object("example.com/v1", "Unheard", "of"), "Unheard"),
    ] {
        app.write("all.yaml", manifest).lifecycle("run init").exits(2).says(named).says("all.yaml");
        assert!(!app.exists("configmap/first"), "{named}");
    }
}

#[test]
fn an_immutable_field_is_named_before_the_first_write() {
    let db = |size: &str| {
        let spec = format!("{{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}}}}}}}");
        let templates = format!("[{{metadata: {{name: data}}, spec: {spec}}}]");
        let set = stateful_set("db").set("spec.replicas", "0").set("spec.volumeClaimTemplates", &templates);
        format!("{}{set}", config_map("size").set("data.key", size))
    };
    let app = applying(db("1Mi"));
    app.lifecycle("run init").succeeds();
    app.write("all.yaml", db("2Mi"))
        .lifecycle("run init")
        .exits(3)
        .says("volumeClaimTemplates")
        .says("--replace-immutable");
    assert_eq!(app.get("configmap/size").text("data.key"), "1Mi");
    app.lifecycle("run init --replace-immutable").exits(3);
    app.lifecycle("run init --replace-immutable --yes").succeeds();
    assert!(app.get("statefulset/db").at("spec.volumeClaimTemplates").to_string().contains("2Mi"));
}

#[test]
fn removed_keys_go_and_null_values_stay() {
    let secret = |data| object("v1", "Secret", "login").set("stringData", data);
    let app = applying(format!("{}{}", secret("{a: one, b: two}"), config_map("c").set("data.empty", "null")));
    app.lifecycle("run init").succeeds();
    assert_eq!(app.get("configmap/c").at("data.empty"), "");
    app.write("all.yaml", secret("{a: one}")).lifecycle("run init").succeeds();
    assert_eq!(app.get("secret/login").at("data"), &serde_json::json!({"a": "b25l"}));
}

#[test]
fn a_deployment_can_change_from_rolling_updates_to_recreate() {
    let app = applying(idle());
    app.lifecycle("run init").succeeds();
    app.write("all.yaml", idle().set("spec.strategy.type", "Recreate")).lifecycle("run init").succeeds();
    assert_eq!(app.get("deployment/web").text("spec.strategy.type"), "Recreate");
}

#[test]
fn dropping_replicas_for_an_autoscaler_keeps_the_live_count() {
    let web = || deployment("web").pod("nodeSelector.none", "none");
    let app = applying(web().set("spec.replicas", "3"));
    app.lifecycle("run init").succeeds();
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web")
        .set("spec", "{maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}");
    for web in [web(), web().set("spec.replicas", "null")] {
        app.write("all.yaml", format!("{web}{autoscaler}")).lifecycle("run init").succeeds();
        assert_eq!(app.get("deployment/web").int("spec.replicas"), Some(3));
    }
}

#[test]
fn a_field_that_someone_else_changed_needs_force() {
    let app = applying(idle());
    app.lifecycle("run init").succeeds();
    app.kubectl("set image deployment/web main=hotfix:1").succeeds();
    let image = || app.get("deployment/web").containers().next().unwrap().text("image").to_owned();
    app.lifecycle("run init --yes").exits(3).says("kubectl-set").says("image").says("--force-conflicts");
    assert_eq!(image(), "hotfix:1");
    app.lifecycle("run init --force-conflicts").succeeds();
    assert_ne!(image(), "hotfix:1");
}

#[test]
fn an_aggregated_role_can_be_applied_again() {
    let role = |name| object("rbac.authorization.k8s.io/v1", "ClusterRole", name);
    let part = role("$NS-part").set("rules", "[{apiGroups: [''], resources: [pods], verbs: [get]}]");
    let whole =
        role("$NS").set("rules", "[]").set("aggregationRule.clusterRoleSelectors", "[{matchLabels: {app: $NS-part}}]");
    let app = applying(format!("{part}{whole}"));
    app.on_cleanup("delete clusterrole $NS $NS-part");
    app.lifecycle("run init").succeeds();
    eventually("the rules are gathered", || !app.get("clusterrole/$NS").items("rules").is_empty());
    app.lifecycle("run init").succeeds();
}

#[test]
fn a_webhook_that_is_not_up_yet_is_retried() {
    let webhook = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "$NS").set(
        "webhooks",
        "[{name: check.example.com, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail,
           namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, objectSelector: {matchLabels: {app: checked}},
           clientConfig: {service: {name: not-up, namespace: $NS}},
           rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}]",
    );
    let app = applying(config_map("checked"));
    app.on_cleanup("delete validatingwebhookconfiguration $NS --ignore-not-found");
    app.write("webhook.yaml", webhook)
        .plan("init: [{action: apply, file: webhook}, {action: apply, file: all, delay: 1}]");
    let mut run = app.lifecycle("run init").spawn();
    run.expect("check.example.com");
    app.kubectl("delete validatingwebhookconfiguration $NS").succeeds();
    run.finish().exited(0);
    assert!(app.exists("configmap/checked"));
}

#[test]
fn a_second_run_changes_nothing() {
    let app = applying((0..60).map(|number| config_map(&format!("c{number}")).to_string()).collect::<String>());
    let versions = || app.list("configmaps -l app").iter().map(|c| c.resource_version().to_owned()).collect::<Vec<_>>();
    app.lifecycle("run init").succeeds();
    let first = versions();
    assert_eq!(first.len(), 60);
    app.lifecycle("run init --concurrency 1").succeeds();
    assert_eq!(versions(), first);
}

#[test]
fn a_faulty_secret_is_bad_input_and_shows_no_value() {
    let app = Cluster::new();
    app.plan("init: [{action: apply, file: login}]");
    app.write("login.yaml", object("v1", "Secret", "login").set("data.password", "hunter2!"));
    app.lifecycle("run init").exits(2).says("is not base64").never_says("hunter2");
    app.write("login.yaml", object("v1", "Secret", "login").set("stringdata.password", "hunter2!"));
    app.lifecycle("run init --dry-run").succeeds().says("stringdata").never_says("hunter2");
}

#[test]
fn a_step_that_cannot_act_on_its_target_is_refused_before_the_first_write() {
    let app = Cluster::new();
    app.write("a.yaml", config_map("a"));
    for (step, reason) in [
        ("exec, file: a, params: {command: date}", "has pods"),
        ("scale, file: a, params: {replicas: 1}", "it has no replicas"),
        ("scale, params: {resources: deploy/a, replicas: 3000000000}", "larger than Kubernetes allows"),
        ("create-credentials, params: {secret: Bad_Name, keys: [a]}", "cannot be the name"),
        ("delete, params: {resources: all}", "is a category"),
    ] {
        app.plan(&format!("init: [{{action: apply, file: a}}, {{action: {step}}}]"));
        app.lifecycle("run init --yes").exits(2).says(reason);
    }
    assert!(!app.exists("configmap/a"));
}
