//! `create-credentials` and `protect-volume`.

use crate::support::manifests::{deployment, object, pod, pvc};
use crate::support::{Cluster, Fields};

const PASSWORD: &str = "[{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]";

#[test]
fn fills_only_what_the_pods_require_and_no_manifest_defines() {
    let app = Cluster::new();
    let env = "[{name: A, valueFrom: {secretKeyRef: {name: login, key: password}}},
                {name: B, valueFrom: {secretKeyRef: {name: login, key: token}}},
                {name: C, valueFrom: {secretKeyRef: {name: extra, key: c, optional: true}}},
                {name: D, valueFrom: {secretKeyRef: {name: given, key: d}}}]";
    let web = deployment("web").set("spec.replicas", "0").container("env", env);
    app.write("all.yaml", format!("{web}{}", object("v1", "Secret", "given").set("stringData.d", "written")));
    app.plan("init: [{action: create-credentials}, {action: apply, file: all}]");
    let run = app.lifecycle("run init -o json").succeeds();
    let (password, token) = (app.secret("login", "password"), app.secret("login", "token"));
    assert!(password.len() >= 24 && password != token);
    run.never_says(&password).never_says(&token);
    assert!(!app.exists("secret/extra"));
    assert_eq!(app.secret("given", "d"), "written");
}

#[test]
fn a_live_value_beats_the_environment_which_beats_a_random_one() {
    let app = Cluster::new();
    app.apply(object("v1", "Secret", "login").set("stringData", "{live: from-cluster, other: theirs}"));
    app.write("local.env", "live=ignored\nfiled='from file'\n").plan(
        "init: [{action: create-credentials, params: {secret: login, keys: [live, exported, filed, random],
                 from_env: {live: LIVE, exported: EXPORTED}, env_file: local.env}}]",
    );
    let run = |exported| app.lifecycle("run init").env("LIVE", "ignored").env("EXPORTED", exported).succeeds();
    run("from-shell").never_says("from-shell").never_says("from file").never_says("from-cluster");
    let random = app.secret("login", "random");
    run("changed");
    let values = ["live", "other", "exported", "filed", "random"].map(|key| app.secret("login", key));
    assert_eq!(values, ["from-cluster", "theirs", "from-shell", "from file", &random]);
}

#[test]
fn a_missing_env_file_stops_the_run_and_an_unset_variable_is_a_warning() {
    let app = Cluster::new();
    app.plan("init: [{action: create-credentials, params: {secret: login, keys: password, env_file: absent.env}}]");
    app.lifecycle("run init").exits(2).says("absent.env");
    assert_eq!(app.names("secrets"), [""; 0]);
    app.edit("lifecycle.yaml", "env_file: absent.env", "from_env: DB_PASSWORD");
    app.lifecycle("run init").succeeds().says("DB_PASSWORD is not set");
    assert!(!app.secret("login", "password").is_empty());
}

#[test]
fn a_new_password_is_refused_over_a_volume_that_holds_data() {
    let app = Cluster::new();
    app.write("db.yaml", format!("{}{}", pvc("data"), pod("db").mounting("data").container("env", PASSWORD)));
    app.plan("init: [{action: create-credentials}, {action: apply, file: db}, {action: wait-ready}]");
    app.lifecycle("run init").succeeds();
    app.kubectl("delete secret/login").succeeds();
    app.lifecycle("run init --yes").exits(3).says("login").says("--new-credentials");
    assert!(!app.exists("secret/login"));
    app.lifecycle("run init --new-credentials").succeeds();
    assert!(app.exists("secret/login"));
}

#[test]
fn without_permission_for_pvs_only_the_pvc_can_be_protected() {
    let app = Cluster::new();
    app.grant("dev", "edit");
    app.write("db.yaml", format!("{}{}", pvc("data"), pod("db").mounting("data")));
    app.plan("init: [{action: apply, file: db}, {action: protect-volume, params: {pvc: data}}]");
    app.lifecycle("run init --as dev").exits(3).says("--protect-claim-only");
    assert_eq!(app.names("pvc,pods"), [""; 0]);
    app.lifecycle("run init --as dev --protect-claim-only").succeeds();
    assert!(app.get("pvc/data").label("kubectl-lifecycle.dev/protected").is_some());
}

#[test]
fn a_protected_pv_outlives_its_pvc_and_is_not_silently_replaced() {
    let app = Cluster::new();
    app.write("db.yaml", format!("{}{}", pvc("data"), pod("db").mounting("data")));
    app.plan("init: [{action: apply, file: db}, {action: protect-volume, params: {pvc: data}}]");
    app.lifecycle("run init").succeeds();
    let volume = app.get("pvc/data").text("spec.volumeName").to_owned();
    app.kubectl("delete pod/db pvc/data").succeeds();
    app.lifecycle("run init --yes").exits(3).says(&volume).says("--rebind").says("--fresh-volume");
    assert!(!app.exists("pvc/data"));
    app.lifecycle("run init --rebind").succeeds();
    assert_eq!(app.get("pvc/data").text("spec.volumeName"), volume);
}
