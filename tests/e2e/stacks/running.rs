//! Converging: order, failures, what counts as unchanged, environments and contexts.

use super::{add_context, chart, of_config_maps, results, stack};
use crate::support::manifests::config_map;
use crate::support::{Cluster, Fields};

#[test]
fn a_failure_stops_what_needs_it_and_the_same_command_carries_on() {
    let rest = "  db: {path: db}\n  app: {path: app.yaml, needs: [db]}\n  web: {path: web.yaml, needs: [app]}\n  docs: {path: docs.yaml}";
    let app = of_config_maps(&["app", "web", "docs"], rest);
    app.write("db/lifecycle.yaml", "manifest_plan: {init: [{action: check}]}")
        .write_executable("db/actions/check", "#!/bin/sh\nexit 1");
    app.lifecycle("run init --only app").exits(3).says("app needs db, which is not deployed");
    let failed = app.lifecycle("run init -o json").exits(1).says("carry on with: kubectl lifecycle run init");
    assert_eq!(results(failed), "db:failed:1 docs:changed:1 app:not-started:null web:not-started:null");

    app.write_executable("db/actions/check", "#!/bin/sh\ntrue");
    let run = app.lifecycle("run update --parallel 1 -o json").succeeds();
    let events = run.json_lines();
    assert!(
        events.iter().all(|event| event.text("event").starts_with("stack-") || event["release"].is_string()),
        "{run}"
    );
    assert_eq!(results(run), "db:changed:2 docs:left-alone:1 app:changed:1 web:changed:1");
}

#[test]
fn only_the_release_that_fails_is_rolled_back_and_it_stays_in_its_stack() {
    let app = of_config_maps(&["a", "b"], "  a: {path: a.yaml}\n  b: {path: b.yaml, needs: [a], timeout: 1s}");
    app.lifecycle("run init").succeeds();
    let changed = |name| config_map(name).set("data.key", "new");
    app.write("a.yaml", changed("a"));
    app.write("b.yaml", changed("b").annotate("kubectl-lifecycle.dev/ready-when", "condition=Never"));
    let run = app.lifecycle("run update --rollback-on-failure -o json").exits(1).says("rolled back to revision 1");
    assert_eq!(results(run), "a:changed:2 b:failed:3");
    assert_eq!(
        ["a", "b"].map(|name| app.get(&format!("configmap/{name}")).text("data.key").to_owned()),
        ["new", "value"]
    );
    app.lifecycle("run delete --release a --yes").exits(3).says("a is needed by b");
}

#[test]
fn releases_run_at_the_same_time_and_an_interrupted_stack_resumes() {
    let app =
        of_config_maps(&["last"], "  a: {path: plan}\n  b: {path: plan}\n  last: {path: last.yaml, needs: [a, b]}");
    app.write("plan/lifecycle.yaml", "manifest_plan: {init: [{action: count}, {action: gate}]}");
    app.write_executable("plan/actions/count", "#!/bin/sh\necho x >>\"$HOME/count\"");
    app.write_executable(
        "plan/actions/gate",
        "#!/bin/sh\necho waiting\nuntil [ -e \"$HOME/open\" ]; do sleep 0.1; done",
    );
    let mut run = app.lifecycle("run init").spawn();
    run.expect("a |     gate | waiting").expect("b |     gate | waiting").signal("INT");
    run.finish().exited(130).says_in_order(&["interrupted", "last", "not started"]);

    app.write("../home/open", "");
    assert_eq!(results(app.lifecycle("run init -o json").succeeds()), "a:changed:1 b:changed:1 last:changed:1");
    assert_eq!(app.read("../home/count"), "x\nx\n");
}

