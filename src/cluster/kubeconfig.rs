//! Kubeconfig files, read as kubectl reads them. As in Go, an empty field is one that is not set.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use base64::prelude::*;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::locked;
use crate::manifest::{self, MAX_FILE_BYTES, yaml};
use crate::report::{Failure, Location, Result};

/// Several files as one. The first file to name an entry defines it.
#[derive(Clone, Default)]
pub struct Kubeconfig {
    pub current_context: String,
    pub contexts: IndexMap<String, ContextEntry>,
    pub clusters: IndexMap<String, ClusterEntry>,
    pub users: IndexMap<String, UserEntry>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ContextEntry {
    pub cluster: String,
    pub user: String,
    pub namespace: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct ClusterEntry {
    pub server: String,
    pub tls_server_name: String,
    pub insecure_skip_tls_verify: bool,
    pub certificate_authority: String,
    pub certificate_authority_data: String,
    pub proxy_url: String,
    pub disable_compression: bool,
    pub extensions: Vec<Value>,
}

/// It holds credentials, and so has no `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct UserEntry {
    pub token: String,
    #[serde(rename = "tokenFile")]
    pub token_file: String,
    pub username: String,
    pub password: String,
    pub client_certificate: String,
    pub client_certificate_data: String,
    pub client_key: String,
    pub client_key_data: String,
    #[serde(rename = "as")]
    pub as_user: String,
    pub as_uid: String,
    pub as_groups: Vec<String>,
    pub as_user_extra: BTreeMap<String, Vec<String>>,
    pub exec: Option<Helper>,
    pub auth_provider: Option<AuthProvider>,
    /// The file that defines it and its name there, where refreshed tokens are saved.
    #[serde(skip)]
    pub origin: (PathBuf, String),
}

/// A program that prints a credential.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Helper {
    pub api_version: String,
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<Variable>,
    pub install_hint: String,
    pub provide_cluster_info: bool,
    pub interactive_mode: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AuthProvider {
    pub name: String,
    pub config: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    current_context: String,
    contexts: Vec<Named>,
    clusters: Vec<Named>,
    users: Vec<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
    context: ContextEntry,
    cluster: ClusterEntry,
    user: UserEntry,
}

impl Helper {
    pub fn may_prompt(&self) -> bool {
        self.interactive_mode != "Never"
    }
}

impl UserEntry {
    pub fn has_certificate(&self) -> bool {
        !self.client_certificate.is_empty() || !self.client_certificate_data.is_empty()
    }

    pub fn has_token(&self) -> bool {
        !self.token.is_empty() || !self.token_file.is_empty()
    }

    /// Whom it acts as, with no credential.
    pub fn impersonation(&self) -> Self {
        let Self { as_user, as_uid, as_groups, as_user_extra, .. } = self.clone();
        Self { as_user, as_uid, as_groups, as_user_extra, ..Self::default() }
    }
}

impl Kubeconfig {
    pub fn load<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        let mut merged = Self::default();
        for path in paths {
            let next = Self::parse(&read_once(path).map_err(|error| unusable(path, error))?, path)?;
            add_new(&mut merged.contexts, next.contexts);
            add_new(&mut merged.clusters, next.clusters);
            add_new(&mut merged.users, next.users);
            if merged.current_context.is_empty() {
                merged.current_context = next.current_context;
            }
        }
        Ok(merged)
    }

    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let mut document = document(bytes, path)?;
        drop_nulls(&mut document);
        // serde's own message would quote the value, which may be a token.
        let file: File = serde_path_to_error::deserialize(document)
            .map_err(|error| unusable(path, format!("`{}` has the wrong type", error.path())))?;
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let anchor = |relative: &mut String| {
            if let Some(folder) = path.parent().filter(|_| !relative.is_empty()) {
                *relative = folder.join(&relative).display().to_string();
            }
        };
        let cluster = |Named { name, mut cluster, .. }| {
            anchor(&mut cluster.certificate_authority);
            (name, cluster)
        };
        let user = |Named { name, mut user, .. }| {
            [&mut user.token_file, &mut user.client_certificate, &mut user.client_key].into_iter().for_each(anchor);
            // A bare command is looked for on PATH.
            let command = user.exec.as_mut().map(|helper| &mut helper.command);
            command.into_iter().filter(|command| command.contains(std::path::is_separator)).for_each(anchor);
            (name.clone(), UserEntry { origin: (path.clone(), name), ..user })
        };
        Ok(Self {
            current_context: file.current_context,
            contexts: file.contexts.into_iter().map(|named| (named.name, named.context)).collect(),
            clusters: file.clusters.into_iter().map(cluster).collect(),
            users: file.users.into_iter().map(user).collect(),
        })
    }
}

