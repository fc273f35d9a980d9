//! Signals, broken networks and a misbehaving server. Each fault is made on loopback, between one
//! run and the real API server, so no other test feels it.
//!
//! `LIFECYCLE_FAULT_SEED=7 LIFECYCLE_FAULT_POINTS=200 tests/run faults::` tries more, and others.

mod dice;
mod gated;
mod proxy;
mod stateful;
mod wire;

mod cases;
mod chart_phases;
mod crashes;
mod input;
mod lock;
mod network;
mod server;
mod swaps;

use serde_json::Value;

use crate::support::{Cluster, Fields};

const LEASE: &str = "lease/kubectl-lifecycle.app";

/// The status of each revision, oldest first. Every record must open.
#[track_caller]
fn statuses(app: &Cluster) -> Vec<String> {
    let history = app.lifecycle("history app -o json").succeeds().json();
    let mut rows = history.as_array().unwrap().clone();
    assert!(rows.iter().all(|row| row.flag("readable")), "a record does not open: {history:#}");
    rows.sort_by_key(|row| row.int("revision"));
    rows.iter().map(|row| row.text("status").to_owned()).collect()
}

/// Null if the release has none.
fn journal(app: &Cluster) -> Value {
    let secret = app.find("secret/kubectl-lifecycle.app.journal");
    secret.map_or(Value::Null, |secret| serde_json::from_slice(&secret.secret_value("journal").unwrap()).unwrap())
}
