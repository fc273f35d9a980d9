//! Turns a kubeconfig's user into a plain credential, by client-go's rules of precedence.

use std::io::IsTerminal;
use std::path::Path;
use std::process::Stdio;

use base64::prelude::*;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::kubeconfig::{self, ClusterEntry, Helper, UserEntry};
use super::{Notices, oidc};
use crate::manifest::Fields;

const CLUSTER_EXTENSION: &str = "client.authentication.k8s.io/exec";

/// A user with only what is sent: a token or a password, an embedded certificate, and whom to act as.
#[derive(Clone)]
pub struct Credential {
    pub user: UserEntry,
    pub expires: Option<Timestamp>,
}

impl Credential {
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= Timestamp::now())
    }
}

/// The helper, unless another credential makes it needless.
pub fn helper(user: &UserEntry) -> Option<&Helper> {
    user.exec.as_ref().filter(|_| !user.has_token() && user.username.is_empty() && !user.has_certificate())
}

fn provider(user: &UserEntry) -> Option<&kubeconfig::AuthProvider> {
    user.auth_provider.as_ref().filter(|_| !user.has_token() && user.username.is_empty())
}

/// Whether logging in again could give another credential before this one expires.
pub fn is_renewable(user: &UserEntry) -> bool {
    Path::new(&user.token_file).is_file() || helper(user).is_some()
}

/// Whether logging in neither prompts nor uses up a refresh token.
pub fn is_quiet(user: &UserEntry) -> bool {
    helper(user).is_none_or(|helper| !helper.may_prompt())
        && provider(user).is_none_or(|provider| oidc::valid_token(&provider.config).is_some())
}

/// Keeps refreshed OIDC tokens in `user`.
pub async fn resolve(user: &mut UserEntry, cluster: &ClusterEntry, notices: &Notices) -> Result<Credential, String> {
    let mut sent = UserEntry { token: token(user)?, ..user.impersonation() };
    if !user.username.is_empty() {
        (sent.username, sent.password) = (user.username.clone(), user.password.clone());
    }
    if user.has_certificate() {
        let read = |name, data, path| {
            let bytes = kubeconfig::embedded_or_file(name, data, path)?;
            bytes.map(|bytes| BASE64_STANDARD.encode(bytes)).ok_or("the client certificate has no key".to_owned())
        };
        sent.client_certificate_data =
            read("client-certificate", &user.client_certificate_data, &user.client_certificate)?;
        sent.client_key_data = read("client-key", &user.client_key_data, &user.client_key)?;
    }
    let mut expires = None;
    if let Some(helper) = helper(user) {
        let status = run(helper, cluster).await;
        let status = status.map_err(|reason| format!("the credential helper `{}` {reason}", helper.command))?;
        status.text("token").clone_into(&mut sent.token);
        sent.client_certificate_data = BASE64_STANDARD.encode(status.text("clientCertificateData"));
        sent.client_key_data = BASE64_STANDARD.encode(status.text("clientKeyData"));
        expires = status.time("expirationTimestamp");
    } else if let Some(name) = provider(user).map(|provider| provider.name.clone()) {
        let provider = user.auth_provider.as_mut().filter(|_| name == "oidc").ok_or_else(|| {
            format!("the auth-provider `{name}` is no longer part of kubectl: use its credential helper, under `exec`")
        })?;
        (sent.token, expires) = oidc::id_token(&mut provider.config, &user.origin, notices).await?;
    }
    Ok(Credential { user: sent, expires })
}

/// The file wins, since it is kept fresh. A token beside it serves while it cannot be read.
fn token(user: &UserEntry) -> Result<String, String> {
    let path = Path::new(&user.token_file);
    if user.token_file.is_empty() {
        return Ok(user.token.trim().to_owned());
    }
    match if path.is_file() { std::fs::read(path) } else { kubeconfig::read_once(path) } {
        Ok(bytes) if !bytes.trim_ascii().is_empty() => Ok(String::from_utf8_lossy(bytes.trim_ascii()).into_owned()),
        _ if !user.token.is_empty() => Ok(user.token.trim().to_owned()),
        Ok(_) => Err(format!("the token file {} is empty", user.token_file)),
        Err(error) => Err(format!("cannot read the token file {}: {error}", user.token_file)),
    }
}

/// What a helper that asks for it is told of the cluster.
fn cluster_info(cluster: &ClusterEntry) -> Value {
    let mut info = json!(cluster);
    let extension = cluster.extensions.iter().find(|extension| extension.text("name") == CLUSTER_EXTENSION);
    if let Some(fields) = info.as_object_mut() {
        fields.retain(|_, value| value.as_str().is_some_and(|text| !text.is_empty()) || *value == true);
        fields.insert("config".into(), extension.map_or(Value::Null, |extension| extension["extension"].clone()));
    }
    info
}

async fn run(helper: &Helper, cluster: &ClusterEntry) -> Result<Value, String> {
    let interactive = helper.may_prompt() && std::io::stdin().is_terminal();
    if helper.interactive_mode == "Always" && !interactive {
        return Err("needs a terminal, and the standard input is not one".to_owned());
    }
    let mut request =
        json!({"apiVersion": helper.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if helper.provide_cluster_info {
        request["spec"]["cluster"] = cluster_info(cluster);
    }
    let child = tokio::process::Command::new(&helper.command)
        .args(&helper.args)
        .envs(helper.env.iter().map(|variable| (&variable.name, &variable.value)))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let child = child.map_err(|error| match helper.install_hint.trim() {
        "" => format!("cannot be started: {error}"),
        hint => format!("cannot be started: {error}. {hint}"),
    })?;
    let output = child.wait_with_output().await.map_err(|error| format!("failed: {error}"))?;
    if !output.status.success() {
        return Err(format!("failed ({})", output.status));
    }
    let reply = serde_json::from_slice(&output.stdout).or_else(|_| serde_yaml::from_slice::<Value>(&output.stdout));
    let reply = reply.map_err(|_| "printed something that is not an ExecCredential")?;
    let has = |field| reply.at("status").filled(field).is_some();
    match (has("token"), has("clientCertificateData"), has("clientKeyData")) {
        (false, false, false) => Err("gave no credential".to_owned()),
        (_, certificate, key) if certificate != key => Err("gave only one of a certificate and its key".to_owned()),
        _ => Ok(reply.at("status").clone()),
    }
}
