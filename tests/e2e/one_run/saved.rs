//! A saved preview takes the options of any other run.

use super::{key, of_value, verification};
use crate::support::Cluster;
use crate::support::manifests::{config_map, job};

#[test]
fn a_saved_preview_that_fails_is_rolled_back_and_a_dry_run_of_it_changes_nothing() {
    let app = Cluster::new();
    app.chart(format!("{}{}", of_value("main"), verification("post-upgrade")))
        .lifecycle("run init --set v=good")
        .succeeds();
    app.lifecycle("diff --set v=bad --save ../review.json").exits(1);
    app.lifecycle("run update --saved ../review.json --dry-run --rollback-on-failure").succeeds().says("+  key: bad");
    app.lifecycle("run update --saved ../review.json --rollback-on-failure").exits(1).says("rolled back to revision 1");
    assert_eq!(key(&app, "main"), "good");
    app.lifecycle("run update --saved ../review.json --resume").exits(3).says("now is at revision 3");
}

#[test]
fn an_interrupted_run_is_finished_from_the_same_file_alone_or_in_a_stack() {
    for source in ["plan", "stack.yaml"] {
        let app = Cluster::new();
        app.write("plan/first.yaml", config_map("first")).write("plan/second.yaml", config_map("second"));
        app.write(
            "plan/lifecycle.yaml",
            "manifest_plan: {init: [{action: apply, file: first}, {action: apply, file: second, delay: 4}]}",
        );
        let releases = "{a: {path: a.yaml}, plan: {path: plan, needs: [a]}, z: {path: z.yaml, needs: [plan]}}";
        app.write("a.yaml", config_map("a"))
            .write("z.yaml", config_map("z"))
            .write("stack.yaml", format!("{{name: s, releases: {releases}}}"));
        app.lifecycle(&format!("diff init -f {source} --save review.json")).exits(1);
        let mut run = app.lifecycle("run init --saved review.json").spawn();
        run.expect("waiting 4.0s first").signal("TERM").finish().exited(130).says("--resume");
        app.lifecycle("run init --saved review.json").exits(3).says("--resume");

        app.lifecycle("run init --saved review.json --resume").succeeds().says("done in the run being resumed");
        assert!(app.exists("configmap/second") && app.exists("configmap/z") == (source != "plan"));
        app.lifecycle("run init --saved review.json").exits(3).says("had no revision");
    }
}

#[test]
fn a_resumed_run_still_refuses_an_object_that_was_edited_since_the_review() {
    let app = Cluster::new();
    let steps = "[{action: apply, file: first}, {action: apply, file: second, delay: 4}]";
    app.write("first.yaml", config_map("first")).write("second.yaml", config_map("second"));
    app.plan(&format!("init: [{{action: apply, file: second}}], update: {steps}")).lifecycle("run init").succeeds();
    app.write("second.yaml", config_map("second").set("data.key", "new"))
        .lifecycle("diff --save ../review.json")
        .exits(1);
    let mut run = app.lifecycle("run update --saved ../review.json").spawn();
    run.expect("waiting 4.0s first").signal("TERM").finish().exited(130);
    app.kubectl("label configmap/second edited=yes").succeeds();
    app.lifecycle("run update --saved ../review.json --resume").exits(3).says("saved: configmap/second");
}

#[test]
fn a_resumed_run_refuses_when_what_a_finished_step_applied_is_gone() {
    let app = Cluster::new();
    app.chart(format!("{}{}", of_value("main"), verification("post-install")));
    app.lifecycle("diff --set v=bad --save ../review.json").exits(1);
    app.lifecycle("run init --saved ../review.json").exits(1);
    app.lifecycle("run init --saved ../review.json --resume --dry-run").succeeds();
    app.kubectl("delete configmap/main").succeeds();
    app.lifecycle("run init --saved ../review.json --resume").exits(3).says("saved: configmap/main");
}

#[test]
fn a_saved_stack_that_was_rolled_back_asks_for_a_new_preview() {
    let app = Cluster::new();
    app.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    app.write("web/templates/all.yaml", format!("{}{}", of_value("main"), verification("post-upgrade")));
    app.write("lifecycle.yaml", "{name: s, releases: {web: {path: web, values: [{v: good}]}}}");
    app.lifecycle("run init").succeeds();
    app.edit("lifecycle.yaml", "good", "bad").lifecycle("diff --save review.json").exits(1);
    let run = app.lifecycle("run update --saved review.json --rollback-on-failure").exits(1);
    run.says("rolled back to revision 1").says("save a new preview").never_says("--resume");
}

#[test]
fn a_saved_member_does_not_recreate_what_is_deleted_while_an_earlier_one_runs() {
    let app = Cluster::new();
    let script = "echo waiting; until [ -e /tmp/open ]; do sleep 0.2; done";
    app.write("a.yaml", config_map("a")).write("b.yaml", config_map("same"));
    app.write("lifecycle.yaml", "{name: s, releases: {a: {path: a.yaml}, b: {path: b.yaml, needs: [a]}}}");
    app.lifecycle("run init").succeeds();
    app.write("a.yaml", format!("{}{}", config_map("a"), job("slow", script).hook("post-upgrade", 0, "")));
    app.write("b.yaml", format!("{}{}", config_map("same"), config_map("new")));
    app.lifecycle("diff --save review.json").exits(1);
    let mut run = app.lifecycle("run update --saved review.json").spawn();
    run.expect("| waiting");
    app.kubectl("delete configmap/same").succeeds();
    app.kubectl("exec job/slow -- touch /tmp/open").run();
    run.finish().exited(1).says("would now also change configmap/same");
}
