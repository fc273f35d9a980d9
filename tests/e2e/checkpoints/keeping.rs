//! A checkpoint is data, and what it brings back is as it was.

use super::Storage;
use crate::support::Fields;

const PROTECTED: &str = "kubectl-lifecycle.dev/protected";

#[test]
fn a_checkpoint_outlives_the_history_and_a_delete_and_returns_a_pvc_as_it_was() {
    let storage = Storage::new();
    let class = storage.with_snapshots.clone();
    let app = storage.with_files(&class);
    app.lifecycle("run protect").succeeds();
    app.kubectl("label pvc/data team=a").succeeds();
    app.shell("echo first >file");
    let password = app.secret("login", "password");
    app.lifecycle("run backup").succeeds().says("took the checkpoint revision-1");

    app.shell("echo second >file");
    app.lifecycle("run update --set mark=second --history-max 1").succeeds();
    app.lifecycle("run update --set mark=third --history-max 1").succeeds();
    app.lifecycle("rollback app 1 --with-data").exits(3).says("revision-1: revision 1");
    app.lifecycle("run delete --yes").succeeds();
    app.kubectl("delete secret login").succeeds();

    app.lifecycle("checkpoint restore app revision-1 --yes").succeeds();
    assert_eq!(app.shell("cat file; ls quiesced"), "first\nquiesced");
    assert_eq!(app.secret("login", "password"), password);
    let pvc = app.get("pvc/data");
    let labels =
        ["mark", "team", PROTECTED, "kubectl-lifecycle.dev/release"].map(|key| pvc.label(key).unwrap_or_default());
    assert_eq!(labels, ["first", "a", "true", "app"]);
    assert_eq!(app.get(&format!("pv/{}", pvc.text("spec.volumeName"))).label(PROTECTED), Some("true"));
    app.lifecycle("run update --set mark=fourth").succeeds();
    app.lifecycle("status app").succeeds().never_says("checkpoint-before");
    app.assert_volumes(&["checkpoint-before-4-data", "data"]);

    app.lifecycle("run delete --purge --unprotect --yes").succeeds();
    app.assert_volumes(&[]);
    assert_eq!(app.names("secrets,volumesnapshots"), [""; 0]);
}

#[test]
fn a_stack_takes_a_checkpoint_only_of_a_release_that_changes() {
    let app = Storage::new();
    app.write("files/lifecycle.yaml", super::FILES_PLAN).write("files/app.yaml.j2", super::FILES_APP);
    let class = &app.with_snapshots;
    let stack = |mark| {
        let release = format!("{{path: files, checkpoint: true, values: [{{class: {class}, mark: {mark}}}]}}");
        app.write("lifecycle.yaml", format!("releases: {{app: {release}}}"));
    };
    stack("first");
    app.lifecycle("run update").succeeds();
    app.lifecycle("run update").succeeds().says("unchanged");
    stack("second");
    app.lifecycle("diff --save ../review.json").exits(1).says("the checkpoint before-2");
    app.lifecycle("run update --saved ../review.json").succeeds();
    assert_eq!(app.checkpoints("app"), ["before-2 snapshot"]);
}
