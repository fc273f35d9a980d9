//! `examples/postgresql` through its whole life, with a real database.

use crate::support::{Cluster, Fields, Object};

fn example() -> Cluster {
    let app = Cluster::new();
    app.copy("examples/postgresql").edit("manifests/statefulset.yaml.j2", "periodSeconds: 2", "periodSeconds: 1");
    app
}

/// Connects to the pod's own address, where the server asks for a password, unlike on loopback.
fn psql(app: &Cluster, password: &str, sql: &str) -> crate::support::Invocation {
    let address = app.get("pod/postgresql-0").text("status.podIP").to_owned();
    let login = format!("postgresql://postgres@{address}/app");
    app.kubectl(r#"exec -i postgresql-0 -- sh -c 'PGPASSWORD=$(cat) psql "$0" -Atc "$1"'"#)
        .arg(login)
        .arg(sql)
        .stdin(password)
}

#[track_caller]
fn ready_pod(app: &Cluster) -> Object {
    let pod = app.get("pod/postgresql-0");
    assert!(pod.holding("Ready").is_some() && !pod.is_terminating(), "the run returned early: {}", pod.at("status"));
    pod
}

#[test]
fn a_row_survives_update_restart_delete_and_a_second_init() {
    let app = example();
    let init = app.kubectl("lifecycle run init").succeeds();
    let password = app.secret("postgresql-credentials", "password");
    init.never_says(&password).says(&format!("postgresql.{}.svc:5432", app.namespace));
    let mut pod = ready_pod(&app);
    psql(&app, "wrong", "SELECT 1").exits(2).says("password authentication failed");
    psql(&app, &password, "CREATE TABLE notes AS SELECT 'still here' AS note").succeeds();
    let volume = app.get("pvc/postgresql-data").text("spec.volumeName").to_owned();
    assert_eq!(app.get(&format!("pv/{volume}")).text("spec.persistentVolumeReclaimPolicy"), "Retain");

    for run in ["run update --set memory=600Mi", "run restart"] {
        app.lifecycle(run).succeeds().never_says(&password);
        let replacement = ready_pod(&app);
        assert_ne!(replacement.uid(), pod.uid(), "`{run}` returned with the old pod");
        psql(&app, &password, "SELECT note FROM notes").succeeds().says("still here");
        pod = replacement;
    }
    app.lifecycle("run test").succeeds().says("logged in to app");

    app.lifecycle("run delete --yes").succeeds().says("postgresql-data").says("postgresql-credentials");
    assert_eq!(app.names("statefulsets,services,jobs,pods"), [""; 0]);

    app.lifecycle("run init").succeeds();
    ready_pod(&app);
    psql(&app, &password, "SELECT note FROM notes").succeeds().says("still here");
    assert_eq!(app.get("pvc/postgresql-data").text("spec.volumeName"), volume);
}
