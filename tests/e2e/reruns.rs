//! What a run makes of the runs before it: those that failed, stopped half way or left something behind.

use crate::support::charts::documents;
use crate::support::manifests::{config_map, deployment, job, object, pvc, stateful_set};
use crate::support::{Cluster, Fields};

const FAILS: &str = "#!/bin/sh\nexit 1";
const SUCCEEDS: &str = "#!/bin/sh\necho seeded";
const BACKUP: &str = "{action: exec, file: db, params: {command: [echo, backed up]}}";

fn with_database(delete: &str) -> Cluster {
    let app = Cluster::new();
    app.write("db.yaml", deployment("db")).write("settings.yaml", config_map("settings"));
    deleting_by(&app, delete).lifecycle("run init").succeeds();
    app
}

fn deleting_by<'a>(app: &'a Cluster, steps: &str) -> &'a Cluster {
    let init = "{action: apply, file: settings}, {action: apply, file: db}, {action: wait-ready}";
    app.plan(&format!("init: [{init}], delete: [{steps}]"));
    app
}

#[test]
fn a_workload_that_a_delete_left_is_named_and_gets_its_backup_when_it_does_go() {
    let app = with_database("{action: delete, file: settings}");
    app.lifecycle("run delete --yes").succeeds().says("deployment/db  no step deletes it");
    deleting_by(&app, &format!("{BACKUP}, {{action: delete, file: db}}"));
    app.lifecycle("run delete --yes").succeeds().says("| backed up");
    app.lifecycle("run delete --purge --yes").succeeds().says("already deleted");
}

#[test]
fn a_delete_that_failed_late_does_not_wait_for_what_it_has_deleted() {
    let app = with_database("");
    let steps = format!("{{action: delete, file: settings}}, {BACKUP}, {{action: delete, file: db}}, {{action: last}}");
    deleting_by(&app, &steps).write_executable("actions/last", FAILS).lifecycle("run delete --yes").exits(1);
    app.write_executable("actions/last", SUCCEEDS).lifecycle("run delete --yes").succeeds().says("is uninstalled");
}

#[test]
fn a_release_whose_plan_has_no_delete_can_be_forgotten() {
    let app = Cluster::new();
    app.write("a.yaml", config_map("a")).plan("init: [{action: apply, file: a}]").lifecycle("run init").succeeds();
    app.lifecycle("run delete --yes").exits(2).says("--purge --keep-data");
    app.lifecycle("run delete --purge --keep-data --yes").succeeds();
    assert!(app.exists("configmap/a") && app.names("secrets").is_empty());
}

#[test]
fn resuming_runs_what_was_owed_to_an_object_that_the_failed_run_made() {
    let app = Cluster::new();
    app.plan("init: [{action: apply, file: db, skip_if_exists: true, post: [{action: seed}]}]");
    app.write("db.yaml", config_map("db")).write_executable("actions/seed", FAILS).lifecycle("run init").exits(1);
    app.write_executable("actions/seed", SUCCEEDS).lifecycle("run init --resume").succeeds().says("seeded");
    app.lifecycle("run init").succeeds().never_says("seeded");
}

#[test]
fn what_a_failed_revision_never_applied_is_in_no_later_one() {
    let app = Cluster::new();
    app.plan(
        "init: [{action: apply, file: a}], update: [{action: check}, {action: apply, file: a}, {action: apply, file: b}],
         extend: [{action: apply, file: c}]",
    );
    app.write("a.yaml", config_map("a")).write("b.yaml", config_map("b")).write("c.yaml", config_map("c"));
    app.write_executable("actions/check", FAILS).lifecycle("run init").succeeds();
    app.write("a.yaml", config_map("a").set("data.key", "unapplied")).lifecycle("run update").exits(1);
    app.lifecycle("run extend").succeeds();
    app.lifecycle("get manifest app").succeeds().says("name: c").never_says("name: b").never_says("unapplied");
}

#[test]
fn a_custom_phase_that_deletes_changes_the_record_and_installs_nothing() {
    let app = Cluster::new();
    app.write("a.yaml", config_map("a")).write("b.yaml", config_map("b")).plan(
        "init: [{action: apply, file: a}, {action: apply, file: b}],
         drop-a: [{action: delete, file: a}], drop-b: [{action: delete, params: {resources: cm/b}}]",
    );
    app.lifecycle("run drop-a --yes").succeeds();
    app.lifecycle("status").exits(1).says("there is no release");
    app.lifecycle("run init").succeeds();
    app.lifecycle("run drop-b --yes").succeeds();
    app.lifecycle("doctor app").succeeds().says("is healthy");
}

#[test]
fn a_value_that_one_phase_needs_stops_no_other() {
    let app = Cluster::new();
    app.plan("init: [{action: apply, file: a}], restore: [{action: apply, file: restore}]")
        .write("a.yaml", config_map("a"));
    app.write("restore.yaml.j2", config_map("restore").set("data.from", "'{{ values.backup }}'"));
    app.lifecycle("run init").succeeds();
    app.lifecycle("run restore").exits(2).says("`values.backup` is undefined");
    app.lifecycle("lint").exits(2).says("`values.backup` is undefined");
    app.program("rm", "lifecycle.yaml restore.yaml.j2").succeeds();
    app.lifecycle("run restore --release app --set backup=monday").succeeds();
    assert_eq!(app.get("configmap/restore").text("data.from"), "monday");
}

