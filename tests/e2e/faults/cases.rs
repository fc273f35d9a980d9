//! Mishaps that other tools handle badly, and that belong to no one topic.

use base64::prelude::*;
use http::Method;
use serde_json::json;

use super::proxy::{Fate, Proxy};
use super::statuses;
use crate::support::charts::documents;
use crate::support::manifests::{config_map, deployment, job, object, service, stateful_set};
use crate::support::{Cluster, Fields, eventually};

#[test]
fn twin_delete_hooks_are_refused_at_install_and_can_be_skipped_in_a_release_that_has_them() {
    let app = Cluster::new();
    let twin = |script| job("cleanup", script).hook("pre-delete", 0, "hook-succeeded");
    app.chart(documents([config_map("settings"), twin("echo one"), twin("echo two")]));
    app.lifecycle("run init").exits(3).says("duplicate-object");
    assert!(!app.exists("configmap/settings"));

    app.helm3("install app .").succeeds();
    app.lifecycle("run delete --no-hooks").exits(3).says("--yes");
    app.lifecycle("run delete --no-hooks --yes").succeeds();
    assert!(!app.exists("configmap/settings") && !app.exists("job/cleanup"));
}

#[test]
fn a_hook_whose_service_account_comes_later_is_refused_and_if_forced_shows_why_it_has_no_pod() {
    let app = Cluster::new();
    let task = job("task", "true").pod("serviceAccountName", "runner").hook("pre-install", 1, "");
    app.chart(documents([task, object("v1", "ServiceAccount", "runner").hook("pre-install", 2, "")]));
    app.lifecycle("run init").exits(3).says("ServiceAccount/runner");
    assert!(!app.exists("job/task"));
    app.lifecycle("run init --skip-lint --fail-after 1s").exits(1).says(r#"serviceaccount "runner" not found"#);
}

#[test]
fn a_record_that_was_never_finalised_is_unlocked_without_touching_the_workload() {
    let app = Cluster::new();
    let web = |value| deployment("web").set("spec.replicas", "0").set("spec.template.metadata.labels.edition", value);
    app.chart(web("first")).lifecycle("run init").succeeds();
    let proxy = Proxy::start(&app);
    proxy.rule(|request| if request.is(Method::PATCH, "sh.helm.release") { Fate::Drop } else { Fate::Pass });
    let mut run = app.chart(web("second")).lifecycle("run update -o json --kubeconfig proxy.config").spawn();
    eventually("the record is being finalised", || {
        let events = run.so_far().stdout;
        let has_waited = |event: &str| event.contains("step-finished") && event.contains("wait-ready");
        events.lines().any(has_waited) || !run.is_running()
    });
    run.signal("KILL").finish();

    // Until its lock expires, the run looks alive.
    let status = || app.lifecycle("status app -o json").succeeds().json();
    eventually("the release is unhealthy", || !status().flag("healthy"));
    assert_eq!(status().text("status"), "pending-upgrade");
    let updated = app.get("deployment/web");
    assert_eq!(updated.text("spec.template.metadata.labels.edition"), "second");
    app.lifecycle("unlock app --yes").succeeds();
    assert_eq!(statuses(&app), ["deployed", "failed"]);
    assert_eq!(app.get("deployment/web").at("spec"), updated.at("spec"));
}

#[test]
fn an_old_record_with_removed_apis_and_a_repeated_key_can_be_upgraded() {
    let app = Cluster::new();
    let set = |name| stateful_set(name).set("spec.replicas", "0");
    app.chart(documents([set("stays"), set("goes")]));
    app.helm3("install app .").succeeds();
    let manifest = documents([
        set("stays").set("apiVersion", "apps/v1beta2"),
        set("goes").set("apiVersion", "apps/v1beta2"),
        object("policy/v1beta1", "PodSecurityPolicy", "$NS"),
    ]) + "---\napiVersion: v1\nkind: Service\nmetadata: {name: twice}\nspec:\n  selector: {app: a, app: b}\n";
    let record = json!({
        "name": "app", "namespace": app.namespace, "version": 1, "info": {"status": "deployed"},
        "chart": {"metadata": {"name": "app", "version": "0.1.0"}}, "manifest": manifest.replace("$NS", &app.namespace),
    });
    let patch = json!({"stringData": {"release": BASE64_STANDARD.encode(record.to_string())}});
    app.kubectl("patch secret sh.helm.release.v1.app.v1 -p").arg(patch.to_string()).succeeds();
    let kept = app.get("statefulset/stays");

    app.chart(set("stays"))
        .lifecycle("run update --yes")
        .succeeds()
        .says("no longer serves the kind of PodSecurityPolicy");
    assert_eq!(app.names("statefulsets"), ["stays"]);
    assert_eq!(app.get("statefulset/stays").uid(), kept.uid());
}

#[test]
fn a_dead_api_is_a_warning_and_keeps_a_namespace_that_cannot_be_searched() {
    let app = Cluster::without_namespace();
    let mut groups = app.kubectl("get --raw /apis").succeeds().json();
    let version = json!({"groupVersion": "dead.example.com/v1", "version": "v1"});
    groups["groups"].as_array_mut().unwrap().insert(0, json!({"name": "dead.example.com", "versions": [version]}));
    let proxy = Proxy::start(&app);
    proxy.rule(move |request| match request.path.as_str() {
        "/apis" => Fate::Answer(200, groups.clone()),
        "/apis/dead.example.com/v1" => Fate::refuse(503, "service unavailable"),
        _ => Fate::Pass,
    });
    app.write("all.yaml", config_map("settings"));
    let run = |command| app.lifecycle(&format!("run {command} --release app --kubeconfig proxy.config")).succeeds();
    run("init -f all.yaml --create-namespace").says("dead.example.com/v1");
    assert!(app.exists("configmap/settings"));
    run("delete --purge --yes").says("not checked: the request to list the kinds of");
    assert!(!app.exists("configmap/settings") && !app.get("namespace/$NS").is_terminating());
}

#[test]
fn a_namespace_that_is_rendered_only_while_absent_survives_the_upgrade() {
    let app = Cluster::new();
    app.on_cleanup("delete namespace $NS-extra --wait=false --ignore-not-found");
    let namespace = object("v1", "Namespace", "$NS-extra");
    let unless_there = r#"{{ if not (lookup "v1" "Namespace" "" "$NS-extra") }}"#;
    app.chart(format!("{}{unless_there}\n{namespace}{{{{ end }}}}\n", config_map("settings")));
    app.lifecycle("run init").succeeds();
    app.apply(config_map("theirs").set("metadata.namespace", "$NS-extra"));

    app.lifecycle("run update --yes").succeeds().says_in_order(&["Keeps", "namespace/"]);
    assert!(!app.get("namespace/$NS-extra").is_terminating() && app.exists("configmap/theirs -n $NS-extra"));
}

#[test]
fn the_word_no_stays_text_when_quoted_and_is_explained_when_not() {
    let app = Cluster::new();
    let web = deployment("web").set("spec.replicas", "0").container("env", "[{name: ANSWER, value: 'no'}]");
    app.write("all.yaml", web).lifecycle("run init -f all.yaml --release app").succeeds();
    let stored = app.lifecycle("get manifest app").succeeds().stdout;
    let by_kubectl = app.kubectl("label --local -f - a=b -o json").stdin(&stored).succeeds().json();
    assert_eq!(by_kubectl["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"], "no");

    app.edit("all.yaml", r#""no""#, "no");
    app.lifecycle("run update -f all.yaml --release app").exits(2).says("ANSWER").says("expected string").says("quote");
}

#[test]
fn setting_replicas_on_what_an_autoscaler_scales_is_a_warning() {
    let app = Cluster::new();
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web")
        .set("spec", "{maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}");
    app.write("all.yaml", documents([deployment("web").set("spec.replicas", "0"), service("web"), autoscaler]));
    let run = app.lifecycle("run init -f all.yaml --release app --wait none").succeeds();
    run.says("deployment/web sets `replicas`, though horizontalpodautoscaler/web scales it");
}

#[test]
fn a_role_that_may_not_read_logs_or_events_still_runs_a_job_and_is_told_what_it_misses() {
    let app = Cluster::new();
    app.kubectl("create role deployer --verb '*' --resource jobs,secrets,leases,pods").succeeds();
    app.kubectl("create rolebinding deployer --role deployer --user dev").succeeds();
    eventually("the role applies", || app.kubectl("auth can-i create jobs --as dev").run().code == Some(0));
    app.write("job.yaml", job("once", "echo hidden-$((6*7))")).plan("init: [{action: run-job, file: job}]");
    app.lifecycle("run init --as dev").succeeds().says("you lack permission to read pod logs").never_says("hidden-42");
    assert_eq!(app.get("job/once").int("status.succeeded"), Some(1));
}
