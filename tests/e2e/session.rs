//! The session, and the offer after a failed run, through a pseudo-terminal.

use crate::support::manifests::{config_map, job};
use crate::support::{Cluster, Fields, Terminal};

const ESCAPE: &str = "\x1b";

impl Terminal {
    /// Waits for the menu with this title, filters it by `typed`, and takes the best match.
    #[track_caller]
    fn choose(&mut self, title: &str, typed: &str) -> &mut Self {
        self.expect(title).press(typed).expect(typed).press("\r")
    }
}

#[test]
fn a_sick_release_comes_first_and_is_mended_from_its_menu() {
    let app = Cluster::new();
    app.kill_helm_in_a_hook();
    app.write("fine/Chart.yaml", "{apiVersion: v2, name: fine, version: 1.0.0}");
    app.helm("install aaa fine").succeeds();

    let mut session = app.lifecycle("").in_terminal();
    session.expect("context test").expect(&app.namespace).expect("✗ app").expect("✓ aaa").press("\r");
    session.expect("$ kubectl lifecycle doctor app").expect("stuck-pending");
    let menu = "revision 2, pending-upgrade:";
    session.choose(menu, "History").expect("$ kubectl lifecycle history app").expect("Install complete");
    session.choose(menu, "Events").expect("job/migrate");
    session.choose(menu, "Logs").choose("Pod:", "migrate").expect("$ kubectl logs migrate-").expect("migrating");
    session.choose(menu, "Mark the").expect("$ kubectl lifecycle unlock app").expect("Go ahead?").press("\r");
    session.expect("declined");
    assert_eq!(app.statuses("app"), ["deployed", "pending-upgrade"]);
    session.choose(menu, "Mark the").expect("Go ahead?").press("y\r").expect("revision 2, failed:").press(ESCAPE);
    session.expect("Esc quits").press(ESCAPE).finish().exited(0);
    assert_eq!(app.statuses("app"), ["deployed", "failed"]);
    assert!(session.is_restored());
}

#[test]
fn the_context_and_namespace_can_be_switched_and_ctrl_c_restores_the_terminal() {
    let (app, other) = (Cluster::new(), Cluster::new());
    other.chart(config_map("settings"));
    other.helm("install elsewhere .").succeeds();
    let mut kubeconfig = app.kubeconfig();
    let mut second = kubeconfig["contexts"][0].clone();
    second["name"] = "second".into();
    kubeconfig["contexts"].as_array_mut().unwrap().push(second);
    app.write("two.json", kubeconfig);

    let mut session = app.lifecycle("--kubeconfig two.json").in_terminal();
    session.expect("No releases found").choose("Esc quits", "Switch context").choose("Context:", "second");
    session.expect("context second").choose("Esc quits", "Switch namespace").choose("Namespace:", &other.namespace);
    session.expect("✓ elsewhere").press("\r").expect("--context second").expect("deployed:").expect("Roll back");
    session.press("\x03").finish().exited(130);
    assert!(session.is_restored());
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
fn a_remedy_is_checked_again_after_its_menu_has_stood_open() {
    let app = Cluster::new();
    app.chart(config_map("spent").hook("pre-install", 0, ""));
    app.helm("install app .").succeeds();
    let mut session = app.lifecycle("").in_terminal();
    session.expect("✓ app").press("\r").expect("Fix: Delete 1 leftover hook");
    app.apply(job("reader", "sleep 600").container("envFrom", "[{configMapRef: {name: spent}}]"));
    session.press("Fix:").expect("Fix:").press("\r").expect("no longer applies").press("\x03").finish();
    assert!(app.exists("configmap/spent"));
}
