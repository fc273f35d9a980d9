//! Undoing a failed run.

use super::{key, of_value, verification};
use crate::setups::snapshot;
use crate::support::Cluster;
use crate::support::manifests::{config_map, deployment};

#[test]
fn a_failed_atomic_install_deletes_what_it_created_and_leaves_what_it_took_over() {
    let app = Cluster::new();
    app.apply(config_map("old"));
    app.chart(format!("{}{}{}", config_map("old"), config_map("new"), verification("post-install")));
    app.lifecycle("helm install app . --atomic --take-ownership --set v=bad").exits(1).says("was uninstalled");
    assert_eq!(app.names("configmaps,secrets,leases"), ["kube-root-ca.crt", "old"]);
}

#[test]
fn an_atomic_install_never_takes_an_earlier_history_and_its_dry_run_writes_nothing() {
    let app = Cluster::new();
    app.chart(config_map("main"));
    app.helm("install app .").succeeds();
    app.helm("uninstall app --keep-history").succeeds();
    let before = snapshot(&app);
    app.chart(deployment("web").container("resources", "{limits: {memory: 1GB}}"));
    for words in ["install app . --replace --atomic", "upgrade app . --install --rollback-on-failure"] {
        let run = app.lifecycle(&format!("helm {words} --dry-run=server")).run().says("quantities");
        assert!(run.code != Some(0) && snapshot(&app) == before, "{run}");
    }
    app.chart(verification("post-install")).lifecycle("helm install app . --replace --atomic --set v=bad").exits(1);
    assert!(app.exists("secret/sh.helm.release.v1.app.v1"));
}

#[test]
fn a_phase_that_adds_no_revision_refuses_to_be_rolled_back_alone_or_in_a_stack() {
    let app = Cluster::new();
    app.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    app.write("web/templates/all.yaml", format!("{}{}", of_value("main"), verification("test")));
    app.write("stack.yaml", "{name: s, releases: {web: {path: web, values: [{v: bad}]}}}")
        .lifecycle("run init -f stack.yaml")
        .succeeds();
    for command in ["test --release web", "restart --release web", "delete --release web", "test -f stack.yaml"] {
        app.lifecycle(&format!("run {command} --yes --rollback-on-failure"))
            .exits(2)
            .says("--rollback-on-failure cannot undo");
    }
    assert!(key(&app, "main") == "bad" && !app.exists("job/verify"));
}

#[test]
fn a_failed_install_that_was_uninstalled_is_no_revision_to_return_to_or_to_run_hooks_of() {
    let app = Cluster::new();
    app.chart(of_value("main"));
    app.helm("install app . --set v=good").succeeds();
    app.helm("uninstall app --keep-history").succeeds();
    app.chart(format!("{}{}", of_value("main"), verification("post-install,post-upgrade")));
    app.lifecycle("helm install app . --replace --atomic --set v=bad").exits(1);
    app.lifecycle("history app").succeeds().says("had failed");
    app.lifecycle("doctor -n $NS").run().says("failed-hook").never_says("hooks run");
    app.lifecycle("rollback app --yes").succeeds();
    assert_eq!(key(&app, "main"), "good");
}
