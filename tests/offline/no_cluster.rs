//! Each way of having no cluster gets its own short message.

use std::net::TcpListener;

use crate::support::Sandbox;
use crate::support::manifests::config_map;

fn app() -> Sandbox {
    let app = Sandbox::new();
    app.write("a.yaml", config_map("a")).plan("init: [{action: apply, file: a}]");
    app
}

/// A kubeconfig for a port of our own on which nothing speaks.
fn pointing_at(listener: &TcpListener) -> String {
    let server = format!("https://{}", listener.local_addr().unwrap());
    format!(
        "current-context: staging
contexts: [{{name: staging, context: {{cluster: c, user: u}}}}]
clusters: [{{name: c, cluster: {{server: '{server}', insecure-skip-tls-verify: true}}}}]
users: [{{name: u, user: {{token: hunter2}}}}]"
    )
}

#[test]
fn no_kubeconfig_is_not_a_reason_to_guess() {
    app().lifecycle("run init").exits(2).says("KUBECONFIG").never_says("localhost");
    app().lifecycle("run init --kubeconfig absent").exits(2).says("absent");
}

#[test]
fn a_malformed_kubeconfig_is_not_quoted() {
    let app = app();
    app.write("config", "users: [{name: u, user: {token: hunter2}\n  oops: ]");
    app.lifecycle("run init --kubeconfig config").exits(2).says("kubeconfig").never_says("hunter2");
}

#[test]
fn an_unknown_context_is_corrected_and_not_replaced() {
    let (app, listener) = (app(), TcpListener::bind("127.0.0.1:0").unwrap());
    app.write("config", pointing_at(&listener));
    app.lifecycle("run init --kubeconfig config --context stagin").exits(2).says("did you mean `staging`");
}

#[test]
fn a_server_that_is_down_or_silent_is_named() {
    let (app, listener) = (app(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap().to_string();
    app.write("config", pointing_at(&listener));
    app.lifecycle("run init --kubeconfig config --request-timeout 1s").exits(1).says(&address).never_says("hunter2");
    drop(listener);
    app.lifecycle("run init --kubeconfig config").exits(1).says(&address).says("refused");
}
