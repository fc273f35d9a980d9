//! The session's keys for one object, on a terminal of 80 by 24.

use crate::live_session::{installed, open};
use crate::support::manifests::{config_map, deployment, object, stateful_set};
use crate::support::{Cluster, Fields};

const ESCAPE: &str = "\x1b";
const CTRL_C: &str = "\x03";
const PVCS: &str =
    "[{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]";
const CTRL_Z: &str = "\x1a";

#[test]
fn logs_are_merged_a_pod_is_deleted_and_a_workload_scaled_with_no_secret_shown() {
    let secret = object("v1", "Secret", "login").set("stringData.password", "hunter22-x");
    let web = deployment("web").script("echo starting; echo using $password; exec sleep 600");
    let app = installed(format!("{secret}{}", web.container("env", "[{name: password, value: hunter22-x}]")));
    let first = app.list("pods")[0].name().to_owned();
    let mut session = open(app.lifecycle(""));
    session.shows("✓ healthy").press("\r").shows("pod: ").shows(" old, on ");

    session.press("S").shows("It is set to 1").press("2\r").shows("from 1 to 2").shows("Go ahead?").press("y\r");
    session.shows("scale done").shows("Enter back").press("\r").shows("2/2 ready");
    session.press("l").shows("Log of deployment/web, 2 containers");
    session.until("both pods' lines", |screen| screen.matches("] using ***").count() == 2);
    session.press(&format!("&{first} start\r")).shows(&format!("[{first}/")).drops("using ***").press(ESCAPE);
    session.shows("using ***").press("L").shows("Log of the release").press("1").shows("Objects");

    session.press("y").shows("kind: Pod").press("/name: password\r").shows("***").press("y").shows("Objects");
    session.press("d").shows("Press any key").press(" ").shows("Objects");
    assert!(session.transcript().contains("Controlled By:"));
    let before = app.names("pods");
    session.press("D").shows("Deletes 1 object").shows("Go ahead?").press("\r").shows("declined").shows("Enter back");
    assert_eq!(app.names("pods"), before);
    session
        .press("\r")
        .shows("Objects")
        .press("D")
        .shows("Go ahead?")
        .press("y\r")
        .shows("delete-pod done")
        .shows("Enter back");
    assert_eq!(app.names("pods").iter().filter(|name| before.contains(name)).count(), 1);
    session.press("\r").press(&"j".repeat(12)).press("y").shows("kind: Secret").shows("password: ").press("q");
    session.finish().exited(0).never_says("hunter22").never_says("aHVudGVyMjIteA");
    assert_eq!(app.statuses("app"), ["deployed"]);
}

#[test]
fn a_scaling_that_would_delete_data_is_refused() {
    let app = installed(
        stateful_set("db")
            .set("spec.volumeClaimTemplates", PVCS)
            .set("spec.persistentVolumeClaimRetentionPolicy.whenScaled", "Delete"),
    );
    let mut session = open(app.lifecycle(""));
    session.shows("✓ healthy").press("\r").shows("pod/db-0").press("S0\r").shows("refused:").shows("--purge");
    assert_eq!(app.get("statefulset/db").int("spec.replicas"), Some(1));
}

#[test]
fn kubectl_gets_the_terminal_and_the_sessions_identity_and_gives_the_terminal_back() {
    let app = installed(deployment("web").container("ports", "[{containerPort: 80}]"));
    let mut session = open(app.lifecycle(""));
    session.shows("✓ healthy").press("\r").shows("pod: ").press("e").shows("Run in web-").press("\r");
    session.shows("-it -- sh").press("echo $((6 * 7))th; exit\r").expect("42th").shows("Objects");

    session.press("F").shows("8080:80").press(&"\x7f".repeat(7)).press(":80\r").shows("Forwarding from");
    session.press(CTRL_C).shows("Objects").press("2").shows("[2 Findings]").press("1");
    session.press("e\r").shows("-it -- sh").press("echo $((6 * 8))th\r").expect("48th");
    session.signal("TERM").finish();
    assert!(session.is_restored());

    app.grant("editor", "edit");
    app.write_executable("spy", "#!/bin/sh\nkubectl auth whoami; exit 7\n");
    let mut session = open(app.lifecycle("--as editor").env("KUBECTL_BIN", app.path("spy")));
    session.shows("› app").press("\r").shows("pod: ").press("e\r").shows("Press any key").shows("exit status: 7");
    session
        .until("the user", |screen| screen.lines().any(|line| line.starts_with("Username") && line.contains("editor")));
    session.press("x").shows("Objects").press("q").finish().exited(0);
}

#[test]
fn ctrl_z_gives_a_shell_its_terminal_until_fg_and_with_no_shell_does_nothing() {
    let app = Cluster::new();
    app.chart(config_map("settings"));
    app.helm("install app .").succeeds();
    let mut shell = app.program("bash", "--norc -i").env("PS1", "prompt>").in_terminal();
    shell.shows("prompt>").press("kubectl-lifecycle\r").shows("✓ healthy").press(CTRL_Z).shows("Stopped");
    shell.press("echo $((6 * 7))th\r").shows("42th").press("fg\r").shows("✓ healthy").drops("Stopped");
    shell.signal("TSTP").drops("✓ healthy").press("fg\r").shows("✓ healthy").press("\r").shows("[1 Overview]");

    let mut alone = open(app.lifecycle(""));
    alone.press(CTRL_Z).shows("no shell to return to").press("q").finish().exited(0);
}
