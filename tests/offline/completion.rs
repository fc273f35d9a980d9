//! Tab, with no cluster.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// The candidates and then the directive, without descriptions.
#[track_caller]
fn tab(app: &Sandbox, words: &str) -> Vec<String> {
    let reply = app.lifecycle(&format!("__complete -- {words}")).succeeds();
    assert_eq!(reply.stderr, "");
    reply.stdout.lines().map(|line| line.split('\t').next().unwrap().to_owned()).collect()
}

/// A kubeconfig whose server accepts connections and never answers.
fn silent_cluster(app: &Sandbox, user: &Value) -> TcpListener {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let context = |name| json!({"name": name, "context": {"cluster": "c", "user": "u"}});
    let config = json!({
        "current-context": "staging",
        "contexts": [context("staging"), context("arn:eks/prod")],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", server.local_addr().unwrap())}}],
        "users": [{"name": "u", "user": user}],
    });
    app.write("../home/.kube/config", config);
    server
}

#[test]
fn commands_flags_and_their_values_complete() {
    let app = Sandbox::new();
    assert_eq!(tab(&app, "r"), ["run", "rollback", ":4"]);
    assert_eq!(tab(&app, "_"), [":4"]);
    assert_eq!(tab(&app, "hooks lo"), ["logs", ":4"]);
    assert_eq!(tab(&app, "hooks run pre-d"), ["pre-delete", ":4"]);
    assert_eq!(tab(&app, "run init --keep"), ["--keep-data", ":4"]);
    assert_eq!(tab(&app, "list --cont"), ["--context", ":4"]);
    assert_eq!(tab(&app, "run --wait a"), ["auto", "after-hooks", ":4"]);
    assert_eq!(tab(&app, "run --dry-run="), ["client", "server", ":4"]);
    assert_eq!(tab(&app, "get m"), ["manifest", ":4"]);
    for takes_a_path in ["run -f ''", "run --values=", "--client-key ''", "new ''"] {
        assert_eq!(tab(&app, takes_a_path), [":0"], "{takes_a_path}");
    }
}

#[test]
fn phases_are_the_plans_own_or_else_the_derived_ones() {
    let app = Sandbox::new();
    assert_eq!(tab(&app, "run ''"), ["init", "update", "restart", "delete", "test", ":4"]);
    app.plan("init: [], backup: []").write("other/manifest_plan.json", r#"{"manifest_plan": {"seed": []}}"#);
    assert_eq!(tab(&app, "run ''"), ["init", "backup", ":4"]);
    assert_eq!(tab(&app, "diff -f other ''"), ["seed", ":4"]);
    assert_eq!(tab(&app, "plan --filename=other/manifest_plan.json ''"), ["seed", ":4"]);
    assert_eq!(tab(&app, "run --chart repo/db i"), ["init", ":4"]);
}

#[test]
fn a_phase_has_its_description_and_its_arguments_complete() {
    let app = Sandbox::new();
    let phases = "{backup: {description: Dump it, args: {file: {}}}, seed: {args: {rows: {}}}}";
    app.write("lifecycle.yaml", format!("{{manifest_plan: {{backup: [], seed: []}}, phases: {phases}}}"));
    app.lifecycle("__complete -- run b").succeeds().says("backup\tDump it");
    assert_eq!(tab(&app, "run backup --arg ''"), ["file=", ":6"]);
}

#[test]
fn a_cluster_that_is_absent_dead_or_silent_offers_nothing() {
    let app = Sandbox::new();
    assert_eq!(tab(&app, "status ''"), [":4"]);
    let server = silent_cluster(&app, &json!({}));
    assert_eq!(tab(&app, "--context ''"), ["staging", "arn:eks/prod", ":4"]);
    assert_eq!(tab(&app, "-n ''"), [":4"]);
    drop(server);
    assert_eq!(tab(&app, "history ''"), [":4"]);
}

#[test]
fn a_credential_helper_runs_only_if_it_never_prompts() {
    for (mode, runs) in [("IfAvailable", false), ("Always", false), ("Never", true)] {
        let app = Sandbox::new();
        let helper = json!({"command": "touch", "args": [app.path("ran")], "interactiveMode": mode});
        let _server = silent_cluster(&app, &json!({"exec": helper}));
        assert_eq!(tab(&app, "status ''"), [":4"]);
        assert_eq!(app.path("ran").exists(), runs, "{mode}");
    }
}

#[test]
fn the_committed_scripts_are_the_ones_that_the_plugin_prints() {
    let app = Sandbox::new();
    app.copy("completions");
    for (shell, file) in [
        ("kubectl", "kubectl_complete-lifecycle"),
        ("bash", "kubectl-lifecycle.bash"),
        ("zsh", "_kubectl-lifecycle"),
        ("fish", "kubectl-lifecycle.fish"),
        ("powershell", "kubectl-lifecycle.ps1"),
    ] {
        assert_eq!(app.lifecycle(&format!("completion {shell}")).succeeds().stdout, app.read(file), "{file}");
    }
}

#[test]
fn bash_completes_words_that_it_splits_at_equals_and_colon() {
    let app = Sandbox::new();
    let _server = silent_cluster(&app, &json!({}));
    app.plan("'a; b': []");
    let press_tab = r#"source <(kubectl-lifecycle completion bash); COMP_LINE=$0 COMP_POINT=${#0}
        _kubectl_lifecycle kubectl-lifecycle "$1"; echo "${COMPREPLY[*]}""#;
    for (line, end, expected) in [
        ("rol", "rol", "rollback"),
        ("run --wait=n", "n", "none"),
        ("--context arn:e", "e", "eks/prod"),
        ("run ", "", r"a\;\ b"),
    ] {
        let reply = app.program("bash", "-c").arg(press_tab).arg(format!("kubectl-lifecycle {line}")).arg(end);
        assert_eq!(reply.succeeds().stdout.trim_end(), expected, "{line}");
    }
}
