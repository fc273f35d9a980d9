//! How `doctor` tells which hooks of a revision have run.

use crate::support::charts::documents;
use crate::support::manifests::{config_map, deployment, job, object};
use crate::support::{Cluster, Fields, eventually};

#[test]
fn an_earlier_revisions_hook_in_the_way_is_not_taken_for_this_ones() {
    let app = Cluster::new();
    let migrate = job("migrate", "echo to {{ .Release.Revision }}").hook("pre-install,pre-upgrade", 0, "hook-failed");
    app.chart(migrate);
    app.helm3("install app .").succeeds();
    app.helm3("upgrade app .").exits(1).says("already exists");
    app.alone("doctor app").exits(1).says("failed-hook").says("from an earlier revision");
    app.alone("doctor app --fix failed-hook --remedy finish --yes").succeeds().says("| to 2");
    assert_eq!(app.statuses("app"), ["superseded", "deployed"]);
}

#[test]
fn a_pending_revision_of_helms_is_not_taken_over_unasked() {
    let app = Cluster::new();
    app.kill_helm_in_a_hook();
    app.alone("doctor app --fix stuck-pending --remedy roll-back").exits(3).says("takes over from `helm`");
    assert_eq!(app.statuses("app"), ["deployed", "pending-upgrade"]);
    app.alone("doctor app --fix stuck-pending --remedy roll-back --yes").succeeds();
    assert_eq!(app.statuses("app"), ["superseded", "failed", "deployed"]);
}

#[test]
fn a_hook_with_a_generated_name_is_seen_awaited_and_removed() {
    let app = Cluster::new();
    let script = "echo migrating; until [ -e /tmp/open ]; do sleep 0.2; done";
    let migrate = job("", script).set("metadata", "{generateName: migrate-}").hook("pre-install", 0, "hook-failed");
    app.chart(migrate);
    let mut helm = app.helm3("install app .").spawn();
    eventually("the hook runs", || app.alone("hooks logs app").run().contains("migrating"));
    helm.signal("KILL").finish();
    let jobs = app.names("jobs");
    app.alone("doctor app").exits(1).says(&format!("job/{} (pre-install): recorded as running, now still", jobs[0]));

    let mut finish = app.alone("doctor app --fix stuck-pending --remedy finish --yes").spawn();
    finish.expect("wait-ready");
    app.kubectl(&format!("exec job/{} -- touch /tmp/open", jobs[0])).succeeds();
    finish.finish().exited(0);
    assert_eq!(app.names("jobs"), jobs);
    app.alone("run delete --release app --yes").succeeds();
    assert_eq!(app.names("jobs"), [""; 0]);
}

#[test]
fn calling_off_an_uninstall_does_not_make_a_failed_install_deployed() {
    let app = Cluster::new();
    app.chart(documents(
        [("setup", "post-install"), ("guard", "pre-delete")].map(|(name, event)| job(name, "false").hook(event, 0, "")),
    ));
    app.helm3("install app .").exits(1);
    app.helm3("uninstall app").exits(1);
    app.alone("doctor app --fix stuck-uninstalling").succeeds();
    assert_eq!(app.statuses("app"), ["failed"]);
}

#[test]
fn a_namespaces_checkup_knows_the_hooks_of_earlier_revisions() {
    let app = Cluster::new();
    app.chart(config_map("v{{ .Release.Revision }}").hook("pre-install,pre-upgrade", 0, ""));
    app.helm("install app .").succeeds();
    app.helm("upgrade app .").succeeds();
    let rows = app.alone("hooks list -o json").succeeds().json();
    assert_eq!([rows[0].text("release"), rows[1].text("release")], ["app", "app"]);
}

#[test]
fn what_could_not_be_read_is_not_called_healthy() {
    let app = Cluster::new();
    app.alone("doctor --as nobody").exits(1).says("were not checked").never_says("Nothing is wrong");
    app.alone("doctor -n $NS-mistyped").exits(1).says("does not exist");
}

#[test]
fn the_command_in_a_hint_points_at_the_same_cluster() {
    let app = Cluster::new();
    app.chart(job("setup", "false").hook("post-install", 0, ""));
    app.lifecycle("run init --context test").exits(1).says("kubectl lifecycle --context test doctor app");
    app.lifecycle("--context test doctor app").exits(1).says("failed-hook");
}

#[test]
fn a_hook_of_both_events_is_blamed_on_the_one_that_failed() {
    for helm in [Cluster::helm, Cluster::helm3] {
        let app = Cluster::new();
        let reads = "[{name: V, valueFrom: {configMapKeyRef: {name: main, key: key}}}]";
        let check = job("check", "test $V = v1").container("env", reads).hook("pre-upgrade,post-upgrade", 0, "");
        app.chart(documents([config_map("main").set("data.key", "v{{ .Release.Revision }}"), check]));
        helm(&app, "install app .").succeeds();
        helm(&app, "upgrade app .").exits(1);
        app.alone("doctor app").exits(1).says("the post-upgrade hook job/check failed").never_says("run pre-upgrade");
    }
}

#[test]
fn finishing_a_revision_applies_the_policy_of_the_hook_that_it_awaited() {
    let app = Cluster::new();
    app.chart(job("migrate", "sleep 4").hook("pre-upgrade", 0, "hook-succeeded"));
    app.helm3("install app .").succeeds();
    let mut helm = app.helm3("upgrade app .").spawn();
    eventually("the hook is there", || app.exists("job/migrate"));
    helm.signal("KILL").finish();
    app.alone("doctor app --fix stuck-pending --remedy finish --yes").succeeds();
    app.helm3("upgrade app .").succeeds();
}

#[test]
fn a_hook_is_in_use_by_a_missing_workload_and_by_a_neighbours_later_hook() {
    let app = Cluster::new();
    let account = object("v1", "ServiceAccount", "migrator").hook("pre-install", 0, "");
    let settings = config_map("settings").hook("pre-install", 0, "");
    let web = deployment("web").set("spec.replicas", "0").container("envFrom", "[{configMapRef: {name: settings}}]");
    let migrate = job("migrate", "true").pod("serviceAccountName", "migrator").hook("pre-upgrade", 0, "");
    app.chart(documents([account.clone(), migrate]));
    app.helm3("install one .").succeeds();
    app.chart(documents([account, settings, web]));
    app.helm3("install two .").succeeds();
    app.kubectl("delete deployment/web").succeeds();
    app.alone("hooks clean two --yes").succeeds();
    assert!(app.exists("serviceaccount/migrator") && app.exists("configmap/settings"));
}
