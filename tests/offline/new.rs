//! `new` and `schema`.

use crate::support::{Fields, Sandbox};

#[test]
fn a_new_plan_lints_clean_whatever_its_folder_is_called() {
    let app = Sandbox::new();
    for (folder, name) in [("My Shop", "my-shop"), ("deep/2024", "2024"), ("no", "no"), ("店", "app"), (".", "app")] {
        app.lifecycle("new").arg(folder).succeeds();
        assert_eq!(app.lifecycle("plan -o json -f").arg(folder).succeeds().json()["name"], name);
        for values in ["", "--set image=nginx:1.27"] {
            let findings = app.lifecycle(&format!("lint -o json {values} -f")).arg(folder).succeeds().json();
            assert_eq!(findings, serde_json::json!([]), "{folder} {values}");
        }
    }
}

#[test]
fn new_overwrites_nothing() {
    for taken in ["manifest_plan.json", "Chart.yaml", "manifests/deployment.yaml.j2"] {
        let app = Sandbox::new();
        app.write(taken, "mine");
        app.lifecycle("new .").exits(2).says(&format!("{taken} already exists"));
        assert_eq!(app.read(taken), "mine");
        assert!(!app.path("manifests/config.yaml.j2").exists());
    }
}

#[test]
fn the_schema_is_json_and_needs_no_cluster() {
    let schema = Sandbox::new().lifecycle("schema").succeeds().json();
    assert_eq!(schema.texts("else.required"), ["manifest_plan"]);
}
