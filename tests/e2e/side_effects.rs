//! Ways to lose data or repeat work that no step spells out.

use crate::setups::{idle_set, pvc_of_set};
use crate::support::charts::documents;
use crate::support::manifests::{MISSING_IMAGE, config_map, deployment, job, object, pod, pvc, widget, widget_crd};
use crate::support::{Cluster, Fields, eventually};

const PASSWORD: &str = "[{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]";

fn with_widgets() -> Cluster {
    let cluster = Cluster::new();
    cluster.on_cleanup("delete crd widgets.$NS.example.com --wait=false --ignore-not-found");
    cluster
}

#[test]
fn a_hook_is_not_replaced_if_a_pvc_would_go_with_it() {
    let cluster = with_widgets();
    cluster.write("crds/widget.yaml", widget_crd()).chart(widget("db").hook("pre-install,pre-upgrade", 0, ""));
    cluster.lifecycle("run init").succeeds();
    let uid = cluster.get("widgets.$NS.example.com/db").uid().to_owned();
    let owner = format!("[{{apiVersion: $NS.example.com/v1, kind: Widget, name: db, uid: {uid}}}]");
    cluster.apply(pvc("data").set("metadata.ownerReferences", &owner));
    cluster.lifecycle("run update --yes").exits(3).says("persistentvolumeclaim/data").says("--purge");
}

#[test]
fn moving_a_stateful_sets_ordinals_is_scaling_it_down() {
    let cluster = Cluster::new();
    let set =
        idle_set().set("spec.replicas", "1").set("spec.persistentVolumeClaimRetentionPolicy.whenScaled", "Delete");
    cluster.chart(&set).lifecycle("run init").succeeds();
    cluster.chart(set.set("spec.ordinals.start", "5")).lifecycle("run update --yes").exits(3).says("data-db-0");
}

#[test]
fn applying_a_protected_pv_again_leaves_it_retained() {
    let cluster = Cluster::new();
    cluster.on_cleanup("delete pv $NS --wait=false");
    let spec =
        "{capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], storageClassName: $NS, hostPath: {path: /tmp/$NS},
                 persistentVolumeReclaimPolicy: Delete}";
    let volume = object("v1", "PersistentVolume", "$NS").set("spec", spec);
    cluster.write(
        "all.yaml",
        documents([volume, pvc("data").set("spec.storageClassName", "$NS").set("spec.volumeName", "$NS")]),
    );
    cluster.plan(
        "init: [{action: apply, file: all}, {action: protect-volume, file: all}], update: [{action: apply, file: all}]",
    );
    cluster.lifecycle("run init").succeeds();
    cluster.lifecycle("run update --force-conflicts").succeeds();
    assert_eq!(cluster.get("pv/$NS").text("spec.persistentVolumeReclaimPolicy"), "Retain");
}

#[test]
fn a_crd_whose_instances_cannot_be_listed_is_kept() {
    let cluster = with_widgets();
    cluster.chart(widget_crd()).lifecycle("run init").succeeds();
    cluster.apply(widget("theirs"));
    cluster.chart(widget_crd().set("spec.versions.0.served", "false")).lifecycle("run update").succeeds();
    cluster.lifecycle("run delete --yes").succeeds().says("Keeps");
    assert!(!cluster.get("crd/widgets.$NS.example.com").is_terminating());
}

#[test]
fn undoing_a_failed_run_deletes_what_it_created_and_not_what_it_took_over() {
    let cluster = Cluster::new();
    cluster.chart(config_map("main")).lifecycle("run init").succeeds();
    cluster.apply(config_map("theirs"));
    let failing = job("check", "exit 1").hook("post-upgrade", 0, "");
    cluster.chart(documents([config_map("main"), config_map("theirs"), config_map("new"), failing]));
    cluster.lifecycle("run update --take-ownership --rollback-on-failure").exits(1).says("rolled back to revision 1");
    assert_eq!(cluster.names("configmaps -l app"), ["main", "theirs"]);
}

