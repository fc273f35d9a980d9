//! Finds the cluster as kubectl does: kubeconfig files, then the flags over them.

use std::path::PathBuf;
use std::time::Duration;

use kube::config::{
    AuthInfo, ExecInteractiveMode, KubeConfigOptions, Kubeconfig, KubeconfigError, NamedAuthInfo, NamedCluster,
    NamedContext,
};
use secrecy::SecretString;
use serde::Serialize;

use crate::report::{Failure, Result};

/// kubectl's connection flags.
#[derive(Clone, Debug, Default)]
pub struct ConnectOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub namespace: Option<String>,
    pub server: Option<String>,
    pub token: Option<SecretString>,
    pub certificate_authority: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub tls_server_name: Option<String>,
    pub impersonate: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub impersonate_uid: Option<String>,
    pub request_timeout: Option<Duration>,
}

/// Where a run points, for the user to check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Endpoint {
    pub context: String,
    pub server: String,
    /// `-n`, or else the context's.
    pub namespace: String,
}

/// All that is needed to connect.
#[derive(Clone)]
pub struct Settings {
    pub endpoint: Endpoint,
    /// Whether a flag points the context at another server than its own.
    pub is_redirected: bool,
    /// One context with the flags applied.
    flattened: Kubeconfig,
    pub(super) config: kube::Config,
    pub(super) request_timeout: Option<Duration>,
    /// Whether a request that fails may be tried again.
    pub(super) retries: bool,
}

impl Settings {
    /// Reads files only: nothing is contacted and no credential helper runs.
    pub async fn load(options: &ConnectOptions) -> Result<Self> {
        let mut merged = read_files(options)?;
        if merged.contexts.is_empty() && options.server.is_none() && options.context.is_none() {
            merged = in_cluster(options)?;
        }
        let flattened = flatten(&merged, options)?;
        let config = kube::Config::from_custom_kubeconfig(flattened.clone(), &KubeConfigOptions::default()).await;
        let mut config = config.map_err(|error| unusable(&error))?;
        let user = &config.auth_info;
        let has_details = user.impersonate_uid.is_some() || user.impersonate_groups.iter().flatten().next().is_some();
        if has_details && user.impersonate.is_none() {
            return Err(Failure::usage("a group or UID can be impersonated only with a user").hint("add --as USER"));
        }
        let context = flattened.current_context.clone().unwrap_or_default();
        let cluster = flattened.clusters.first().and_then(|named| named.cluster.as_ref());
        // As in Go: a kubeconfig's own proxy always holds, and the environment's never holds for loopback.
        match cluster.and_then(|cluster| cluster.proxy_url.as_ref()?.parse().ok()) {
            Some(proxy) => config.proxy_url = Some(proxy),
            None if config.cluster_url.host().is_some_and(is_loopback) => config.proxy_url = None,
            None => {}
        }
        let endpoint = Endpoint {
            context,
            server: config.cluster_url.to_string().trim_end_matches('/').to_owned(),
            namespace: options.namespace.clone().unwrap_or_else(|| config.default_namespace.clone()),
        };
        let is_redirected = options.server.is_some() || options.cluster.is_some();
        let request_timeout = options.request_timeout.filter(|timeout| !timeout.is_zero());
        Ok(Self { endpoint, is_redirected, flattened, config, request_timeout, retries: true })
    }

    /// For work that the user did not ask for and will not wait for: no request is tried twice.
    /// `None` if logging in takes a credential helper that may prompt.
    pub fn unattended(self) -> Option<Self> {
        let user = &self.config.auth_info;
        let helper = user.exec.as_ref().filter(|_| user.token.is_none() && user.token_file.is_none());
        let is_quiet = helper.is_none_or(|helper| helper.interactive_mode == Some(ExecInteractiveMode::Never));
        is_quiet.then_some(Self { retries: false, ..self })
    }

    /// A kubeconfig that makes another program connect exactly as we do. It holds credentials.
    pub fn to_kubeconfig(&self, namespace: &str) -> Option<String> {
        let mut kubeconfig = self.flattened.clone();
        kubeconfig.contexts.first_mut()?.context.as_mut()?.namespace = Some(namespace.to_owned());
        serde_json::to_string(&kubeconfig).ok()
    }
}

/// The names of the contexts in the kubeconfig files.
pub fn contexts(options: &ConnectOptions) -> Result<Vec<String>> {
    Ok(read_files(options)?.contexts.into_iter().map(|context| context.name).collect())
}

fn search_path(options: &ConnectOptions) -> Vec<PathBuf> {
    let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    match (&options.kubeconfig, listed) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) => std::env::split_paths(&list).collect(),
        (None, None) => std::env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    }
}

fn read_files(options: &ConnectOptions) -> Result<Kubeconfig> {
    let mut merged = Kubeconfig::default();
    for path in search_path(options).iter().filter(|path| options.kubeconfig.is_some() || path.exists()) {
        let read = Kubeconfig::read_from(std::path::absolute(path).unwrap_or_else(|_| path.clone()));
        let mut next = read.map_err(|error| unusable(&error).context(path.display()))?;
        next.current_context.take_if(|name| name.is_empty());
        (next.kind, next.api_version) = (None, None);
        merged = merged.merge(next).map_err(|error| unusable(&error))?;
    }
    Ok(merged)
}

