//! What Helm is given, what it says, and its environment variables.

use super::{showing, shown};
use crate::support::manifests::config_map;
use crate::support::{Cluster, eventually};

const SECRET: &str = "Zq8hunter2value";

#[test]
fn helms_warnings_are_passed_on_when_it_succeeds() {
    let app = Cluster::new();
    app.chart(config_map("main")).write("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0, deprecated: true}");
    app.write("values.yaml", "db: none");
    for (helm, command) in [("helm", "run init"), ("helm3", "run update"), ("helm3", "plan")] {
        let run = app.lifecycle(&format!("{command} --set db.login={SECRET}")).env("HELM_BIN", helm).succeeds();
        run.says("chart is deprecated").says("table").never_says(SECRET).never_says("level=");
    }
}

#[test]
fn an_error_of_helms_holds_no_value() {
    let app = Cluster::new();
    let templates = [
        showing("*{{ .Values.login }}"),
        showing("{{ fail (printf \"bad %q, %s\" .Values.login (b64enc .Values.login)) }}"),
        showing("{ {{ .Values.login | printf \"{%s}\" }}: 1}"),
    ];
    for template in templates {
        app.chart(template).write("file.yaml", format!("login: {SECRET}"));
        for (helm, flags) in [("helm", "--values file.yaml"), ("helm3", &format!("--set login={SECRET}"))] {
            let run = app.lifecycle(&format!("run init {flags}")).env("HELM_BIN", helm).env("HELM_DEBUG", "1");
            run.exits(2).says("all.yaml").never_says("hunter2").never_says("WnE4aHVu");
        }
    }
}

#[test]
fn no_value_of_a_file_or_of_an_earlier_run_is_on_helms_command_line() {
    let app = Cluster::new();
    app.chart(showing("'{{ .Values.a }} {{ index .Values.b 0 }} {{ .Values.password }}'"));
    app.write_executable("spy", "#!/bin/sh\necho \"$@\" >>arguments\nexec helm \"$@\"\n")
        .write(".helmignore", "arguments");
    app.write("../file.yaml", format!("{{a: {SECRET}, b: [{SECRET}], password: '73914265'}}"));
    for command in ["run init --values ../file.yaml", "run update", "helm upgrade app . --reuse-values"] {
        app.lifecycle(command).env("HELM_BIN", app.path("spy")).succeeds();
        assert_eq!(shown(&app), format!("{SECRET} {SECRET} 73914265"));
    }
    let arguments = app.read("arguments");
    assert!(
        arguments.contains("upgrade") && !arguments.contains(SECRET) && !arguments.contains("73914265"),
        "{arguments}"
    );
}

#[test]
fn no_temporary_file_outlives_a_signal() {
    let app = Cluster::new();
    app.chart(config_map("main"));
    app.write_executable("slow", "#!/bin/sh\ntouch started\nwhile [ -e started ]; do sleep 0.1; done\n");
    for signal in ["INT", "TERM", "HUP", "KILL"] {
        let mut run =
            app.lifecycle(&format!("run init --set password={SECRET}")).env("HELM_BIN", app.path("slow")).spawn();
        eventually("helm starts", || app.path("started").exists());
        app.program("grep", "-rE 'hunter2|current-context' ../tmp").exits(1);
        run.signal(signal).finish();
        std::fs::remove_file(app.path("started")).unwrap();
        if signal == "KILL" {
            app.lifecycle("plan").succeeds();
        }
        assert_eq!(app.program("ls", "-A ../tmp").succeeds().stdout, "", "after {signal}");
    }
}

#[test]
fn a_variable_that_changes_what_is_stored_is_honoured_or_refused() {
    let app = Cluster::new();
    app.chart(config_map("main"));
    for (name, value) in [("HELM_DRIVER", "sql"), ("HELM_DRIVER", "memory"), ("HELM_MAX_HISTORY", "many")] {
        app.lifecycle("run init").env(name, value).exits(2).says(name);
    }
    assert!(!app.exists("configmap/main"));
    app.lifecycle("plan").env("HELM_DRIVER", "sql").succeeds();
    for (command, kept) in [("init", 1), ("update", 2), ("update", 2), ("update --history-max 3", 3)] {
        app.lifecycle(&format!("run {command}")).env("HELM_MAX_HISTORY", "2").succeeds();
        assert_eq!(app.names("secrets -l owner=helm").len(), kept);
    }
}

#[test]
fn a_variable_that_points_helm_elsewhere_draws_a_warning_and_moves_nothing() {
    let app = Cluster::new();
    app.chart(showing("{{ .Release.Namespace }}"));
    let run = app.lifecycle("run init").env("HELM_NAMESPACE", "other").env("HELM_KUBECONTEXT", "other");
    let run = run.env("HELM_KUBETOKEN", SECRET).succeeds();
    run.says("HELM_NAMESPACE=other").says("HELM_KUBECONTEXT=other").says("HELM_KUBETOKEN").never_says(SECRET);
    assert_eq!(shown(&app), app.namespace);
    app.lifecycle("list")
        .env("HELM_NAMESPACE", &app.namespace)
        .env("HELM_KUBECONTEXT", "test")
        .succeeds()
        .never_says("HELM");
}
