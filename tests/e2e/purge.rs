//! A release's data, through a lost namespace, a delete and a purge.

use crate::support::charts::documents;
use crate::support::manifests::{Manifest, config_map, object, pvc, stateful_set};
use crate::support::{Cluster, Fields, eventually};

const PASSWORD: &str = "[{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]";

/// A plan that makes its namespace, credentials and a protected PV, on which a file is then written.
fn database() -> (Cluster, String) {
    let cluster = Cluster::without_namespace();
    cluster.write("namespace.yaml", object("v1", "Namespace", "$NS")).write("claim.yaml", pvc("data"));
    cluster.write("db.yaml", stateful_set("db").mounting("data").container("env", PASSWORD)).plan(
        "init: [{action: apply, file: namespace, skip_if_exists: true}, {action: create-credentials},
                {action: apply, file: claim, skip_if_exists: true}, {action: apply, file: db}, {action: wait-ready},
                {action: protect-volume, params: {pvc: data}}],
         delete: [{action: delete, file: db}]",
    );
    cluster.lifecycle("run init").succeeds();
    cluster.kubectl("exec db-0 -- sh -c 'echo kept > /data/row'").succeeds();
    let volume = format!("pv/{}", cluster.get("pvc/data").text("spec.volumeName"));
    (cluster, volume)
}

fn with_pvcs(policy: &str) -> Manifest {
    let template =
        "[{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]";
    let set = stateful_set("db").set("spec.volumeClaimTemplates", template);
    set.set("spec.persistentVolumeClaimRetentionPolicy.whenDeleted", policy)
}

#[test]
fn after_the_namespace_is_deleted_init_refuses_to_start_empty_and_rebind_brings_the_data_back() {
    let (cluster, volume) = database();
    let password = cluster.secret("login", "password");
    cluster.kubectl("delete namespace $NS --wait=false").succeeds();
    cluster.lifecycle("run init").exits(3).says("--rebind").says("--fresh-volume");
    cluster.lifecycle("run init --rebind").exits(3).says("--new-credentials");
    assert!(!cluster.exists("namespace/$NS"));

    cluster.apply(documents([
        object("v1", "Namespace", "$NS"),
        object("v1", "Secret", "login").set("stringData.password", &format!("'{password}'")),
    ]));
    cluster.lifecycle("run init --rebind").succeeds().never_says(&password);
    cluster.kubectl("exec db-0 -- cat /data/row").succeeds().says("kept");
    assert_eq!(format!("pv/{}", cluster.get("pvc/data").text("spec.volumeName")), volume);
}

#[test]
fn a_purge_is_refused_whole_while_protected_and_then_leaves_nothing() {
    let (cluster, volume) = database();
    let password = cluster.secret("login", "password");
    for command in ["status", "get release app", "get manifest app", "get values app", "diff init"] {
        cluster.lifecycle(command).succeeds().never_says(&password);
    }
    cluster.lifecycle("run delete --purge --yes").exits(3).says("--unprotect");
    assert!(cluster.exists("statefulset/db"));

    cluster.apply(config_map("someone-elses"));
    cluster.lifecycle("run delete --purge --unprotect --yes").succeeds().says("configmap/someone-elses");
    assert_eq!(cluster.names("pvc,secrets,leases,statefulsets"), [""; 0]);
    assert!(!cluster.exists(&volume) && cluster.exists("configmap/someone-elses"));
}

#[test]
fn a_deleted_release_can_be_purged_with_the_namespace_that_it_made() {
    let (cluster, volume) = database();
    cluster.lifecycle("run delete --yes").succeeds().says_in_order(&[
        "Keeps",
        "persistentvolumeclaim/data",
        "secret/login",
    ]);
    cluster.lifecycle("run delete --purge --unprotect --yes").succeeds();
    assert!(!cluster.exists(&volume) && !cluster.exists("namespace/$NS"));
}

#[test]
fn keep_data_purges_the_history_alone() {
    let cluster = Cluster::new();
    cluster.write("all.yaml", documents([pvc("data"), config_map("settings")]));
    cluster.lifecycle("run init -f all.yaml --release app").succeeds();
    cluster.lifecycle("run delete --release app --purge --keep-data --yes").succeeds();
    assert_eq!(cluster.names("pvc,secrets"), ["data"]);
}

