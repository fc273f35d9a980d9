//! Turns a credential helper or a token file into a plain credential.
//!
//! `kube` would run the helper three times, never after a 401, and print its output in errors.

use std::io::IsTerminal;
use std::process::Stdio;

use base64::prelude::*;
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

use super::ApiError;
use crate::manifest::Fields;

/// Whether logging in again could give another credential.
pub fn is_renewable(user: &AuthInfo) -> bool {
    user.token_file.is_some() || user.exec.is_some() && user.token.is_none()
}

/// Puts the credential in `user`, and returns when it expires.
pub async fn resolve(user: &mut AuthInfo) -> Result<Option<Timestamp>, ApiError> {
    if let Some(path) = user.token_file.take() {
        let token = std::fs::read_to_string(&path);
        let token = token.map_err(|error| ApiError::Login(format!("cannot read the token file {path}: {error}")))?;
        user.token = Some(token.trim().into());
    }
    let Some(helper) = user.exec.take().filter(|_| user.token.is_none()) else { return Ok(None) };
    let status = run(&helper).await.map_err(|reason| {
        ApiError::Login(format!("the credential helper `{}` {reason}", helper.command.as_deref().unwrap_or_default()))
    })?;
    user.token = status.filled("token").map(Into::into);
    if let (Some(certificate), Some(key)) = (status.filled("clientCertificateData"), status.filled("clientKeyData")) {
        user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    }
    Ok(status.time("expirationTimestamp"))
}

async fn run(helper: &ExecConfig) -> Result<Value, String> {
    let interactive = helper.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let mut request =
        json!({"apiVersion": helper.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if let Some(cluster) = &helper.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = helper.env.iter().flatten().filter_map(|pair| Some((pair.get("name")?, pair.get("value")?)));
    let child = tokio::process::Command::new(helper.command.as_deref().unwrap_or_default())
        .args(helper.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let install_hint = helper.install_hint.as_deref().map(|hint| format!(". {}", hint.trim())).unwrap_or_default();
    let child = child.map_err(|error| format!("cannot be started: {error}{install_hint}"))?;
    let output = child.wait_with_output().await.map_err(|error| format!("failed: {error}"))?;
    if !output.status.success() {
        return Err(format!("failed ({})", output.status));
    }
    let mut reply: Value = serde_yaml::from_slice(&output.stdout).unwrap_or_default();
    if reply.filled("status.token").or(reply.filled("status.clientKeyData")).is_none() {
        return Err("gave no credential".to_owned());
    }
    Ok(reply["status"].take())
}
