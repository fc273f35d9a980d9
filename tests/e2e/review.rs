//! Review, then apply: what the diff shows, a saved preview, a chart's CRDs, and Argo CD's annotations.

use std::os::unix::fs::PermissionsExt;

use crate::support::manifests::{Manifest, config_map, job, pvc, widget, widget_crd};
use crate::support::{Cluster, Fields};

const RANDOM: &str =
    "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: main}\ndata: {drawn: T{{ randAlpha 16 }}}\n";

fn saved_update() -> (Cluster, String) {
    let app = Cluster::new();
    app.chart(format!("{RANDOM}{}", config_map("old"))).lifecycle("run init").succeeds();
    let diff = app.chart(RANDOM).lifecycle("diff --save ../review.json").exits(1);
    let reviewed = diff.stdout.lines().find_map(|line| line.strip_prefix("+  drawn: ")).unwrap().to_owned();
    std::fs::remove_file(app.path("Chart.yaml")).unwrap();
    std::fs::remove_dir_all(app.path("templates")).unwrap();
    (app, reviewed)
}

#[test]
fn a_saved_preview_applies_exactly_what_was_reviewed_once_with_no_files_and_no_helm() {
    let (app, reviewed) = saved_update();
    assert_eq!(app.path("../review.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    app.lifecycle("run delete --saved ../review.json").exits(3).says("for the phase update");
    app.program(env!("CARGO_BIN_EXE_kubectl-lifecycle"), "run update --saved ../review.json")
        .env("PATH", "/nowhere")
        .succeeds();
    assert_eq!(app.get("configmap/main").text("data.drawn"), reviewed);
    assert!(!app.exists("configmap/old"));
    app.helm("get manifest app").succeeds().says(&reviewed);
    app.lifecycle("run update --saved ../review.json").exits(3).says("was at revision 1");
}

#[test]
fn a_saved_preview_is_refused_after_a_hand_edit_or_damage() {
    let (app, _) = saved_update();
    app.write("../cut.json", &app.read("../review.json")[..200])
        .lifecycle("run update --saved ../cut.json")
        .exits(3)
        .says("damaged");
    app.kubectl("label configmap old edited=yes").succeeds();
    app.lifecycle("run update --saved ../review.json")
        .exits(3)
        .says("have changed since the preview was saved: configmap/old");
    assert!(app.exists("configmap/old"));
}

#[test]
fn a_saved_preview_does_not_stand_for_purge() {
    let app = Cluster::new();
    app.write("all.yaml", format!("{}{}", config_map("main"), pvc("data")))
        .lifecycle("run init -f all.yaml --release app --wait none")
        .succeeds();
    app.write("all.yaml", config_map("main"))
        .lifecycle("diff -f all.yaml --release app --purge --save review.json")
        .exits(1);
    app.lifecycle("run update --saved review.json --yes").exits(3).says("persistentvolumeclaim/data");
    app.lifecycle("run update --saved review.json --purge").exits(3).says("--yes");
    app.lifecycle("run update --saved review.json --purge --yes").succeeds();
    assert!(!app.exists("pvc/data"));
}

#[test]
fn the_diff_shows_changed_hooks_to_a_reader_and_as_markdown() {
    let app = Cluster::new();
    let with = |script| format!("{}{}", config_map("main"), job("migrate", script).hook("pre-upgrade", 0, ""));
    app.chart(with("echo add")).lifecycle("run init").succeeds();
    app.lifecycle("diff").succeeds().says("job/migrate");
    app.chart(with("echo drop")).lifecycle("diff").exits(1).says_in_order(&["hook Job/migrate", "+", "echo drop"]);
    app.lifecycle("diff -o markdown").exits(1).says_in_order(&[
        "0 to delete",
        "Runs these hooks",
        "<details>",
        "```diff",
        "echo drop",
    ]);
    app.kubectl("create role reader --verb get,list --resource secrets,configmaps,jobs").succeeds();
    app.kubectl("create rolebinding reader --role reader --user ann").succeeds();
    app.lifecycle("diff --client --as ann").exits(1).says("echo drop");
}

#[test]
fn a_charts_crd_is_updated_on_request_unless_a_field_in_use_would_go() {
    let app = Cluster::new();
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    let crd = |fields: &str| {
        widget_crd().set(
            "spec.versions.0.schema.openAPIV3Schema.properties.spec",
            &format!("{{type: object, properties: {{{fields}}}}}"),
        )
    };
    app.chart(widget("main").set("spec.size", "1"))
        .write("crds/a.yaml", crd("size: {type: integer}"))
        .lifecycle("run init --wait none")
        .succeeds();
    app.lifecycle("diff").succeeds().never_says("--crds update");
    app.write("crds/a.yaml", crd("size: {type: integer}, color: {type: string}"))
        .lifecycle("diff")
        .succeeds()
        .says("--crds update");
    app.chart(widget("main").set("spec", "{size: 1, color: red}"))
        .lifecycle("diff --crds update")
        .exits(1)
        .says("color");
    app.lifecycle("run update --crds update --wait none").succeeds();
    assert_eq!(app.get("widgets.$NS.example.com/main").text("spec.color"), "red");
    app.write("crds/a.yaml", crd("color: {type: string}"))
        .lifecycle("run update --crds update")
        .exits(3)
        .says(".spec.size of widget/main");
    app.write("crds/a.yaml", crd("").set("spec.versions.0.name", "v2"))
        .lifecycle("run update --crds update")
        .exits(3)
        .says("the version v1");
}

#[test]
fn a_chart_with_crds_is_updated_by_a_user_who_may_not_read_them() {
    let app = Cluster::new();
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    app.chart(config_map("main")).write("crds/a.yaml", widget_crd()).lifecycle("run init").succeeds();
    app.kubectl("create rolebinding editor --clusterrole edit --user ann").succeeds();
    app.lifecycle("run update --as ann").succeeds();
    app.lifecycle("run update --as ann --crds update").exits(3).says("customresourcedefinitions");
}

#[test]
fn lint_warns_of_a_charts_hook_that_only_argo_cd_would_run() {
    let app = Cluster::new();
    app.chart(job("migrate", "true").annotate("argocd.argoproj.io/hook", "PreSync"))
        .lifecycle("lint")
        .succeeds()
        .says("argo-only-hook");
}

#[test]
fn argo_cds_hooks_waves_and_sync_options_hold_in_manifests() {
    let app = Cluster::new();
    let argo = |manifest: Manifest, key: &str, value| {
        manifest.annotate(&format!("argocd.argoproj.io/{key}"), value).to_string()
    };
    let hooks = |script| {
        ["SyncFail", "PostDelete"].map(|hook| argo(job(&hook.to_lowercase(), "echo ran-$0"), "hook", hook)).concat()
            + &argo(job("sync", script), "hook", "Sync")
    };
    let (late, pinned) =
        (argo(config_map("late"), "sync-wave", "1"), argo(config_map("pinned"), "sync-options", "Prune=false"));
    let run = |words: &str| app.lifecycle(&format!("run {words} -f all.yaml --release app --yes"));
    app.write("all.yaml", format!("{late}{pinned}{}", hooks("true")));
    run("init").succeeds().says_in_order(&["configmap/pinned created", "job/sync created", "configmap/late created"]);
    assert_eq!(app.names("jobs"), ["sync"]);
    app.write("all.yaml", format!("{late}{}", hooks("false")));
    run("update").exits(1).says("Prune=false").says("job/syncfail created");
    run("delete").succeeds().says("job/postdelete created");
}

#[test]
fn several_files_are_one_release() {
    let app = Cluster::new();
    app.write("a.yaml", config_map("a"))
        .write("more/b.yaml", config_map("b"))
        .lifecycle("run init -f a.yaml -f more --release app")
        .succeeds();
    assert_eq!(app.names("configmaps -l app"), ["a", "b"]);
    app.chart("").lifecycle("run init -f a.yaml -f . --release app").exits(2).says("only manifests");
}
