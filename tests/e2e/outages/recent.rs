//! What is ready at this instant, and has not been well.

use super::{NONE, findings, installed};
use crate::support::manifests::{Manifest, SERVE, deployment, object, pvc};
use crate::support::{Cluster, Fields, eventually};

fn logging(name: &str, line: &str) -> Manifest {
    deployment(name).script(&format!("trap exit TERM; while echo '{line}'; do sleep 1; done"))
}

fn is_healthy(app: &Cluster) -> bool {
    app.lifecycle("status app -o json").succeeds().json().flag("healthy")
}

#[test]
fn a_container_that_ran_out_of_memory_twice_is_reported_until_that_is_out_of_the_window() {
    let dying = |name, times: u8| {
        let hog = "exec dd if=/dev/zero of=/dev/null bs=64M count=1";
        (deployment(name).script(&format!("echo >>/s/n; [ `wc -l </s/n` -gt {times} ] || {hog}; {SERVE}")))
            .pod("volumes", "[{name: s, emptyDir: {}}]")
            .container("volumeMounts", "[{name: s, mountPath: /s}]")
            .container("resources.limits.memory", "32Mi")
    };
    let app = installed([dying("worker", 2), dying("once", 1)]);
    app.kubectl("wait deployment/worker --for condition=Available --timeout 90s").succeeds();
    assert!(app.finding("app", "restarting").text("message").contains("deployment/worker has run out of memory"));
    assert_eq!(findings(&app), ["error restarting Deployment/worker"]);
    assert!(!is_healthy(&app));
    eventually("the kills are old", || app.alone("doctor app --since 1s").run().code == Some(0));
    app.alone("doctor app --since 0").exits(2);
}

#[test]
fn a_log_line_is_an_error_only_if_the_cluster_bears_it_out_and_shows_no_secret() {
    let full = "No space left on device";
    let denied = r#"pods is forbidden: User "system:serviceaccount:$NS:default" cannot list resource "pods" in API group "" in the namespace "$NS""#;
    let login = object("v1", "Secret", "login").set("stringData.password", "first-password");
    let db = logging("db", &format!("first-password: {full}")).container("envFrom", "[{secretRef: {name: login}}]");
    let others = [logging("scratch", full), logging("sync", denied), logging("calm", "81% of space left")];
    let app = installed([pvc("data"), login, db.mounting("data")].into_iter().chain(others));
    eventually("all have logged enough", || app.alone("doctor app").run().stdout.matches("[log-error]").count() == 3);
    let (db, scratch) = ("error log-error Deployment/db", "warning log-error Deployment/scratch");
    assert_eq!(findings(&app), [db, "error log-error Deployment/sync", scratch]);
    app.alone("doctor app").exits(1).says("the PVC data").says("may not list pods").never_says("first-password");
    app.kubectl("create rolebinding view --clusterrole view --serviceaccount $NS:default").succeeds();
    eventually("the permission counts", || !app.alone("doctor app").run().contains("RBAC denial"));
}

#[test]
fn a_cronjob_fails_until_a_run_succeeds_and_no_tick_stands_above_a_failed_row() {
    let pod = "{restartPolicy: Never, containers: [{name: main, image: 'localhost/tools:1', envFrom: [{configMapRef: {name: exit}}],
                command: [sh, -c, 'echo the bucket is read-only; exit $code']}]}";
    let spec =
        format!("{{schedule: '0 0 29 2 *', jobTemplate: {{spec: {{backoffLimit: 0, template: {{spec: {pod}}}}}}}}}");
    let app = installed([object("batch/v1", "CronJob", "backup").set("spec", &spec)]);
    assert_eq!(findings(&app), ["error missing-reference CronJob/backup"]);
    let run = |code: u8, end: &str| {
        app.apply(object("v1", "ConfigMap", "exit").set("data.code", &format!("'{code}'")));
        app.kubectl(&format!("create job run-{code} --from cronjob/backup")).succeeds();
        app.kubectl(&format!("wait job/run-{code} --for condition={end} --timeout 90s")).succeeds();
    };
    run(7, "Failed");
    app.alone("doctor app").exits(1).says_in_order(&["has never succeeded", "exit 7", "log: the bucket is read-only"]);
    assert!(!is_healthy(&app));
    run(0, "Complete");
    assert_eq!(findings(&app), NONE);
    app.lifecycle("status app").succeeds().says("✓ healthy").says("- job/run-7").never_says("✗");
}

#[test]
fn a_failed_test_makes_a_release_unhealthy_until_it_passes() {
    let app = Cluster::new();
    app.write_executable("actions/check", "#!/bin/sh\ntest -e \"$HOME/fine\"\n");
    app.write("web.yaml", super::idle("web")).plan("init: [{action: apply, file: web}], test: [{action: check}]");
    app.lifecycle("run init --release app").succeeds();
    app.lifecycle("run test --release app -f .").exits(1);
    assert!(!is_healthy(&app));
    app.alone("doctor").exits(1).says("the last test failed");
    std::fs::write(app.home().join("fine"), "").unwrap();
    app.lifecycle("run test --release app -f .").succeeds();
    app.alone("doctor").succeeds();
}
