//! What a plan can do after the install: arguments, conditions, retries, cleanup, shared steps, streams and pruning.

use std::os::unix::fs::PermissionsExt;

use crate::support::manifests::{config_map, job, pod};
use crate::support::{Cluster, Fields};

/// A release with the pod `shell`, whose plan has these further phases. `rest` is more keys of the plan.
fn with_shell(phases: &str, rest: &str) -> Cluster {
    let app = Cluster::new();
    let init = "init: [{action: apply, file: shell}, {action: wait-ready}]";
    app.write("shell.yaml", pod("shell"))
        .write("lifecycle.yaml", format!("manifest_plan: {{{init}, {phases}}}\n{rest}"));
    app.lifecycle("run init").succeeds();
    app
}

fn exec(script: &str, fields: &str, params: &str) -> String {
    format!("{{action: exec, file: shell, params: {{command: [sh, -c, {script:?}], {params}}}, {fields}}}")
}

fn revisions(app: &Cluster) -> usize {
    app.lifecycle("history app -o json").succeeds().json().as_array().unwrap().len()
}

#[test]
fn an_argument_is_one_word_and_a_secret_one_is_never_shown_or_stored() {
    let say = r#"say: [{action: exec, name: "say {{ args.token }}", file: shell,
        params: {command: "printf '[%s]\\n' {{ args.word }} {{ args.token }} {{ release.revision }} {{.Go}}"}}]"#;
    let app =
        with_shell(say, "phases: {say: {description: Says it., args: {word: {default: hi}, token: {secret: true}}}}");
    app.lifecycle("plan say").succeeds().says_in_order(&[
        "Says it.",
        "--arg word=",
        "--arg token=",
        "required, secret",
    ]);
    app.lifecycle("run say").exits(2).says("needs the argument `token`");
    app.lifecycle("run say --arg token=x --arg wrod=y").exits(2).says("`word`");
    let said = app.lifecycle("run say --arg token=correct-horse --arg").arg("word=a 'b\" {{ c }};").succeeds();
    said.says_in_order(&["say ***", "[a 'b\" {{ c }};]", "[***]", "[1]", "[{{.Go}}]"]).never_says("correct-horse");
    let stored = app.list("secrets");
    assert!(stored.iter().flat_map(|secret| secret.secret_texts()).all(|(_, text)| !text.contains("correct-horse")));
    assert_eq!(revisions(&app), 1);
}

#[test]
fn a_missing_argument_is_asked_for_on_a_terminal() {
    let app = with_shell(
        &format!("say: [{}]", exec("echo got-{{ args.word }}", "", "")),
        "phases: {say: {args: {word: {description: What to say}}}}",
    );
    let mut terminal = app.lifecycle("run say").in_terminal();
    terminal.expect("word (What to say)");
    terminal.press("hello\n");
    terminal.expect("got-hello");
}

#[test]
fn a_job_may_take_arguments_and_a_recorded_manifest_may_not() {
    let app = Cluster::new();
    app.write("main.yaml", config_map("main"))
        .write("copy.yaml.j2", job("copy-{{ run.id }}", "echo copying {{ args.from }}"));
    let phases = "init: [{action: apply, file: main}], copy: [{action: apply, file: main}, {action: run-job, file: copy}], delete: [{action: delete, file: main}]";
    app.write("lifecycle.yaml", format!("manifest_plan: {{{phases}}}\nphases: {{copy: {{args: {{from: ~}}}}}}"));
    app.lifecycle("lint").succeeds();
    app.lifecycle("run init").succeeds();
    app.lifecycle("run copy --arg from=monday").succeeds().says("copying monday");
    assert_eq!(revisions(&app), 1);
    app.lifecycle("run delete --yes").succeeds();
    assert_eq!(app.names("jobs"), [""; 0]);
    app.edit("lifecycle.yaml", "action: run-job", "action: apply")
        .lifecycle("plan")
        .exits(2)
        .says("cannot use `args` or `run`");
}

