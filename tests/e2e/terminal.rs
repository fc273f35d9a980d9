//! Prompts, the live display and Ctrl-C on a terminal; plain lines and JSON off one.

use crate::setups::{awaiting, installed, snapshot};
use crate::support::manifests::{config_map, deployment, pvc};
use crate::support::{Cluster, Fields};

const QUESTION: &str = "[y/N]";

#[test]
fn enter_declines_a_delete_and_y_confirms_it() {
    let app = installed(config_map("settings"));
    let before = snapshot(&app);
    let mut terminal = app.kubectl("lifecycle run delete").in_terminal();
    terminal.expect(&app.server()).expect("configmap/settings").expect(QUESTION).press("\r");
    terminal.finish().exited(3).says(&app.namespace);
    assert!(terminal.is_restored());
    assert_eq!(snapshot(&app), before);

    app.lifecycle("run delete").in_terminal().expect(QUESTION).press("y\r").finish().exited(0);
    assert!(!app.exists("configmap/settings"));
}

#[test]
fn manifests_from_a_pipe_leave_the_terminal_to_answer_on() {
    let app = Cluster::new();
    app.write("both.yaml", format!("{}{}", config_map("a"), config_map("b"))).write("one.yaml", config_map("a"));
    app.lifecycle("run init -f both.yaml --release app").succeeds();
    let piped = || app.program("sh", "-c").arg("cat one.yaml | kubectl-lifecycle run update -f - --release app");
    piped().exits(3);
    piped().in_terminal().expect(QUESTION).press("\r").finish().exited(3);
    assert!(app.exists("configmap/b"));
    piped().in_terminal().expect(QUESTION).press("y\r").finish().exited(0);
    assert!(!app.exists("configmap/b"));
}

#[test]
fn ctrl_c_or_d_at_the_prompt_changes_nothing_and_restores_the_terminal() {
    let app = installed(config_map("settings"));
    let before = snapshot(&app);
    let mut terminal = app.lifecycle("run delete").in_terminal();
    terminal.expect(QUESTION).press("\x03").finish().exited(130);
    assert!(terminal.is_restored());
    app.lifecycle("run delete").in_terminal().expect(QUESTION).press("\x04").finish().exited(3);
    assert_eq!(snapshot(&app), before);
}

#[test]
fn data_goes_only_for_the_releases_name_typed() {
    let app = installed(pvc("data"));
    app.lifecycle("run delete --purge").in_terminal().expect("name").press("y\r").finish().exited(3);
    assert!(app.exists("pvc/data"));
    app.lifecycle("run delete --purge").in_terminal().expect("name").press("app\r").finish().exited(0);
    assert!(!app.exists("pvc/data"));
}

#[test]
fn an_object_replaced_while_the_question_stood_is_not_deleted() {
    let app = installed(config_map("settings"));
    let mut terminal = app.lifecycle("run delete").in_terminal();
    terminal.expect(QUESTION);
    app.kubectl("delete configmap/settings").succeeds();
    app.apply(config_map("settings").set("data.key", "someone-elses"));
    terminal.press("y\r").finish().exited(3).says("was replaced since the preview");
    assert_eq!(app.get("configmap/settings").text("data.key"), "someone-elses");
}

#[test]
fn what_changes_while_the_question_stands_is_judged_again() {
    let app = installed(format!("{}{}{}", config_map("owner"), config_map("settings"), pvc("data")));
    let mut terminal = app.lifecycle("run delete --purge").in_terminal();
    terminal.expect("to go ahead");
    app.kubectl("label pvc/data kubectl-lifecycle.dev/protected=true").succeeds();
    terminal.press("app\r").finish().exited(3).says("--unprotect");

    let mut terminal = app.lifecycle("run delete --keep-data").in_terminal();
    terminal.expect(QUESTION);
    app.kubectl("annotate configmap/settings helm.sh/resource-policy=keep").succeeds();
    terminal.press("y\r").finish().exited(0).says("configmap/settings stays after all");
    assert_eq!(app.names("configmaps,pvc -l app"), ["data", "settings"]);
}

#[test]
fn step_asks_before_each_step_and_needs_a_terminal() {
    let app = Cluster::new();
    app.write("one.yaml", config_map("one")).write("two.yaml", config_map("two"));
    app.plan("init: [{action: apply, file: one}, {action: apply, file: two}]");
    app.lifecycle("run init --step").exits(3).says("terminal");

    let mut terminal = app.lifecycle("run init --step").in_terminal();
    terminal.expect("`apply one`?");
    assert!(!app.exists("configmap/one"));
    terminal.press("y\r").expect("`apply two`?").press("n\r").finish().exited(1);
    assert_eq!(app.names("configmaps -l app"), ["one"]);
}

#[test]
fn ctrl_c_in_a_wait_says_where_the_run_stood_and_leaves_nothing_stuck() {
    let app = awaiting(deployment("web").pod("nodeSelector.none", "none"));
    let mut terminal = app.lifecycle("run init").in_terminal();
    terminal.expect("Unschedulable").press("\x03").expect("interrupted").expect("wait-ready").finish().exited(130);
    assert!(terminal.is_restored());
    assert_eq!(app.names("leases"), [""; 0]);
    app.write("all.yaml", deployment("web").set("spec.replicas", "0")).lifecycle("run init").succeeds();
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let app = installed(config_map("settings"));
    let is_coloured = |name, value| {
        let mut terminal = app.lifecycle("run init").env(name, value).in_terminal();
        terminal.finish().exited(0);
        terminal.raw().contains("\x1b[32m")
    };
    let found = [is_coloured("TERM", "xterm"), is_coloured("NO_COLOR", "1"), is_coloured("TERM", "dumb")];
    assert_eq!(found, [true, false, false]);
}

#[test]
fn a_pipe_gets_a_plain_line_for_each_change() {
    let app = awaiting(deployment("web").pod("nodeSelector.none", "none"));
    let run = app.lifecycle("run init --timeout 3s").exits(1).never_says("\x1b").never_says("\r");
    assert!(run.stderr.matches("Unschedulable").count() <= 2, "once when it is found, once in the error\n{run}");
}

#[test]
fn json_is_one_event_a_line_to_the_end_of_a_failure() {
    let app = awaiting(deployment("web").container("image", "'Not An:Image'"));
    let events = app.lifecycle("run init -o json").exits(1).json_lines();
    assert!(events.iter().all(|event| event.filled("event").is_some()), "{events:#?}");
    assert!(events.last().unwrap().to_string().contains("InvalidImageName"), "{events:#?}");
}
