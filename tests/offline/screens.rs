//! What a newcomer sees with no cluster, word for word. `INSTA_UPDATE=always` accepts a change.

use insta::assert_snapshot;

use crate::support::Sandbox;
use crate::support::manifests::config_map;

/// The command, all that it prints, and its exit status.
fn screen(app: &Sandbox, arguments: &str) -> String {
    let outcome = app.lifecycle(arguments).run();
    let text = format!("{}{}", outcome.stderr, outcome.stdout).replace(app.home().to_str().unwrap(), "~");
    format!("$ kubectl lifecycle {arguments}\n{text}[exit {}]\n", outcome.code.unwrap())
}

fn screens(app: &Sandbox, lines: &[&str]) -> String {
    Vec::from_iter(lines.iter().map(|line| screen(app, line))).join("\n")
}

#[test]
fn help() {
    assert_snapshot!(screen(&Sandbox::new(), "--help"));
}

#[test]
fn the_help_of_run_is_short_and_leaves_the_connection_flags_to_options() {
    let lines = |arguments| {
        let help = Sandbox::new().lifecycle(arguments).env("COLUMNS", "80").succeeds();
        help.never_says("--token").stdout.lines().count()
    };
    assert!(lines("run -h") <= 50 && lines("run --help") <= 160, "{} and {}", lines("run -h"), lines("run --help"));
    Sandbox::new().lifecycle("options").succeeds().says("--token").says("--context");
}

#[test]
fn a_new_plan() {
    assert_snapshot!(screens(&Sandbox::new(), &["new shop", "plan -f shop", "lint -f shop"]));
}

#[test]
fn lint_findings() {
    let app = Sandbox::new();
    app.write(
        "all.yaml",
        "\
{apiVersion: v1, kind: ServiceAccount, metadata: {name: migrator}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}
spec: {template: {spec: {serviceAccountName: migrator, containers: [{name: main}]}}}
",
    );
    assert_snapshot!(screen(&app, "lint -f all.yaml"));
}

#[test]
fn explanations() {
    let lines =
        ["explain hook-weight", "explain stuck-pending", "explain data", "explain scale", "explain hook-wieght"];
    assert_snapshot!(screens(&Sandbox::new(), &lines));
}

#[test]
fn errors_on_the_command_line() {
    let app = Sandbox::new();
    app.write("shop/a.yaml", config_map("a"))
        .write("shop/lifecycle.yaml", "manifest_plan: {init: [{action: apply, file: a}]}");
    let lines = [
        "install",
        "plan",
        "plan -f absent",
        "plan inti -f shop",
        "plan -f shop/a.yaml",
        "plan -f shop --release My_Shop",
        "plan -f shop --set replicas",
        "plan -f shop --set-json ports=[80,",
        "plan -f shop --values absent.yaml",
        "run init -f shop",
        "run update --saved absent.json",
        "doctor --fix stuck-pendign",
        "doctor --fix dead-api",
        "helm install shop",
        "helm upgrade shop ./chart --force",
        "new shop",
    ];
    assert_snapshot!(screens(&app, &lines));
}

#[test]
fn errors_in_files() {
    let apply = "manifest_plan: {init: [{action: apply, file: a}]}";
    let cases = [
        ("manifest_plan: {init: [{action: aply, file: a}]}", "a.yaml", ""),
        ("manifest_plan: {init: [{action: apply, fiel: a}]}", "a.yaml", ""),
        ("manifest_plan: {init: [{action: scale, params: {resources: deployment/a}}]}", "b.txt", ""),
        ("manifest_plan: {init: [{action: apply}]}", "b.txt", ""),
        (apply, "b.txt", ""),
        (apply, "a.yaml", "kind: ConfigMap\nmetadata: {name: a}"),
        (apply, "a.yaml", "kind: ConfigMap\n\tdata: {}"),
        (apply, "a.yaml.j2", "name: {{ values.name }}"),
        (apply, "a.yaml.j2", "name: {{ .Values.name }}"),
        (apply, "a.yaml.j2", "name: {% if %}"),
    ];
    let shown = cases.map(|(plan, file, text)| {
        let app = Sandbox::new();
        app.write("lifecycle.yaml", plan).write(file, text);
        let input = if text.is_empty() { plan.to_owned() } else { format!("{file}: {text:?}") };
        format!("# {input}\n{}", screen(&app, "plan init"))
    });
    assert_snapshot!(shown.join("\n"));
}

#[test]
fn a_release_that_is_named_twice_is_refused() {
    let app = Sandbox::new();
    app.lifecycle("status a --release b").exits(2).says("cannot be used with");
    app.lifecycle("run restart a --release b").exits(2).says("give the release's name once");
}
