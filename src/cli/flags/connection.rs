//! kubectl's flags for reaching a cluster.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::cluster::{ConnectOptions, DEFAULT_CONCURRENCY};
use crate::plan::file::parse_duration;

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionFlags {
    /// The namespace of the release
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file to use, in place of KUBECONFIG
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig cluster to use
    #[arg(long, global = true, hide_short_help = true)]
    pub cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, global = true, hide_short_help = true)]
    pub user: Option<String>,
    /// The address of the API server
    #[arg(short, long, global = true, hide_short_help = true, value_name = "URL")]
    pub server: Option<String>,
    /// A bearer token to log in with
    #[arg(long, global = true, hide_short_help = true)]
    pub token: Option<secrecy::SecretString>,
    /// The certificate of the authority that signed the server's
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    pub certificate_authority: Option<String>,
    /// A client certificate to log in with
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    pub client_certificate: Option<String>,
    /// The key of the client certificate
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    pub client_key: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, global = true, hide_short_help = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    pub insecure_skip_tls_verify: Option<bool>,
    /// The name to check the server's certificate against
    #[arg(long, global = true, hide_short_help = true, value_name = "NAME")]
    pub tls_server_name: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long = "as-group", global = true, hide_short_help = true, value_name = "GROUP")]
    pub impersonate_groups: Vec<String>,
    /// The UID to impersonate
    #[arg(long = "as-uid", global = true, hide_short_help = true, value_name = "UID")]
    pub impersonate_uid: Option<String>,
    /// How long one request may take before it is tried again [default: 35s]
    #[arg(long, global = true, hide_short_help = true, value_name = "DURATION", value_parser = parse_duration)]
    pub request_timeout: Option<Duration>,
    /// How many requests may be in flight at once
    #[arg(long, global = true, value_name = "N", default_value_t = DEFAULT_CONCURRENCY, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub concurrency: u16,
}

impl ConnectionFlags {
    /// Those that a printed command needs to reach the same cluster as the same user, each after a space. No secret is among them.
    pub fn to_repeat(&self) -> String {
        let kubeconfig = self.kubeconfig.as_ref().map(|path| path.display().to_string());
        let flags = [
            ("kubeconfig", &kubeconfig),
            ("context", &self.context),
            ("cluster", &self.cluster),
            ("user", &self.user),
            ("server", &self.server),
            ("as", &self.impersonate),
        ];
        let flags = flags.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let groups = self.impersonate_groups.iter().map(|group| ("as-group", group));
        flags
            .chain(groups)
            .map(|(name, value)| format!(" --{name} {}", shlex::try_quote(value).unwrap_or_default()))
            .collect()
    }

    /// Another context, without the address and the credentials that were given for this one.
    #[must_use]
    pub fn switched_to(&self, context: String) -> Self {
        Self {
            context: Some(context),
            namespace: None,
            cluster: None,
            user: None,
            server: None,
            token: None,
            certificate_authority: None,
            client_certificate: None,
            client_key: None,
            insecure_skip_tls_verify: None,
            tls_server_name: None,
            ..self.clone()
        }
    }

    pub fn options(&self) -> ConnectOptions {
        let flags = self.clone();
        ConnectOptions {
            kubeconfig: flags.kubeconfig,
            context: flags.context,
            cluster: flags.cluster,
            user: flags.user,
            namespace: flags.namespace,
            server: flags.server,
            token: flags.token,
            certificate_authority: flags.certificate_authority,
            client_certificate: flags.client_certificate,
            client_key: flags.client_key,
            insecure_skip_tls_verify: flags.insecure_skip_tls_verify.unwrap_or(false),
            tls_server_name: flags.tls_server_name,
            impersonate: flags.impersonate,
            impersonate_groups: flags.impersonate_groups,
            impersonate_uid: flags.impersonate_uid,
            request_timeout: flags.request_timeout,
        }
    }
}