#[test]
fn a_rollback_leaves_a_pvc_at_the_size_it_has_grown_to() {
    let app = Cluster::new();
    app.on_cleanup("delete storageclass $NS");
    app.on_cleanup("delete pv $NS --wait=false");
    app.apply(
        object("storage.k8s.io/v1", "StorageClass", "$NS")
            .set("provisioner", "example.com/none")
            .set("allowVolumeExpansion", "true"),
    );
    let volume =
        "{capacity: {storage: 2Mi}, accessModes: [ReadWriteOnce], storageClassName: $NS, hostPath: {path: /tmp/$NS}}";
    app.apply(object("v1", "PersistentVolume", "$NS").set("spec", volume));
    let data = pvc("data").set("spec.storageClassName", "$NS").set("spec.volumeName", "$NS");
    app.chart(&data).lifecycle("run init").succeeds();
    app.chart(data.set("spec.resources.requests.storage", "2Mi")).lifecycle("run update --yes").succeeds();
    app.lifecycle("rollback app").succeeds().says("keeps its size, 2Mi");
}

#[test]
fn rolling_back_a_deleted_release_restores_what_is_made_only_once() {
    let app = Cluster::new();
    app.write("a.yaml", config_map("a"));
    app.plan("init: [{action: apply, file: a, skip_if_exists: true}], delete: [{action: delete, file: a}]");
    app.lifecycle("run init").succeeds();
    app.lifecycle("run delete --yes").succeeds();
    app.lifecycle("rollback app").succeeds();
    assert!(app.exists("configmap/a"));
}

#[test]
fn a_phase_may_destroy_a_protected_pvc_and_start_afresh() {
    let app = Cluster::new();
    let fresh = "{action: apply, file: all}, {action: wait-ready}, {action: protect-volume, file: all}";
    app.plan(&format!(
        "init: [{fresh}], reset: [{{action: delete, file: all}}, {fresh}], delete: [{{action: delete, file: all}}]"
    ));
    app.write("all.yaml", documents([pvc("data"), deployment("db").mounting("data")])).lifecycle("run init").succeeds();
    let first = app.get("pvc/data");
    app.lifecycle("run reset --purge --unprotect --yes").succeeds();
    assert_ne!(app.get("pvc/data").text("spec.volumeName"), first.text("spec.volumeName"));
    app.lifecycle("run delete --purge --unprotect --yes").succeeds();
}

#[test]
fn a_wait_by_selector_does_not_take_the_old_pods_for_the_new() {
    let app = Cluster::new();
    app.write("db.yaml", stateful_set("db").set("spec.replicas", "2"));
    for params in ["selector: app=db", "selector: app=db, for: condition=Ready", "resources: pod/db-0"] {
        let wait = format!("{{action: wait-ready, params: {{{params}}}}}");
        app.plan(&format!(
            "init: [{{action: apply, file: db}}, {wait}], restart: [{{action: rollout-restart, file: db}}, {wait}]"
        ));
        app.lifecycle("run init").succeeds();
        let before = ["pod/db-0", "pod/db-1"].map(|pod| app.get(pod));
        app.lifecycle("run restart").succeeds();
        for old in before {
            assert_ne!(app.get(&old.id().short()).uid(), old.uid(), "{params}");
        }
    }
}

#[test]
fn a_rollback_reverts_what_the_install_skips_and_an_update_changes() {
    let app = Cluster::new();
    app.plan("init: [{action: apply, file: a, skip_if_exists: true}], update: [{action: apply, file: a}]");
    app.write("a.yaml", config_map("a")).lifecycle("run init").succeeds();
    app.write("a.yaml", config_map("a").set("data.key", "changed")).lifecycle("run update").succeeds();
    app.lifecycle("rollback app").succeeds();
    assert_eq!(app.get("configmap/a").text("data.key"), "value");
}

#[test]
fn two_hook_jobs_of_one_name_both_run_as_in_helm() {
    let app = Cluster::new();
    let step = |word: &str, weight| {
        job("step", &format!("echo {word}")).hook("pre-install", weight, "before-hook-creation,hook-succeeded")
    };
    app.chart(documents([step("first", 1), step("second", 2)]));
    app.lifecycle("run init").succeeds().says_in_order(&["| first", "| second"]);
}

#[test]
fn a_custom_phase_warns_before_it_records_a_failed_release_as_deployed() {
    let app = Cluster::new();
    app.write("a.yaml", config_map("a")).write("b.yaml", config_map("b")).plan(
        "init: [{action: apply, file: a}], extra: [{action: apply, file: b}],
         update: [{action: apply, file: a}, {action: wait-ready, params: {resources: job/none, timeout: 1}}]",
    );
    app.lifecycle("run init").succeeds();
    app.lifecycle("run extra").succeeds().never_says("stays failed");
    app.write("a.yaml", config_map("a").set("data.key", "bad"));
    app.lifecycle("run update").exits(1);
    app.lifecycle("run extra").succeeds().says("revision 3 is failed, and `extra` does not complete it");
    app.lifecycle("status app").succeeds().says_in_order(&["Status:", "failed"]);
}
