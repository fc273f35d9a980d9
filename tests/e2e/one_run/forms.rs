//! Every form of a preview says the same, and says what the run will do.

use super::{of_value, verification};
use crate::support::manifests::{config_map, pvc};
use crate::support::{Cluster, Fields};

#[test]
fn the_terminal_json_and_markdown_each_have_what_is_kept_and_each_warning() {
    let app = Cluster::new();
    let hook = config_map("odd").hook("pre-upgrade", 0, "no-such-policy");
    app.chart(format!("{}{}", config_map("main"), pvc("archive"))).lifecycle("run init --wait none").succeeds();
    app.chart(format!("{}{hook}", config_map("main")))
        .write("../stack.yaml", "{name: s, releases: {app: {path: SOURCE}}}");
    app.edit("../stack.yaml", "SOURCE", &app.path("").display().to_string());
    for source in ["", "-f ../stack.yaml"] {
        app.lifecycle(&format!("diff {source}")).exits(1).says("persistentvolumeclaim/archive").says("no-such-policy");
        for format in ["json", "markdown"] {
            let diff = app.lifecycle(&format!("diff {source} -o {format}")).exits(1);
            assert!(diff.stdout.contains("/archive") && diff.stdout.contains("no-such-policy"), "{diff}");
        }
    }
}

#[test]
fn a_release_that_has_failed_is_a_difference() {
    let app = Cluster::new();
    app.chart(format!("{}{}", of_value("main"), verification("post-install")))
        .lifecycle("run init --set v=bad")
        .exits(1);
    app.lifecycle("diff update --set v=bad").exits(1).says("revision 1 is failed");
    app.lifecycle("run update --set v=bad").succeeds();
    app.lifecycle("diff --set v=bad").succeeds();
}

#[test]
fn an_object_that_moves_to_another_release_is_not_listed_as_deleted() {
    let app = Cluster::new();
    let stack = |name: &str| app.write("stack.yaml", format!("{{name: s, releases: {{{name}: {{path: files}}}}}}"));
    app.write("files/settings.yaml", config_map("settings"));
    stack("old").lifecycle("run update -f stack.yaml").succeeds();
    let uid = app.get("configmap/settings").uid().to_owned();
    let diff = stack("new").lifecycle("diff -f stack.yaml --prune --take-ownership -o json").exits(1);
    assert_eq!(diff.says("it moves to the release new").json().int("delete"), Some(0));
    app.lifecycle("run update -f stack.yaml --prune --take-ownership").succeeds();
    assert_eq!(app.get("configmap/settings").uid(), uid);
}

#[test]
fn a_stack_runs_a_plan_again_once_its_program_is_edited_and_not_before() {
    let app = Cluster::new();
    app.write("seed/lifecycle.yaml", "manifest_plan: {init: [{action: load}], update: [{action: load}]}");
    app.write("lifecycle.yaml", "{name: s, releases: {seed: {path: seed}}}");
    for word in ["first", "second"] {
        app.write_executable("seed/actions/load", &format!("#!/bin/sh\necho loading-{word}"));
        app.lifecycle("run update").succeeds().says(&format!("loading-{word}"));
        app.lifecycle("run update").succeeds().never_says("loading");
    }
}
