//! Records: history, diff, rollback, resume, the lock, and the optional custom resources.

use base64::prelude::*;
use serde_json::json;

use crate::support::charts::documents;
use crate::support::manifests::{MISSING_IMAGE, config_map, job, object, stateful_set};
use crate::support::{Cluster, Fields};

const SETTINGS: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {size: '{{ values.size }}'}}";

/// A release with one ConfigMap, whose `size` is a value.
fn settings() -> Cluster {
    let cluster = Cluster::new();
    let apply = "[{action: apply, file: settings}]";
    cluster.plan(&format!("init: {apply}, update: {apply}, delete: [{{action: delete, file: settings}}]"));
    cluster.write("settings.yaml.j2", SETTINGS);
    cluster.lifecycle("run init --set size=1").succeeds();
    cluster
}

pub fn statuses(cluster: &Cluster) -> Vec<String> {
    let history = cluster.lifecycle("history app -o json").succeeds().json();
    history.as_array().unwrap().iter().map(|row| row.text("status").to_owned()).collect()
}

#[test]
fn a_rollback_repairs_a_stateful_set_stuck_on_a_bad_image() {
    let cluster = Cluster::new();
    let steps = "[{action: apply, file: db}, {action: wait-ready}]";
    cluster.plan(&format!("init: {steps}, update: {steps}")).write("db.yaml", stateful_set("db"));
    cluster.lifecycle("run init").succeeds();
    cluster.write("db.yaml", stateful_set("db").container("image", MISSING_IMAGE));
    cluster.lifecycle("run update --fail-after 1s").exits(1).says(MISSING_IMAGE);
    assert!(!cluster.lifecycle("status -o json").succeeds().json().flag("healthy"));

    std::fs::remove_file(cluster.path("lifecycle.yaml")).unwrap();
    cluster.lifecycle("rollback app").exits(3).says("pod/db-0");
    cluster.lifecycle("rollback app --yes").succeeds();
    assert_eq!(cluster.get("statefulset/db").int("status.readyReplicas"), Some(1));
    assert_eq!(statuses(&cluster), ["superseded", "failed", "deployed"]);
}

#[test]
fn rollback_on_failure_restores_the_objects_and_still_fails() {
    let cluster = settings();
    cluster.plan("update: [{action: apply, file: settings}, {action: require-absent, file: settings}]");
    cluster.lifecycle("run update --set size=2 --rollback-on-failure").exits(1).says("rolled back to revision 1");
    assert_eq!(cluster.get("configmap/settings").text("data.size"), "1");
    assert_eq!(statuses(&cluster), ["superseded", "failed", "deployed"]);
}

#[test]
fn any_phase_runs_from_the_record_alone() {
    let cluster = settings();
    std::fs::remove_file(cluster.path("lifecycle.yaml")).unwrap();
    std::fs::remove_file(cluster.path("settings.yaml.j2")).unwrap();
    cluster.lifecycle("run update --release app --set size=5").succeeds();
    assert_eq!(cluster.get("configmap/settings").text("data.size"), "5");
    assert_eq!(cluster.lifecycle("get values app --revision 1 -o json").succeeds().json(), json!({"size": 1}));
    cluster.lifecycle("run delete --release app --yes").succeeds();
    assert!(!cluster.exists("configmap/settings"));
    let listed = cluster.lifecycle("list -o json").succeeds().json();
    assert_eq!(
        (listed[0].text("name"), listed[0].int("revision"), listed[0].text("status")),
        ("app", Some(2), "uninstalled")
    );
}

#[test]
fn diff_follows_kubectls_exit_codes_and_masks_secrets() {
    let cluster = Cluster::new();
    let secret = |value: &str| object("v1", "Secret", "login").set("stringData.password", value);
    cluster.write("all.yaml", documents([secret("first-password"), config_map("old")]));
    let source = "-f all.yaml --release app";
    cluster.lifecycle(&format!("diff {source}")).exits(1).says("2 to create");
    cluster.lifecycle(&format!("run init {source}")).succeeds();
    cluster.lifecycle(&format!("diff {source}")).succeeds().says("2 unchanged");
    cluster.lifecycle(&format!("diff {source} --recreate")).succeeds();

    cluster.write("all.yaml", secret("second-password"));
    for (command, code) in [("diff", 1), ("run update --dry-run=server", 0), ("run update --dry-run=client", 0)] {
        let shown = cluster.lifecycle(&format!("{command} {source}")).exits(code);
        shown
            .says("*** (after)")
            .says("0 to create, 1 to update, 1 to delete")
            .never_says("c2Vjb25k")
            .never_says("Zmlyc3Q");
    }
    cluster.lifecycle("diff -f missing.yaml --release app").exits(2);
    assert_eq!((statuses(&cluster).len(), cluster.exists("configmap/old")), (1, true));
    for part in ["release", "version"] {
        cluster.lifecycle(&format!("get {part} app")).succeeds().never_says("first-password");
    }
    cluster.lifecycle("get manifest app").succeeds().says("first-password");
}

#[test]
fn history_is_trimmed_and_spares_the_deployed_revision() {
    let cluster = settings();
    cluster.plan("update: [{action: require-absent, file: settings}]");
    (0..3).for_each(|_| _ = cluster.lifecycle("run update --history-max 2").exits(1));
    assert_eq!(statuses(&cluster), ["deployed", "failed"]);
}