/// The file as it is written, with nothing left out.
pub fn document(bytes: &[u8], path: &Path) -> Result<Value> {
    let file = Location::file(path.display().to_string());
    let loaded = manifest::decode(bytes, &file).and_then(|text| yaml::load(&text, &file));
    let first = loaded.map_err(|failure| failure.context("cannot use the kubeconfig"))?.documents.into_iter().next();
    Ok(first.map_or_else(|| Value::Object(Default::default()), |document| document.value))
}

fn add_new<T>(known: &mut IndexMap<String, T>, more: IndexMap<String, T>) {
    for (name, entry) in more {
        known.entry(name).or_insert(entry);
    }
}

fn unusable(path: &Path, reason: impl std::fmt::Display) -> Failure {
    Failure::usage(format!("cannot use the kubeconfig {}: {reason}", path.display()))
        .hint("check it with `kubectl config view`")
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(drop_nulls);
        }
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.iter_mut().filter(|(name, _)| *name != "extension").for_each(|(_, field)| drop_nulls(field));
        }
        _ => {}
    }
}

/// A pipe gives its bytes once, and a file that changed during a command must not move it to another cluster.
pub fn read_once(path: &Path) -> std::io::Result<Vec<u8>> {
    static READ: LazyLock<Mutex<HashMap<PathBuf, Vec<u8>>>> = LazyLock::new(Mutex::default);
    if let Some(bytes) = locked(&READ).get(path) {
        return Ok(bytes.clone());
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    locked(&READ).insert(path.to_owned(), bytes.clone());
    Ok(bytes)
}

/// The bytes of the field `NAME-data`, or else of the file that the field `NAME` points to.
pub fn embedded_or_file(name: &str, data: &str, path: &str) -> Result<Option<Vec<u8>>, String> {
    if !data.is_empty() {
        let unwrapped: String = data.split_ascii_whitespace().collect();
        return BASE64_STANDARD.decode(unwrapped).map(Some).map_err(|_| format!("`{name}-data` is not base64"));
    }
    let read = (!path.is_empty()).then(|| read_once(Path::new(path))).transpose();
    read.map_err(|error| format!("cannot read the {name} {path}: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Kubeconfig> {
        Kubeconfig::parse(text.as_bytes(), Path::new("/home/me/config"))
    }

    #[test]
    fn nulls_repeated_keys_and_half_written_entries_are_taken() {
        let text =
            "current-context: a\ncurrent-context: b\nclusters:\ncontexts: [{name: b, context: {user: ~}}, {name: c}]";
        let config = parsed(text).ok().unwrap();
        assert_eq!((config.current_context.as_str(), config.contexts.len()), ("b", 2));
    }

    #[test]
    fn paths_start_from_the_file_and_a_bare_command_does_not() {
        let text = "users: [{name: a, user: {tokenFile: t, client-key: '', exec: {command: aws}}},
                            {name: b, user: {exec: {command: bin/login}}}]";
        let users = parsed(text).ok().unwrap().users;
        let command = |name: &str| users[name].exec.clone().unwrap().command;
        assert_eq!([&users["a"].token_file, &users["a"].client_key], ["/home/me/t", ""]);
        assert_eq!([command("a"), command("b")], ["aws", "/home/me/bin/login"]);
    }

    #[test]
    fn a_field_of_the_wrong_type_is_named_and_not_quoted() {
        let message = parsed("users: [{name: a, user: hunter2}]").err().unwrap().message;
        assert!(message.contains("users[0].user") && !message.contains("hunter2"), "{message}");
    }
}
