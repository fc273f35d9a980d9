//! After an update, the application still has its data and its keys.

use crate::setups::{idle_set, pvc_of_set};
use crate::support::Cluster;
use crate::support::manifests::{Manifest, config_map, deployment, pvc};

fn database() -> Manifest {
    idle_set().container("volumeMounts", "[{name: data, mountPath: /data}]")
}

/// The chart is installed, and its set's PVC names a volume.
fn with_data(set: &Manifest) -> Cluster {
    let cluster = Cluster::new();
    cluster.chart(format!("{}{set}", config_map("main"))).lifecycle("run init").succeeds();
    cluster.apply(pvc_of_set(0).set("spec.volumeName", "$NS"));
    cluster
}

#[test]
fn a_renamed_set_starts_empty_only_on_request() {
    let cluster = with_data(&database());
    cluster.chart(database().set("metadata.name", "main"));
    cluster.lifecycle("run update --yes").exits(3).says("data-db-0").says("--fresh-volume");
    assert_eq!(cluster.names("statefulsets"), ["db"]);
    cluster.lifecycle("run update --yes --fresh-volume").succeeds();
    assert_eq!(cluster.names("statefulsets,pvc"), ["data-db-0", "main"]);
}

#[test]
fn a_rollback_that_would_leave_the_data_behind_is_refused_too() {
    let cluster = Cluster::new();
    let web = |claim: &str| {
        let mounted = "[{name: data, mountPath: /data}]";
        let volumes = format!("[{{name: data, persistentVolumeClaim: {{claimName: {claim}}}}}]");
        let web = deployment("web").set("spec.replicas", "0").set("spec.template.spec.volumes", &volumes);
        format!(
            "{}{}",
            pvc(claim).set("spec.volumeName", &format!("$NS-{claim}")),
            web.container("volumeMounts", mounted)
        )
    };
    cluster.chart(web("old")).lifecycle("run init --wait none").succeeds();
    cluster.chart(web("new")).lifecycle("run update --wait none --yes").exits(3).says("--fresh-volume");
    cluster.lifecycle("run update --wait none --yes --fresh-volume").succeeds();
    cluster.lifecycle("rollback app --wait none --yes").exits(3).says("--fresh-volume");
    assert_eq!(cluster.names("pvc"), ["new", "old"]);
}

#[test]
fn a_new_first_start_password_needs_its_flag_and_another_variable_does_not() {
    let set = |password: &str, token: &str| {
        let variables =
            format!("[{{name: POSTGRES_PASSWORD, value: {password}}}, {{name: API_TOKEN, value: {token}}}]");
        database().container("env", &variables)
    };
    let cluster = with_data(&set("first-password", "one"));
    cluster.chart(set("first-password", "two")).lifecycle("run update --yes").succeeds();
    let refused = cluster.chart(set("other-password", "two")).lifecycle("run update --yes").exits(3);
    refused.says("POSTGRES_PASSWORD").says("--new-credentials").never_says("other-password");
    cluster.lifecycle("run update --new-credentials").succeeds();
}

#[test]
fn a_removed_component_keeps_its_pvc_and_status_lists_it() {
    let cluster = with_data(&database());
    cluster.lifecycle("status app").succeeds().never_says("no longer in the release");
    cluster.chart(config_map("main")).lifecycle("run update --yes").succeeds();
    cluster.lifecycle("status app").succeeds().says_in_order(&["data-db-0", "kept, and no longer in the release"]);
}
