//! What an earlier release of the plugin stored opens, resumes and applies.

use serde_json::Value;

use crate::support::{Cluster, Fields, eventually};

/// The records and the saved previews name it.
const NAMESPACE: &str = "released-sample";

/// A saved preview names its cluster, and has a checksum.
fn move_here(app: &Cluster, file: &str) {
    let mut saved: Value = serde_json::from_str(&app.read(file)).unwrap();
    let uid = Value::from(app.get("namespace/kube-system").uid());
    match saved["preview"].get_mut("releases").and_then(Value::as_array_mut) {
        Some(releases) => releases.iter_mut().for_each(|one| one["preview"]["cluster"]["uid"] = uid.clone()),
        None => saved["preview"]["cluster"]["uid"] = uid,
    }
    saved["sha256"] = kubectl_lifecycle::digest(saved["preview"].to_string().as_bytes(), 32).into();
    app.write(file, saved);
}

#[test]
fn records_stacks_and_saved_previews_of_a2a0063_open_resume_and_apply() {
    let app = Cluster::new();
    app.copy("tests/samples/released");
    app.on_cleanup(&format!("delete namespace {NAMESPACE} --wait=false"));
    eventually("the namespace is made", || app.kubectl(&format!("create namespace {NAMESPACE}")).run().code == Some(0));
    app.kubectl("create --validate=false --field-manager kubectl-lifecycle -f objects.json").succeeds();
    let lifecycle = |words: &str| app.lifecycle(&format!("{words} -n {NAMESPACE}"));
    for file in ["saved-release.json", "saved-stack.json", "saved-plan.json"] {
        move_here(&app, file);
    }

    lifecycle("run update -f stack").succeeds().says("2 left alone");
    lifecycle("run delete --release db --yes").exits(3).says("db is needed by web");
    lifecycle("run update --saved saved-release.json").succeeds();
    lifecycle("run update --saved saved-stack.json").succeeds().says("2 changed");
    lifecycle("run init --saved saved-plan.json --resume").succeeds();
    lifecycle("run init --release killed --resume").succeeds();
    lifecycle("rollback web").succeeds();

    let get = |name: &str| app.get(&format!("configmap/{name} -n {NAMESPACE}"));
    assert_eq!(
        ["app", "db", "web"].map(|name| get(name).text("data.greeting").to_owned()),
        ["second", "second", "first"]
    );
    for release in ["reviewed", "killed"] {
        get(&format!("{release}-second"));
        let history = lifecycle(&format!("history {release} -o json")).succeeds().json();
        assert!(history[0].text("status") == "deployed" && history[1].is_null(), "{history}");
    }
}
