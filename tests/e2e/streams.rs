//! An `exec` stream is whole or its step fails, and a command that is abandoned does not go on.

use crate::support::manifests::pod;
use crate::support::{Cluster, eventually};

/// Children that stay, ignore SIGTERM, lose their parent and environment, or leave the session.
const FAMILY: &str = "sleep 701 & (trap '' TERM; sleep 702) & (env -i sleep 703 &); (setsid sleep 704 &); \
                      setsid env -i sleep 705 & echo started >&2; wait";

/// A pod, and a phase for each name, command and further params.
fn with_phases(phases: &[(&str, &str, &str)]) -> Cluster {
    let app = Cluster::new();
    let mut plan = "init: [{action: apply, file: shell}, {action: wait-ready}]".to_owned();
    for (name, command, params) in phases {
        plan += &format!(", {name}: [{{action: exec, file: shell, params: {{command: {command}, {params}}}}}]");
    }
    app.write("shell.yaml", pod("shell")).plan(&plan).lifecycle("run init").succeeds();
    app
}

fn sh(script: &str) -> String {
    format!("[sh, -c, {script:?}]")
}

fn write_input(app: &Cluster, size: u32) -> Vec<u8> {
    let bytes: Vec<_> = (0..size).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    app.write_bytes("in.bin", &bytes);
    bytes
}

fn sleepers(app: &Cluster) -> usize {
    app.kubectl("exec shell -- ps -o args").succeeds().stdout.lines().filter(|line| line.contains("sleep 70")).count()
}

#[test]
fn both_streams_are_whole_through_a_slow_link() {
    let app = with_phases(&[("copy", "cat", "stdin: in.bin, stdout: out.bin")]);
    let bytes = write_input(&app, 6_000_001);
    let (_relay, url) = app.relay("--kbit 8000 --rtt-ms 40");
    app.lifecycle(&format!("run copy --server {url}")).succeeds();
    assert!(std::fs::read(app.path("out.bin")).unwrap() == bytes);
}

#[test]
fn a_command_never_sees_the_end_of_an_input_that_was_cut() {
    let app = with_phases(&[("load", &sh("echo started; cat >/tmp/part; touch /tmp/committed"), "stdin: in.bin")]);
    write_input(&app, 20_000_000);
    let (mut relay, url) = app.relay("--kbit 2000");
    let mut run = app.lifecycle(&format!("run load --server {url}")).spawn();
    run.expect("| started");
    relay.signal("KILL");
    run.expect("failed");
    eventually("the pod has ended the command by itself", || {
        !app.kubectl("exec shell -- ps -o args").succeeds().contains("/tmp/part")
    });
    app.kubectl("exec shell -- ls /tmp").succeeds().says("part").never_says("committed");
}

#[test]
fn an_output_that_was_cut_leaves_no_file_and_no_process() {
    let app = with_phases(&[("dump", &sh("head -c 90000000 /dev/zero; sleep 701"), "stdout: out.bin")]);
    let (_relay, url) = app.relay("--kbit 8000 --cut-after 8");
    app.lifecycle(&format!("run dump --server {url}")).exits(1).says("was stopped");
    assert_eq!(sleepers(&app), 0);
    app.program("ls", "-a").succeeds().never_says("out.bin").never_says("incomplete");
}

#[test]
fn input_that_is_left_unread_fails_the_step() {
    let app = with_phases(&[("skim", "dd bs=1 count=1 of=/dev/null", "stdin: in.bin, stdout: out.bin")]);
    for size in [2, 5_000_000] {
        write_input(&app, size);
        app.lifecycle("run skim").exits(1).says("before it had read all of its input");
        assert!(!app.path("out.bin").exists());
    }
    write_input(&app, 0);
    app.lifecycle("run skim").succeeds();
}

#[test]
fn an_interrupt_a_timeout_or_a_kill_ends_the_command_and_its_children() {
    let app = with_phases(&[("work", &sh(FAMILY), "stdin: in.bin"), ("brief", &sh(FAMILY), "timeout: 5s")]);
    // It is never read, so the pod cannot notice that the connection has closed.
    write_input(&app, 30_000_000);
    let mut run = app.lifecycle("run work").spawn();
    run.expect("| started");
    assert!(sleepers(&app) >= 5);
    run.signal("INT").finish().exited(130).says("`sh` in pod/shell was stopped");
    assert_eq!(sleepers(&app), 0);

    app.lifecycle("run brief").exits(1).says("| started").says("timed out").says("was stopped");
    assert_eq!(sleepers(&app), 0);

    write_input(&app, 0);
    app.lifecycle("run work").spawn().expect("| started").signal("KILL").finish();
    eventually("the pod has ended the command by itself", || sleepers(&app) == 0);
}

#[test]
fn a_process_that_cannot_be_ended_is_named() {
    let app = Cluster::new();
    let command = "start-stop-daemon -S -c postgres:postgres -n none -a /bin/sleep -- 701";
    app.write("shell.yaml", pod("shell").container("securityContext", "{capabilities: {drop: [KILL]}}")).plan(
        &format!(
            "init: [{{action: apply, file: shell}}, {{action: exec, file: shell, params: {{command: {command}}}}}]"
        ),
    );
    let mut run = app.lifecycle("run init").spawn();
    eventually("it runs", || app.kubectl("exec shell -- pidof sleep").run().stdout.split_whitespace().count() == 2);
    run.signal("INT").finish().exited(130).says("could not be stopped; still running:").says("(sleep)");
}

#[test]
fn with_no_shell_a_stream_is_refused_and_a_cancelled_command_is_reported() {
    let app = with_phases(&[
        ("load", "dd of=/tmp/copy", "stdin: in.bin"),
        ("dump", "echo hello", "stdout: out.bin"),
        ("say", "echo hello", ""),
        ("wait", "sleep 701", "timeout: 5s"),
    ]);
    app.edit("lifecycle.yaml", "wait: [{", "wait: [{retries: 1, ");
    write_input(&app, 300_000);
    app.kubectl("exec shell -- rm /bin/sh").succeeds();
    app.lifecycle("run load").succeeds();
    app.kubectl("exec shell -- wc -c /tmp/copy").succeeds().says("300000 ");

    app.kubectl("exec shell -- rm /bin/bash /tmp/copy").succeeds();
    for phase in ["load", "dump"] {
        app.lifecycle(&format!("run {phase}")).exits(1).says("was not started");
    }
    app.kubectl("exec shell -- ls /tmp").succeeds().never_says("copy");
    assert!(!app.path("out.bin").exists());
    app.lifecycle("run say").succeeds().says("| hello");
    app.lifecycle("run wait").exits(1).says("`sleep` in pod/shell may still be running").never_says("trying again");
}

#[test]
fn a_commands_words_and_unfinished_lines_come_through_as_they_are() {
    let app = with_phases(&[("say", r#"[sh, -c, 'printf "[%s]" "$@" >&2', sh, '$(id) `id`', '', '*']"#, "")]);
    app.lifecycle("run say").succeeds().says("| [$(id) `id`][][*]\n").never_says("wrote");
}
