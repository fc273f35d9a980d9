//! The built-in actions that act on workloads, and the ways to name their targets.

use crate::support::manifests::{config_map, deployment, job, pod, service, stateful_set, widget, widget_crd};
use crate::support::{Cluster, Fields, eventually};

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// A release with the ready Deployment `web`, and these further phases.
fn web(phases: &str) -> Cluster {
    let app = Cluster::new();
    app.write("web.yaml", deployment("web"));
    app.plan(&format!("init: [{{action: apply, file: web}}, {{action: wait-ready}}], {phases}"));
    app.lifecycle("run init").succeeds();
    app
}

#[test]
fn delete_returns_only_when_the_pods_are_gone_and_can_be_repeated() {
    let app = web("delete: [{action: delete, file: web}]");
    app.lifecycle("run delete --yes").succeeds().says("deployment/web");
    assert_eq!(app.names("deployments,replicasets,pods"), [""; 0]);
    app.lifecycle("run delete --yes").succeeds();
}

#[test]
fn delete_takes_names_kinds_and_selectors() {
    let app = Cluster::new();
    let objects = ["a", "b", "c", "d"].map(|name| config_map(name).to_string()).concat();
    app.write("all.yaml", format!("{objects}{}", service("web"))).plan(
        "init: [{action: apply, file: all}],
         trim: [{action: delete, params: {resources: [cm/a, service, configmap/never-there]}},
                {action: delete, params: {resources: configmaps, selector: 'app in (b,c)'}}]",
    );
    app.lifecycle("run init").succeeds();
    app.lifecycle("run trim --yes").succeeds();
    assert_eq!(app.names("configmaps,services -l app"), ["d"]);
}

#[test]
fn delete_keeps_an_operator_until_its_resources_are_gone_and_names_the_finalizer() {
    let app = Cluster::new();
    let release = r#"patch widgets.$NS.example.com/held --type merge -p '{"metadata": {"finalizers": null}}'"#;
    app.on_cleanup(release);
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    let held = widget("held").set("metadata.finalizers", "[example.com/hold]");
    let held = held.annotate("kubectl-lifecycle.dev/data", "false");
    app.write("all.yaml", format!("{}{held}{}", deployment("operator").set("spec.replicas", "0"), widget_crd()));
    app.plan("init: [{action: apply, file: all}], delete: [{action: delete, file: all}]");
    app.lifecycle("run init").succeeds();

    let mut delete = app.lifecycle("run delete --yes").spawn();
    delete.expect("example.com/hold");
    assert!(!app.get("deployment/operator").is_terminating());
    app.kubectl(release).succeeds();
    delete.finish().exited(0);
    assert!(!app.exists("deployment/operator") && !app.exists("crd/widgets.$NS.example.com"));
}

#[test]
fn recreate_replaces_what_cannot_be_changed_and_asks_first() {
    let app = Cluster::new();
    let frozen = |value| config_map("settings").set("immutable", "true").set("data.key", value);
    app.write("settings.yaml", frozen("old"));
    app.plan("init: [{action: apply, file: settings}], update: [{action: recreate, file: settings}]");
    app.lifecycle("run init").succeeds();
    app.write("settings.yaml", frozen("new"));
    app.lifecycle("run update").exits(3);
    assert_eq!(app.get("configmap/settings").text("data.key"), "old");
    app.lifecycle("run update --yes").succeeds();
    assert_eq!(app.get("configmap/settings").text("data.key"), "new");
}

#[test]
fn each_restart_rolls_the_pods_and_a_later_apply_does_not() {
    let app = web(
        "restart: [{action: rollout-restart, file: web}, {action: rollout-restart, file: web}, {action: wait-ready}]",
    );
    let stamp = || app.get("deployment/web").at("spec.template.metadata.annotations")[RESTARTED_AT].clone();
    app.lifecycle("run restart").succeeds();
    let restarted = stamp();
    assert!(restarted.is_string());
    assert_eq!(app.names("replicasets").len(), 3, "two restarts within a second are both real");
    app.lifecycle("run init").succeeds();
    assert_eq!(stamp(), restarted);
}

#[test]
fn a_paused_deployment_is_not_restarted() {
    let app = web("restart: [{action: rollout-restart, file: web}]");
    app.kubectl("rollout pause deployment/web").succeeds();
    app.lifecycle("run restart").exits(3).says("paused");
    assert!(app.get("deployment/web").at("spec.template.metadata.annotations").is_null());
}

