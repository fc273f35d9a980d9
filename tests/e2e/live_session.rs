//! The full-screen session, on a terminal of 80 by 24.

use crate::support::manifests::{config_map, deployment, job, object};
use crate::support::{Cluster, Fields, Invocation, Terminal};

const ESCAPE: &str = "\x1b";
const CTRL_C: &str = "\x03";

pub fn open(session: Invocation) -> Terminal {
    let mut terminal = session.in_terminal();
    terminal.shows("q quit").resize(80, 24);
    terminal.until("the smaller size", |screen| screen.lines().nth(23).is_some_and(|last| last.contains("q quit")));
    terminal
}

pub fn installed(template: impl std::fmt::Display) -> Cluster {
    let app = Cluster::new();
    app.chart(template);
    app.helm("install app . --wait").succeeds();
    app
}

#[test]
fn a_broken_upgrade_shows_by_itself_with_its_log_and_is_rolled_back() {
    let script = r"{{ if .Values.broken }}printf 'FATAL: no database\033[2J\033[H\n'; exit 1{{ else }}echo serving; exec sleep 600{{ end }}";
    let web = deployment("web").script(script).set("spec.strategy.type", "Recreate");
    let app = installed(web);
    app.write("fine/Chart.yaml", "{apiVersion: v2, name: fine, version: 1.0.0}");
    app.helm("install aaa fine").succeeds();
    let mut session = open(app.lifecycle(""));
    session.shows("context test").shows(&app.namespace).shows("› aaa").shows("✓ healthy");

    app.helm("upgrade app . --set broken=true").succeeds();
    session.shows("✗ unhealthy").shows("› app").shows("exit 1").press("\r");
    session.shows("Log of web-").shows("FATAL: no database").shows("context test").shows("└ ✗ pod/web-");
    session.press("2").shows("What changed in revision 2");
    session.press("6").shows("Changes from revision 1 to 2").shows("+broken: true").press("1");

    session.press("b").shows("Go ahead?").shows("rolling back to revision 1").shows("~ deployment/web");
    session.press(&"\x1b[5~".repeat(3)).shows("$ kubectl lifecycle rollback app").press("\r");
    session.shows("Enter back").press("G").shows("declined");
    assert_eq!(app.statuses("app"), ["superseded", "deployed"]);
    session.press("\r").shows("Objects").press("b").shows("Go ahead?").press("y\r").shows("rollback done");
    session.shows("✓ healthy  revision 3").press("\r").shows("serving").shows("following").press(ESCAPE);
    session.shows("2 releases").drops("unhealthy").press("q").finish().exited(0);
    assert_eq!(app.statuses("app"), ["superseded", "superseded", "deployed"]);
    assert!(session.is_restored());
}

#[test]
fn a_stuck_release_is_inspected_tab_by_tab_and_fixed() {
    let app = Cluster::new();
    app.kill_helm_in_a_hook();
    let mut session = open(app.lifecycle(""));
    session.shows("✗ stuck").press("\r").shows("error[stuck-pending]").shows("migrating");
    session.press("2").shows("fix: Mark the revision failed").press("4").shows("job/migrate").shows("REASON");
    session.press("5").shows("Hooks, in the order").shows("pre-upgrade").press("?").shows("save a report").press("?");
    session.press("f").shows("$ kubectl lifecycle unlock app").press("\r").shows("Go ahead?").press("y\r");
    session
        .shows("revision 2, failed")
        .shows("Enter back")
        .press("\r")
        .press("s")
        .shows("Save a report as")
        .press("\r");
    session.shows("--report app-").shows("Enter back").press("q").finish().exited(0);
    assert_eq!(app.statuses("app"), ["deployed", "failed"]);
    app.program("sh", "-c 'cat app-*.md'").succeeds().says("failed-revision");
}

#[test]
fn values_manifests_and_logs_hide_secrets() {
    let secret = object("v1", "Secret", "login").set("stringData.password", "'{{ .Values.password }}'");
    let web = deployment("web").script("echo logging in with $password; exec sleep 600");
    let app = Cluster::new();
    app.chart(format!("{secret}{}", web.container("envFrom", "[{secretRef: {name: login}}]")));
    app.helm("install app . --wait --set password=first-hunter22").succeeds();
    app.helm("upgrade app . --set password=second-hunter22").succeeds();
    let mut session = open(app.lifecycle("").env("NO_COLOR", "1"));
    session.shows("› app").press("\r").shows("logging in with ***").press("6").shows("+password:");
    session.press("7").shows("Values of revision 2").shows("***").press("8").shows("kind: Secret").shows("***");
    session.press("q").finish().exited(0).never_says("hunter22");
    assert!(!session.raw().contains("38;5;"));
}