#[test]
fn a_derived_delete_keeps_pvcs_that_a_stateful_set_would_take_and_a_purge_finds_them() {
    let cluster = Cluster::new();
    cluster.write("all.yaml", with_pvcs("Delete"));
    cluster.lifecycle("run init -f all.yaml --release app").succeeds();
    eventually("the set owns its PVC", || !cluster.get("pvc/data-db-0").items("metadata.ownerReferences").is_empty());
    cluster.lifecycle("run delete --release app --yes").succeeds().says("persistentvolumeclaim/data-db-0");
    let kept = cluster.get("pvc/data-db-0");
    assert!(!kept.is_terminating() && kept.items("metadata.ownerReferences").is_empty());

    let volume = format!("pv/{}", kept.text("spec.volumeName"));
    cluster
        .kubectl(&format!(r#"patch {volume} -p '{{"spec":{{"persistentVolumeReclaimPolicy":"Retain"}}}}'"#))
        .succeeds();
    cluster.lifecycle("run delete --release app --purge --yes").succeeds().says("stays: its reclaim policy is Retain");
    assert!(!cluster.exists("pvc/data-db-0"));
}

#[test]
fn a_changed_pvc_template_is_named_and_can_be_replaced_around_its_pods() {
    let cluster = Cluster::new();
    cluster.chart(with_pvcs("Delete")).lifecycle("run init").succeeds();
    let (pod, pvc) = (cluster.get("pod/db-0"), cluster.get("pvc/data-db-0"));
    cluster.chart(with_pvcs("Delete").set("spec.volumeClaimTemplates.0.spec.resources.requests.storage", "2Mi"));
    cluster.lifecycle("run update").exits(3).says("spec.volumeClaimTemplates").says("--replace-immutable");
    cluster.lifecycle("run update --replace-immutable").exits(3).says("--yes");
    cluster.lifecycle("run update --replace-immutable --yes").succeeds();
    assert_eq!((cluster.get("pod/db-0").uid(), cluster.get("pvc/data-db-0").uid()), (pod.uid(), pvc.uid()));
}

#[test]
fn a_charts_password_stays_as_long_as_its_volume() {
    let cluster = Cluster::new();
    let secret = r#"---
{{- $live := lookup "v1" "Secret" .Release.Namespace "login" }}
{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: "{{ dig "data" "password" (randAlpha 16 | b64enc) $live }}" } }
"#;
    cluster.chart(format!(
        "{secret}{}",
        documents([pvc("data"), stateful_set("db").mounting("data").container("env", PASSWORD)])
    ));
    cluster.lifecycle("run init").succeeds();
    let password = cluster.secret("login", "password");
    cluster.lifecycle("run delete --yes").succeeds().says_in_order(&["Keeps", "secret/login"]);
    cluster.lifecycle("run init").succeeds();
    assert_eq!(cluster.secret("login", "password"), password);
    cluster.lifecycle("run delete --purge --yes").succeeds();
    assert_eq!(cluster.names("pvc,secrets"), [""; 0]);
}

#[test]
fn pruning_keeps_a_namespace_and_a_pvc_which_a_later_purge_still_finds() {
    let cluster = Cluster::new();
    cluster.on_cleanup("delete namespace $NS-extra --wait=false --ignore-not-found");
    cluster.chart(documents([
        object("v1", "Namespace", "$NS-extra"),
        pvc("data"),
        config_map("old"),
        config_map("stays"),
    ]));
    cluster.lifecycle("run init").succeeds();
    cluster.chart(config_map("stays")).lifecycle("run update").exits(3).says("configmap/old");
    cluster.lifecycle("run update --yes").succeeds().says_in_order(&["Keeps", "namespace/"]);
    assert!(
        !cluster.exists("configmap/old")
            && cluster.exists("pvc/data")
            && !cluster.get("namespace/$NS-extra").is_terminating()
    );
    cluster.lifecycle("run delete --purge --yes").succeeds();
    assert!(!cluster.exists("pvc/data"));
}

#[test]
fn purging_a_deleted_plan_does_not_repeat_the_steps_that_needed_its_pods() {
    let cluster = Cluster::new();
    cluster.write("db.yaml", stateful_set("db")).plan(
        "init: [{action: apply, file: db}],
         delete: [{action: exec, file: db, params: {command: [echo, backed-up]}}, {action: delete, file: db}]",
    );
    cluster.lifecycle("run init").succeeds();
    cluster.lifecycle("run delete --yes").succeeds().says("backed-up");
    cluster.lifecycle("run delete --purge --yes --timeout 5s").succeeds().says("already deleted");
    assert_eq!(cluster.names("secrets"), [""; 0]);
}
