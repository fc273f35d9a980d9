//! `kill -9`, SIGINT and SIGTERM at random points of a release's whole life.
//!
//! A point is a request and not a time, so a seed gives the same points on a slow machine and a fast one.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Method;

use super::dice::{Dice, setting};
use super::proxy::{Fate, Proxy, Request};
use super::stateful::{Phase, Source, Stateful, assert_each_hook_ran_once, hook_runs};
use super::{LEASE, gated, journal, statuses};
use crate::support::manifests::{config_map, pvc};
use crate::support::{Background, Cluster, Fields, Outcome, eventually};

/// About as many as a phase has. A point past its last write falls on that one.
const WRITES: usize = 28;

#[derive(Clone, Copy, Debug)]
pub enum Moment {
    /// The server has not seen the request.
    Before,
    /// The server has carried it out, and the run has not heard.
    After,
    /// This much later, which is most often in a wait.
    Later(Duration),
}

/// Runs the command through the proxy, and signals it at the first request that `is_due`.
pub fn signalled(
    (app, proxy): (&Cluster, &Proxy),
    command: &str,
    (signal, moment): (&'static str, Moment),
    is_due: impl Fn(&Request) -> bool + Send + Sync + 'static,
) -> Outcome {
    let run = Arc::new(Mutex::new(None::<Background>));
    let (target, has_come) = (run.clone(), Arc::new(AtomicBool::new(false)));
    let send = move || _ = target.lock().unwrap().as_mut().map(|run| run.signal(signal));
    let once = has_come.clone();
    proxy.rule(move |request| {
        if !is_due(request) || once.swap(true, Ordering::SeqCst) {
            return Fate::Pass;
        }
        let send = send.clone();
        match moment {
            Moment::After => return Fate::HoldReply(Box::new(send)),
            Moment::Before => send(),
            Moment::Later(pause) => drop(std::thread::spawn(move || (std::thread::sleep(pause), send()))),
        }
        if matches!(moment, Moment::Before) { Fate::Drop } else { Fate::Pass }
    });
    // The lock is taken first, so that even the first request finds the run in place.
    run.lock().unwrap().get_or_insert_with(|| app.lifecycle(&format!("{command} --kubeconfig proxy.config")).spawn());
    eventually("the run ends", || !run.lock().unwrap().as_mut().unwrap().is_running());
    let outcome = run.lock().unwrap().take().unwrap().finish();
    assert!(has_come.load(Ordering::SeqCst), "the run ended before its signal was due\n{outcome}");
    proxy.rule(|_| Fate::Pass);
    outcome
}

pub fn is_unlocking(request: &Request) -> bool {
    request.is(Method::DELETE, "/leases/")
}

/// Picks the write with this number, or else the last. Number 0 is the first request of any kind.
pub fn at_write(number: usize) -> impl Fn(&Request) -> bool {
    let writes = AtomicUsize::new(0);
    move |request| {
        let count = usize::from(request.is_write());
        writes.fetch_add(count, Ordering::SeqCst) + count >= number || is_unlocking(request)
    }
}

/// Signals one phase at a random point, and runs it again.
fn stop_and_carry_on(release: &mut Stateful, proxy: &Proxy, phase: Phase, dice: &mut Dice) {
    let (signal, write, resumes) = (dice.pick(&["KILL", "INT", "TERM"]), dice.below(WRITES), dice.below(3) > 0);
    let later = Moment::Later(Duration::from_millis(dice.below(1000) as u64));
    let moment = dice.pick(&[Moment::Before, Moment::After, Moment::After, later]);
    eprintln!("{phase:?}: SIG{signal} at write {write}, {moment:?}; resumes: {resumes}");
    let app = &release.app;
    let before = journal(app);
    let stopped = signalled((app, proxy), phase.command(), (signal, moment), at_write(write));
    eprintln!("{stopped}");
    let is_locked = app.exists(LEASE);
    if signal != "KILL" {
        assert!(matches!(stopped.code, Some(0 | 130)), "an interrupted run exits 130\n{stopped}");
        assert!(!is_locked, "an interrupted run gives up the lock\n{stopped}");
    }
    let after = journal(app);
    let has_ended = !is_locked && after != before && (after.is_null() || after.text("outcome") == "succeeded");
    if !has_ended {
        assert_ne!(stopped.code, Some(0), "it did not finish\n{stopped}");
        let resume = if resumes { "--resume" } else { "" };
        eprintln!("{}", app.lifecycle(&format!("{} {resume} --kubeconfig proxy.config", phase.command())).succeeds());
    }
    let writes = proxy.take_writes();
    if resumes || has_ended {
        assert_each_hook_ran_once(&writes);
    }
    assert!(hook_runs(&writes).values().all(|runs| *runs > 0), "a hook never ran: {:?}", hook_runs(&writes));
    release.assert_done(phase);
}

/// Half of the points are this source's, one in each phase of a life.
fn survives_signals(source: Source) {
    for life in 0..setting("LIFECYCLE_FAULT_POINTS", 10).div_ceil(10) {
        let (mut release, mut dice) = (Stateful::new(source), Dice::new(2 * life + source as u64));
        let proxy = Proxy::start(&release.app);
        Phase::LIFE.into_iter().for_each(|phase| stop_and_carry_on(&mut release, &proxy, phase, &mut dice));
    }
}

#[test]
fn a_plan_converges_after_a_signal_in_each_phase() {
    survives_signals(Source::Plan);
}

#[test]
fn a_chart_converges_after_a_signal_in_each_phase() {
    survives_signals(Source::Chart);
}

#[test]
fn an_interrupted_wait_is_recorded_and_frees_the_lock() {
    for signal in ["INT", "TERM"] {
        let app = gated::app();
        gated::run_to_gate(&app, "").signal(signal).finish().exited(130).says("--resume");
        assert_eq!(journal(&app).text("outcome"), "interrupted");
        assert!(!app.exists(LEASE) && !app.exists("configmap/after"));
        gated::open(&app);
        app.lifecycle("run init --resume").succeeds();
        gated::assert_finished(&app);
    }
}

#[test]
fn a_rollback_killed_at_its_last_write_is_not_undone_by_resuming_it() {
    let app = Cluster::new();
    let proxy = Proxy::start(&app);
    for value in ["good", "bad"] {
        app.write("settings.yaml", config_map("settings").set("data.key", value));
        app.lifecycle("run init -f settings.yaml --release app").succeeds();
    }
    signalled((&app, &proxy), "rollback app", ("KILL", Moment::Before), is_unlocking);
    app.lifecycle("rollback app --resume").succeeds();
    assert_eq!(app.get("configmap/settings").text("data.key"), "good");
    assert_eq!(statuses(&app), ["superseded", "superseded", "deployed"]);
}

#[test]
fn a_purge_killed_after_any_of_its_writes_is_finished_by_the_next() {
    let app = Cluster::new();
    app.write("all.yaml", format!("{}{}", config_map("settings"), pvc("data"))).plan(
        "init: [{action: create-credentials, params: {secret: login, keys: [password]}}, {action: apply, file: all}],
         delete: [{action: delete, params: {resources: configmap/settings}}]",
    );
    let (proxy, has_unlocked) = (Proxy::start(&app), Arc::new(AtomicBool::new(false)));
    for write in (1..).take_while(|_| !has_unlocked.load(Ordering::SeqCst)) {
        app.lifecycle("run init").succeeds();
        let (is_due, has_unlocked) = (at_write(write), has_unlocked.clone());
        let is_due = move |request: &Request| {
            has_unlocked.fetch_or(is_unlocking(request), Ordering::SeqCst);
            is_due(request)
        };
        let killed = signalled((&app, &proxy), "run delete --purge --yes", ("KILL", Moment::After), is_due);
        // Other tests wait for it to expire.
        app.kubectl(&format!("delete {LEASE} --ignore-not-found")).succeeds();
        let resume = if write % 2 == 0 { "--resume" } else { "" };
        let next = app.lifecycle(&format!("run delete --purge --yes {resume}")).succeeds();
        let mut left = app.names("configmaps,secrets,pvc,leases");
        left.retain(|name| name != "kube-root-ca.crt");
        assert!(left.is_empty(), "write {write} left {left:?}\n{killed}\n{next}");
    }
}

#[test]
fn a_closed_stdout_does_not_stop_a_run() {
    let app = gated::app();
    let mut run =
        app.program("bash", "-o pipefail -c").arg("kubectl-lifecycle run init -o json 2>&1 | head -n 1").spawn();
    run.expect("target");
    eventually("the gate is there", || app.exists("configmap/gate"));
    gated::open(&app);
    run.finish().exited(0);
    gated::assert_finished(&app);

    app.program("sh", "-c").arg("kubectl-lifecycle run delete --yes >&- 2>&-").succeeds();
    assert_eq!(statuses(&app), ["uninstalled"]);
}
