//! What changes while the question stands is not done on the strength of the answer.

use super::key;
use crate::support::manifests::{config_map, widget_crd};
use crate::support::{Cluster, Outcome};

fn answer_after(app: &Cluster, command: &str, meanwhile: impl FnOnce()) -> Outcome {
    let mut terminal = app.lifecycle(command).in_terminal();
    terminal.expect("Go ahead? [y/N]");
    meanwhile();
    terminal.press("y\r").finish()
}

#[test]
fn a_step_or_a_write_that_was_not_shown_does_not_run_alone_or_in_a_stack() {
    for (command, confirm, reason) in [
        ("run update -f plan", "confirm: This wipes it.,", "needs your agreement: This wipes it."),
        ("run update -f plan", "", "would now also change configmap/seed"),
        ("run update -f stack.yaml", "confirm: This wipes it.,", "needs your agreement: This wipes it."),
    ] {
        let app = Cluster::new();
        for name in ["old", "seed", "wipe"] {
            app.write(&format!("plan/{name}.yaml"), config_map(name));
        }
        let seed = format!(
            "{{action: apply, file: seed, skip_if_exists: true, {confirm} post: [{{action: apply, file: wipe}}]}}"
        );
        let init = "[{action: apply, file: old}, {action: apply, file: seed}]";
        app.write(
            "plan/lifecycle.yaml",
            format!("manifest_plan: {{init: {init}, update: [{{action: delete, file: old}}, {seed}]}}"),
        );
        app.write("stack.yaml", "{name: s, releases: {plan: {path: plan, values: [{changed: true}]}}}");
        app.lifecycle("run init -f plan").succeeds();
        answer_after(&app, command, || _ = app.kubectl("delete configmap/seed").succeeds()).exited(3).says(reason);
        assert_eq!(app.names("configmaps"), ["kube-root-ca.crt", "old"]);
    }
}

#[test]
fn a_chart_that_is_edited_meanwhile_is_not_applied_as_edited() {
    let app = Cluster::new();
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    app.chart(format!("{}{}", config_map("main"), config_map("dropped"))).lifecycle("run init").succeeds();
    app.chart(config_map("main")).write("crds/widgets.yaml", widget_crd());
    let edit = || _ = app.chart(config_map("main").set("data.key", "edited"));
    answer_after(&app, "run update", edit).exited(1).says("the source or its values have changed since the preview");
    assert_eq!(key(&app, "main"), "value");
}

#[test]
fn a_member_with_needs_follows_its_lookup_but_leaves_an_object_that_changed_meanwhile() {
    let looked_up = "'{{ dig `data` `key` `` (lookup `v1` `ConfigMap` .Release.Namespace `first`) }}'";
    for (value, meanwhile) in [
        ("value", Some("delete configmap/same")),
        (looked_up, Some(r#"patch configmap/same -p '{"data": {"key": "edited"}}'"#)),
        (looked_up, None),
    ] {
        let app = Cluster::new();
        app.write("b/Chart.yaml", "{apiVersion: v2, name: b, version: 1.0.0}");
        app.write("lifecycle.yaml", "{name: s, releases: {a: {path: a.yaml}, b: {path: b, needs: [a]}}}");
        let same = config_map("same").set("data.key", value);
        app.write("a.yaml", config_map("first")).write("b/templates/all.yaml", format!("{same}{}", config_map("old")));
        app.lifecycle("run init").succeeds();
        app.write("a.yaml", config_map("first").set("data.key", "new")).write("b/templates/all.yaml", same);
        let run = answer_after(&app, "run update --force-conflicts", || {
            meanwhile.inspect(|command| _ = app.kubectl(command).succeeds());
        });
        if meanwhile.is_some() {
            run.exited(1).says("would now also change configmap/same");
            assert!(app.exists("configmap/old"));
        } else {
            run.exited(0);
            assert_eq!(key(&app, "same"), "new");
        }
    }
}

#[test]
fn a_change_by_helm_meanwhile_is_refused_with_no_word_of_a_lock() {
    let app = Cluster::new();
    app.chart(config_map("main")).lifecycle("run init").succeeds();
    let run = answer_after(&app, "run delete", || _ = app.helm("upgrade app .").succeeds());
    run.exited(3).says("another client has changed the release app").never_says("held the lock");
}
