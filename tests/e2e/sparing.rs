//! Objects and files that a slip or a mere `--yes` must not cost.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::Cluster;
use crate::support::manifests::config_map;

#[test]
fn any_resource_policy_and_argos_confirm_keep_an_object() {
    let app = Cluster::new();
    let argo = |name, option| config_map(name).annotate("argocd.argoproj.io/sync-options", option);
    let retained = config_map("retained").annotate("helm.sh/resource-policy", "retain");
    let staying = format!("{retained}{}{}", argo("on-delete", "Delete=confirm"), config_map("plain"));
    app.write("app.yaml", format!("{staying}{}", argo("on-prune", "Prune=confirm")));
    app.lifecycle("run init -f app.yaml --release app").succeeds();
    app.write("app.yaml", staying).lifecycle("run update -f app.yaml --release app --yes").succeeds();
    app.lifecycle("run delete --release app --yes").succeeds().says("resource-policy is retain").says("Delete=confirm");
    assert_eq!(app.names("configmaps"), ["kube-root-ca.crt", "on-delete", "on-prune", "retained"]);
}

#[test]
fn the_objects_of_a_file_that_is_not_read_are_not_pruned() {
    for source in ["-f all --release app", "-f lifecycle.yaml"] {
        let app = Cluster::new();
        app.write(
            "lifecycle.yaml",
            "{name: app, prune: true, manifest_plan: {init: &a [{action: apply, file: all}], update: *a}}",
        );
        app.write("all/a.yaml", config_map("a")).write("all/web.yaml", config_map("web"));
        app.lifecycle(&format!("run init {source}")).succeeds();
        let update = || app.lifecycle(&format!("run update {source} --yes"));
        std::fs::remove_file(app.path("all/web.yaml")).unwrap();
        for (name, code) in [("web.YAML", 0), ("web.yam", 3), ("web", 3), (".web.yml", 3), (".old/v1/web.yaml", 3)] {
            let path = format!("all/{name}");
            app.write(&path, config_map("web"));
            assert_eq!(update().exits(code).contains(&format!("{path} is not read")), code == 3);
            assert!(app.exists("configmap/web"), "{name}");
            std::fs::remove_file(app.path(&path)).unwrap();
        }
        app.write("all/a.yaml.orig", config_map("a"));
        update().succeeds();
        assert!(!app.exists("configmap/web"));
    }
}

#[test]
fn a_step_finds_its_manifest_whatever_the_case_of_its_ending() {
    let app = Cluster::new();
    app.write("manifests/web.Yml.J2", "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ 'web' }} }}");
    app.plan("init: [{action: apply, file: web}]").lifecycle("run init").succeeds();
    assert!(app.exists("configmap/web"));
}

#[test]
fn an_output_replaces_only_its_own_kind_and_is_private() {
    let app = Cluster::new();
    app.write("app.yaml", config_map("a")).lifecycle("run init -f app.yaml --release app").succeeds();
    let (report, save) = ("doctor app --report", "diff -f app.yaml --release app --save");
    for (command, file) in [(report, "report.md"), (save, "saved.json")] {
        app.lifecycle(&format!("{command} {file}")).succeeds();
        std::fs::set_permissions(app.path(file), PermissionsExt::from_mode(0o644)).unwrap();
        app.lifecycle(&format!("{command} {file}")).succeeds();
        assert_eq!(app.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    app.write("notes.md", "# Incident report\n\nMy own.\n").write("own.json", r#"{"format": 1}"#);
    symlink("report.md", app.path("link.md")).unwrap();
    let others =
        [(report, "notes.md"), (report, "saved.json"), (report, "link.md"), (save, "own.json"), (save, "report.md")];
    for (command, file) in others {
        let before = app.read(file);
        app.lifecycle(&format!("{command} {file}")).exits(2).says("it exists, and is no").never_says("healthy");
        assert_eq!(app.read(file), before);
    }
}
