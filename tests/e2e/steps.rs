//! A step's fields, phases, and actions of a plan's own.

use std::time::{Duration, Instant};

use crate::support::manifests::{config_map, job, object, pvc, stateful_set};
use crate::support::{Cluster, Fields};

/// `{action: note, params: {word: WORD}}` appends the word to the file `notes`.
fn noting() -> Cluster {
    let app = Cluster::new();
    app.write("notes", "")
        .write_executable("actions/note", "#!/bin/sh\nprintf '%s ' \"$LIFECYCLE_PARAM_WORD\" >>notes\n");
    app
}

#[test]
fn pre_and_post_steps_nest_around_their_step() {
    let app = noting();
    app.plan(
        "init: [{action: note, params: {word: main},
                 pre: [{action: note, params: {word: pre}, post: [{action: note, params: {word: pre.post}}]}],
                 post: [{action: note, params: {word: post}}]},
                {action: note, params: {word: next}}]",
    );
    app.lifecycle("run init").succeeds();
    assert_eq!(app.read("notes"), "pre pre.post main post next ");
}

#[test]
fn a_delay_holds_its_step_back() {
    let app = noting();
    app.plan("init: [{action: note, params: {word: late}, delay: 1500ms}]");
    let start = Instant::now();
    app.lifecycle("run init").succeeds();
    assert!(start.elapsed() >= Duration::from_millis(1500));
    assert_eq!(app.read("notes"), "late ");
}

#[test]
fn skip_if_exists_leaves_each_existing_object_and_skips_the_children_with_the_last() {
    let app = noting();
    app.apply(config_map("theirs").set("data.key", "untouched"));
    let before = app.get("configmap/theirs");
    app.write("both.yaml", format!("{}{}", config_map("theirs"), config_map("ours"))).plan(
        "init: [{action: apply, file: both, skip_if_exists: true,
                 pre: [{action: note, params: {word: pre}}], post: [{action: note, params: {word: post}}]}]",
    );
    for _ in 0..2 {
        app.lifecycle("run init").succeeds();
        assert_eq!(app.read("notes"), "pre post ");
    }
    assert!(app.exists("configmap/ours"));
    assert_eq!(app.get("configmap/theirs").resource_version(), before.resource_version());
}

#[test]
fn a_terminating_object_does_not_count_as_existing() {
    let app = Cluster::new();
    let release = r#"patch configmap/settings --type merge -p '{"metadata": {"finalizers": null}}'"#;
    app.on_cleanup(release);
    app.apply(config_map("settings").set("metadata.finalizers", "[example.com/hold]").set("data.key", "old"));
    app.kubectl("delete configmap/settings --wait=false").succeeds();
    app.write("settings.yaml", config_map("settings"))
        .plan("init: [{action: apply, file: settings, skip_if_exists: true}]");
    let mut run = app.lifecycle("run init").spawn();
    run.expect("example.com/hold");
    app.kubectl(release).succeeds();
    run.finish().exited(0);
    assert_eq!(app.get("configmap/settings").text("data.key"), "value");
}

#[test]
fn templates_take_values_which_later_runs_keep() {
    let app = Cluster::new();
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ release.name }}'},
        data: {all: '{{ values.a }} {{ values.b }} {{ values.c }} {{ release.namespace }}'}}";
    app.write("templates/settings.yaml.j2", format!("---\n{template}")).write("mine.yaml", "{b: file, c: file}");
    app.write(
        "lifecycle.yaml",
        "values: {a: plan, b: plan, c: plan}\nmanifest_plan: {init: [{action: apply, file: settings}]}",
    );
    for (flags, expected) in [
        ("--values mine.yaml --set c=flag", "plan file flag"),
        ("--set a=later", "later file flag"),
        ("--reset-values", "plan plan plan"),
    ] {
        app.lifecycle(&format!("run init {flags}")).succeeds();
        assert_eq!(app.get("configmap/app").text("data.all"), format!("{expected} {}", app.namespace));
    }
}

