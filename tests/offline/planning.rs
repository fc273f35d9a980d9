//! `plan`, which needs no cluster.

use crate::support::Sandbox;
use crate::support::manifests::config_map;

#[test]
fn lists_the_steps_of_one_phase_or_of_all_in_order() {
    let app = Sandbox::new();
    app.copy("examples/postgresql");
    let init =
        ["create-credentials", "apply claim", "apply service", "apply statefulset", "wait-ready", "protect-volume"];
    app.lifecycle("plan init").succeeds().says_in_order(&init).never_says("rollout-restart");
    app.lifecycle("plan").succeeds().says_in_order(&["init", "update", "restart", "test", "delete"]);
    assert!(app.lifecycle("plan init -o json").succeeds().json().to_string().contains("protect-volume"));
}

#[test]
fn every_example_plans_and_lints_without_a_warning() {
    for example in ["examples/postgresql", "examples/operator"] {
        let app = Sandbox::new();
        app.copy(example).lifecycle("plan").succeeds().never_says("warning");
        assert_eq!(app.lifecycle("lint -o json").succeeds().json(), serde_json::json!([]), "{example}");
    }
}

#[test]
fn a_plan_is_found_by_its_file_or_its_folder() {
    let app = Sandbox::new();
    app.write("deploy/manifests/settings.yml", config_map("settings"));
    app.write("deploy/manifest_plan.yaml", "manifest_plan: {backup: [{action: apply, file: settings}]}");
    for path in ["deploy", "deploy/", "deploy/manifest_plan.yaml"] {
        app.lifecycle("plan backup -f").arg(path).succeeds().says("apply settings");
    }
    app.lifecycle("plan").exits(2).says("-f");
}

#[test]
fn a_reader_that_stops_early_causes_no_noise() {
    let app = Sandbox::new();
    app.write("a.yaml", config_map("a")).plan(&format!("init: [{}]", "{action: apply, file: a},".repeat(5000)));
    let piped = app.program("sh", "-c 'kubectl-lifecycle plan | head -n 1'").succeeds();
    assert_eq!(piped.stderr, "");
}