#[test]
fn a_record_larger_than_a_secret_is_split_and_read_back_whole() {
    let cluster = Cluster::new();
    let noise = || {
        let mut bytes = vec![0; 450 << 10];
        rand::fill(&mut bytes[..]);
        format!("x{}", BASE64_STANDARD.encode(bytes))
    };
    let values = [noise(), noise(), noise()];
    let maps = values.iter().zip(0..).map(|(value, index)| config_map(&format!("big-{index}")).set("data.key", value));
    cluster.write("all.yaml", documents(maps));
    cluster.lifecycle("run init -f all.yaml --release app").succeeds();
    assert!(cluster.names("secrets -l kubectl-lifecycle.dev/revision=1").len() > 1);
    assert!(cluster.lifecycle("get manifest app").succeeds().stdout.contains(&values[2]));
    cluster.lifecycle("run delete --release app --purge --yes").succeeds();
    assert_eq!(cluster.names("secrets"), [""; 0]);
}

#[test]
fn a_corrupt_or_newer_record_is_named_and_never_overwritten() {
    let cluster = settings();
    let record = "secret/kubectl-lifecycle.app.v1";
    for (patch, reason) in [
        (r#"{"data":{"spec":"AAAA"}}"#, "digest"),
        (r#"{"metadata":{"annotations":{"kubectl-lifecycle.dev/format":"9"}}}"#, "newer"),
    ] {
        cluster.kubectl(&format!("patch {record} -p")).arg(patch).succeeds();
        let before = cluster.get(record);
        cluster.lifecycle("list").succeeds().says(record).says(reason);
        cluster.lifecycle("run update").exits(3).says(record).says(reason);
        cluster.lifecycle("run delete --purge --yes").exits(3);
        assert_eq!(cluster.get(record), before);
    }
}

#[test]
fn a_second_run_is_told_who_holds_the_lock_and_a_dead_ones_is_waited_out() {
    let cluster = settings();
    cluster.write("count.yaml", job("count", "echo counted"));
    cluster.plan("update: [{action: run-job, file: count}, {action: wait-ready, params: {resources: configmap/gate}}]");
    let mut first = cluster.lifecycle("run update").spawn();
    first.expect("configmap/gate  not found");
    cluster.lifecycle("run update").exits(3).says("is locked by").says("pid");
    let counted = cluster.get("job/count");

    first.signal("KILL").finish();
    cluster.apply(config_map("gate"));
    cluster.lifecycle("run update --resume").succeeds().never_says("counted");
    assert_eq!(cluster.get("job/count").uid(), counted.uid());
    assert_eq!(statuses(&cluster), ["superseded", "deployed"]);
    assert_eq!(cluster.names("leases"), [""; 0]);
}

#[test]
fn an_existing_object_needs_take_ownership_and_a_source_of_another_kind_is_refused() {
    let cluster = Cluster::new();
    cluster.apply(config_map("shared").set("data.key", "theirs"));
    cluster.write("all.yaml", config_map("shared"));
    cluster.lifecycle("run init -f all.yaml --release app").exits(3).says("--take-ownership");
    cluster.lifecycle("run init -f all.yaml --release app --take-ownership").succeeds();
    assert_eq!(cluster.get("configmap/shared").label("kubectl-lifecycle.dev/release"), Some("app"));
    cluster.chart(config_map("shared")).lifecycle("run update").exits(3).says("was made from manifests");
}

#[test]
fn with_the_crds_kubectl_can_get_and_wait_for_a_release() {
    let cluster = settings();
    // They stay installed, as other tests may be using them by now.
    cluster.apply(cluster.lifecycle("crds").succeeds().stdout);
    cluster.kubectl("wait --for condition=Established crd/releases.kubectl-lifecycle.dev crd/releaseversions.kubectl-lifecycle.dev").succeeds();
    crate::support::eventually("the kinds are served", || {
        cluster.kubectl("get releases,releaseversions").run().code == Some(0)
    });
    cluster.lifecycle("run update --set size=2,password=a-secret-value").succeeds();

    cluster.kubectl("wait release/app --for condition=Ready --timeout 10s").succeeds();
    cluster.kubectl("wait release/app --for jsonpath={.status.code}=deployed --timeout 10s").succeeds();
    cluster.kubectl("get releaseversions").succeeds().says_in_order(&["app.v1", "superseded", "app.v2", "deployed"]);
    cluster.kubectl("get releases,releaseversions -o yaml").succeeds().never_says("a-secret-value");
    cluster
        .kubectl(r#"patch releaseversion/app.v1 --type merge -p '{"spec":{"version":7}}'"#)
        .exits(1)
        .says("immutable");

    cluster.grant("editor", "edit");
    cluster.lifecycle("run update --as editor").succeeds();
    cluster.lifecycle("run delete --purge --yes").succeeds();
    assert_eq!(cluster.names("releases,releaseversions"), [""; 0]);
}

#[test]
fn a_bad_image_fails_an_update_whose_restart_has_made_the_broken_pod_outdated() {
    let cluster = Cluster::new();
    cluster.write("db.yaml", stateful_set("db")).plan(
        "init: [{action: apply, file: db}, {action: wait-ready}],
         update: [{action: apply, file: db},
                  {action: wait-ready, params: {for: 'jsonpath={.status.updatedReplicas}=1'}},
                  {action: rollout-restart, file: db, post: [{action: wait-ready}]}]",
    );
    cluster.lifecycle("run init").succeeds();
    cluster.write("db.yaml", stateful_set("db").container("image", MISSING_IMAGE));
    cluster.lifecycle("run update --fail-after 1s --timeout 1h").exits(1).says("outdated revision").says(MISSING_IMAGE);
}
