//! Custom resources, sidecars, suspended Jobs, and pods that wait for a hook.

use crate::support::charts::documents;
use crate::support::manifests::{IMAGE, config_map, deployment, job, widget, widget_crd};
use crate::support::{Cluster, Fields};

fn with_widgets() -> Cluster {
    let app = Cluster::new();
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    app.write("crd.yaml", widget_crd());
    app.plan("init: [{action: apply, file: crd}, {action: apply, file: widget}, {action: wait-ready, file: widget}]");
    app
}

fn report(app: &Cluster, status: &str) {
    let patch = format!(r#"[{{"op": "add", "path": "/status", "value": {status}}}]"#);
    app.kubectl("patch widgets.$NS.example.com/w --subresource status --type json -p").arg(patch).succeeds();
}

#[test]
fn a_failure_anywhere_in_a_status_holds_the_wait_and_is_an_error() {
    let app = with_widgets();
    let mut run = app.write("widget.yaml", widget("w")).lifecycle("run init").spawn();
    run.expect("no status");
    let unsynced = r#"{"conditions": [{"type": "Ready", "status": "True"}, {"type": "Synced", "status": "False", "reason": "ReconcileError"}]}"#;
    report(&app, unsynced);
    run.expect("Synced=False: ReconcileError");
    report(&app, r#"{"conditions": [{"type": "Ready", "status": "True"}]}"#);
    run.finish().exited(0);
    report(&app, unsynced);
    assert_eq!(app.finding("app", "unready").text("severity"), "error");
}

#[test]
fn annotations_say_when_an_object_is_ready_and_when_it_has_failed() {
    let app = with_widgets();
    let stated = widget("w")
        .annotate("kubectl-lifecycle.dev/ready-when", "jsonpath={.status.mood}=calm")
        .annotate("kubectl-lifecycle.dev/failed-when", "jsonpath={.status.mood}=angry");
    let mut run = app.write("widget.yaml", stated).lifecycle("run init").spawn();
    run.expect("not yet .status.mood=calm");
    report(&app, r#"{"mood": "angry", "phase": "Ready"}"#);
    run.finish().exited(1).says(".status.mood=angry");
    report(&app, r#"{"mood": "calm", "phase": "Failed"}"#);
    app.lifecycle("run init").succeeds();
    app.edit("widget.yaml", "jsonpath={.status.mood}=calm", "calm")
        .lifecycle("lint")
        .succeeds()
        .says("unreadable-annotation");
}

#[test]
fn a_suspended_job_is_not_awaited() {
    let app = Cluster::new();
    app.chart(documents([job("later", "true").set("spec.suspend", "true"), config_map("settings")]));
    app.lifecycle("run init").succeeds();
    app.alone("doctor app").succeeds().says("app is healthy");
}

#[test]
fn the_container_that_failed_is_blamed_and_not_its_sidecar() {
    let app = Cluster::new();
    let proxy = format!("[{{name: proxy, image: '{IMAGE}', restartPolicy: Always, command: [sleep, '600']}}]");
    app.chart(job("migrate", "echo bad migration; exit 3").pod("initContainers", &proxy).hook("pre-install", 0, ""));
    app.lifecycle("run init").exits(1).says("exit 3").never_says("proxy: exit");
    app.alone("doctor app").exits(1).says("log: bad migration");
}

#[test]
fn a_container_that_keeps_a_finished_job_running_is_named() {
    let app = Cluster::new();
    let both = format!(
        "[{{name: tunnel, image: '{IMAGE}', command: [sleep, '600']}}, {{name: main, image: '{IMAGE}', command: ['true']}}]"
    );
    app.chart(job("migrate", "").pod("containers", &both).hook("pre-install", 0, ""));
    app.lifecycle("run init").spawn().expect("main has ended, but tunnel is still running");
}

#[test]
fn pods_that_stay_unready_before_a_post_hook_name_it() {
    let app = Cluster::new();
    let unready = deployment("db").container("readinessProbe", "{exec: {command: ['false']}}");
    app.chart(documents([unready, job("db-init", "true").hook("post-install", 0, "")]));
    app.lifecycle("run init").spawn().expect("(job/db-init)").expect("--wait after-hooks");
}

#[test]
fn pods_that_wait_for_migrations_are_awaited_after_the_hook() {
    let app = Cluster::new();
    let waiting = format!("[{{name: wait-for-migrations, image: '{IMAGE}', command: ['true']}}]");
    let migrate = job("migrate", "true").hook("post-install,post-upgrade", 0, "before-hook-creation,hook-succeeded");
    app.chart(documents([deployment("web").pod("initContainers", &waiting), migrate]));
    let found = app.lifecycle("lint -o json").succeeds().json();
    assert_eq!(Vec::from_iter(found.as_array().unwrap().iter().map(|one| one.text("rule"))), ["wait-deadlock"]);
    app.lifecycle("run init").succeeds().says("Deployment/web is awaited after the post-install hooks");
}
