//! In a stack's folder, a release's name means that member.

use super::{key, of_value};
use crate::support::manifests::config_map;
use crate::support::{Cluster, Fields};

/// The member `web` in `$NS-shop`, and a namesake in the context's namespace. Each has two revisions.
fn member_and_namesake() -> Cluster {
    let app = Cluster::new();
    app.on_cleanup("delete namespace $NS-shop --wait=false");
    app.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
        .write("web/templates/all.yaml", of_value("web"));
    for value in ["one", "two"] {
        app.lifecycle(&format!("run init -f web --set v={value}")).succeeds();
        let web = format!("{{path: web, create_namespace: true, values: [{{v: member-{value}}}]}}");
        app.write(
            "lifecycle.yaml",
            format!("name: shop\nreleases: {{web: {web}}}\nenvironments: {{prod: {{namespace: $NS-shop}}}}"),
        );
        app.lifecycle("run update -e prod").succeeds();
    }
    app
}

#[test]
fn every_command_acts_on_the_member_or_asks_for_the_environment() {
    let app = member_and_namesake();
    let commands = [
        "status web",
        "doctor web",
        "history web",
        "get values web",
        "logs web",
        "hooks list web",
        "hooks logs web",
        "hooks clean web",
        "hooks run test web",
        "unlock web",
        "diff --release web --revisions 1..1",
        "plan --release web",
        "run restart --release web",
        "rollback web",
    ];
    for command in commands {
        app.lifecycle(command).exits(2).says("-e");
        let run = app
            .lifecycle(&format!("{command} -e prod -v"))
            .succeeds()
            .says(&format!("/namespaces/{}-shop/", app.namespace));
        run.never_says(&format!("/namespaces/{}/", app.namespace));
    }
    assert_eq!([key(&app, "web"), key(&app, "web -n $NS-shop")], ["two", "member-one"]);
    app.lifecycle("run delete --release web -e prod --yes").succeeds();
    assert!(app.exists("configmap/web") && !app.exists("configmap/web -n $NS-shop"));
    assert_eq!(app.lifecycle("list -e prod -o json").succeeds().json()[0].text("status"), "uninstalled");
}

#[test]
fn a_namespace_or_helms_command_line_leads_outside_the_stack_and_a_broken_file_does_not() {
    let app = member_and_namesake();
    app.lifecycle("rollback web -n $NS").succeeds();
    assert_eq!(key(&app, "web"), "one");
    app.lifecycle("helm rollback web 2").succeeds();
    app.lifecycle("history wbe -e prod").exits(2).says("has no release `wbe`");
    app.edit("lifecycle.yaml", "create_namespace", "create_namespase").lifecycle("rollback web").exits(2).says("-n");
    assert_eq!([key(&app, "web"), key(&app, "web -n $NS-shop")], ["two", "member-two"]);
}

#[test]
fn no_command_writes_to_a_member_that_the_environment_disables() {
    let app = Cluster::new();
    let environments = "{prod: {}, preview: {releases: {op: {enabled: false}}}}";
    app.write("lifecycle.yaml", format!("name: s\nreleases: {{op: {{path: op.yaml}}}}\nenvironments: {environments}"));
    app.write("op.yaml", config_map("op")).lifecycle("run init -e prod").succeeds();
    for command in [
        "run delete --release op --yes",
        "run init --release op",
        "diff delete --release op --save review.json",
        "rollback op 1",
        "unlock op",
        "hooks run test op",
        "hooks clean op",
        "doctor op --fix failed-hook",
    ] {
        app.lifecycle(&format!("{command} -e preview")).exits(3).says("op is disabled");
    }
    app.lifecycle("history op -e preview").succeeds();
    assert!(app.exists("configmap/op"));
}

#[test]
fn naming_a_member_with_release_points_to_only() {
    let app = Cluster::new();
    app.write("lifecycle.yaml", "{name: s, releases: {db: {path: db.yaml}}, environments: {dev: {}}}");
    app.write("db.yaml", config_map("db"));
    app.lifecycle("run init --release db -e dev").exits(3).says("`run init --only db -e dev` installs it");
    app.lifecycle("run init --only db -e dev").succeeds().never_says("stored release");
    for command in ["diff", "run init", "run update"] {
        app.lifecycle(&format!("{command} --release db -e dev")).succeeds().says("stored release db; `--only db`");
    }
    app.lifecycle("run delete --release db -e dev --yes").succeeds().never_says("--only");
}
