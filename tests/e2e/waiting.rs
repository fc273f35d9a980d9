//! A wait never succeeds early, and never waits for what will not come.

use crate::setups::awaiting;
use crate::support::manifests::{MISSING_IMAGE, deployment, job, pod, pvc, stateful_set, widget, widget_crd, workload};
use crate::support::{Cluster, Fields};

#[test]
fn every_kind_with_pods_is_ready_when_the_run_returns() {
    let workloads = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"]
        .map(|kind| workload(kind, &kind.to_lowercase()).to_string());
    let app = awaiting(format!(
        "{}{}{}{}",
        workloads.concat(),
        pod("bare").mounting("data"),
        pvc("data"),
        job("once", "sleep 1")
    ));
    app.lifecycle("run init").succeeds();
    let pods = app.list("pods");
    assert_eq!(pods.len(), 6);
    for pod in pods {
        assert!(pod.holding("Ready").is_some() || pod.text("status.phase") == "Succeeded", "{}", pod.name());
    }
    assert!(app.get("job/once").holding("Complete").is_some());
}

#[test]
fn a_ready_old_pod_does_not_hide_a_broken_new_one_nor_the_broken_one_a_revert() {
    let app = awaiting(deployment("web"));
    app.lifecycle("run init").succeeds();
    app.write("all.yaml", deployment("web").container("image", "'Not An:Image'"));
    app.lifecycle("run init").exits(1).says("InvalidImageName");
    app.write("all.yaml", deployment("web")).lifecycle("run init").succeeds();
}

#[test]
fn a_stateful_set_pod_that_blocks_its_own_fix_is_deleted_on_request() {
    let app = awaiting(stateful_set("db").container("image", MISSING_IMAGE));
    app.lifecycle("run init --fail-after 1ms").exits(1);
    app.write("all.yaml", stateful_set("db"));
    app.lifecycle("run init").exits(3).says("pod/db-0");
    app.lifecycle("run init --yes").succeeds();
    assert!(app.get("pod/db-0").holding("Ready").is_some());
}

#[test]
fn on_delete_needs_ready_pods_and_reports_those_it_will_not_replace() {
    let db = || {
        let probe = "{exec: {command: [test, -e, /tmp/up]}, periodSeconds: 1}";
        stateful_set("db").set("spec.updateStrategy.type", "OnDelete").container("readinessProbe", probe)
    };
    let app = awaiting(db());
    let mut run = app.lifecycle("run init").spawn();
    run.expect("running, not ready");
    app.kubectl("exec db-0 -- touch /tmp/up").succeeds();
    run.finish().exited(0);
    app.write("all.yaml", db().container("env", "[{name: A, value: b}]"));
    app.lifecycle("run init").succeeds().says("old revision");
}

#[test]
fn a_paused_deployment_with_a_change_fails_at_once() {
    let app = awaiting(deployment("web").set("spec.paused", "true"));
    app.lifecycle("run init --timeout 1h --fail-after never").exits(1).says("paused");
}

#[test]
fn a_pvc_that_no_pod_uses_is_not_waited_for() {
    awaiting(pvc("spare")).lifecycle("run init --timeout 1h").succeeds().says("awaiting a consumer");
}

#[test]
fn a_job_is_waited_for_through_its_retries() {
    let retried = job("once", "[ -e /data/tried ] || { touch /data/tried; exit 1; }").mounting("data");
    let retried = retried.set("spec.backoffLimit", "3").pod("restartPolicy", "OnFailure");
    awaiting(format!("{retried}{}", pvc("data"))).lifecycle("run init --fail-after 1ms").succeeds();
}

#[test]
fn a_failed_job_is_final_at_once() {
    let app = awaiting(job("once", "echo went $((1+1)) far; exit 9"));
    app.lifecycle("run init --timeout 1h --fail-after never")
        .exits(1)
        .says("job/once")
        .says("exit 9")
        .says("went 2 far");
}

#[test]
fn a_resource_with_no_status_says_so_and_a_condition_can_be_demanded() {
    let app = awaiting(format!("{}{}", widget_crd(), widget("w")));
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    app.lifecycle("run init --timeout 2s").exits(1).says("no status");

    let report = |status: &str| {
        let patch = format!(r#"{{"status": {status}}}"#);
        app.kubectl("patch widgets.$NS.example.com/w --subresource status --type merge -p").arg(patch).succeeds();
    };
    app.plan(
        "check: [{action: wait-ready, params: {resources: widgets.$NS.example.com/w, for: condition=Synced}},
                 {action: wait-ready, params: {resources: widgets.$NS.example.com/w, for: 'jsonpath={.status.size}=3'}}]",
    );
    let mut run = app.lifecycle("run check").spawn();
    run.expect("no condition Synced");
    report(r#"{"observedGeneration": 0, "size": 2, "conditions": [{"type": "Synced", "status": "True"}]}"#);
    run.expect("has not seen the latest change");
    report(r#"{"observedGeneration": 1}"#);
    run.expect("is 2");
    report(r#"{"size": 3}"#);
    run.finish().exited(0);
}

#[test]
fn a_target_that_is_missing_or_vanishes_is_not_ready() {
    let app = Cluster::new();
    app.plan(
        "init: [{action: wait-ready, params: {resources: deployment/ghost, timeout: 1}}],
              select: [{action: wait-ready, params: {selector: app=ghost, timeout: 1}}],
              watch: [{action: wait-ready, params: {resources: job/stuck, timeout: 4}}]",
    );
    app.lifecycle("run init").exits(1).says("deployment/ghost");
    app.lifecycle("run select").exits(1).says("app=ghost");
    app.apply(job("stuck", "true").pod("nodeSelector.none", "none"));
    let mut run = app.lifecycle("run watch").spawn();
    run.expect("Unschedulable");
    app.kubectl("delete job/stuck").succeeds();
    run.finish().exited(1).says("job/stuck");
}

#[test]
fn a_wait_survives_dropped_connections() {
    let app = Cluster::new();
    app.write("slow.yaml", job("slow", "echo first; sleep 5; echo last")).plan("init: [{action: run-job, file: slow}]");
    let (_relay, server) = app.relay("--cut-after 1.5");
    let run = app.lifecycle(&format!("run init --server {server}")).succeeds().says_in_order(&["first", "last"]);
    assert_eq!(run.stderr.matches("first").count() + run.stdout.matches("first").count(), 1, "{run}");
}

#[test]
fn wait_none_drops_a_plans_readiness_waits() {
    let app = awaiting(deployment("web").pod("nodeSelector.none", "none"));
    app.lifecycle("run init --wait none --timeout 1h").succeeds().never_says("wait-ready");
}

#[test]
fn a_workload_scaled_to_zero_is_awaited_until_its_pods_have_stopped() {
    let app = Cluster::new();
    let slow_to_stop = deployment("web").script("sleep 86400").pod("terminationGracePeriodSeconds", "3");
    app.write("web.yaml", slow_to_stop).plan(
        "init: [{action: apply, file: web}, {action: wait-ready}],
         pause: [{action: scale, file: web, params: {replicas: 0}}, {action: wait-ready}]",
    );
    app.lifecycle("run init").succeeds();
    app.lifecycle("run pause").succeeds().says("1 to stop");
    assert!(app.list("pods").iter().all(|pod| pod.text("status.phase") != "Running"));
}

#[test]
fn a_stateful_set_names_the_strange_pod_that_has_its_pods_name() {
    let app = awaiting(stateful_set("db"));
    app.apply(pod("db-0"));
    app.lifecycle("run init --fail-after 1s").exits(1).says("db-0: the set's selector does not match it");
}
