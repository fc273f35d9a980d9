//! What holds for every run, whatever it is of: its address, its consent, its undoing and its saved form.

mod address;
mod consent;
mod forms;
mod late_judging;
mod overtaken;
mod released;
mod saved;
mod undoing;

use crate::support::manifests::{Manifest, config_map, job};
use crate::support::{Cluster, Fields};

/// Its `key` is the value `v`.
fn of_value(name: &str) -> Manifest {
    config_map(name).set("data.key", "'{{ .Values.v }}'")
}

/// A hook that fails unless the value `v` is `good`.
fn verification(events: &str) -> Manifest {
    job("verify", "test {{ .Values.v }} = good").hook(events, 0, "")
}

#[track_caller]
fn key(app: &Cluster, name: &str) -> String {
    app.get(&format!("configmap/{name}")).text("data.key").to_owned()
}

/// Writes the program `gate`, which prints `waiting` and ends once [`open_gate`] is called.
fn write_gate(app: &Cluster, folder: &str) {
    let script = "#!/bin/sh\necho waiting\nuntil [ -e \"$HOME/open\" ]; do sleep 0.1; done";
    app.write_executable(&format!("{folder}/actions/gate"), script);
}

fn open_gate(app: &Cluster) {
    app.write("../home/open", "");
}
