//! Charts and the other sources with derived phases, and taking turns with Helm.

use crate::releases::statuses;
use crate::support::charts::documents;
use crate::support::manifests::{config_map, deployment, job, widget};
use crate::support::{Cluster, Fields};

fn fixture(name: &str) -> Cluster {
    let cluster = Cluster::new();
    cluster.copy(&format!("tests/fixtures/charts/{name}"));
    cluster
}

#[test]
fn services_that_wait_for_post_install_jobs_are_awaited_after_them() {
    let cluster = fixture("block-storage");
    cluster.lifecycle("run init").succeeds().says("Deployment/api is awaited after the post-install hooks");
    assert!(cluster.list("deployments").iter().all(|one| one.int("status.readyReplicas") == Some(1)));
    cluster.lifecycle("run delete --yes").succeeds();
    assert_eq!(cluster.names("deployments,jobs,pods"), [""; 0]);
}

#[test]
fn an_operator_with_delete_hooks_leaves_nothing_but_its_crd() {
    let cluster = fixture("storage-operator");
    cluster.on_cleanup("delete crd pools.$NS.example.com --wait=false");
    cluster.lifecycle("run init").succeeds().says("The pool is starting");
    cluster.lifecycle("run delete --yes").succeeds().says("deleted");
    assert_eq!(
        cluster.names("deployments,jobs,pods,roles,rolebindings,sa,configmaps,pools.$NS.example.com"),
        ["default", "kube-root-ca.crt"]
    );
    assert!(cluster.exists("crd/pools.$NS.example.com"));
}

#[test]
fn a_failed_pre_delete_hook_is_a_veto_and_both_helms_can_still_upgrade() {
    let cluster = fixture("guarded-operator");
    cluster.on_cleanup("delete crd clonesets.$NS.example.com --wait=false --ignore-not-found");
    cluster.lifecycle("run init --release app").succeeds();
    cluster.apply("{apiVersion: $NS.example.com/v1, kind: CloneSet, metadata: {name: busy}}");
    cluster.lifecycle("run delete --release app --yes").exits(1).says("still in use").says("hooks that ran before it");
    assert_eq!(statuses(&cluster), ["deployed"]);
    cluster.lifecycle("hooks logs app guard").succeeds().says("still in use");
    cluster.helm3("upgrade app .").succeeds();
    cluster.helm("upgrade app .").succeeds();

    cluster.kubectl("delete clonesets.$NS.example.com busy").succeeds();
    cluster.lifecycle("run delete --release app --yes").succeeds();
    assert_eq!(cluster.names("deployments,jobs,roles"), [""; 0]);
    assert!(!cluster.exists("crd/clonesets.$NS.example.com"));
}

