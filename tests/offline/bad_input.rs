//! Bad input gives the file, the line and a suggestion, and exit status 2, with no cluster in reach.

use crate::support::Sandbox;
use crate::support::manifests::config_map;

/// The step starts on line 3.
fn with_step(step: &str) -> Sandbox {
    let app = Sandbox::new();
    app.write("settings.yaml", config_map("settings"));
    app.write("lifecycle.yaml", format!("manifest_plan:\n  init:\n    - {}\n", step.replace('\n', "\n      ")));
    app
}

/// `plan` and `run` alike refuse the input, and say all of this.
#[track_caller]
fn is_refused(app: &Sandbox, texts: &[&str]) {
    for command in ["plan", "run init"] {
        let outcome = texts.iter().fold(app.lifecycle(command).exits(2), |outcome, text| outcome.says(text));
        assert_eq!(outcome.stdout, "", "{outcome}");
    }
}

#[test]
fn a_slip_in_a_step_is_located_and_corrected() {
    for (step, texts) in [
        ("action: aply\nfile: settings", ["lifecycle.yaml:3", "did you mean `apply`"]),
        ("action: apply\nfiel: settings", ["lifecycle.yaml:4", "did you mean `file`"]),
        ("action: apply\nfile: setings", ["lifecycle.yaml:4", "did you mean `settings`"]),
        ("action: apply", ["lifecycle.yaml:3", "needs a `file`"]),
        ("action: apply\nfile: settings\ndelay: soon", ["lifecycle.yaml:5", "duration"]),
        ("action: apply\nfile: settings\ndelay: -1", ["lifecycle.yaml:5", "duration"]),
        ("action: scale\nparams:\n  resources: sts/db\n  replica: 1", ["lifecycle.yaml:6", "did you mean `replicas`"]),
        ("action: scale\nparams:\n  resources: sts/db\n  replicas: many", ["lifecycle.yaml:6", "replicas"]),
        ("action: delete", ["lifecycle.yaml:3", "no targets"]),
        ("action: delete\nparams:\n  selector: 'a in ('", ["lifecycle.yaml:5", "app=db"]),
        ("action: wait-ready\nparams:\n  for: ready", ["lifecycle.yaml:5", "condition="]),
        ("action: backup", ["lifecycle.yaml:3", "actions/backup"]),
    ] {
        is_refused(&with_step(step), &texts);
    }
}

/// `run` finds these once it has read the values that earlier runs kept.
#[test]
fn a_slip_that_other_values_could_cure_is_found_by_plan() {
    let plan = |step| with_step(step).lifecycle("plan").exits(2);
    plan("action: rollout-restart\nfile: settings").says("lifecycle.yaml:4").says("holds no Deployment");
    plan("action: protect-volume").says("lifecycle.yaml:3").says("params.pvc");
}

#[test]
fn a_bad_manifest_is_located() {
    for (manifest, texts) in [
        ("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n data: {}\n", ["bad.yaml:5", "error"]),
        ("apiVersion: v1\nmetadata: {name: a}\n", ["bad.yaml:1", "kind"]),
        ("apiVersion: v1\nkind: ConfigMap\n", ["bad.yaml:1", "name"]),
        ("just words\n", ["bad.yaml:1", "error"]),
        ("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n", ["bad.yaml:4", "Helm template"]),
    ] {
        let app = with_step("action: apply\nfile: bad");
        is_refused(app.write("bad.yaml", manifest), &texts);
    }
}

#[test]
fn a_plan_file_that_is_not_one_is_named() {
    for (name, bytes, text) in [
        ("manifest_plan.json", &b"{\"manifest_plan\": {\n\"init\": [}}"[..], "manifest_plan.json:2"),
        ("lifecycle.yaml", b"", "manifest_plan"),
        ("lifecycle.yaml", b"manifest_plan: {}", "no phases"),
        ("lifecycle.yaml", b"manifest-plan: {init: []}", "did you mean `manifest_plan`"),
        ("lifecycle.yaml", b"\xff\x00\xfe\x01", "lifecycle.yaml"),
    ] {
        is_refused(Sandbox::new().write_bytes(name, bytes), &[text]);
    }
}

#[test]
fn an_undefined_name_in_a_template_is_an_error() {
    let app = with_step("action: apply\nfile: named");
    app.write("named.yaml.j2", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ values.name }}\n");
    app.lifecycle("plan").exits(2).says("named.yaml.j2:4").says("values.name");
    app.lifecycle("plan --set name=given").succeeds();
}

#[test]
fn an_action_that_is_not_executable_says_how_to_make_it_so() {
    is_refused(with_step("action: backup").write("actions/backup", "#!/bin/sh\n"), &["chmod +x"]);
}

#[test]
fn a_slip_on_the_command_line_is_bad_usage() {
    let app = with_step("action: apply\nfile: settings");
    for (arguments, text) in [
        ("plan innit", "did you mean `init`"),
        ("run innit", "did you mean `init`"),
        ("run", "PHASE"),
        ("run init -f nowhere", "nowhere"),
        ("run init --values nowhere.yaml", "nowhere.yaml"),
        ("run init --set novalue", "KEY=VALUE"),
        ("run init --timeout soon", "soon"),
        ("run init --concurrency 0", "--concurrency"),
        ("run init --release Not_A_Name", "Not_A_Name"),
        ("run init -n ../other", "../other"),
    ] {
        app.lifecycle(arguments).exits(2).says(text);
    }
}
