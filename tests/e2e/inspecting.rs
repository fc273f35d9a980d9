//! `status` and `logs`.

use serde_json::Value;

use crate::support::manifests::{config_map, deployment, job, object, service};
use crate::support::{Cluster, Fields, eventually, once_it_says};

const PASSWORD: &str = "correct-horse-battery";

fn with_a_crash() -> Cluster {
    let app = Cluster::new();
    let web = deployment("web").crashing("echo no database; exit 3");
    app.chart(format!("{}{web}", config_map("settings")));
    app.helm("install app .").succeeds();
    app
}

#[test]
fn status_traces_a_crash_down_to_the_container_and_logs_has_its_previous_instance() {
    let app = with_a_crash();
    let told =
        ["✗ unhealthy", "✗ deployment/web", "└ ✗ pod/web-", "restart", "log: no database", "✓ configmap/settings"];
    once_it_says(&told, || app.lifecycle("status app").succeeds()).says_in_order(&told);
    let mut status = Value::Null;
    eventually("the JSON has the crash and its log", || {
        status = app.lifecycle("status app -o json").succeeds().json();
        status["health"][0]["log"][0] == "no database"
            && status["tree"][0]["children"][0]["children"][0].text("state") == "failing"
    });
    assert_eq!((status.flag("healthy"), status["health"][0].text("object")), (false, "deployment/web"));
    assert_eq!((status["health"][0].text("rule"), status["findings"][0].text("rule")), ("built-in", "unready"));
    eventually("the log is read", || app.lifecycle("logs app --previous").run().contains("] no database"));
}

#[test]
fn what_may_not_be_read_is_not_checked_and_gets_no_tick() {
    let app = Cluster::new();
    app.chart(deployment("web").set("spec.replicas", "0"));
    app.helm("install app .").succeeds();
    app.kubectl("create role records --verb get,list --resource secrets").succeeds();
    app.kubectl("create rolebinding records --role records --user clerk").succeeds();
    eventually("the role applies", || app.kubectl("get secrets --as clerk").run().code == Some(0));
    let status = app.lifecycle("status app --as clerk -o json").succeeds().json();
    assert_eq!((status.flag("healthy"), status["health"][0].text("summary")), (true, "unknown"));
    assert!(status.at("notChecked").to_string().contains("deployments"), "{status:#}");
    app.lifecycle("status app --as clerk").succeeds().says("? deployment/web").says("unverified").never_says("✓");
    app.lifecycle("logs app --as clerk").exits(1).says("cannot find the release's pods");
}

#[test]
fn a_watched_status_follows_the_cluster_until_the_release_is_gone() {
    let app = Cluster::new();
    app.chart(config_map("settings"));
    app.helm("install app .").succeeds();
    let (mut piped, mut drawn) =
        (app.lifecycle("status app -w -o json").spawn(), app.lifecycle("status app --watch").in_terminal());
    piped.expect("\"healthy\":true");
    drawn.expect("✓ configmap/settings");
    app.kubectl("delete configmap/settings").succeeds();
    piped.expect("\"healthy\":false");
    drawn.expect("✗ configmap/settings").press("\x03").finish().exited(130);
    assert!(drawn.is_restored());
    app.helm("uninstall app").succeeds();
    assert!(piped.finish().exited(0).says("has been removed").json_lines().len() >= 2);
}

#[test]
fn logs_has_every_pod_and_hook_with_no_secret_or_escape_and_follows_new_pods() {
    let app = Cluster::new();
    let secret = object("v1", "Secret", "login").set("stringData.password", PASSWORD);
    let web = deployment("web")
        .script(r"printf 'r{{ .Release.Revision }} uses %s\033[2J\n' $password; exec sleep 600")
        .container("envFrom", "[{secretRef: {name: login}}]");
    let hook = job("migrate", "echo migrated").hook("pre-install", 0, "");
    app.chart(format!("{secret}{web}{hook}"));
    app.helm("install app . --wait").succeeds();
    app.apply(job("stranger", "echo not ours"));
    app.kubectl("wait job/stranger --for condition=Complete --timeout 2m").succeeds();

    let all = app.lifecycle("logs app").succeeds().says("] r1 uses ***").says("[migrate-").says("] migrated");
    all.never_says(PASSWORD).never_says("\x1b").never_says("not ours");
    eventually("the lines are old", || !app.lifecycle("logs app --since 1s").succeeds().contains("uses"));
    app.lifecycle("logs app --previous").succeeds().says("no container of app has restarted");
    app.lifecycle("logs ap").exits(1).says("there is no release");

    let mut following = app.lifecycle("logs app -f").spawn();
    following.expect("r1 uses");
    app.helm("upgrade app .").succeeds();
    let followed = following.expect("r2 uses ***").signal("INT").finish().exited(130);
    assert_eq!(followed.stdout.matches("r1 uses").count(), 1, "{followed}");
}

#[test]
fn an_outage_that_leaves_every_object_ready_makes_a_release_unhealthy() {
    let app = Cluster::new();
    app.chart(format!("{}{}", deployment("web"), service("web").set("spec.selector.app", "wbe")));
    app.helm("install app . --wait").succeeds();
    let status = app.lifecycle("status app -o json").succeeds().json();
    assert_eq!((status.flag("healthy"), status["health"][0].text("state")), (false, "ready"));
    app.lifecycle("status app").succeeds().says("✗ service/web").says("error[no-endpoints]");
}