#[test]
fn steps_are_skipped_retried_confirmed_and_shared() {
    let flaky =
        exec("test -e /tmp/tried || { touch /tmp/tried; exit 1; }; echo worked-{{ args.times }}", "retries: 1", "");
    let never = exec("echo {{ values.absent }}", "when: values.absent is defined", "");
    let outer = "{action: run-phase, confirm: 'This does it {{ args.n }} times.', params: {phase: inner, args: {times: '{{ args.n + 1 }}'}}}";
    let app = with_shell(
        &format!("inner: [{never}, {flaky}], outer: [{outer}]"),
        "phases: {inner: {args: {times: ~}}, outer: {args: {n: {default: 1}}}}",
    );
    app.lifecycle("run outer --arg n=2").exits(3).says("This does it 2 times.");
    app.lifecycle("run outer --arg n=two --yes").exits(2).says("must be a number");
    app.lifecycle("run outer --arg n=2 --yes").succeeds().says_in_order(&[
        "its `when` is false",
        "trying again (1 of 1)",
        "worked-3",
    ]);
    app.edit("lifecycle.yaml", "phase: inner", "phase: outer")
        .lifecycle("lint")
        .exits(2)
        .says("lifecycle.yaml:1")
        .says("outer runs outer");
}

#[test]
fn on_failure_runs_only_after_a_failure_and_the_run_still_fails() {
    let cleanup =
        format!("on_failure: [{}, {{action: delete, file: scratch}}]", exec("echo cleaning", "name: clean up", ""));
    let work = exec("exit {{ args.code }}", &cleanup, "");
    let app = Cluster::new();
    app.write("shell.yaml", pod("shell")).write("scratch.yaml", config_map("scratch"));
    let phases = format!(
        "init: [{{action: apply, file: shell}}, {{action: apply, file: scratch}}], work: [{work}, {}]",
        exec("echo after", "", "")
    );
    app.write("lifecycle.yaml", format!("manifest_plan: {{{phases}}}\nphases: {{work: {{args: {{code: ~}}}}}}"))
        .lifecycle("run init")
        .succeeds();
    app.lifecycle("run work --arg code=0").exits(3).says("only if `exec shell` fails");
    app.lifecycle("run work --arg code=0 --yes").succeeds().says("after").never_says("| cleaning");
    assert!(app.exists("configmap/scratch"));
    app.lifecycle("run work --arg code=7 --yes")
        .exits(1)
        .says_in_order(&["| cleaning", "exit code 7"])
        .never_says("| after");
    assert!(!app.exists("configmap/scratch"));
}