/// Each turn has its own key, label and variable, which the next must remove.
const TURNS: &str = r#"
{{- $live := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ dig "data" "password" (randAlpha 16 | b64enc) $live }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  {{ .Values.turn }}: "{{ .Release.Revision }}"
  changed: {{ .Values.turn }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    {{ .Values.turn }}: x
spec:
  replicas: 0
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: main
          image: localhost/{{ .Values.turn }}:1
          env:
            - name: {{ .Values.turn }}
"#;

#[track_caller]
fn assert_turn(cluster: &Cluster, turn: &str, revision: usize) {
    assert_eq!(
        cluster.get("configmap/settings").at("data"),
        &serde_json::json!({turn: revision.to_string(), "changed": turn})
    );
    let web = cluster.get("deployment/web");
    assert_eq!(web.at("metadata.labels"), &serde_json::json!({turn: "x", "app.kubernetes.io/managed-by": "Helm"}));
    assert_eq!(web.at("spec.template.spec.containers")[0]["env"], serde_json::json!([{"name": turn}]));
}

#[test]
fn helm_3_and_4_take_turns_with_us_on_one_release() {
    let cluster = Cluster::new();
    cluster.chart(TURNS);
    cluster.helm3("install app . --set turn=a --labels team=data").succeeds();
    let password = cluster.secret("login", "password");
    cluster.lifecycle("diff --set turn=b").exits(1).says("-  a: \"1\"").says("-        - name: a");
    for (turn, revision) in ["b", "c", "d", "e", "f"].into_iter().zip(2..) {
        match turn {
            "c" => cluster.helm("upgrade app . --set turn=c"),
            "e" => cluster.helm3("upgrade app . --set turn=e"),
            _ => cluster.lifecycle(&format!("run update --set turn={turn}")),
        }
        .succeeds();
        assert_turn(&cluster, turn, revision);
    }
    assert_eq!(cluster.secret("login", "password"), password);
    assert_eq!(cluster.get("secret/sh.helm.release.v1.app.v6").label("team"), Some("data"));
    cluster.lifecycle("rollback app 1").succeeds();
    assert_turn(&cluster, "a", 1);
}

#[test]
fn either_helm_can_roll_back_and_uninstall_what_we_installed() {
    for helm in ["helm", "helm3"] {
        let cluster = Cluster::new();
        cluster.chart(TURNS).lifecycle("run init --set turn=a").env("HELM_BIN", helm).succeeds();
        cluster.lifecycle("run init --set turn=b").env("HELM_BIN", helm).succeeds();
        cluster.program(helm, "rollback app").succeeds();
        assert_turn(&cluster, "a", 1);
        cluster.program(helm, "uninstall app").succeeds();
        assert_eq!(cluster.names("deployments"), [""; 0]);
    }
}

#[test]
fn a_release_in_config_maps_is_served_with_no_chart_and_no_helm() {
    let cluster = Cluster::new();
    cluster.chart(TURNS);
    cluster.helm("install app . --set turn=a").env("HELM_DRIVER", "configmap").succeeds();
    cluster.lifecycle("run update --set turn=b").succeeds();
    std::fs::remove_file(cluster.path("Chart.yaml")).unwrap();
    cluster.lifecycle("rollback app").env("PATH", "").succeeds();
    assert_turn(&cluster, "a", 1);
    cluster.helm("history app").env("HELM_DRIVER", "configmap").succeeds().says("Rollback to 1");
    cluster.lifecycle("run delete --release app --yes").env("PATH", "").succeeds();
    assert!(!cluster.exists("configmap/settings"));
}

#[test]
fn a_revision_that_helm_may_be_working_on_is_left_alone() {
    let cluster = Cluster::new();
    cluster.chart(deployment("web").container("readinessProbe.exec.command", "['false']"));
    let mut helm = cluster.helm3("install app . --wait").spawn();
    crate::support::eventually("helm has begun", || cluster.exists("deployment/web"));
    cluster.lifecycle("run init").exits(3).says("pending-install").says("unlock");
    helm.signal("KILL").finish();
}

#[test]
fn templates_see_the_crds_of_the_chart_and_its_subcharts() {
    let cluster = Cluster::new();
    cluster.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    cluster.chart(format!(
        "{}{{{{- if .Capabilities.APIVersions.Has \"$NS.example.com/v1\" }}}}\n{}{{{{- end }}}}",
        config_map("always"),
        widget("one")
    ));
    cluster.write("charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}");
    cluster.write("charts/sub/crds/widget.yaml", crate::support::manifests::widget_crd());
    cluster.helm("package . --destination ..").succeeds();
    cluster.lifecycle("run init -f ../app-1.0.0.tgz --timeout 4s").succeeds().says("reports no status");
    assert!(cluster.exists("widgets.$NS.example.com/one"));
}

#[test]
fn what_only_helm_3_accepts_is_sent_its_way_with_a_warning() {
    let cluster = Cluster::new();
    let idle = |env| deployment("web").set("spec.replicas", "0").set("spec.unheardOf", "1").container("env", env);
    cluster.chart(idle("[{name: A}, {name: A}, {name: B}]")).lifecycle("run init").succeeds().says("as Helm 3 would");
    cluster.chart(idle("[{name: A}, {name: A}]")).lifecycle("run update").succeeds();
    assert_eq!(cluster.get("deployment/web").at("spec.template.spec.containers")[0].items("env").len(), 2);
}

#[test]
fn a_template_error_or_a_missing_helm_is_bad_input() {
    let cluster = Cluster::new();
    cluster.chart("{{ required \"give a size\" .Values.size }}").lifecycle("run init").exits(2).says("give a size");
    cluster.lifecycle("run init").env("PATH", "").exits(2).says("`helm` is needed");
}

#[test]
fn a_kustomization_and_standard_input_are_sources_too() {
    let cluster = Cluster::new();
    cluster
        .write("base/kustomization.yaml", "{resources: [all.yaml], namePrefix: k-}")
        .write("base/all.yaml", config_map("one"));
    cluster.lifecycle("run init -f base").exits(2).says("--release");
    cluster.lifecycle("run init -f base --release built").succeeds();
    cluster.lifecycle("run init -f - --release piped").stdin(&documents([config_map("a"), config_map("b")])).succeeds();
    cluster.lifecycle("run update -f - --release piped --yes").stdin("").exits(2).says("no objects");
    cluster.lifecycle("run update -f - --release piped --yes").stdin(&config_map("a").to_string()).succeeds();
    assert_eq!(cluster.names("configmaps -l kubectl-lifecycle.dev/release"), ["a", "k-one"]);
}

#[test]
fn a_second_install_prunes_what_a_failed_one_left_and_keeps_helms_apply_method() {
    let cluster = Cluster::new();
    let failing = job("check", "exit 1").hook("post-install", 0, "hook-failed");
    cluster.chart(documents([config_map("old"), failing])).lifecycle("run init").exits(1);
    cluster.chart(config_map("new")).lifecycle("run init --yes").succeeds();
    assert!(!cluster.exists("configmap/old"));
    cluster.lifecycle("run update").succeeds();
    assert_eq!(cluster.helm("get metadata app -o json").succeeds().json().text("applyMethod"), "ssa");
}