fn unusable(error: &KubeconfigError) -> Failure {
    let reason = match error {
        // The parser quotes the lines around the fault, which may hold a token.
        KubeconfigError::Parse(error) => {
            let line = error.location().map(|location| format!(" at line {}", location.line()));
            format!("it is malformed{}", line.unwrap_or_default())
        }
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        other => other.to_string(),
    };
    Failure::usage(format!("cannot use the kubeconfig: {reason}")).hint("check it with `kubectl config view`")
}

/// Inside a pod with no kubeconfig, its service account.
fn in_cluster(options: &ConnectOptions) -> Result<Kubeconfig> {
    let pod = kube::Config::incluster().ok().filter(|_| options.kubeconfig.is_none()).ok_or_else(|| {
        let looked: Vec<_> = search_path(options).iter().map(|path| path.display().to_string()).collect();
        Failure::usage(format!("no kubeconfig with a context was found in {}", looked.join(", ")))
            .hint("set KUBECONFIG, or pass --kubeconfig FILE")
    })?;
    let cluster = kube::config::Cluster {
        server: Some(pod.cluster_url.to_string()),
        certificate_authority: pod.root_cert_file.map(|path| path.display().to_string()),
        ..Default::default()
    };
    Ok(single_context("in-cluster", cluster, pod.auth_info, Some(pod.default_namespace)))
}

fn single_context(name: &str, cluster: kube::config::Cluster, user: AuthInfo, namespace: Option<String>) -> Kubeconfig {
    let context =
        kube::config::Context { cluster: name.into(), user: Some(name.into()), namespace, ..Default::default() };
    Kubeconfig {
        kind: Some("Config".into()),
        api_version: Some("v1".into()),
        clusters: vec![NamedCluster { name: name.into(), cluster: Some(cluster), ..Default::default() }],
        auth_infos: vec![NamedAuthInfo { name: name.into(), auth_info: Some(user), ..Default::default() }],
        contexts: vec![NamedContext { name: name.into(), context: Some(context), ..Default::default() }],
        current_context: Some(name.into()),
        ..Default::default()
    }
}

fn flatten(merged: &Kubeconfig, options: &ConnectOptions) -> Result<Kubeconfig> {
    let chosen = options.context.as_ref().or(merged.current_context.as_ref());
    if chosen.is_none() && options.server.is_none() {
        return Err(Failure::usage("the kubeconfig has no current context")
            .hint("pass --context NAME, or run `kubectl config use-context NAME`"));
    }
    let context = entry("context", chosen, merged.contexts.iter().map(|named| (&named.name, &named.context)))?;
    let cluster = options.cluster.as_ref().or(Some(&context.cluster).filter(|name| !name.is_empty()));
    let mut cluster = entry("cluster", cluster, merged.clusters.iter().map(|named| (&named.name, &named.cluster)))?;
    let user = options.user.as_ref().or(context.user.as_ref().filter(|name| !name.is_empty()));
    let mut user = entry("user", user, merged.auth_infos.iter().map(|named| (&named.name, &named.auth_info)))?;
    override_cluster(&mut cluster, options);
    override_user(&mut user, options);

    let namespace = options.namespace.clone().or(context.namespace).filter(|namespace| !namespace.is_empty());
    Ok(single_context(chosen.map_or("(none)", String::as_str), cluster, user, namespace))
}

fn entry<'a, T: Clone + Default + 'a>(
    what: &str,
    wanted: Option<&String>,
    mut entries: impl Iterator<Item = (&'a String, &'a Option<T>)> + Clone,
) -> Result<T> {
    let Some(wanted) = wanted else { return Ok(T::default()) };
    let names = entries.clone().map(|(name, _)| name.as_str());
    let found = entries.find(|(name, _)| *name == wanted).map(|(_, entry)| entry.clone().unwrap_or_default());
    found.ok_or_else(|| Failure::usage(format!("the kubeconfig has no {what} `{wanted}`")).suggest(wanted, names))
}

fn override_cluster(cluster: &mut kube::config::Cluster, options: &ConnectOptions) {
    let with_scheme = |server: String| if server.contains("://") { server } else { format!("https://{server}") };
    cluster.server = options.server.clone().or(cluster.server.take()).map(with_scheme);
    cluster.tls_server_name = options.tls_server_name.clone().or(cluster.tls_server_name.take());
    if options.certificate_authority.is_some() || options.insecure_skip_tls_verify {
        cluster.certificate_authority = absolute(options.certificate_authority.as_ref());
        cluster.certificate_authority_data = None;
        cluster.insecure_skip_tls_verify = Some(options.insecure_skip_tls_verify);
    }
}

fn override_user(user: &mut AuthInfo, options: &ConnectOptions) {
    if options.token.is_some() {
        (user.token, user.token_file, user.exec, user.auth_provider) = (options.token.clone(), None, None, None);
    }
    if options.client_certificate.is_some() {
        (user.client_certificate, user.client_certificate_data) = (absolute(options.client_certificate.as_ref()), None);
    }
    if options.client_key.is_some() {
        (user.client_key, user.client_key_data) = (absolute(options.client_key.as_ref()), None);
    }
    user.impersonate = options.impersonate.clone().or(user.impersonate.take());
    user.impersonate_uid = options.impersonate_uid.clone().or(user.impersonate_uid.take());
    if !options.impersonate_groups.is_empty() {
        user.impersonate_groups = Some(options.impersonate_groups.clone());
    }
}

fn absolute(path: Option<&String>) -> Option<String> {
    path.map(|path| std::path::absolute(path).map_or_else(|_| path.clone(), |path| path.display().to_string()))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
}
