//! Connecting as kubectl does.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::support::Cluster;
use crate::support::manifests::{config_map, deployment, job, service};

fn app() -> Cluster {
    let app = Cluster::new();
    app.write("all.yaml", config_map("settings")).plan("init: [{action: apply, file: all}]");
    app
}

/// Writes the kubeconfig `custom`, whose user is this one.
fn log_in_with(app: &Cluster, user: Value) {
    let mut config = app.kubeconfig();
    config["users"][0]["user"] = user;
    app.write("custom", config);
}

/// The token of a ServiceAccount with the `edit` role.
fn editor_token(app: &Cluster) -> String {
    app.kubectl("create rolebinding robot --clusterrole edit --serviceaccount $NS:default").succeeds();
    app.kubectl("create token default").succeeds().stdout.trim().to_owned()
}

#[test]
fn kubeconfig_files_merge_and_the_first_to_speak_wins() {
    let app = app();
    let mut full = app.kubeconfig();
    let mut context = full["contexts"][0].clone();
    context["name"] = "mine".into();
    full["contexts"][0]["context"]["namespace"] = format!("{}-absent", app.namespace).into();
    app.write("first", json!({"current-context": "mine", "contexts": [context]}))
        .write("second", full)
        .write("empty", "");
    app.lifecycle("run init").env("KUBECONFIG", "missing:empty:first:second").succeeds().says("mine");
    assert!(app.exists("configmap/settings"));
}

#[test]
fn flags_choose_the_context_and_the_namespace() {
    let (app, other) = (app(), Cluster::new());
    let mut config = app.kubeconfig();
    config["current-context"] = "".into();
    app.write("custom", config);
    app.lifecycle("run init --kubeconfig custom").exits(2).says("--context");
    app.lifecycle("--kubeconfig custom --context test run init -n").arg(&other.namespace).succeeds();
    assert!(other.exists("configmap/settings") && !app.exists("configmap/settings"));
}

#[test]
fn a_credential_helper_runs_once_and_its_token_is_never_shown() {
    let app = app();
    let token = editor_token(&app);
    let reply =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}});
    let helper = |script: &str| {
        app.write("reply", &reply).write_executable("helper", &format!("#!/bin/sh\n{script}\n"));
        let exec = json!({"apiVersion": reply["apiVersion"], "command": "./helper", "interactiveMode": "Never"});
        log_in_with(&app, json!({"exec": exec}));
        app.lifecycle("run init --kubeconfig custom")
    };
    helper("echo run >>runs; cat reply").succeeds().never_says(&token);
    assert_eq!(app.read("runs"), "run\n");
    helper("cat reply; echo session expired >&2; exit 1")
        .exits(1)
        .says("session expired")
        .says("log in")
        .never_says(&token);
}

#[test]
fn a_login_that_the_server_refuses_is_reported_with_no_fallback() {
    let app = app();
    log_in_with(&app, json!({"token": "expired-long-ago"}));
    app.lifecycle("run init --kubeconfig custom").exits(1).says("log in").never_says("expired-long-ago");
    assert!(!app.exists("configmap/settings"));
    app.lifecycle("run init --kubeconfig custom --token").arg(editor_token(&app)).succeeds();
}

#[test]
fn the_edit_role_in_one_namespace_is_enough() {
    let app = Cluster::new();
    app.grant("dev", "edit");
    app.write("all.yaml", format!("{}{}", deployment("web"), service("web")))
        .write("job.yaml", job("once", "echo job $((6*7))"));
    app.plan(
        "init: [{action: apply, file: all}, {action: wait-ready}, {action: run-job, file: job},
                {action: exec, params: {resources: service/web, command: [expr, '7', '*', '11111']}}],
         delete: [{action: delete, file: all}, {action: delete, file: job}]",
    );
    app.lifecycle("run init --as nobody").exits(3).says("nobody");
    app.lifecycle("run init --as dev").succeeds().says("job 42").says("77777");
    app.lifecycle("run delete --yes --as dev").succeeds();
    assert_eq!(app.names("deployments,services,jobs,pods"), [""; 0]);
}

#[test]
fn the_kubeconfigs_proxy_carries_the_requests() {
    let app = app();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut config = app.kubeconfig();
    config["clusters"][0]["cluster"]["proxy-url"] = format!("http://{}", proxy.local_addr().unwrap()).into();
    let server = app.server().trim_start_matches("https://").to_owned();
    let (sender, requests) = mpsc::channel();
    let upstream = server.clone();
    std::thread::spawn(move || {
        proxy.incoming().flatten().try_for_each(|client| sender.send(tunnel(client, &upstream)))
    });
    app.write("custom", config).lifecycle("run init --kubeconfig custom").succeeds();
    assert!(requests.try_recv().unwrap().starts_with(&format!("CONNECT {server}")));
}

/// Answers one CONNECT request by joining the client to `server`, and returns the request's first line.
fn tunnel(mut client: TcpStream, server: &str) -> String {
    let head: Vec<_> =
        BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let upstream = TcpStream::connect(server).unwrap();
    _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
    for (mut from, mut to) in [(client.try_clone().unwrap(), upstream.try_clone().unwrap()), (upstream, client)] {
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    }
    head.into_iter().next().unwrap_or_default()
}

#[test]
fn a_certificate_for_another_name_is_not_trusted() {
    let app = app();
    app.lifecycle("run init --tls-server-name other.example").exits(1).says("certificate");
    assert!(!app.exists("configmap/settings"));
}

#[test]
fn a_warning_from_the_server_is_shown_once() {
    let app = app();
    app.write(
        "all.yaml",
        deployment("web").set("spec.replicas", "0").pod("nodeSelector", "{beta.kubernetes.io/os: linux}"),
    );
    let run = app.lifecycle("run init").succeeds();
    assert_eq!(run.stderr.matches("deprecated since").count(), 1, "{run}");
}