#[test]
fn the_file_is_the_whole_truth_and_only_a_real_difference_adds_a_revision() {
    let app = Cluster::new();
    let data = "{a: '{{ .Values.a }}', b: '{{ .Values.b }}', random: '{{ randAlphaNum 9 }}'}";
    chart(&app, "web", config_map("web").set("data", data));
    app.write("one.yaml", "{a: file, b: file}");
    stack(
        &app,
        "  web: {path: web, values: [{a: first}, one.yaml]}\nenvironments: {prod: {releases: {web: {values: [{b: prod}]}}}, dev: {}}",
    );
    let run = || results(app.lifecycle("run update -e prod -o json").succeeds());
    let values = || ["a", "b"].map(|key| app.get("configmap/web").at("data").text(key).to_owned());
    assert_eq!((run(), values()), ("web:changed:1".into(), ["file".into(), "prod".into()]));
    let no_helm = app.lifecycle("run init -e prod -o json").env("HELM_BIN", "/nowhere").succeeds();
    assert_eq!(results(no_helm), "web:left-alone:1");

    app.lifecycle("run update -f web --set a=by-hand").succeeds();
    assert_eq!((run(), values()), ("web:changed:3".into(), ["file".into(), "prod".into()]));
    app.kubectl("delete configmap/web").succeeds();
    app.edit("lifecycle.yaml", "{a: first}, one.yaml", "");
    assert_eq!((run(), values()), ("web:changed:4".into(), ["".into(), "prod".into()]));
    app.kubectl("delete configmap/web").succeeds();
    assert_eq!(run(), "web:changed:5");

    app.helm("upgrade web ./web --reuse-values").succeeds();
    let record = app.get("secret/sh.helm.release.v1.web.v6");
    assert_eq!(
        ["name", "environment"].map(|key| record.label(&format!("stack.kubectl-lifecycle.dev/{key}"))),
        [Some("shop"), Some("prod")]
    );
}

#[test]
fn a_release_of_helms_joins_with_no_revision_and_another_stack_cannot_take_it() {
    let app = Cluster::new();
    chart(&app, "web", config_map("web"));
    app.helm("install web ./web").succeeds();
    stack(&app, "  web: {path: web}");
    assert_eq!(results(app.lifecycle("run update -o json").succeeds()), "web:left-alone:1");
    app.write("other.yaml", "{name: other, releases: {web: {path: web, values: [{a: 1}]}}}");
    app.lifecycle("run update -f other.yaml").exits(3).says("web belongs to the stack shop");
    app.lifecycle("run delete -f other.yaml --yes").succeeds().says("it belongs to the stack shop");
    assert!(app.exists("configmap/web"));
}

#[test]
fn another_phase_runs_on_the_releases_that_have_it() {
    let app = of_config_maps(&["web"], "  db: {path: db}\n  web: {path: web.yaml}");
    let plan = "{phases: {backup: {args: {to: {}}}}, manifest_plan: {init: [], backup: [{action: say, name: 'save to {{ args.to }}'}]}}";
    app.write("db/lifecycle.yaml", plan).write_executable("db/actions/say", "#!/bin/sh\ntrue");
    app.lifecycle("run init").succeeds();
    app.lifecycle("run backup --arg to=tape").succeeds().says("save to tape").says("no phase `backup`");
    app.lifecycle("run backup").exits(2).says("needs the argument `to`");
    app.lifecycle("run backup --arg to=a --arg too=b").exits(2).says("no release has an argument `too`");
    app.lifecycle("run test").succeeds().says("`test` has nothing to do");
    app.lifecycle("run bakup").exits(2).says("did you mean `backup`?");
}

#[test]
fn releases_in_two_contexts_share_one_question_and_are_pruned_where_they_are() {
    let far = "\n  far: {path: far.yaml, context: other, create_namespace: true, needs: [near]}";
    let app = of_config_maps(&["near", "far"], &format!("  near: {{path: near.yaml}}{far}"));
    add_context(&app);
    app.lifecycle("run init").succeeds();
    assert!(app.exists("configmap/far -n $NS-other"));
    app.lifecycle("run update --prune").succeeds().never_says("prune");
    app.lifecycle("status").succeeds().says_in_order(&["CONTEXT", "near", "test", "far", "other", "healthy"]);
    app.lifecycle("doctor").succeeds().says("near is healthy").says("far is healthy");

    app.lifecycle("").in_terminal().expect("STACK").expect("shop").press("q").finish().exited(0);
    app.lifecycle("status --watch -o json").spawn().expect(r#""healthy":true"#);

    let mut delete = app.lifecycle("run delete").in_terminal();
    delete.expect("On context other").expect("On context test").expect("Go ahead? [y/N]").press("n\r");
    delete.finish().exited(3);

    app.edit("lifecycle.yaml", far, "");
    app.lifecycle("run update").succeeds().says("far has left the stack file");
    app.lifecycle("run update --prune --yes").succeeds();
    assert!(!app.exists("configmap/far -n $NS-other") && app.exists("configmap/near"));
}

#[test]
fn the_edit_role_in_one_namespace_is_enough() {
    let app = of_config_maps(&["a", "b"], "  a: {path: a.yaml}\n  b: {path: b.yaml, needs: [a]}");
    app.grant("dev", "edit");
    app.lifecycle("run init --as dev").succeeds();
    stack(&app, "  a: {path: a.yaml}");
    app.lifecycle("run update --prune --yes --as dev").succeeds();
    assert_eq!(app.names("configmaps"), ["a", "kube-root-ca.crt"]);
}
