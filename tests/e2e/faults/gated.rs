//! A plan with no pods, whose run stands at a gate until the test opens it.

use super::{LEASE, statuses};
use crate::support::manifests::config_map;
use crate::support::{Background, Cluster, Fields};

pub fn app() -> Cluster {
    let app = Cluster::new();
    app.plan(
        "init: [
           {action: apply, file: gate},
           {action: wait-ready, file: gate, params: {for: 'jsonpath={.data.state}=open'}},
           {action: apply, file: after}],
         delete: [{action: delete, file: after}, {action: delete, file: gate}]",
    );
    app.write("gate.yaml", config_map("gate")).write("after.yaml", config_map("after"));
    app
}

/// Starts `run init` with these flags, and returns once it is waiting.
#[track_caller]
pub fn run_to_gate(app: &Cluster, flags: &str) -> Background {
    let mut run = app.lifecycle(&format!("run init -o json {flags}")).spawn();
    run.expect(r#""event":"waiting""#);
    run
}

pub fn open(app: &Cluster) {
    app.kubectl(r#"patch configmap/gate -p '{"data": {"state": "open"}}'"#).succeeds();
}

/// One run has done it all, and has given up the lock.
#[track_caller]
pub fn assert_finished(app: &Cluster) {
    assert_eq!(app.get("configmap/after").text("data.key"), "value");
    assert_eq!(statuses(app), ["deployed"]);
    assert!(!app.exists(LEASE));
}