#[test]
fn scale_sets_the_replicas_and_a_later_apply_sets_them_back() {
    let app = Cluster::new();
    app.write("db.yaml", stateful_set("db").set("spec.replicas", "1")).plan(
        "init: [{action: apply, file: db}, {action: wait-ready}],
         stop: [{action: scale, params: {resources: sts/db, replicas: 0}}, {action: wait-deleted, params: {selector: app=db}}]",
    );
    app.lifecycle("run init").succeeds();
    app.lifecycle("run stop").succeeds();
    assert_eq!(app.names("pods"), [""; 0]);
    app.lifecycle("run init").succeeds();
    assert_eq!(app.names("pods"), ["db-0"]);
}

#[test]
fn wait_deleted_lasts_until_someone_else_deletes_the_target() {
    let app = Cluster::new();
    app.apply(config_map("lingering"));
    app.plan("init: [{action: wait-deleted, params: {resources: configmap/lingering}}]");
    app.lifecycle("run init --timeout 1s").exits(1).says("configmap/lingering");
    let mut run = app.lifecycle("run init").spawn();
    run.expect("configmap/lingering");
    app.kubectl("delete configmap/lingering").succeeds();
    run.finish().exited(0);
}

#[test]
fn require_absent_lists_what_exists_and_stops_the_phase() {
    let (app, elsewhere) = (Cluster::new(), Cluster::new());
    elsewhere.apply(config_map("in-the-way").set("metadata.labels.blocks", &app.namespace));
    app.write("next.yaml", config_map("next")).plan(
        "init: [{action: require-absent, params: {resources: configmaps, selector: blocks=$NS, all_namespaces: true}},
                {action: apply, file: next}]",
    );
    app.lifecycle("run init").exits(1).says("configmap/in-the-way").says(&elsewhere.namespace);
    assert!(!app.exists("configmap/next"));
    app.edit("lifecycle.yaml", "all_namespaces: true", "all_namespaces: false").lifecycle("run init").succeeds();
}

#[test]
fn a_kind_that_the_cluster_does_not_serve_is_absent() {
    let app = Cluster::new();
    app.plan(
        "init: [{action: require-absent, params: {resources: widgets.$NS.example.com}},
                {action: wait-deleted, params: {resources: widgets.$NS.example.com}}]",
    );
    app.lifecycle("run init").succeeds();
}

#[test]
fn run_job_runs_afresh_each_time_and_shows_the_output() {
    let app = Cluster::new();
    app.plan("init: [{action: run-job, file: migrate}]");
    for round in [1, 2] {
        app.write("migrate.yaml", job("migrate", &format!("echo round $(({round} * 11))")));
        app.lifecycle("run init").succeeds().says(&format!("round {}", round * 11));
    }
}

#[test]
fn a_failed_job_ends_the_run_with_its_exit_code_and_log() {
    let app = Cluster::new();
    app.write("migrate.yaml", job("migrate", "echo no such table; exit 7")).write("next.yaml", config_map("next"));
    app.plan("init: [{action: run-job, file: migrate}, {action: apply, file: next}]");
    app.lifecycle("run init --timeout 1h").exits(1).says("no such table").says("exit 7");
    assert!(app.exists("job/migrate") && !app.exists("configmap/next"));
}

#[test]
fn a_job_that_deletes_itself_still_gives_its_result() {
    let app = Cluster::new();
    app.plan("init: [{action: run-job, file: quick}]");
    for code in [0, 1] {
        app.write("quick.yaml", job("quick", &format!("exit {code}")).set("spec.ttlSecondsAfterFinished", "0"));
        app.lifecycle("run init").exits(code);
        eventually("the Job has expired", || !app.exists("job/quick"));
    }
}

#[test]
fn exec_passes_its_words_untouched_and_reports_the_exit_code() {
    let app = web("greet: [{action: exec, file: web, params: {command: [printf, '<%s>', 'two words; $HOME']}}],
         fail: [{action: exec, params: {selector: app=web, command: \"sh -c 'echo to $((1+1)) >&2; exit 5'\"}}],
         nowhere: [{action: exec, params: {selector: app=none, command: 'true', timeout: 1}}]");
    app.lifecycle("run greet").succeeds().says("<two words; $HOME>");
    app.lifecycle("run fail").exits(1).says("to 2").says("5");
    app.lifecycle("run nowhere").exits(1).says("app=none");
}

#[test]
fn exec_waits_for_a_ready_pod_and_uses_the_named_container() {
    let app = Cluster::new();
    let containers = ["first", "second"].map(|name| {
        let image = crate::support::manifests::IMAGE;
        format!("{{name: {name}, image: '{image}', command: [sleep, '999'], env: [{{name: WHO, value: the-{name}}}]}}")
    });
    app.write("pair.yaml", pod("pair").pod("containers", &format!("[{}]", containers.join(", "))));
    app.plan("init: [{action: apply, file: pair, post: [{action: exec, params: {container: second, command: env}}]}]");
    app.lifecycle("run init").succeeds().says("WHO=the-second");
}
