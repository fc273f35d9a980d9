//! Connections that are cut, stall or cannot be made.

use std::time::Duration;

use super::wire::{Order, Wire};
use super::{gated, statuses};
use crate::support::Cluster;
use crate::support::manifests::{deployment, job};

#[test]
fn with_connections_cut_every_two_seconds_a_hook_is_awaited_and_its_log_is_whole() {
    let app = Cluster::new();
    let hook = job("count", "for n in 1 2 3 4 5 6; do echo line-$n; sleep 1; done");
    app.chart(format!("{}{}", hook.hook("pre-install", 0, ""), deployment("web")));
    let (_relay, url) = app.relay("--cut-after 2");

    let run = app.lifecycle(&format!("run init --server {url}")).succeeds();
    let logged: Vec<_> = run.stderr.lines().filter_map(|line| Some(line.split_once("| line-")?.1)).collect();
    assert_eq!(logged, ["1", "2", "3", "4", "5", "6"], "{run}");
    assert_eq!(statuses(&app), ["deployed"]);

    app.lifecycle(&format!("run delete --yes --server {url}")).succeeds();
    assert_eq!(app.names("deployments,jobs,pods"), [""; 0]);
}

#[test]
fn a_stalled_connection_is_replaced() {
    let app = gated::app();
    let wire = Wire::start(&app);
    let mut run = gated::run_to_gate(&app, &format!("--server {}", wire.url));
    wire.order(Order::Stall);
    gated::open(&app);
    run.finish().exited(0);
    gated::assert_finished(&app);
}

#[test]
fn a_run_outlasts_an_api_server_that_is_gone_for_twenty_seconds() {
    let app = gated::app();
    let wire = Wire::start(&app);
    let mut run = gated::run_to_gate(&app, &format!("--server {}", wire.url));
    wire.order(Order::Unplug);
    gated::open(&app);
    std::thread::sleep(Duration::from_secs(20));
    assert!(run.expect("retrying").is_running(), "{}", run.so_far());
    wire.order(Order::PlugIn);
    run.finish().exited(0);
    gated::assert_finished(&app);
}

#[test]
fn an_interrupt_ends_a_run_that_cannot_reach_the_server_and_the_next_run_carries_on() {
    let app = gated::app();
    let wire = Wire::start(&app);
    let mut run = gated::run_to_gate(&app, &format!("--server {}", wire.url));
    wire.order(Order::Unplug);
    run.signal("INT").finish().exited(130).says("not recorded");
    assert_eq!(statuses(&app), ["pending-install"]);

    gated::open(&app);
    app.lifecycle("run init --resume").succeeds();
    gated::assert_finished(&app);
}

#[test]
fn a_run_ends_when_the_server_never_comes_back() {
    let app = gated::app();
    let wire = Wire::start(&app);
    let mut run = gated::run_to_gate(&app, &format!("--timeout 30s --server {}", wire.url));
    wire.order(Order::Unplug);
    run.finish().exited(1).says("timed out").says("not recorded");
}
