//! The `oidc` auth-provider: refreshes an ID token, and saves the new tokens where kubectl will find them.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions, TryLockError};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::*;
use http::{Request, StatusCode, Uri, header};
use http_body_util::{BodyExt, Limited};
use jiff::Timestamp;
use serde_json::Value;

use super::dial::{Dialer, Versions};
use super::kubeconfig::{self, Kubeconfig};
use super::tls::{self, Trust};
use super::{ApiError, Notices, proxy};
use crate::manifest::{Fields, yaml};

type Config = BTreeMap<String, String>;

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// In seconds. A token this close to its end could expire on the way.
const MARGIN: i64 = 10;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REPLY: usize = 1 << 20;
const MAX_REDIRECTS: usize = 10;

fn field<'a>(config: &'a Config, name: &str) -> &'a str {
    config.get(name).map_or("", String::as_str)
}

/// When the token is to be replaced.
fn expiry(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?.get("exp")?.as_f64()? as i64;
    Some(Timestamp::from_second(seconds.max(0) - MARGIN).unwrap_or(Timestamp::MAX))
}

pub fn valid_token(config: &Config) -> Option<(String, Option<Timestamp>)> {
    let token = field(config, ID_TOKEN);
    expiry(token).filter(|expires| *expires > Timestamp::now()).map(|expires| (token.to_owned(), Some(expires)))
}

/// A token and its expiry. `config` takes in the new tokens, and so does the entry `user` of the file at `path`.
pub async fn id_token(
    config: &mut Config,
    (path, user): &(PathBuf, String),
    notices: &Notices,
) -> Result<(String, Option<Timestamp>), String> {
    if let Some(valid) = valid_token(config) {
        return Ok(valid);
    }
    // An issuer may take each refresh token once, so runs take turns, and first look for what another has saved.
    let mut file = open_alone(path).await;
    if let Some(saved) = file.as_mut().ok().and_then(|file| saved_config(file, path, user)) {
        let is_same_login = ["idp-issuer-url", "client-id"].iter().all(|name| saved.get(*name) == config.get(*name));
        config.extend(saved.into_iter().filter(|_| is_same_login));
    }
    if let Some(valid) = valid_token(config) {
        return Ok(valid);
    }
    let refreshed = tokio::time::timeout(TIMEOUT, refresh(config)).await;
    let tokens = refreshed.unwrap_or_else(|_| Err("the issuer did not answer in time".to_owned()));
    let tokens = tokens.map_err(|reason| format!("cannot refresh the OIDC login: {reason}"))?;
    if let Err(error) = file.and_then(|mut file| save(&mut file, path, user, &tokens)) {
        notices(&format!(
            "the new OIDC tokens cannot be saved in {}: {error}. You may have to log in again",
            path.display()
        ));
    }
    config.extend(tokens);
    let token = field(config, ID_TOKEN);
    Ok((token.to_owned(), expiry(token)))
}

async fn open_alone(path: &Path) -> std::io::Result<File> {
    if !path.is_file() {
        return Err(std::io::Error::other("it is not a regular file"));
    }
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    let turn = async {
        while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    _ = tokio::time::timeout(TIMEOUT, turn).await;
    Ok(file)
}

fn read_afresh(file: &mut File) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}

fn saved_config(file: &mut File, path: &Path, user: &str) -> Option<Config> {
    Some(Kubeconfig::parse(&read_afresh(file).ok()?, path).ok()?.users.swap_remove(user)?.auth_provider?.config)
}

/// In place, as kubectl does, so that the file keeps its owner, its mode and the links to it.
fn save(file: &mut File, path: &Path, user: &str, tokens: &Config) -> std::io::Result<()> {
    let mut document = kubeconfig::document(&read_afresh(file)?, path).map_err(std::io::Error::other)?;
    let users = document.get_mut("users").and_then(Value::as_array_mut);
    let entry = users.and_then(|users| users.iter_mut().rfind(|entry| entry.text("name") == user));
    let config = entry.and_then(|entry| entry.pointer_mut("/user/auth-provider/config")?.as_object_mut());
    let config = config.ok_or_else(|| std::io::Error::other(format!("it no longer has the user `{user}`")))?;
    config.extend(tokens.iter().map(|(name, token)| (name.clone(), token.as_str().into())));
    let text = yaml::to_string(&document);
    file.rewind()?;
    file.write_all(text.as_bytes())?;
    file.set_len(text.len() as u64)
}

