//! Kubeconfigs and flags as kubectl takes them.

use base64::prelude::*;
use serde_json::json;

use super::{Lab, login, token};
use crate::support::Cluster;
use crate::support::manifests::config_map;

#[test]
fn an_empty_flag_or_field_is_one_that_is_not_set() {
    let lab = Lab::new();
    let mut mock = lab.mock("--tls server");
    let mut cluster = mock.trusting("ca");
    let mut user = token();
    ["tls-server-name", "proxy-url", "certificate-authority-data"].iter().for_each(|field| cluster[field] = "".into());
    ["tokenFile", "client-certificate", "client-key-data", "as", "username"]
        .iter()
        .for_each(|field| user[field] = "".into());
    let flags = "--kubeconfig= --context= --cluster= --user= --server= --token= --namespace= --as= --as-uid= \
        --certificate-authority= --client-certificate= --client-key= --tls-server-name= --request-timeout=";
    assert_eq!(login(&lab.configure(cluster, user).both_connect(&mut mock, flags)), Some("Bearer plain"));
}

#[test]
fn a_kubeconfig_may_be_untidy() {
    let lab = Lab::new();
    let mut mock = lab.mock("--tls server");
    let encoded = BASE64_STANDARD.encode(lab.read("ca.crt"));
    let wrapped = encoded.as_bytes().chunks(60).map(|line| format!("      {}\n", String::from_utf8_lossy(line)));
    let config = format!(
        "current-context: unused\ncurrent-context: lab\npreferences:\n\
         contexts: [{{name: unused, context: {{user: nobody}}}}, {{name: lab, context: {{cluster: c, user: u}}}}]\n\
         users: [{{name: u, user: {{token: plain}}}}]\n\
         clusters:\n- name: c\n  cluster:\n    server: {}/\n    certificate-authority-data: |\n{}",
        mock.url(),
        wrapped.collect::<String>()
    );
    lab.write("config", config.replace('\n', "\r\n"));
    lab.both_connect(&mut mock, "");
}

#[test]
fn a_server_flag_drops_the_name_that_was_meant_for_another_server() {
    let lab = Lab::new();
    let mut mock = lab.mock("--tls server");
    let (mut cluster, flag) = (mock.trusting("ca"), format!("--server {}", mock.url()));
    cluster["tls-server-name"] = "other.test".into();
    lab.configure(cluster, token()).both_refuse(&mut mock, "");
    lab.both_connect(&mut mock, &flag);
}

#[test]
fn every_global_flag_of_kubectl_is_known() {
    let lab = Lab::new();
    let listed = lab.program("kubectl", "options").succeeds().stdout;
    let flags = listed.lines().filter(|line| line.starts_with("    -")).filter_map(|line| line.split_once("--"));
    let flags: Vec<_> = flags.filter_map(|(_, flag)| flag.split_once('=')).collect();
    assert!(flags.len() > 20, "{listed}");
    for (name, default) in flags {
        let value = if name == "as-user-extra" { "a=b" } else { default.trim_matches([':', '\'', '[', ']']) };
        lab.lifecycle("schema").arg(format!("--{name}={value}")).succeeds();
    }
}

#[test]
fn flags_log_requests_and_turn_warnings_into_a_failure() {
    let lab = Lab::new();
    let mut mock = lab.mock("--tls server --warn old");
    lab.configure(mock.trusting("ca"), token());
    lab.ours("-v 6").succeeds().says("GET /api: 200 OK").never_says("plain");
    lab.kubectl("--warnings-as-errors").exits(1);
    mock.requests();
    lab.ours("--warnings-as-errors --disable-compression").exits(1).says("warning: old");
    assert!(mock.requests().iter().all(|request| request["headers"]["accept-encoding"] == json!(["identity"])));
}

#[test]
fn a_kubeconfig_from_a_pipe_serves_the_whole_command() {
    let app = Cluster::new();
    app.chart(config_map("main")).write("piped", app.kubeconfig());
    std::fs::remove_file(app.home().join(".kube/config")).unwrap();
    let run = app.program("bash", "-c 'kubectl-lifecycle run init --kubeconfig <(cat piped)'").run();
    std::fs::copy(app.path("piped"), app.home().join(".kube/config")).unwrap();
    run.exited(0);
    assert!(app.exists("configmap/main"));
}