#[test]
fn ctrl_c_interrupts_a_run_and_another_session_shows_its_holder_and_step() {
    let app = installed(job("check", "echo checking; exec sleep 600").hook("test", 0, ""));
    let (mut session, mut onlooker) = (open(app.lifecycle("")), open(app.lifecycle("")));
    onlooker.shows("✓ healthy");
    session.shows("› app").press("\r").press("t").shows("$ kubectl lifecycle run test --release app");
    session.shows("Go ahead?").press("y\r").shows("│ checking");
    onlooker.shows("▸ changing").shows("under way: step 1 of 1").shows("(pid ");
    session.press(CTRL_C).shows("test interrupted").shows("r resume");
    assert_eq!(app.names("leases"), [""; 0]);
    onlooker.drops("changing");

    session.press("r").shows("--resume").shows("│ checking").signal("TERM").finish().exited(130);
    assert!(session.is_restored());
    assert_eq!(app.names("leases"), [""; 0]);
    assert_eq!(app.lifecycle("status app -o json").succeeds().json().text("lastRun.outcome"), "interrupted");
}

#[test]
fn a_phase_asks_for_its_arguments_and_never_shows_a_secret_one() {
    let app = Cluster::new();
    let plan = "phases: {greet: {args: {word: {secret: true}}}}
manifest_plan: {init: [{action: apply, file: settings}], greet: [{action: run-job, file: greet}]}";
    app.write("lifecycle.yaml", plan).write("settings.yaml", config_map("settings"));
    app.write("greet.yaml.j2", job("greet", "[ {{ args.word }} = open-sesame ]"));
    app.lifecycle("run init").succeeds();
    let mut session = open(app.lifecycle(""));
    session.shows("✓ healthy").press("\ra").shows("› Run the phase greet").press("\r").shows("--arg word");
    session.press("open-sesame\r").shows("Go ahead?").press("y\r").shows("greet done").shows("Enter back");
    session.press("q").finish().exited(0).never_says("sesame");
}

#[test]
fn every_way_out_restores_the_terminal() {
    let app = Cluster::new();
    for signal in ["INT", "TERM", "HUP", "QUIT"] {
        // A signal that the tests were started with ignored, as in the background, would stay ignored.
        let mut session = open(app.program("env", "--default-signal=INT,HUP,QUIT kubectl-lifecycle"));
        session
            .shows("No releases found")
            .resize(3, 2)
            .resize(200, 60)
            .shows("q quit")
            .signal(signal)
            .finish()
            .exited(130);
        assert!(session.is_restored(), "{signal}");
    }
    let mut session = open(app.lifecycle(""));
    session.shows("No releases found").press(CTRL_C).finish().exited(130);
    assert!(session.is_restored());
}

#[test]
fn the_context_and_the_namespace_can_be_switched_and_the_list_filtered() {
    let (app, other) = (Cluster::new(), installed(config_map("settings")));
    let mut kubeconfig = app.kubeconfig();
    let mut second = kubeconfig["contexts"][0].clone();
    second["name"] = "second".into();
    kubeconfig["contexts"].as_array_mut().unwrap().push(second);
    app.write("two.json", kubeconfig);

    let mut session = open(app.lifecycle("--kubeconfig two.json"));
    session.shows("No releases found").press("c").shows("Context").press("sec\r").shows("context second  namespace");
    session.press("A").shows("namespace (all)").press("/").press(&other.namespace).press("\r").shows("1 with /");
    session.shows("✓ healthy");
    other.kubectl("delete configmap/settings").succeeds();
    session.shows("✗ unhealthy").press("n").shows("All namespaces").press(&other.namespace).press("\r");
    session.shows(&format!("namespace {}", other.namespace)).shows("✗ unhealthy").press("\r").press("f");
    session.shows("--context second").press("\r").shows("Go ahead?").press("y\r").shows("✓ healthy");
    assert!(other.exists("configmap/settings"));
}

#[test]
fn a_lost_connection_is_called_stale_and_what_happened_meanwhile_shows_once_it_is_back() {
    let app = installed(config_map("settings"));
    let (mut relay, server) = app.relay("");
    let mut session = open(app.lifecycle(&format!("--server {server}")));
    session.shows("✓ healthy");
    relay.signal("KILL").finish();
    session.shows("stale since");
    app.kubectl("delete configmap/settings").succeeds();
    let _relay = app.relay(&format!("--listen {}", server.rsplit(':').next().unwrap()));
    session.drops("stale since").shows("✗ unhealthy");
}

#[test]
fn what_may_not_be_read_is_shown_as_not_checked() {
    let app = installed(config_map("settings"));
    app.grant("editor", "edit");
    let mut session = open(app.lifecycle("--as editor"));
    session.shows("? unverified").shows("not checked: you lack permission");
    app.kubectl("delete configmap/settings").succeeds();
    session.shows("✗ unhealthy").press("n").shows("Type a name").press("kube-system\r");
    session.shows("namespace kube-system").shows("not checked: you lack permission to list the release records");
}
