//! `kubectl lifecycle helm` beside Helm itself.

use serde_json::{Value, json};

use crate::support::manifests::{MISSING_IMAGE, config_map, deployment, job};
use crate::support::{Cluster, Fields};

const SETTINGS: &str = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {values: {{ toJson .Values | quote }}, kinds: {{ printf \"%T\" .Values.typed | quote }}, post: plain}\n";

fn chart() -> Cluster {
    let app = Cluster::new();
    let extra = format!("{{{{ if .Values.extra }}}}\n{}{{{{ end }}}}\n", config_map("extra"));
    let broken =
        format!("{{{{ if .Values.broken }}}}\n{}{{{{ end }}}}\n", deployment("web").container("image", MISSING_IMAGE));
    app.chart(format!("{SETTINGS}{extra}{broken}{}", job("check", "true").hook("test", 0, "hook-succeeded")));
    app.write("values.yaml", "kept: default")
        .write("../a.yaml", "{a: 1, b: {c: a}}")
        .write("../b.yaml", "{b: {d: b}}")
        .write("../note.txt", "two\nlines\n");
    app
}

/// What a user could tell the two apart by.
fn state(app: &Cluster, has_succeeded: bool) -> Value {
    let history = app.helm3("history app -o json").run().stdout;
    let history: Vec<_> = serde_json::from_str::<Vec<Value>>(&history)
        .unwrap_or_default()
        .iter()
        .map(|row| json!([row["revision"], row["status"]]))
        .collect();
    let objects: Vec<_> = app
        .list("configmaps,deployments")
        .iter()
        .filter(|one| one.name() != "kube-root-ca.crt" && !one.is_terminating())
        .map(|one| json!([one.name(), one.at("data")]))
        .collect();
    json!({"succeeded": has_succeeded, "history": history, "objects": objects, "values": app.helm3("get values app -o json").run().stdout})
}

fn same_as(helm: &str, lines: &[&str], prepare: impl Fn(&Cluster)) {
    let run = |is_ours: bool| {
        let app = chart();
        prepare(&app);
        let one = |line: &&str| {
            let outcome = if is_ours {
                app.lifecycle(&format!("helm {line} --yes")).run()
            } else {
                app.program(helm, line).run()
            };
            (state(&app, outcome.code == Some(0)), outcome)
        };
        lines.iter().map(one).collect::<Vec<_>>()
    };
    for ((theirs, by_helm), (ours, by_us)) in run(false).into_iter().zip(run(true)) {
        assert_eq!(ours, theirs, "\n{by_helm}\n{by_us}");
    }
}

#[test]
fn values_and_history_are_those_of_helm_3() {
    let lines = [
        "upgrade app .",
        "upgrade --install app . -f ../a.yaml,../b.yaml --set n=20240131,extra=true --set-file note=../note.txt",
        "install app .",
        "upgrade app .",
        r#"upgrade app . --set-json 'list=[1,{"a":null}],typed=3' --set-literal 'raw=a,b={c}' --set-string s=1"#,
        "upgrade app . --reset-then-reuse-values --set more=1 --description hello",
        "upgrade app . --reset-values --history-max 4",
        "rollback app",
        "rollback app 99",
        "uninstall app --keep-history",
        "install app .",
        "install app . --replace --set typed=2",
        "uninstall app",
        "uninstall app",
        "uninstall app --ignore-not-found",
    ];
    same_as("helm3", &lines, |_| {});
}

#[test]
fn failures_end_as_they_do_in_helm_4() {
    let lines = [
        "install app . --set broken=true --rollback-on-failure --timeout 6s",
        "install app . --dry-run",
        "install app . --wait",
        "upgrade app . --set broken=true,extra=true --rollback-on-failure --timeout 6s",
        "test app",
        "upgrade app . --set broken=true",
    ];
    same_as("helm", &lines, |_| {});
}

#[test]
fn every_flag_of_both_helms_is_honoured_or_refused_by_name() {
    let app = Cluster::new();
    for verb in ["install", "upgrade", "uninstall", "rollback", "test"] {
        let ours = app.lifecycle(&format!("helm {verb} --help")).succeeds().stdout;
        let flags = |help: &str| -> Vec<String> {
            let lines = help.lines().skip_while(|line| !line.ends_with("Flags:") && !line.ends_with("Options:"));
            let named = lines.filter(|line| line.starts_with("  -") || line.starts_with("      --"));
            named
                .flat_map(|line| {
                    line.split([' ', ',', '[']).filter(|word| !word.is_empty()).take_while(|word| word.starts_with('-'))
                })
                .map(str::to_owned)
                .collect()
        };
        for helm in ["helm", "helm3"] {
            let theirs = flags(&app.program(helm, &format!("{verb} --help")).succeeds().stdout);
            assert!(theirs.len() > 15);
            assert_eq!(
                Vec::from_iter(theirs.iter().filter(|flag| !flags(&ours).contains(flag))),
                [""; 0],
                "{helm} {verb}"
            );
        }
    }
    app.lifecycle("helm upgrade app . --force").exits(2).says("Helm's --force is not supported");
    app.lifecycle("helm uninstall app --cascade orphan").exits(2).says("--cascade=orphan");
    app.lifecycle("helm uninstall app --context test").exits(2);
    app.lifecycle("--context test helm uninstall app").exits(2).says("--kube-context");
}

#[test]
fn a_deletion_needs_yes_and_no_value_is_printed() {
    let app = chart();
    let installed =
        app.lifecycle("helm install app . --set password=correct-horse -l team=shop --description first").succeeds();
    installed.says("kubectl lifecycle run init --release=app").never_says("correct-horse");
    app.helm("list --selector team=shop").succeeds().says("app");
    app.helm("history app").succeeds().says("first");
    app.lifecycle("helm uninstall app").exits(3).says("--yes");
    app.lifecycle("helm uninstall app --yes").env("HELM_NAMESPACE", "default").exits(1).says("namespace default");
}

#[test]
fn a_post_renderer_and_dependencies_work_as_in_helm() {
    let app = chart();
    app.write("../library/Chart.yaml", "{apiVersion: v2, name: library, version: 1.0.0}")
        .write("../library/templates/a.yaml", config_map("of-dependency"));
    app.write("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: library, version: 1.0.0, repository: 'file://../library'}]}");
    app.write_executable("../bin/helm", "#!/bin/sh\nexec helm3 \"$@\"")
        .write_executable("../post", "#!/bin/sh\nexec sed \"s/plain/$1/\"");
    let line = "kubectl-lifecycle helm install app . --dependency-update --post-renderer ../post --post-renderer-args rendered";
    app.program("sh", "-c").arg(format!("PATH=$PWD/../bin:$PATH exec {line}")).succeeds();
    assert_eq!(app.get("configmap/settings").text("data.post"), "rendered");
    assert!(app.exists("configmap/of-dependency"));
    app.lifecycle("run update --post-renderer ../post --post-renderer-args again").succeeds();
    assert_eq!(app.get("configmap/settings").text("data.post"), "again");
    app.lifecycle("plan --post-renderer ../post").succeeds();
}

#[test]
fn a_chart_comes_from_a_repository_or_a_registry_with_credentials() {
    let app = chart();
    for version in ["1.0.0", "1.1.0"] {
        app.helm(&format!("package . --version {version} --destination ../charts")).succeeds();
    }
    let mut server = app
        .program(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/charts"), "../charts ann correct-horse")
        .spawn();
    let address = format!("127.0.0.1:{}", server.expect("\n").so_far().stdout.trim());
    app.helm(&format!("repo index ../charts --url http://{address}")).succeeds();
    let (login, deployed) = ("--username ann --password correct-horse", || {
        app.helm("list -o json").succeeds().json()[0].text("chart").to_owned()
    });
    app.lifecycle(&format!("helm install app app --repo http://{address}")).exits(2).says("401");
    app.lifecycle(&format!("helm install app app --repo http://{address} --version 1.0.0 {login}"))
        .succeeds()
        .never_says("correct-horse");
    assert_eq!(deployed(), "app-1.0.0");
    app.lifecycle(&format!("helm upgrade app oci://{address}/team/app --version 1.1.0 --plain-http {login}"))
        .succeeds();
    assert_eq!(deployed(), "app-1.1.0");
}
