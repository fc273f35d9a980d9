//! Finds the cluster as kubectl does: kubeconfig files, then the flags over them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use http::Uri;
use indexmap::IndexMap;
use secrecy::ExposeSecret;
use serde::Serialize;

use super::kubeconfig::{self, ClusterEntry, Kubeconfig, UserEntry};
use super::{ConnectionFlags, Notices, login, pod};
use crate::manifest::Secrets;
use crate::report::{Failure, Result};

/// Where a run points, for the user to check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Endpoint {
    pub context: String,
    pub server: String,
    /// `-n`, or else the context's, or else the pod's.
    pub namespace: String,
}

/// All that is needed to connect.
#[derive(Clone)]
pub struct Settings {
    pub endpoint: Endpoint,
    /// Whether a flag points the context at another server than its own.
    pub is_redirected: bool,
    /// Is told of each request and its answer.
    pub on_request: Option<Notices>,
    /// Is told of each warning from the server.
    pub on_warning: Option<Notices>,
    /// Learn of the secrets in the records and the Secrets that are read, and mask the logs.
    pub secrets: Secrets,
    pub(super) url: Uri,
    /// With the flags applied.
    pub(super) cluster: ClusterEntry,
    pub(super) user: UserEntry,
    pub(super) request_timeout: Option<Duration>,
    /// Whether a request that fails may be tried again.
    pub(super) retries: bool,
}

/// The entries that a command uses, before the flags are applied.
#[derive(Clone)]
pub(super) struct Chosen {
    pub context: String,
    pub cluster: ClusterEntry,
    pub user: UserEntry,
    pub namespace: String,
}

impl Settings {
    /// Reads files only: nothing is contacted and no credential helper runs.
    pub async fn load(flags: &ConnectionFlags) -> Result<Self> {
        let (flags, pod) = (&flags.clone().without_empty(), pod::detect());
        let Chosen { context, mut cluster, mut user, namespace } = choose(flags, pod.as_ref())?;
        override_cluster(&mut cluster, flags);
        override_user(&mut user, flags);
        check_user(&user)?;
        let url = server_url(&cluster.server)?;
        cluster.server = url.to_string().trim_end_matches('/').to_owned();
        if url.scheme_str() != Some("https") {
            // No credential will be sent, so none is read or asked for. A helper that never prompts still runs.
            let exec = login::helper(&user).filter(|helper| !helper.may_prompt()).cloned();
            user = UserEntry { exec, ..user.impersonation() };
            (cluster.certificate_authority, cluster.certificate_authority_data) = Default::default();
        }
        let named = flags.namespace.clone().or(Some(namespace).filter(|name| !name.is_empty()));
        let namespace = named.or(pod.map(|pod| pod.namespace)).unwrap_or_else(|| "default".to_owned());
        Ok(Self {
            endpoint: Endpoint { context, server: cluster.server.clone(), namespace },
            is_redirected: flags.server.is_some() || flags.cluster.is_some(),
            on_request: None,
            on_warning: None,
            secrets: Secrets::default(),
            url,
            cluster,
            user,
            request_timeout: flags.request_timeout.and_then(|limit| limit.0),
            retries: true,
        })
    }

    /// For work that the user did not ask for and will not wait for: no request is tried twice.
    /// `None` if logging in may prompt, or must not be cut short.
    pub fn unattended(self) -> Option<Self> {
        login::is_quiet(&self.user).then_some(Self { retries: false, ..self })
    }
}

/// The names of the contexts in the kubeconfig files.
pub fn contexts(flags: &ConnectionFlags) -> Result<Vec<String>> {
    Ok(read_files(flags)?.contexts.into_keys().collect())
}

/// A kubeconfig need not have one.
pub fn current_context(flags: &ConnectionFlags) -> Result<Option<String>> {
    Ok(Some(read_files(flags)?.current_context).filter(|name| !name.is_empty()))
}

fn search_path(flags: &ConnectionFlags) -> Vec<PathBuf> {
    let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    match (&flags.kubeconfig, listed) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) => std::env::split_paths(&list).collect(),
        (None, None) => std::env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    }
}

fn read_files(flags: &ConnectionFlags) -> Result<Kubeconfig> {
    // A file that cannot be looked at is not one that is absent.
    let is_wanted = |path: &&PathBuf| flags.kubeconfig.is_some() || !matches!(path.try_exists(), Ok(false));
    Kubeconfig::load(search_path(flags).iter().filter(is_wanted))
}

