//! Starting points that several topics share. Each keeps its manifests in `all.yaml`.

use std::fmt::Display;

use crate::support::Cluster;
use crate::support::manifests::{Manifest, pvc, stateful_set};

pub const INIT_AND_DELETE: &str = "init: [{action: apply, file: all}], delete: [{action: delete, file: all}]";

/// A release that has been applied, and has a `delete` phase.
pub fn installed(manifests: impl Display) -> Cluster {
    let app = Cluster::new();
    app.write("all.yaml", manifests).plan(INIT_AND_DELETE).lifecycle("run init").succeeds();
    app
}

/// Every object that a run could write, records and locks included, with its version.
pub fn snapshot(app: &Cluster) -> Vec<String> {
    let objects = app.list("configmaps,secrets,services,leases");
    let ours = objects.iter().filter(|object| object.name() != "kube-root-ca.crt");
    ours.map(|object| format!("{} {}", object.id(), object.resource_version())).collect()
}

/// A plan, not yet run, whose `init` applies and then waits.
pub fn awaiting(manifests: impl Display) -> Cluster {
    let app = Cluster::new();
    app.write("all.yaml", manifests).plan("init: [{action: apply, file: all}, {action: wait-ready}]");
    app
}

/// The StatefulSet `db` with no pods, whose PVCs the test makes by hand.
pub fn idle_set() -> Manifest {
    let template =
        "[{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]";
    stateful_set("db").set("spec.replicas", "0").set("spec.volumeClaimTemplates", template)
}

pub fn pvc_of_set(ordinal: u32) -> Manifest {
    pvc(&format!("data-db-{ordinal}")).set("metadata.labels.app", "db")
}
