//! The one preview: what it refuses, what it puts off, and saving it.

use super::{chart, of_config_maps, results, stack};
use crate::support::manifests::{config_map, object, widget, widget_crd};
use crate::support::{Cluster, Fields};

#[test]
fn a_fault_in_any_release_is_found_before_the_first_write() {
    let app = of_config_maps(&["a", "b"], "  a: {path: a.yaml}\n  b: {path: b.yaml, needs: [a]}");
    app.write("b.yaml", config_map("a")).lifecycle("run init").exits(2).says("a and b both define ConfigMap/a");
    app.write("b.yaml", config_map("b").set("data.key", "[1]")).lifecycle("run init").exits(2).says("b: configmap/b");
    app.write("b.yaml", widget("b")).lifecycle("run init").exits(2).says("Widget");
    assert_eq!(app.names("configmaps,secrets"), ["kube-root-ca.crt"]);
}

#[test]
fn a_chart_that_looks_up_another_release_is_rendered_at_its_turn_and_deletes_no_more_than_was_shown() {
    let app = of_config_maps(&["db"], "  db: {path: db.yaml}\n  web: {path: web, needs: [db]}");
    let template = r#"{{- $db := required "db comes first" (lookup "v1" "ConfigMap" .Release.Namespace "db").data }}"#;
    let spare = format!("{{{{ if eq $db.key \"value\" }}}}\n{}{{{{ end }}}}", config_map("spare"));
    chart(&app, "web", format!("{template}\n{}{spare}", config_map("web").set("data.key", "'{{ $db.key }}'")));
    app.lifecycle("diff --save ../review.json").exits(3).says("web can be rendered only after db");
    app.lifecycle("run init").succeeds().says("web can be previewed only after db");
    assert_eq!(app.get("configmap/web").text("data.key"), "value");

    app.write("db.yaml", config_map("db").set("data.key", "other"));
    app.lifecycle("run update --yes").exits(1).says("would now also delete configmap/spare");
    assert!(app.exists("configmap/spare"));
    assert_eq!(results(app.lifecycle("run update --yes -o json").succeeds()), "db:left-alone:2 web:changed:2");
}

#[test]
fn a_saved_preview_of_an_empty_cluster_runs_once_with_no_files_and_no_helm() {
    let app = Cluster::without_namespace();
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    app.on_cleanup("delete namespace $NS-other --wait=false");
    chart(&app, "base", object("v1", "Namespace", "$NS-other"));
    app.write("base/crds/widgets.yaml", widget_crd());
    chart(&app, "web", format!("{}{}", widget("main"), config_map("web").set("data.key", "'{{ randAlphaNum 20 }}'")));
    stack(
        &app,
        "  base: {path: base, create_namespace: true}\n  web: {path: web, namespace: $NS-other, needs: [base]}",
    );
    let review = app.lifecycle("diff --save ../review.json -o markdown").exits(1);
    assert!(review.stdout.starts_with("### ") && review.stdout.contains("web&#58; Widget"), "{review}");

    app.write("lifecycle.yaml", "gone").write("web/Chart.yaml", "gone");
    let saved = |phase: &str| app.lifecycle(&format!("run {phase} --saved ../review.json")).env("HELM_BIN", "/nowhere");
    saved("delete").exits(3).says("for the phase update");
    saved("init").succeeds();
    assert!(review.stdout.contains(app.get("configmap/web -n $NS-other").text("data.key")));
    saved("init").exits(3).says("had no revision");
}

#[test]
fn a_saved_preview_stands_for_its_deletions_until_the_cluster_changes() {
    let app = of_config_maps(&["a", "b", "c"], "  a: {path: a.yaml}\n  b: {path: b.yaml}\n  c: {path: c.yaml}");
    app.lifecycle("run init").succeeds();
    app.write("a.yaml", config_map("renamed")).edit("lifecycle.yaml", "\n  c: {path: c.yaml}", "");
    let diff = app.lifecycle("diff --prune --save ../review.json -o json").exits(1).json();
    assert_eq!(["create", "delete", "unchanged"].map(|total| diff.int(total)), [1, 2, 1].map(Some));

    app.kubectl("label configmap/b edited=yes").succeeds();
    app.lifecycle("run update --saved ../review.json").exits(3).says("b: these objects have changed");
    app.kubectl("label configmap/b edited-").succeeds();
    assert_eq!(
        results(app.lifecycle("run update --saved ../review.json -o json").succeeds()),
        "a:changed:2 b:left-alone:1 c:changed:1"
    );
    assert_eq!(app.names("configmaps"), ["b", "kube-root-ca.crt", "renamed"]);
}

#[test]
fn a_chart_that_several_releases_use_is_pulled_once() {
    let app = Cluster::new();
    chart(&app, "web", config_map("{{ .Release.Name }}"));
    app.helm("package web").succeeds();
    let helm = "#!/bin/sh\n[ \"$1\" = pull ] || exec helm \"$@\"\necho \"$*\" >>pulls\ncp web-1.0.0.tgz \"$3\"";
    app.write_executable("counting-helm", helm);
    stack(&app, "  a: {chart: acme/web, version: 1.0.0}\n  b: {chart: acme/web, version: 1.0.0}");
    app.lifecycle("run init").env("HELM_BIN", app.path("counting-helm")).succeeds();
    assert_eq!(app.read("pulls").matches("--version=1.0.0 -- acme/web").count(), 1);
    app.lifecycle("run delete --yes").env("HELM_BIN", "/nowhere").succeeds();
    assert_eq!(app.names("configmaps"), ["kube-root-ca.crt"]);
}