/// The fields that change.
async fn refresh(config: &Config) -> Result<Config, String> {
    let required = |name| Some(field(config, name)).filter(|it| !it.is_empty()).ok_or(format!("there is no `{name}`"));
    let (issuer, client, refresh) = (required("idp-issuer-url")?, required("client-id")?, required(REFRESH_TOKEN)?);
    let name = "idp-certificate-authority";
    let authority = kubeconfig::embedded_or_file(name, field(config, &format!("{name}-data")), field(config, name))?;
    let trust = authority.map_or(Trust::System, Trust::Authorities);
    let endpoint = token_endpoint(issuer, &trust).await?;

    let secret = field(config, "client-secret");
    let post = async |is_in_header: bool| {
        let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", refresh)];
        let mut request = Request::post(&endpoint).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        if is_in_header {
            let [client, secret] =
                [client, secret].map(|text| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>());
            request = request.header(header::AUTHORIZATION, proxy::basic(&client, &secret));
        } else {
            form.extend([("client_id", client), ("client_secret", secret)].into_iter().filter(|it| !it.1.is_empty()));
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        send(request, body, &trust).await
    };
    // Issuers differ in where they want the client named, and Go tries both in this order.
    let mut reply = post(true).await?;
    if !reply.status().is_success() {
        reply = post(false).await?;
    }
    let (status, body) = (reply.status(), reply.body());
    if !status.is_success() {
        return Err(format!("the issuer answered {status} {}", body.text("error")).trim_end().to_owned());
    }
    let id_token = body.filled("id_token").ok_or("the issuer's answer has no id_token")?;
    let rotated = body.filled("refresh_token").unwrap_or(refresh);
    Ok([(ID_TOKEN, id_token), (REFRESH_TOKEN, rotated)].map(|(name, token)| (name.into(), token.into())).into())
}

async fn token_endpoint(issuer: &str, trust: &Trust) -> Result<String, String> {
    let mut url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    for _ in 0..MAX_REDIRECTS {
        let reply = send(Request::get(&url), String::new(), trust).await?;
        let location = reply.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
        match (reply.status(), location, reply.body().filled("token_endpoint")) {
            (StatusCode::OK, _, Some(endpoint)) => return Ok(endpoint.to_owned()),
            (status, Some(next), _) if status.is_redirection() => {
                let origin = url.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
                url = if next.starts_with('/') { origin + next } else { next.to_owned() };
            }
            (status, ..) => return Err(format!("{url} answered {status}, and named no token_endpoint")),
        }
    }
    Err(format!("{issuer} redirects too often"))
}

/// A body that is not JSON reads as null, which has none of the fields that are looked for.
async fn send(request: http::request::Builder, body: String, trust: &Trust) -> Result<http::Response<Value>, String> {
    let request = request.body(kube::client::Body::from(body.into_bytes())).map_err(|error| error.to_string())?;
    let url: Uri = request.uri().clone();
    let dialer = Dialer::new(&url, tls::config(trust, None)?, "", proxy::from_environment(&url)?)?;
    let failed = |error: &(dyn std::error::Error + 'static)| format!("{url}: {}", ApiError::from_transport(error));
    let reply = dialer.client(Versions::Http1).request(dialer.addressed(request)).await;
    let (head, body) = reply.map_err(|error| failed(&error))?.into_parts();
    let bytes = Limited::new(body, MAX_REPLY).collect().await.map_err(|error| failed(&*error))?.to_bytes();
    Ok(http::Response::from_parts(head, serde_json::from_slice(&bytes).unwrap_or_default()))
}
