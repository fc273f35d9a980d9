//! The credential that is sent is the one that kubectl sends.

use serde_json::{Value, json};

use super::{Lab, P256, login, token};
use crate::support::{Cluster, Fields, Sandbox};

const API: &str = "client.authentication.k8s.io/v1";

/// A helper that prints this token, and adds a line to the file `runs`.
fn helper(app: &Sandbox, token: &str) -> Value {
    let reply = json!({"apiVersion": API, "kind": "ExecCredential", "status": {"token": token}});
    let script = format!("#!/bin/sh\necho run >>'{}'\necho '{reply}'\n", app.path("runs").display());
    app.write("runs", "").write_executable("helper", &script);
    json!({"apiVersion": API, "command": "./helper", "interactiveMode": "Never"})
}

#[test]
fn of_several_credentials_the_same_one_wins() {
    let lab = Lab::new();
    lab.certificate("client", "ca", P256, "extendedKeyUsage=clientAuth", "");
    let mut mock = lab.mock("--tls server --client-ca ca.crt");
    let exec = helper(lab.write("token", "from-file\n"), "from-helper");
    let cases = [
        (json!({"exec": exec, "client-certificate": "client.crt", "client-key": "client.key"}), "", None),
        (json!({"exec": exec, "token": "plain"}), "", Some("Bearer plain")),
        (json!({"exec": exec}), "--token given", Some("Bearer given")),
        (json!({"exec": exec}), "--username me --password pw", Some("Basic bWU6cHc=")),
        (json!({"tokenFile": "token"}), "", Some("Bearer from-file")),
        (json!({"tokenFile": "token", "token": "plain"}), "", Some("Bearer from-file")),
        (json!({"tokenFile": "absent", "token": "plain"}), "", Some("Bearer plain")),
        (
            json!({"token": "t", "as": "é", "as-user-extra": {"a.b/c": ["1", "2"]}}),
            "--as-group x --as-uid 7",
            Some("Bearer t"),
        ),
    ];
    for (user, flags, expected) in cases {
        assert_eq!(login(&lab.configure(mock.trusting("ca"), user).both_connect(&mut mock, flags)), expected);
    }
    assert_eq!(lab.read("runs"), "");
}

#[test]
fn no_credential_goes_over_plain_http() {
    let lab = Lab::new();
    let mut mock = lab.mock("");
    for (scheme, user) in [("http://", token()), ("", token()), ("http://", json!({"exec": helper(&lab, "t")}))] {
        let cluster = json!({"server": format!("{scheme}127.0.0.1:{}", mock.port), "certificate-authority": "ca.crt"});
        assert_eq!(login(&lab.configure(cluster, user).both_connect(&mut mock, "--as me")), None);
    }
}

fn log_in_by_oidc(lab: &Lab, mock: &super::Mock) {
    let config = json!({
        "idp-issuer-url": mock.url(), "idp-certificate-authority": "ca.crt", "client-id": "cli", "refresh-token": "refresh-0",
    });
    lab.configure(mock.trusting("ca"), json!({"auth-provider": {"name": "oidc", "config": config}}));
}

#[test]
fn refreshed_oidc_tokens_are_saved_so_that_we_and_kubectl_can_take_turns() {
    let lab = Lab::new();
    let mut mock = lab.mock("--tls server --token-seconds 1");
    log_in_by_oidc(&lab, &mock);
    for client in [lab.ours(""), lab.kubectl(""), lab.ours("")] {
        client.succeeds().never_says("refresh-");
        assert!(login(&mock.requests().pop().unwrap()).unwrap().contains(".id-"));
    }
    log_in_by_oidc(&lab, &mock);
    lab.ours("").exits(1).says("invalid_grant").says("log in again").never_says("refresh-0");
}

#[test]
fn runs_at_the_same_time_spend_a_refresh_token_once() {
    let lab = Lab::new();
    let mut mock = lab.mock("--tls server");
    log_in_by_oidc(&lab, &mock);
    for mut run in [(); 3].map(|()| lab.ours("").spawn()) {
        run.finish().exited(0);
    }
    mock.requests();
    assert!(login(&lab.both_connect(&mut mock, "")).unwrap().ends_with(".id-1"));
}

#[test]
fn helm_and_an_action_get_the_credential_and_run_no_helper() {
    let app = Cluster::new();
    app.kubectl("create rolebinding robot --clusterrole edit --serviceaccount $NS:default").succeeds();
    let mut config = app.kubeconfig();
    let token = app.kubectl("create token default").succeeds().stdout;
    config["users"][0]["user"] = json!({"exec": helper(&app, token.trim())});
    let seen = "{{ (lookup \"v1\" \"ServiceAccount\" .Release.Namespace \"default\").metadata.name }}";
    app.write("custom", config)
        .chart(format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {{a: {seen} }}}}"));
    app.write("plan/lifecycle.yaml", "manifest_plan: {init: [{action: look}]}");
    app.write_executable("plan/actions/look", "#!/bin/sh\nkubectl get configmap c\n");
    app.lifecycle("run init --kubeconfig custom").succeeds();
    app.lifecycle("run init --kubeconfig custom -f plan").succeeds();
    assert_eq!((app.read("runs").lines().count(), app.get("configmap/c").text("data.a")), (2, "default"));
}
