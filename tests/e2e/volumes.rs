//! PVCs that are shared, held by finished pods, or made by something other than an apply.

use crate::support::charts::documents;
use crate::support::manifests::{Manifest, config_map, deployment, job, object, pvc, stateful_set};
use crate::support::{Cluster, Fields, eventually};

const LOGIN: &str = "{action: create-credentials, params: {secret: login, keys: [password]}}";
const FILL: &str = "{action: apply, file: db}, {action: wait-ready}";

fn set_with_pvcs() -> Manifest {
    stateful_set("db").container("volumeMounts", "[{name: data, mountPath: /data}]").set(
        "spec.volumeClaimTemplates",
        "[{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]",
    )
}

fn scale(replicas: u32) -> String {
    format!("{{action: scale, file: db, params: {{replicas: {replicas}}}}}")
}

#[test]
fn a_policy_that_only_the_live_set_has_still_guards_a_scale_after_an_apply() {
    let app = Cluster::new();
    app.plan(&format!("init: [{FILL}], bounce: [{FILL}, {}]", scale(0)));
    app.write("db.yaml", set_with_pvcs()).lifecycle("run init").succeeds();
    app.kubectl(r#"patch sts db -p '{"spec": {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}}'"#)
        .succeeds();
    app.lifecycle("run bounce --yes").exits(3).says("data-db-0").says("--purge");
}

#[test]
fn scaling_up_does_not_start_empty_over_a_protected_volume() {
    let app = Cluster::new();
    app.plan(&format!(
        "init: [{FILL}, {{action: protect-volume, params: {{pvc: data-db-0}}}}], stop: [{}],
         start: [{}, {{action: wait-ready}}], delete: [{{action: delete, file: db}}]",
        scale(0),
        scale(1)
    ));
    app.write("db.yaml", set_with_pvcs()).lifecycle("run init").succeeds();
    let first = app.get("pvc/data-db-0");
    app.lifecycle("run stop").succeeds();
    app.kubectl("delete pvc data-db-0").succeeds();
    app.lifecycle("run start").exits(3).says("--rebind");
    app.lifecycle("run start --rebind").succeeds();
    assert_eq!(app.get("pvc/data-db-0").text("spec.volumeName"), first.text("spec.volumeName"));
    app.lifecycle("run delete --purge --unprotect --yes").succeeds();
}

#[test]
fn neither_an_apply_nor_a_job_starts_empty_while_the_old_pvc_is_still_going() {
    let app = Cluster::new();
    app.plan(&format!(
        "init: [{FILL}, {{action: protect-volume, file: db}}], seed: [{{action: run-job, file: seed}}],
         delete: [{{action: delete, file: db}}]"
    ));
    app.write("seed.yaml", documents([pvc("data"), job("seed", "true").mounting("data")]));
    app.write("db.yaml", documents([pvc("data"), deployment("db").mounting("data")])).lifecycle("run init").succeeds();
    let first = app.get("pvc/data");
    let hold = |finalizers: &str| {
        let patch = format!(r#"patch pvc data --type merge -p '{{"metadata": {{"finalizers": {finalizers}}}}}'"#);
        app.kubectl(&patch).succeeds();
    };
    hold(r#"["example.com/hold"]"#);
    app.kubectl("delete deployment/db pvc/data --wait=false").succeeds();
    app.lifecycle("run init").exits(3).says("--rebind");
    hold("null");
    eventually("the PVC is gone", || !app.exists("pvc/data"));
    app.lifecycle("run seed").exits(3).says("--rebind");
    app.lifecycle("run seed --rebind").succeeds();
    assert_eq!(app.get("pvc/data").text("spec.volumeName"), first.text("spec.volumeName"));
    app.lifecycle("run delete --purge --unprotect --yes").succeeds();
}

#[test]
fn a_password_that_is_added_to_a_manifests_secret_survives_an_apply_and_is_data() {
    let app = Cluster::new();
    app.plan(&format!(
        "init: [{{action: apply, file: login}}, {LOGIN}], update: [{{action: apply, file: login}}],
        delete: [{{action: delete, file: login}}]"
    ));
    app.write("login.yaml", object("v1", "Secret", "login").set("stringData.user", "app"))
        .lifecycle("run init")
        .succeeds();
    let password = app.secret("login", "password");
    app.lifecycle("run update").succeeds();
    app.lifecycle("run delete --yes").exits(3).says("--purge");
    assert_eq!(app.secret("login", "password"), password);
}

#[test]
fn a_backup_job_does_not_keep_its_pvc_from_being_purged() {
    let app = Cluster::new();
    app.plan(&format!("init: [{FILL}], delete: [{{action: run-job, file: backup}}, {{action: delete, file: db}}]"));
    app.write("backup.yaml", job("backup", "ls /data").mounting("data"));
    app.write("db.yaml", documents([pvc("data"), deployment("db").mounting("data")])).lifecycle("run init").succeeds();
    app.lifecycle("run delete --purge --yes").succeeds();
    assert_eq!(app.names("pvc,jobs"), [""; 0]);
}

#[test]
fn nor_does_a_finished_run_of_the_releases_cron_job() {
    let app = Cluster::new();
    let pod = "{restartPolicy: Never, containers: [{name: c, image: 'localhost/tools:1', command: ['true']}],
                volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}";
    let backup = object("batch/v1", "CronJob", "backup")
        .set("spec.schedule", "'0 0 1 1 *'")
        .set("spec.jobTemplate.spec.template.spec", pod);
    app.chart(documents([pvc("data"), backup])).lifecycle("run init --wait none").succeeds();
    app.kubectl("create job once --from cronjob/backup").succeeds();
    app.kubectl("wait job/once --for condition=Complete --timeout 90s").succeeds();
    app.lifecycle("run delete --purge --yes").succeeds();
    assert!(!app.exists("pvc/data"));
}

#[test]
fn a_pvc_that_another_release_mounts_stops_a_purge_before_its_hooks() {
    let app = Cluster::new();
    app.chart(documents([pvc("data"), job("farewell", "true").hook("pre-delete", 0, "")]));
    app.lifecycle("run init --wait none").succeeds();
    app.write("reader.yaml", deployment("reader").mounting("data"))
        .lifecycle("run init -f reader.yaml --release other")
        .succeeds();
    app.lifecycle("run delete --purge --yes").exits(3).says("is in use by pod/reader-");
}

#[test]
fn purging_an_old_release_leaves_its_successor_alone() {
    let app = Cluster::new();
    let stop = "{action: scale, params: {resources: deployment/db, replicas: 0}}";
    app.plan(&format!("init: [{LOGIN}, {FILL}], delete: [{stop}, {{action: delete, file: db}}]"));
    app.write("db.yaml", deployment("db").container("envFrom", "[{secretRef: {name: login}}]"));
    for command in ["init --release old", "delete --release old --yes", "init --release new"] {
        app.lifecycle(&format!("run {command}")).succeeds();
    }
    app.lifecycle("run delete --release old --purge --yes").succeeds().says("deployment/db needs it");
    assert!(app.get("deployment/db").int("spec.replicas") == Some(1) && app.exists("secret/login"));
}

#[test]
fn a_pvc_of_another_releases_stateful_set_is_never_deleted() {
    let app = Cluster::new();
    app.write("db.yaml", set_with_pvcs()).lifecycle("run init -f db.yaml --release other").succeeds();
    app.plan("init: [{action: apply, file: a}], delete: [{action: delete, params: {resources: pvc}}]");
    app.write("a.yaml", config_map("a")).lifecycle("run init").succeeds();
    app.lifecycle("run delete --purge --yes").succeeds().says("belongs to the release other");
    assert!(!app.get("pvc/data-db-0").is_terminating());
}

#[test]
fn a_replaced_stateful_set_does_not_shrink_to_the_default() {
    let app = Cluster::new();
    app.chart(stateful_set("db")).lifecycle("run init").succeeds();
    app.kubectl("scale sts db --replicas 2").succeeds();
    app.chart(stateful_set("db").set("spec.serviceName", "other"));
    app.lifecycle("run update --replace-immutable --yes").exits(3).says("`replicas: 2`");
}
