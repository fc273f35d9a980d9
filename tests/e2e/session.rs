//! The session on a dumb terminal, and the offer after a failed run, through a pseudo-terminal.

use crate::support::manifests::{config_map, job};
use crate::support::{Cluster, Fields, Terminal};

impl Terminal {
    /// Waits for the menu with this title, filters it by `typed`, and takes the best match.
    #[track_caller]
    fn choose(&mut self, title: &str, typed: &str) -> &mut Self {
        self.expect(title).press(typed).expect(typed).press("\r")
    }

    /// Waits for the numbered menu with this title, and answers with the number of the item that has `text`.
    #[track_caller]
    fn pick(&mut self, title: &str, text: &str) -> &mut Self {
        let transcript = self.expect(&format!("{title} (a number")).transcript();
        let is_it = |line: &&str| line.contains(text) && line.trim_start().starts_with(|c: char| c.is_ascii_digit());
        let item = transcript.lines().rev().find(is_it).unwrap_or_else(|| panic!("no {text:?} in\n{transcript}"));
        self.press(item.split('.').next().unwrap().trim()).press("\r")
    }
}

#[test]
fn on_a_dumb_terminal_an_unhealthy_release_comes_first_and_is_fixed_from_plain_prompts() {
    let app = Cluster::new();
    app.kill_helm_in_a_hook();
    app.write("fine/Chart.yaml", "{apiVersion: v2, name: fine, version: 1.0.0}");
    app.helm("install aaa fine").succeeds();

    let mut session = app.lifecycle("").env("TERM", "dumb").in_terminal();
    session.expect("context test").expect(&app.namespace).expect("✗ app").expect("✓ aaa").press("99\r");
    session.expect("Type a number from").pick("Release", "✗ app");
    session.expect("$ kubectl lifecycle doctor app").expect("stuck-pending");
    let menu = "revision 2, pending-upgrade";
    session.pick(menu, "History").expect("$ kubectl lifecycle history app").expect("Install complete");
    session.pick(menu, "Events").expect("job/migrate");
    session.pick(menu, "Logs").pick("Pod", "migrate").expect("$ kubectl logs migrate-").expect("migrating");
    session.pick(menu, "Mark the").expect("$ kubectl lifecycle unlock app").expect("Go ahead?").press("\r");
    session.expect("declined");
    assert_eq!(app.statuses("app"), ["deployed", "pending-upgrade"]);
    session.pick(menu, "Mark the").expect("Go ahead?").press("y\r").expect("revision 2, failed (a number").press("\r");
    session.expect("Release (a number").press("\r").finish().exited(0);
    assert_eq!(app.statuses("app"), ["deployed", "failed"]);
    assert!(session.is_restored() && !session.raw().contains('\x1b'));
    app.lifecycle("").succeeds().says("Usage:");
}

/// A chart whose post-upgrade hook fails until the ConfigMap `cure` exists, installed.
fn with_a_failing_upgrade() -> Cluster {
    let app = Cluster::new();
    let check = job("check", "echo cure is ${key:-missing}; [ -n \"$key\" ]")
        .container("envFrom", "[{configMapRef: {name: cure, optional: true}}]");
    let settings = config_map("settings").set("data.key", "'r{{ .Release.Revision }}'");
    app.chart(format!("{settings}{}", check.hook("post-upgrade", 0, "")));
    app.helm("install app .").succeeds();
    app
}

#[test]
fn a_failed_run_offers_logs_a_diagnosis_and_a_retry() {
    let app = with_a_failing_upgrade();
    let mut run = app.lifecycle("run update -f .").in_terminal();
    run.choose("What now?", "logs").expect("$ kubectl logs").expect("cure is missing");
    run.choose("What now?", "Diagnose").expect("failed-hook");
    app.apply(config_map("cure"));
    run.choose("What now?", "Retry").finish().exited(0);
    assert_eq!(app.statuses("app"), ["superseded", "deployed"]);
}

#[test]
fn a_failed_run_keeps_its_exit_status_whether_it_is_left_or_rolled_back() {
    let app = with_a_failing_upgrade();
    app.lifecycle("run update -f . --yes").in_terminal().finish().exited(1).never_says("What now?").says("doctor app");
    let mut run = app.lifecycle("run update -f .").in_terminal();
    run.expect("What now?").press("\r").finish().exited(1);
    assert!(run.is_restored());
    let mut run = app.lifecycle("run update -f .").in_terminal();
    run.choose("What now?", "Roll back").finish().exited(1).says("rolled back to revision 1");
    assert_eq!(app.get("configmap/settings").text("data.key"), "r1");
}

#[test]
fn a_fix_is_checked_again_after_its_menu_has_stood_open() {
    let app = Cluster::new();
    app.chart(config_map("spent").hook("pre-install", 0, ""));
    app.helm("install app .").succeeds();
    let mut session = app.lifecycle("").env("TERM", "dumb").in_terminal();
    session.pick("Release", "✓ app").expect("Fix leftover-hooks: Delete 1 leftover hook");
    app.apply(job("reader", "sleep 600").container("envFrom", "[{configMapRef: {name: spent}}]"));
    session.pick("deployed", "Fix leftover-hooks").expect("no longer applies").press("\x03").finish();
    assert!(app.exists("configmap/spent"));
}
