//! `kill -9` in the middle of a restore and of a migration. The same command, or `doctor`, has to finish it.
//!
//! `LIFECYCLE_SWAP_POINTS=0..60 tests/run faults::swaps` kills after each of those writes in turn, where by default a few
//! are drawn from the seed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::LEASE;
use super::crashes::{Moment, at_write, is_unlocking, signalled};
use super::dice::Dice;
use super::proxy::{Proxy, Request};
use crate::checkpoints::Storage;
use crate::support::{Fields, eventually};

/// About as many as either run has.
const WRITES: usize = 40;
const SUM: &str = "cat * | md5sum";

fn points(stream: u64) -> Vec<(usize, Moment)> {
    if let Ok(range) = std::env::var("LIFECYCLE_SWAP_POINTS") {
        let (first, end) = range.split_once("..").expect("write it as 0..60");
        return (first.parse().unwrap()..end.parse().unwrap()).map(|write| (write, Moment::After)).collect();
    }
    let mut dice = Dice::new(stream);
    let point = |_| {
        let later = Moment::Later(Duration::from_millis(dice.below(1000) as u64));
        (dice.below(WRITES), dice.pick(&[Moment::Before, Moment::After, later]))
    };
    (0..super::dice::setting("LIFECYCLE_FAULT_POINTS", 10).div_ceil(5)).map(point).collect()
}

/// Kills the command at that point, and runs it again. False if the run had no write that late.
fn kill_and_repeat(app: &Storage, proxy: &Proxy, command: &str, (write, moment): (usize, Moment)) -> bool {
    let (is_due, was_last) = (at_write(write), Arc::new(AtomicBool::new(false)));
    let noted = was_last.clone();
    let is_due = move |request: &Request| {
        noted.fetch_or(is_unlocking(request), Ordering::SeqCst);
        is_due(request)
    };
    let killed = signalled((app, proxy), command, ("KILL", moment), is_due);
    eprintln!("killed at write {write}, {moment:?}\n{killed}");
    let has_ended = was_last.load(Ordering::SeqCst) && !app.exists(LEASE);
    // Its holder stays, so that the next run need not wait for it to expire, and still knows whose it was.
    let expired = r#"{"spec": {"renewTime": "2000-01-01T00:00:00.000000Z", "leaseDurationSeconds": 1}}"#;
    app.kubectl(&format!("patch {LEASE} --type merge -p")).arg(expired).run();
    if !has_ended {
        eprintln!("{}", app.lifecycle(command).succeeds());
    }
    !was_last.load(Ordering::SeqCst)
}

/// Exactly one checkpoint has come of the run, and it is deleted here.
#[track_caller]
fn assert_settled(app: &Storage, others: &[&str]) {
    let kept: Vec<_> = app.checkpoints("app").into_iter().filter(|one| one.ends_with("original")).collect();
    let [kept] = kept.as_slice() else { panic!("the old volume became {kept:?}") };
    let name = kept.trim_end_matches(" original");
    app.assert_volumes(&[&[format!("checkpoint-{name}-data").as_str()], others].concat());
    let deployment = app.get("deployment/files");
    assert_eq!(
        (deployment.int("spec.replicas"), deployment.annotation("kubectl-lifecycle.dev/stopped")),
        (Some(1), None)
    );
    assert!(!app.exists("secret/kubectl-lifecycle.app.transfer") && !app.exists(LEASE));
    app.lifecycle(&format!("checkpoint delete app {name} --purge --yes")).succeeds();
}

#[test]
fn a_restore_that_is_killed_is_finished_by_the_same_command() {
    let app = Storage::new().with_files("standard");
    let (proxy, sum) = (Proxy::start(&app), app.shell(&format!("head -c 1000000 /dev/urandom >file; {SUM}")));
    let password = app.secret("login", "password");
    app.lifecycle("checkpoint create app --name good --yes").succeeds();
    for point in points(11) {
        app.shell("echo damage >>file");
        app.kubectl(r#"patch secret login -p '{"stringData": {"password": "rotated"}}'"#).succeeds();
        let goes_on = kill_and_repeat(&app, &proxy, "checkpoint restore app good --yes", point);
        assert_eq!(app.shell(&format!("{SUM}; echo $POSTGRES_PASSWORD")), format!("{sum}\n{password}"));
        assert_settled(&app, &["checkpoint-good-data", "data"]);
        if !goes_on && std::env::var_os("LIFECYCLE_SWAP_POINTS").is_some() {
            break;
        }
    }
}

#[test]
fn a_migration_that_is_killed_is_finished_by_the_same_command() {
    let app = Storage::new().with_files("standard");
    let proxy = Proxy::start(&app);
    for (point, class) in points(12).into_iter().zip(["$NS-plain", "standard"].into_iter().cycle()) {
        let sum = app.shell(&format!("head -c 1000000 /dev/urandom >file; {SUM}"));
        let goes_on =
            kill_and_repeat(&app, &proxy, &format!("run update --set class={class} --migrate-volumes --yes"), point);
        assert_eq!(app.shell(SUM), sum);
        assert_eq!(app.get("pvc/data").text("spec.storageClassName"), class.replace("$NS", &app.namespace));
        assert_settled(&app, &["data"]);
        if !goes_on && std::env::var_os("LIFECYCLE_SWAP_POINTS").is_some() {
            break;
        }
    }
}

#[test]
fn doctor_starts_a_workload_that_was_left_stopped_and_finishes_a_swap() {
    let app = Storage::new().with_files("standard");
    let (proxy, sum) = (Proxy::start(&app), app.shell(&format!("echo rows >file; {SUM}")));
    let migrate = "run update --set class=$NS-plain --migrate-volumes --yes";
    let kill = |is_due: fn(&Request) -> bool| {
        signalled((&app, &proxy), migrate, ("KILL", Moment::After), is_due);
        app.kubectl(&format!("delete {LEASE}")).succeeds();
    };
    kill(|request| request.is_write() && request.name().starts_with("lifecycle-copy-"));
    app.lifecycle("doctor app").exits(1).says("deployment/files is stopped");
    app.lifecycle("doctor app --fix unfinished-swap --yes").run().says("started");
    eventually("it runs again", || app.get("deployment/files").int("status.readyReplicas") == Some(1));
    app.assert_volumes(&["data"]);

    kill(|request| request.is(http::Method::DELETE, "/persistentvolumeclaims/data"));
    app.lifecycle("run update --set mark=other").exits(3).says("--fix unfinished-swap");
    app.lifecycle("doctor app").exits(1).says("in the middle of its swap").never_says("--fix missing-object");
    app.lifecycle("doctor app --fix unfinished-swap --yes").succeeds();
    assert_eq!(app.shell(SUM), sum);
    assert_settled(&app, &["data"]);
}