fn choose(flags: &ConnectionFlags, pod: Option<&Chosen>) -> Result<Chosen> {
    let files = read_files(flags)?;
    let name = flags.context.as_ref().unwrap_or(&files.current_context);
    let context = entry("context", &files.contexts, Some(name).filter(|name| !name.is_empty()), "")?;
    let cluster = entry("cluster", &files.clusters, flags.cluster.as_ref(), &context.cluster)?;
    let user = entry("user", &files.users, flags.user.as_ref(), &context.user)?;
    if !cluster.server.is_empty() || flags.server.is_some() {
        let name = if name.is_empty() { "(none)" } else { name };
        return Ok(Chosen { context: name.to_owned(), cluster, user, namespace: context.namespace });
    }
    // A context that names a cluster is not meant for the pod's, however little is known of that cluster.
    let wanted = flags.cluster.as_ref().unwrap_or(&context.cluster);
    if !wanted.is_empty() {
        entry("cluster", &files.clusters, Some(wanted), "")?;
        return Err(Failure::usage(format!("the kubeconfig's cluster `{wanted}` has no server"))
            .hint("set one with `kubectl config set-cluster`, or pass --server URL"));
    }
    let paths = search_path(flags);
    let looked = paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
    match pod.filter(|_| !paths.iter().any(|path| is_empty_pipe(path))) {
        Some(pod) => Ok(Chosen { namespace: context.namespace, ..pod.clone() }),
        None if !name.is_empty() => Err(Failure::usage(format!("the kubeconfig's context `{name}` has no cluster"))
            .hint("set one with `kubectl config set-context`, or choose another context with --context")),
        None if !files.contexts.is_empty() => Err(Failure::usage("the kubeconfig has no current context")
            .hint("pass --context NAME, or run `kubectl config use-context NAME`")),
        None => Err(Failure::usage(format!("no kubeconfig with a context was found in {looked}"))
            .hint("set KUBECONFIG, or pass --kubeconfig FILE")),
    }
}

/// That is a command that failed, and no wish to use the pod's own cluster.
fn is_empty_pipe(path: &Path) -> bool {
    let is_pipe = path.metadata().is_ok_and(|found| !found.is_file()) && path.as_os_str() != "/dev/null";
    is_pipe && kubeconfig::read_once(path).is_ok_and(|bytes| bytes.trim_ascii().is_empty())
}

/// The entry that is `required` must exist. The one that a context names need not.
fn entry<T: Clone + Default>(
    what: &str,
    entries: &IndexMap<String, T>,
    required: Option<&String>,
    named: &str,
) -> Result<T> {
    let Some(wanted) = required else { return Ok(entries.get(named).cloned().unwrap_or_default()) };
    entries.get(wanted).cloned().ok_or_else(|| {
        Failure::usage(format!("the kubeconfig has no {what} `{wanted}`"))
            .suggest(wanted, entries.keys().map(String::as_str))
    })
}

/// kubectl takes a bare `host:port` for plain HTTP.
fn server_url(server: &str) -> Result<Uri> {
    let whole = if server.contains("://") { server.to_owned() } else { format!("http://{server}") };
    let url = whole.split(['?', '#']).next().and_then(|url| url.parse::<Uri>().ok());
    url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some_and(|it| !it.is_empty()))
        .ok_or_else(|| Failure::usage(format!("the server `{server}` is not a URL")).hint("write https://HOST:PORT"))
}

fn override_cluster(cluster: &mut ClusterEntry, flags: &ConnectionFlags) {
    if flags.server.is_some() || flags.tls_server_name.is_some() {
        cluster.tls_server_name = flags.tls_server_name.clone().unwrap_or_default();
    }
    set(&mut cluster.server, flags.server.as_deref());
    cluster.disable_compression |= flags.disable_compression == Some(true);
    let is_insecure = flags.insecure_skip_tls_verify == Some(true);
    if flags.certificate_authority.is_some() || is_insecure {
        cluster.certificate_authority = flags.certificate_authority.as_deref().map(absolute).unwrap_or_default();
        cluster.certificate_authority_data.clear();
        cluster.insecure_skip_tls_verify = is_insecure;
    }
}

fn override_user(user: &mut UserEntry, flags: &ConnectionFlags) {
    if let Some(token) = &flags.token {
        (user.token, user.token_file) = (token.expose_secret().to_owned(), String::new());
    }
    if let Some(path) = &flags.client_certificate {
        (user.client_certificate, user.client_certificate_data) = (absolute(path), String::new());
    }
    if let Some(path) = &flags.client_key {
        (user.client_key, user.client_key_data) = (absolute(path), String::new());
    }
    set(&mut user.username, flags.username.as_deref());
    set(&mut user.password, flags.password.as_ref().map(ExposeSecret::expose_secret));
    set(&mut user.as_user, flags.impersonate.as_deref());
    set(&mut user.as_uid, flags.impersonate_uid.as_deref());
    if !flags.impersonate_groups.is_empty() {
        user.as_groups.clone_from(&flags.impersonate_groups);
    }
    user.as_user_extra.retain(|key, _| flags.impersonate_extra.iter().all(|(given, _)| given != key));
    for (key, value) in &flags.impersonate_extra {
        user.as_user_extra.entry(key.clone()).or_default().push(value.clone());
    }
}

fn check_user(user: &UserEntry) -> Result<()> {
    let has_details = !user.as_uid.is_empty() || !user.as_groups.is_empty() || !user.as_user_extra.is_empty();
    if has_details && user.as_user.is_empty() {
        return Err(Failure::usage("a group or UID can be impersonated only with a user").hint("add --as USER"));
    }
    if user.has_token() && !user.username.is_empty() {
        return Err(Failure::usage("the connection settings have both a token and a user name")
            .hint("remove one of them from the flags or the kubeconfig"));
    }
    Ok(())
}

fn set(field: &mut String, flag: Option<&str>) {
    if let Some(flag) = flag {
        flag.clone_into(field);
    }
}

fn absolute(path: &str) -> String {
    std::path::absolute(path).map_or_else(|_| path.to_owned(), |path| path.display().to_string())
}