#[test]
fn streams_are_binary_safe_and_a_failed_command_leaves_no_file() {
    let copy = exec("cat; exit {{ args.code }}", "", "stdin: in.bin, stdout: '{{ args.to }}'");
    let app = with_shell(&format!("copy: [{copy}]"), "phases: {copy: {args: {to: ~, code: {default: 0}}}}");
    app.lifecycle("run copy --arg to=out.bin").exits(2).says("cannot read in.bin");
    let bytes: Vec<_> = (0..3_000_000_u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    app.write_bytes("in.bin", &bytes).lifecycle("run copy --arg to=out.bin").succeeds();
    assert!(std::fs::read(app.path("out.bin")).unwrap() == bytes);
    assert_eq!(app.path("out.bin").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let files = || std::fs::read_dir(app.path("")).unwrap().count();
    let before = files();
    app.lifecycle("run copy --arg to=short.bin --arg code=1").exits(1);
    assert_eq!(files(), before);
    std::fs::remove_file(app.path("lifecycle.yaml")).unwrap();
    app.lifecycle("run copy --release app --arg to=other.bin")
        .exits(3)
        .says("the stored plan names the local file in.bin");
}

#[test]
fn a_command_that_closes_its_output_still_gets_all_of_its_input() {
    let direct =
        |command: &str| format!("{{action: exec, file: shell, params: {{command: {command}, stdin: in.bin}}}}");
    let phases = [
        format!("redirect: [{}]", exec("exec cat >/tmp/redirect 2>&1", "", "stdin: in.bin")),
        format!("dd: [{}]", direct("dd of=/tmp/dd")),
        format!("count: [{}]", direct("wc -c")),
    ];
    let app = with_shell(&phases.join(", "), "");
    app.write_bytes("in.bin", &[7; 200_000]);
    for phase in ["redirect", "dd"] {
        app.lifecycle(&format!("run {phase}")).succeeds();
        app.kubectl(&format!("exec shell -- wc -c /tmp/{phase}")).succeeds().says("200000 ");
    }
    app.lifecycle("run count").succeeds().says("| 200000");
}

#[test]
fn a_cut_connection_leaves_no_file() {
    let app =
        with_shell(&format!("dump: [{}]", exec("echo begun; echo started >&2; sleep 600", "", "stdout: out.bin")), "");
    let (mut relay, url) = app.relay("");
    let mut run = app.lifecycle(&format!("run dump --server {url}")).spawn();
    run.expect("started");
    relay.signal("KILL");
    run.expect("failed");
    assert!(!app.path("out.bin").exists());
}

#[test]
fn a_run_resumes_only_with_the_same_arguments() {
    let steps = format!("work: [{}, {}]", exec("echo first-{{ args.a }}", "", ""), exec("exit 1", "", ""));
    let app = with_shell(&steps, "phases: {work: {args: {a: ~}}}");
    app.lifecycle("run work --arg a=1").exits(1).says("first-1");
    app.lifecycle("run work --arg a=1 --resume").exits(1).never_says("first-1");
    app.lifecycle("run work --arg a=2 --resume").exits(1).says("first-2");
}

#[test]
fn a_plan_prunes_when_it_is_asked_to() {
    let app = Cluster::new();
    let plan = |files: &[&str], rest: &str| {
        let steps: Vec<_> = files.iter().map(|file| format!("{{action: apply, file: {file}}}")).collect();
        app.write("lifecycle.yaml", format!("manifest_plan: {{init: [{0}], update: [{0}]}}\n{rest}", steps.join(", ")));
    };
    ["a", "b", "c"].iter().for_each(|name| _ = app.write(&format!("{name}.yaml"), config_map(name)));
    plan(&["a", "b", "c"], "");
    app.lifecycle("run init").succeeds();
    plan(&["a", "b"], "");
    app.lifecycle("run update --yes").succeeds().says("--prune");
    app.lifecycle("run update --prune").exits(3).says("configmap/c");
    plan(&["a"], "prune: true");
    app.lifecycle("run update --yes").succeeds();
    assert_eq!(app.names("configmaps -l app"), ["a"]);
}

#[test]
fn a_files_own_action_wins_over_a_built_in_one_that_came_later() {
    let app = Cluster::new();
    app.write_executable("actions/run-phase", "#!/bin/sh\necho own-$LIFECYCLE_PARAM_WORD")
        .plan("init: [{action: run-phase, params: {word: '{{ release.name }}'}}]");
    app.lifecycle("run init").succeeds().says("own-app");
}

#[test]
fn status_lists_the_latest_runs() {
    let app = with_shell(&format!("good: [{}], bad: [{}]", exec("true", "", ""), exec("false", "", "")), "");
    app.lifecycle("run good").env("USER", "ann").succeeds();
    app.lifecycle("run bad").exits(1);
    let status = app.lifecycle("status app -o json").succeeds().json();
    let runs: Vec<_> = status
        .items("runs")
        .iter()
        .map(|run| (run.text("phase"), run.text("outcome"), run.text("holder").starts_with("ann@")))
        .collect();
    assert_eq!(runs, [("init", "succeeded", false), ("good", "succeeded", true), ("bad", "failed", false)]);
}
