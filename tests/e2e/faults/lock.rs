//! A run that loses its lock writes nothing more.

use super::wire::{Order, Wire};
use super::{LEASE, gated, journal, statuses};
use crate::support::Fields;

#[test]
fn a_run_whose_lease_is_deleted_stops() {
    let app = gated::app();
    let mut run = gated::run_to_gate(&app, "");
    app.kubectl(&format!("delete {LEASE}")).succeeds();
    run.finish().exited(1).says("lock was taken or deleted");
    assert!(!app.exists("configmap/after"));

    gated::open(&app);
    app.lifecycle("run init").succeeds();
    assert_eq!(statuses(&app), ["failed", "deployed"]);
}

#[test]
fn a_run_that_was_cut_off_leaves_its_successors_work_alone() {
    let app = gated::app();
    let wire = Wire::start(&app);
    let mut cut_off = gated::run_to_gate(&app, &format!("--server {}", wire.url));
    wire.order(Order::Unplug);

    gated::open(&app);
    app.edit("after.yaml", r#""value""#, r#""newer""#);
    app.lifecycle("run init").succeeds();
    let successors = journal(&app);

    wire.order(Order::PlugIn);
    cut_off.finish().exited(1).says("lock");
    assert_eq!(app.get("configmap/after").text("data.key"), "newer");
    assert_eq!(statuses(&app), ["failed", "deployed"]);
    assert_eq!(journal(&app), successors);
}