#[test]
fn a_purge_leaves_the_pvcs_of_a_set_that_is_now_another_releases() {
    let cluster = Cluster::new();
    cluster.write("set.yaml", idle_set()).write("map.yaml", config_map("main"));
    cluster.lifecycle("run init -f set.yaml --release old").succeeds();
    cluster.lifecycle("run update -f map.yaml --release old --yes").succeeds();
    cluster.lifecycle("run init -f set.yaml --release new").succeeds();
    cluster.apply(pvc_of_set(0));
    cluster.lifecycle("run delete --release old --purge --yes").succeeds();
    assert!(!cluster.get("pvc/data-db-0").is_terminating());
}

#[test]
fn a_pvc_is_not_deleted_under_a_pod_that_the_delete_hooks_left() {
    let cluster = Cluster::new();
    cluster
        .chart(documents([pvc("data"), job("bye", "true").hook("pre-delete", 0, "")]))
        .lifecycle("run init")
        .succeeds();
    cluster.apply(pod("theirs").mounting("data").pod("nodeSelector.nowhere", "x"));
    let mut purge = cluster.lifecycle("run delete --purge --yes").spawn();
    purge.expect("pod/theirs to stop mounting persistentvolumeclaim/data");
    assert!(!cluster.get("pvc/data").is_terminating());
    cluster.kubectl("delete pod theirs").succeeds();
    purge.finish().exited(0);
}

#[test]
fn a_run_resumed_with_another_wait_order_repeats_no_hook_and_a_changed_subchart_starts_over() {
    let cluster = Cluster::new();
    let hooks =
        [job("one", "echo ran once").hook("post-install", 1, ""), job("two", "exit 1").hook("post-install", 2, "")];
    cluster.chart(documents(hooks)).write("charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}");
    cluster.write("charts/sub/templates/a.yaml", config_map("a")).lifecycle("run init").exits(1).says("ran once");
    cluster.lifecycle("run init --resume --wait after-hooks").exits(1).never_says("ran once");
    cluster.write("charts/sub/templates/a.yaml", config_map("b"));
    cluster.lifecycle("run init --resume --dry-run").succeeds().says("starts from the beginning");
}

#[test]
fn a_password_is_masked_in_logs_read_later_and_in_other_objects_of_a_diff() {
    let cluster = Cluster::new();
    cluster.write("leak.yaml", job("leak", "echo is $PASSWORD; exit 1").container("env", PASSWORD));
    cluster.plan("init: [{action: create-credentials}, {action: run-job, file: leak}]").lifecycle("run init").exits(1);
    cluster.lifecycle("hooks logs app").succeeds().says("is ***").never_says(&cluster.secret("login", "password"));

    let secret = object("v1", "Secret", "other").set("stringData.password", "hunter22");
    cluster.write("all.yaml", documents([secret, config_map("url").set("data.key", "db://me:hunter22@host")]));
    cluster.lifecycle("diff -f all.yaml --release other").exits(1).says("me:***@host").never_says("hunter22");
}

#[test]
fn a_stateful_set_that_is_replaced_still_loses_the_pvcs_that_it_scales_away() {
    let cluster = Cluster::new();
    let set = idle_set().set("spec.persistentVolumeClaimRetentionPolicy.whenScaled", "Delete");
    cluster.chart(set.clone().set("spec.replicas", "1")).lifecycle("run init").succeeds();
    cluster.chart(set.set("spec.volumeClaimTemplates.0.spec.resources.requests.storage", "2Mi"));
    cluster.lifecycle("run update --replace-immutable --yes").exits(3).says("data-db-0").says("--purge");
}

#[test]
fn a_deletion_is_judged_by_what_an_earlier_step_makes_of_its_object() {
    let cluster = Cluster::new();
    let with_policy = |policy| idle_set().set("spec.persistentVolumeClaimRetentionPolicy.whenDeleted", policy);
    cluster
        .plan("init: [{action: apply, file: db}], update: [{action: apply, file: db}, {action: recreate, file: db}]");
    cluster.write("db.yaml", with_policy("Retain")).lifecycle("run init").succeeds();
    cluster.apply(pvc_of_set(0));
    cluster.write("db.yaml", with_policy("Delete")).lifecycle("run update --yes").exits(3).says("data-db-0");
}

