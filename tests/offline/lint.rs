//! `lint` and the drawings of `plan`: their output and exit status.

use serde_json::json;

use crate::support::manifests::{config_map, deployment, job};
use crate::support::{Fields, Sandbox};

fn manifests(text: String) -> Sandbox {
    let app = Sandbox::new();
    app.write("all.yaml", text);
    app
}

/// A pre-install Job that needs an ordinary ConfigMap.
fn with_an_error() -> Sandbox {
    let task = job("task", "true")
        .container("envFrom", "[{configMapRef: {name: settings}}]")
        .annotate("helm.sh/hook", "pre-install")
        .annotate("helm.sh/hook-delete-policy", "before-hook-creation,hook-succeeded");
    manifests(format!("{task}{}", config_map("settings")))
}

/// A Deployment that waits for a post-install Job.
fn with_a_warning() -> Sandbox {
    let api = deployment("api").annotate("kubectl-lifecycle.dev/waits-for", "Job/sync");
    manifests(format!("{api}{}", job("sync", "true").annotate("helm.sh/hook", "post-install")))
}

#[test]
fn an_error_gives_its_rule_place_cause_and_fix_and_exits_1() {
    let outcome = with_an_error().lifecycle("lint -f all.yaml").exits(1);
    for text in ["late-dependency", "all.yaml:2", "Job/task needs ConfigMap/settings", "helm.sh/hook-weight"] {
        assert!(outcome.stdout.contains(text), "expected {text:?} on stdout\n{outcome}");
    }
}

#[test]
fn a_warning_fails_only_when_strict() {
    let app = with_a_warning();
    app.lifecycle("lint -f all.yaml").succeeds().says("Deployment/api waits for Job/sync");
    app.lifecycle("lint -f all.yaml --strict").exits(1);
    app.lifecycle("lint -f all.yaml --wait before-hooks").exits(1);
}

#[test]
fn json_and_yaml_hold_the_same_findings() {
    let app = with_an_error();
    let findings = app.lifecycle("lint -f - -o json").stdin(&app.read("all.yaml")).exits(1).json();
    let fields = ["rule", "severity", "objects", "line"].map(|field| findings[0][field].clone());
    assert_eq!(json!(fields), json!(["late-dependency", "error", ["Job/task", "ConfigMap/settings"], 2]));
    let yaml = app.lifecycle("lint -f - -o yaml").stdin(&app.read("all.yaml")).exits(1).stdout;
    assert_eq!(serde_yaml::from_str::<serde_json::Value>(&yaml).unwrap(), findings);
}

#[test]
fn a_clean_source_gives_an_empty_array_and_bad_input_exits_2() {
    let app = manifests(config_map("settings").to_string());
    assert_eq!(app.lifecycle("lint -f all.yaml --strict -o json").succeeds().json(), json!([]));
    app.write("all.yaml", "a: [").lifecycle("lint -f all.yaml").exits(2).says("all.yaml:");
}

#[test]
fn sarif_names_the_rule_and_the_line() {
    let log = with_an_error().lifecycle("lint -f all.yaml -o sarif").exits(1).json();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    assert_eq!((log.text("version"), result.text("level")), ("2.1.0", "error"));
    assert!(run.items("tool.driver.rules").iter().any(|rule| rule["id"] == result["ruleId"]));
    let place = json!({"artifactLocation": {"uri": "all.yaml"}, "region": {"startLine": 2}});
    assert_eq!(result["locations"][0]["physicalLocation"], place);
}

#[test]
fn a_plan_is_flagged_at_the_line_of_its_step() {
    let app = Sandbox::new();
    app.write("web.yaml", deployment("web"));
    app.write("lifecycle.yaml", "manifest_plan:\n  restart:\n    - action: rollout-restart\n      file: web\n");
    app.lifecycle("lint").succeeds().says("restart-without-wait").says("lifecycle.yaml:3");
}

#[test]
fn the_example_plans_have_no_warnings() {
    for example in ["examples/postgresql", "examples/operator"] {
        Sandbox::new().copy(example).lifecycle("lint --strict").succeeds();
    }
}

#[test]
fn a_phase_is_drawn_with_its_waits() {
    let app = with_a_warning();
    let draw = |format: &str| app.lifecycle(&format!("plan init -f all.yaml --release app -o {format}")).succeeds();
    draw("mermaid").says_in_order(&["flowchart", "Job/sync", "Deployment/api", "waits for"]);
    draw("dot").says_in_order(&["digraph", "Job/sync", "Deployment/api", "waits for"]);
}
