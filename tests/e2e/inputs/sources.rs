//! A manifest that is skipped is an object that is pruned, so none is skipped in silence.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use crate::support::manifests::config_map;
use crate::support::{Cluster, Sandbox};

/// The folder `all`, as plain manifests and as a plan's step.
const WAYS: [&str; 2] = ["plan -f all --release app", "plan"];

fn app() -> Sandbox {
    let app = Sandbox::new();
    app.write("all/a.yaml", config_map("a")).plan("init: [{action: apply, file: all}]");
    app
}

#[test]
fn what_cannot_be_read_is_an_error() {
    type Spoil = fn(&Sandbox);
    let faults: [(Spoil, &str); 6] = [
        (|app| symlink("gone.yaml", app.path("all/b.yaml")).unwrap(), "b.yaml: it is a broken link"),
        (|app| symlink("../gone", app.path("all/base")).unwrap(), "base: it is a broken link"),
        (|app| symlink(".", app.path("all/again")).unwrap(), "nested too deep"),
        (|app| _ = app.write("all/1/2/3/4/5/6/7/8/b.yaml", config_map("b")), "nested too deep"),
        (|app| _ = app.program("mkfifo", "all/b.yaml").succeeds(), "not a regular file"),
        (|app| std::fs::write(app.path("all").join(OsStr::from_bytes(b"\xe9.yaml")), "").unwrap(), "not UTF-8"),
    ];
    for (spoil, message) in faults {
        let app = app();
        spoil(&app);
        WAYS.iter().for_each(|way| _ = app.lifecycle(way).exits(2).says(message));
    }
}

#[test]
fn a_manifest_that_its_name_keeps_out_is_named_and_other_files_are_not() {
    let app = app();
    let kept_out = ["all/.b.yaml", "all/.base/c.yaml", "all/d.yaml.off"];
    kept_out.iter().for_each(|path| _ = app.write(path, config_map("b")));
    symlink("gone.md", app.write("all/.lint.yaml", "rules: []").path("all/README.md")).unwrap();
    for way in WAYS {
        let run = app.lifecycle(way).succeeds().never_says("lint.yaml").never_says("README");
        assert!(kept_out.iter().all(|path| run.contains(&format!("{path} is not read"))), "{run}");
    }
}

#[test]
fn labels_that_are_no_mapping_are_refused_and_not_replaced_by_ours() {
    for slip in ["labels: app:web", "annotations: [a]", "labels: []"] {
        let app = app();
        app.write("all/b.yaml", format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\n  {slip}\n"));
        WAYS.iter().for_each(|way| _ = app.lifecycle(way).exits(2).says("b.yaml:1").says("not a mapping"));
    }
}

#[test]
fn a_broken_link_does_not_make_a_folder_another_kind_of_source() {
    for name in ["lifecycle.yaml", "Chart.yaml"] {
        let app = app();
        symlink("gone", app.path("all").join(name)).unwrap();
        app.lifecycle(WAYS[0]).exits(2).says(&format!("{name}: it is a broken link"));
    }
}

#[test]
fn every_file_in_crds_is_read() {
    let app = Cluster::new();
    let definition = |kind: &str| {
        let plural = format!("{}s", kind.to_lowercase());
        app.on_cleanup(&format!("delete crd {plural}.$NS.example.com --wait=false"));
        let schema = serde_json::json!({"openAPIV3Schema": {"type": "object"}});
        serde_json::json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.$NS.example.com")},
            "spec": {"group": "$NS.example.com", "scope": "Namespaced", "names": {"plural": plural, "kind": kind},
                     "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
        })
    };
    app.chart(format!("{}---\n{}", config_map("main"), definition("Template")));
    app.write("crds/a.json", format!("\u{feff}{:#}", definition("Plain")).replace('\n', "\r\n"));
    app.write("crds/templates/b.yaml", definition("Nested"));
    app.write("crds/z.yaml", format!("---\n# Source: app/templates/crds.yaml\n{}", definition("Moved")));
    for helm in ["helm3", "helm"] {
        let diff = app.lifecycle("diff").env("HELM_BIN", helm).exits(1);
        diff.says("plains.").says("nesteds.").says("moveds.");
    }
    app.lifecycle("run init").succeeds();
    assert!(["plains", "nesteds", "moveds"].iter().all(|plural| app.exists(&format!("crd/{plural}.$NS.example.com"))));
    app.lifecycle("get manifest app").succeeds().says("templates.").never_says("moveds");
}
