//! A stack's file moves or renames a release.

use super::{add_context, chart};
use crate::support::Cluster;
use crate::support::manifests::{config_map, pvc};

/// The chart `db` has a PVC that is named after its release.
fn with_data() -> Cluster {
    let app = Cluster::new();
    add_context(&app);
    app.kubectl("create namespace $NS-other").succeeds();
    chart(&app, "db", pvc("NAME-data").to_string().replace("NAME", "{{ .Release.Name }}"));
    app
}

#[test]
fn a_release_with_data_moves_by_any_key_only_with_fresh_volume() {
    let moves = [
        ("name: $NS, releases: {db: {path: db, namespace: $NS}}", "namespace: $NS", "namespace: $NS-other"),
        ("name: $NS, namespace: $NS, releases: {db: {path: db}}", "namespace: $NS", "namespace: $NS-other"),
        ("namespace: $NS, releases: {db: {path: db}}", "namespace: $NS", "namespace: $NS-other"),
        ("name: $NS, namespace: $NS-other, releases: {db: {path: db}}", "namespace: $NS-other,", ""),
        ("name: $NS, releases: {db: {path: db, context: test}}", "context: test", "context: other"),
        ("name: $NS, releases: {db: {path: db}}, environments: {e: {context: test}}", "t: test", "t: other"),
        ("name: $NS, releases: {db: {path: db}}", "{db:", "{renamed:"),
        ("releases: {db: {path: db}}", "{db:", "{renamed:"),
    ];
    for (file, from, to) in moves {
        let app = with_data();
        let flags = if file.contains("environments") { "--wait none -e e" } else { "--wait none" };
        app.write("lifecycle.yaml", format!("{{{file}}}")).lifecycle(&format!("run init {flags}")).succeeds();
        app.edit("lifecycle.yaml", from, to);
        let count = || app.list("pvc").len() + app.list("pvc -n $NS-other").len();
        for command in ["diff", "run update --prune --yes"] {
            app.lifecycle(&format!("{command} {flags}")).exits(3).says("db in the namespace").says("/db-data");
        }
        assert_eq!(count(), 1, "{file}");
        app.lifecycle(&format!("run update --fresh-volume {flags}")).succeeds().says("stays behind");
        app.lifecycle(&format!("run update {flags}")).succeeds();
        assert_eq!(count(), 2, "{file}");
    }
}

#[test]
fn a_copy_is_no_move_and_a_move_with_no_data_is_only_named() {
    let app = with_data();
    app.write("lifecycle.yaml", "{name: $NS, releases: {db: {path: db, wait: none}}}").lifecycle("run init").succeeds();
    app.lifecycle("run init -n $NS-other").succeeds().never_says("stays behind");

    app.write("web.yaml", config_map("web"));
    app.write("s.yaml", "{name: $NS-web, namespace: $NS, releases: {web: {path: web.yaml}}}");
    app.lifecycle("run init -f s.yaml").succeeds();
    app.edit("s.yaml", "namespace: $NS", "namespace: $NS-other");
    for form in ["", "-o json", "-o markdown"] {
        let diff = app.lifecycle(&format!("diff -f s.yaml {form}")).exits(1);
        diff.says(&format!("web in the namespace {} ", app.namespace));
    }
    app.lifecycle("run update -f s.yaml").succeeds().says("stays behind");
}

#[test]
fn a_renamed_release_that_takes_its_pvc_along_is_not_detached() {
    let app = Cluster::new();
    app.write("db.yaml", pvc("data")).write("lifecycle.yaml", "{name: $NS, releases: {db: {path: db.yaml}}}");
    app.lifecycle("run init --wait none").succeeds();
    let uid = app.get("pvc/data").uid().to_owned();
    app.edit("lifecycle.yaml", "{db:", "{new:").lifecycle("run update --wait none --take-ownership").succeeds();
    assert_eq!(app.get("pvc/data").uid(), uid);
}