#[test]
fn a_json_plan_makes_its_namespace_and_is_forgiven_a_stray_quote() {
    let app = Cluster::without_namespace();
    let password = "[{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]";
    let db = stateful_set("db").mounting("data").container("env", password).set("metadata.namespace", "$NS");
    app.write("namespace.yaml", object("v1", "Namespace", "$NS")).write("db.yaml", db);
    app.write("data.yaml", pvc("data").set("metadata.namespace", "$NS")).write(
        "manifest_plan.json",
        r#"{"manifest_plan": {"init": [
            {"action": "apply", "file": "namespace", "skip_if_exists": true},
            {"action": "Create_Credentials'", "delay": 0, "params": {}, "pre": [], "post": []},
            {"action": "apply", "file": "data", "skip_if_exists": true},
            {"action": "apply", "file": "db"},
            {"action": "wait-ready", "post": [{"action": "post-install"}, {"action": "protect-volume", "params": {"pvc": "data"}}]}
        ]}}"#,
    );
    app.lifecycle("run init -n default").exits(2).says(&app.namespace);
    app.lifecycle("run init").succeeds().says("manifest_plan.json:3").says("no post-install hooks");
    assert!(app.get("pod/db-0").holding("Ready").is_some());
    let volume = app.get(&format!("pv/{}", app.get("pvc/data").text("spec.volumeName")));
    assert_eq!(volume.text("spec.persistentVolumeReclaimPolicy"), "Retain");
    assert_eq!(volume.annotation("kubectl-lifecycle.dev/reclaim-policy"), Some("Delete"));
    assert_eq!(volume.annotation("kubectl-lifecycle.dev/claim"), Some(format!("{}/data", app.namespace).as_str()));

    app.lifecycle("run init").succeeds();
    let again = app.get(&format!("pv/{}", volume.name()));
    assert_eq!(
        again.annotation("kubectl-lifecycle.dev/reclaim-policy"),
        Some("Delete"),
        "the first policy seen is kept"
    );
}

#[test]
fn an_executable_action_is_told_where_it_runs_and_its_failure_stops_the_phase() {
    let app = Cluster::new();
    let script = "#!/bin/sh\necho \"in $LIFECYCLE_CONTEXT/$LIFECYCLE_NAMESPACE/$LIFECYCLE_RELEASE with $LIFECYCLE_PARAM_TEXT\"\n\
                  kubectl create configmap by-script\n";
    app.write_executable("actions/mine", script).write("next.yaml", config_map("next"));
    app.plan("init: [{action: mine, params: {text: '$(touch pwned)'}}, {action: apply, file: next}]");
    app.lifecycle("run init").succeeds().says(&format!("in test/{}/app with $(touch pwned)", app.namespace));
    assert!(app.exists("configmap/by-script") && !app.path("pwned").exists());

    app.kubectl("delete configmap/next").succeeds();
    app.lifecycle("run init").exits(1).says("already exists");
    assert!(!app.exists("configmap/next"));
}

#[test]
fn an_executable_action_that_hangs_is_stopped_at_its_timeout() {
    let app = Cluster::new();
    app.write_executable("actions/hang", "#!/bin/sh\nexec sleep 600\n")
        .plan("init: [{action: hang, params: {timeout: 1}}]");
    app.lifecycle("run init").exits(1).says("hang");
}

#[test]
fn an_action_of_manifests_runs_as_hooks_and_overrides_an_event() {
    let app = Cluster::new();
    let reader = job("reader", "echo read $key").container("envFrom", "[{configMapRef: {name: input}}]");
    app.write(
        "actions/post-install.yaml",
        format!("{reader}{}", config_map("input").annotate("helm.sh/hook-weight", "-1")),
    );
    app.plan("init: [{action: post-install}]").lifecycle("run init").succeeds().says("read value");
}

#[test]
fn update_and_restart_refuse_a_release_that_is_absent_or_deleted() {
    let app = Cluster::new();
    app.write("a.yaml", config_map("a")).plan(
        "init: &apply [{action: apply, file: a}], update: *apply, restart: *apply, delete: [{action: delete, file: a}]",
    );
    let both_are_refused = || {
        for phase in ["update", "restart"] {
            app.lifecycle(&format!("run {phase}")).exits(3).says("init");
        }
        assert!(!app.exists("configmap/a"));
    };
    both_are_refused();
    app.lifecycle("run init").succeeds();
    app.lifecycle("run delete --yes").succeeds();
    both_are_refused();
}

#[test]
fn a_plan_reports_an_object_that_no_step_names_any_more_and_leaves_it() {
    let app = Cluster::new();
    app.write("all.yaml", format!("{}{}", config_map("kept"), config_map("dropped")))
        .plan("init: [{action: apply, file: all}]");
    app.lifecycle("run init").succeeds();
    app.write("all.yaml", config_map("kept")).lifecycle("run init --yes").succeeds().says("configmap/dropped");
    assert!(app.exists("configmap/dropped"));
}
