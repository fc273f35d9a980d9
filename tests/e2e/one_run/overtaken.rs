//! A record is written only if it is still what the run read, and a killed run leaves nothing stuck.

use super::of_value;
use crate::support::manifests::{config_map, job};
use crate::support::{Cluster, Fields};

#[test]
fn a_helm_uninstall_stops_a_run_that_waits_and_is_not_undone_by_it() {
    let app = Cluster::new();
    app.chart(config_map("main")).lifecycle("run init").succeeds();
    app.chart(config_map("main").annotate("kubectl-lifecycle.dev/ready-when", "condition=Never"));
    let mut run = app.lifecycle("run update --rollback-on-failure").spawn();
    run.expect("wait-ready");
    app.helm("uninstall app --keep-history").succeeds();
    run.finish().exited(1).says("probably `helm`");
    assert_eq!(app.lifecycle("history app -o json").succeeds().json()[1].text("status"), "uninstalled");
    assert!(!app.exists("configmap/main") && app.names("leases").is_empty());
}

#[test]
fn a_helm_uninstall_during_a_hook_leaves_no_object_behind() {
    let app = Cluster::new();
    let script = "echo waiting; until [ -e /tmp/open ]; do sleep 0.2; done";
    app.chart(format!("{}{}", of_value("main"), job("slow", script).hook("pre-upgrade", 0, "")));
    app.lifecycle("run init --set v=a").succeeds();
    let mut run = app.lifecycle("run update --set v=b").spawn();
    run.expect("| waiting");
    app.helm("uninstall app").succeeds();
    app.kubectl("exec job/slow -- touch /tmp/open").run();
    run.finish().exited(1).says("removed revision 2");
    assert!(!app.exists("configmap/main"));
}

#[test]
fn someone_elses_label_on_the_record_does_not_stop_a_run() {
    let app = Cluster::new();
    super::write_gate(&app, ".");
    let mut run = app.plan("init: [{action: gate}]").lifecycle("run init").spawn();
    run.expect("gate | waiting");
    app.kubectl("label secret/kubectl-lifecycle.app.v1 backup=yes").succeeds();
    super::open_gate(&app);
    run.finish().exited(0).says("revision 1 is deployed");
}

#[test]
fn a_stacks_purge_takes_the_journal_that_a_killed_one_left() {
    let app = Cluster::new();
    app.write("a.yaml", config_map("a")).write("lifecycle.yaml", "{name: s, releases: {a: {path: a.yaml}}}");
    app.lifecycle("run init").succeeds();
    app.lifecycle("run delete --yes").succeeds();
    app.kubectl("delete secret/kubectl-lifecycle.a.v1").succeeds();
    app.lifecycle("run delete --purge --yes").succeeds();
    assert_eq!(app.names("secrets,leases"), [""; 0]);
}