#[test]
fn deleting_by_kind_spares_every_releases_history() {
    let cluster = Cluster::new();
    cluster.write("other/Chart.yaml", "{apiVersion: v2, name: other, version: 1.0.0}");
    cluster.helm("install other other").succeeds();
    cluster.plan("init: [{action: apply, file: a}], sweep: [{action: delete, params: {resources: secret}}]");
    cluster.write("a.yaml", config_map("a")).lifecycle("run init").succeeds();
    cluster.kubectl("create secret generic litter").succeeds();
    cluster.lifecycle("run sweep --yes").succeeds();
    assert!(!cluster.exists("secret/litter"));
    assert_eq!(cluster.lifecycle("list -o json").succeeds().json().as_array().unwrap().len(), 2);
}

#[test]
fn a_stuck_pod_is_not_deleted_while_it_holds_a_deleted_pvc() {
    let cluster = Cluster::new();
    let set = idle_set().set("spec.replicas", "1").container("volumeMounts", "[{name: data, mountPath: /data}]");
    cluster.chart(&set).lifecycle("run init").succeeds();
    cluster.chart(set.clone().container("image", MISSING_IMAGE));
    cluster.helm3("upgrade app .").succeeds();
    eventually("the pod is broken", || {
        cluster.find("pod/db-0").is_some_and(|pod| pod.json().to_string().contains("ErrImage"))
    });
    cluster.chart(&set);
    cluster.helm3("rollback app 1").succeeds();
    cluster.kubectl("wait statefulset/db --for jsonpath={.status.observedGeneration}=3").succeeds();
    cluster.kubectl("delete pvc data-db-0 --wait=false").succeeds();
    cluster.lifecycle("run update --yes").exits(3).says("data-db-0").says("--purge");
}

#[test]
fn a_set_that_is_replaced_for_a_new_selector_gets_new_pods_and_keeps_its_pvcs() {
    let cluster = Cluster::new();
    let set =
        idle_set().set("spec.replicas", "1").set("spec.persistentVolumeClaimRetentionPolicy.whenDeleted", "Delete");
    cluster.chart(&set).lifecycle("run init").succeeds();
    let pvc = cluster.get("pvc/data-db-0").uid().to_owned();
    cluster.chart(set.set("spec.selector.matchLabels.tier", "data").set("spec.template.metadata.labels.tier", "data"));
    cluster.lifecycle("run update").exits(3).says("stops its pods");
    cluster.lifecycle("run update --replace-immutable --yes").succeeds();
    assert_eq!(cluster.get("pod/db-0").label("tier"), Some("data"));
    assert_eq!(cluster.get("pvc/data-db-0").uid(), pvc);
}

#[test]
fn a_purge_is_refused_while_an_idle_workload_of_another_release_mounts_its_pvc() {
    let cluster = Cluster::new();
    cluster
        .write("old.yaml", pvc("data"))
        .write("new.yaml", deployment("new").set("spec.replicas", "0").mounting("data"));
    cluster.lifecycle("run init -f old.yaml --release old").succeeds();
    cluster.lifecycle("run init -f new.yaml --release new").succeeds();
    cluster.lifecycle("run delete --release old --purge --yes").exits(3).says("in use by deployment/new");
}

#[test]
fn a_purge_with_no_record_names_the_pvcs_that_it_leaves() {
    let cluster = Cluster::new();
    cluster.chart(idle_set());
    cluster.apply(pvc_of_set(0));
    cluster.lifecycle("run delete --purge --yes").succeeds().says_in_order(&["data-db-0", "no record shows"]);
    assert!(!cluster.get("pvc/data-db-0").is_terminating());
}
