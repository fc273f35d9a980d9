//! `hooks list` and `hooks clean`.

use crate::stuck::hook;
use crate::support::manifests::{claim, config_map, deployment, object};
use crate::support::{Cluster, Fields};

/// Each hook as `Kind/name state`, in the order listed.
#[track_caller]
fn states(app: &Cluster, arguments: &str) -> Vec<String> {
    let rows = app.alone(&format!("hooks list {arguments} -o json")).succeeds().json();
    let state = |row: &serde_json::Value| format!("{}/{} {}", row.text("kind"), row.text("name"), row.text("state"));
    rows.as_array().unwrap().iter().map(state).collect()
}

#[test]
fn services_that_are_hooks_are_spared_with_the_job_that_they_wait_for() {
    let app = Cluster::new();
    app.copy("tests/fixtures/charts/block-storage");
    app.helm("install cinder . --set servicesAsHooks=true").succeeds();
    let deployed = [
        "Job/db-init finished",
        "Job/db-sync in-use",
        "Deployment/api running",
        "Deployment/scheduler running",
        "Deployment/volume running",
        "Job/bootstrap finished",
    ];
    assert_eq!(states(&app, "cinder"), deployed);
    app.alone("hooks clean").exits(3).says("job/db-init");
    app.alone("hooks clean --dry-run").succeeds().says("db-init");
    app.alone("hooks clean --older-than 1h --yes").succeeds().says("nothing to clean");
    assert_eq!(app.names("jobs"), ["bootstrap", "db-init", "db-sync"]);
    app.alone("hooks clean cinder --yes").succeeds().says("sparing job/db-sync (in-use): deployment/api waits for it");
    assert_eq!(app.names("deployments,jobs"), ["api", "db-sync", "scheduler", "volume"]);
    assert_eq!(states(&app, "cinder")[0], "Job/db-init absent");
}

#[test]
fn after_an_uninstall_all_six_leftovers_are_listed_and_go_when_picked() {
    let app = Cluster::new();
    app.copy("tests/fixtures/charts/block-storage");
    app.helm("install cinder . --set servicesAsHooks=true").succeeds();
    app.helm("uninstall cinder").succeeds();
    assert_eq!(states(&app, "").len(), 6);
    assert_eq!(app.finding("", "leftover-hooks")["release"], serde_json::Value::Null);
    app.alone("hooks clean cinder --yes").exits(3).says("there is no release cinder");
    app.alone("hooks clean --yes --only deploy/api --only Deployment/scheduler --only deployments/volume").succeeds();
    assert_eq!(app.names("deployments,jobs"), ["bootstrap", "db-init", "db-sync"]);
    app.alone("hooks clean --yes").succeeds();
    assert_eq!(app.names("deployments,jobs"), [""; 0]);
}

#[test]
fn naming_a_deleted_release_takes_its_running_hooks_but_not_its_data() {
    let app = Cluster::new();
    let kept = config_map("kept").annotate("helm.sh/resource-policy", "keep");
    let hooks =
        [deployment("worker"), claim("scratch"), kept].map(|manifest| hook(manifest, "pre-install").to_string());
    app.write_chart(hooks.concat());
    app.helm("install app chart").succeeds();
    app.apply(hook(deployment("templated"), "post-install"));
    app.helm("uninstall app --keep-history").succeeds();

    app.alone("hooks clean --yes").succeeds().says("nothing was deleted");
    app.alone("hooks clean app --yes").succeeds();
    assert_eq!(app.names("deployments,pvc"), ["scratch", "templated"]);
    app.alone("hooks clean --only pvc/scratch --yes").exits(3).says("--purge");
    app.alone("hooks clean app --purge --yes").succeeds();
    assert_eq!(states(&app, ""), ["Deployment/templated running", "ConfigMap/kept data"]);
}

#[test]
fn rights_stay_while_a_workload_runs_as_their_account_and_then_go_with_the_cluster_scoped_ones() {
    let app = Cluster::new();
    app.on_cleanup("delete clusterrole,clusterrolebinding $NS --ignore-not-found");
    let rbac = |kind| object("rbac.authorization.k8s.io/v1", kind, "$NS");
    let binding = rbac("ClusterRoleBinding")
        .set("roleRef", "{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}")
        .set("subjects", "[{kind: ServiceAccount, name: runner, namespace: $NS}]");
    let hooks = [object("v1", "ServiceAccount", "runner"), rbac("ClusterRole"), binding];
    let web = deployment("web").pod("serviceAccountName", "runner").set("spec.replicas", "0");
    app.write_chart(hooks.map(|manifest| hook(manifest, "pre-install").to_string()).concat() + &web.to_string());
    app.helm("install app chart").succeeds();
    let all_are = |state: &str| {
        let states = states(&app, "");
        assert!(states.len() == 3 && states.iter().all(|line| line.ends_with(state)), "{states:?}");
    };
    all_are("in-use");
    app.helm("uninstall app").succeeds();
    all_are("unused");
    assert!(states(&app, "-A").contains(&format!("ClusterRole/{} unused", app.namespace)));
    app.alone("hooks clean --yes").succeeds();
    assert!(!app.exists("clusterrole/$NS") && !app.exists("clusterrolebinding/$NS") && !app.exists("sa/runner"));
}

#[test]
fn on_a_terminal_the_safe_ones_are_ticked_and_the_others_can_be() {
    let app = Cluster::new();
    let worker = deployment("worker").set("spec.replicas", "0");
    app.write_chart(format!("{}{}", hook(config_map("spent"), "pre-install"), hook(worker, "pre-install")));
    app.helm("install app chart").succeeds();

    let mut terminal = app.lifecycle("hooks clean").in_terminal();
    terminal.expect("[x] configmap/spent").expect("[ ] deployment/worker").expect("running: a workload");
    terminal.press("\r").expect("Go ahead?").press("\r").finish().exited(3);
    assert!(app.exists("configmap/spent"));

    let mut terminal = app.lifecycle("hooks clean").in_terminal();
    terminal.expect("deployment/worker").press(" ").expect("[ ] configmap/spent");
    terminal.press("\x1b[B").expect("> [ ] deployment/worker").press(" ").expect("[x] deployment/worker");
    terminal.press("\r").expect("Go ahead?").press("y\r").finish().exited(0);
    assert!(app.exists("configmap/spent") && !app.exists("deployment/worker"));
}
