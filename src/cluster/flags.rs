//! kubectl's flags for reaching a cluster.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{BoolishValueParser, OsStringValueParser, TypedValueParser};
use clap::{Args, ValueHint};
use secrecy::{ExposeSecret, SecretString};

use super::DEFAULT_CONCURRENCY;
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
    #[arg(long, global = true, value_name = "FILE", value_parser = OsStringValueParser::new().map(PathBuf::from), value_hint = ValueHint::FilePath)]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig cluster to use
    #[arg(long, global = true)]
    pub cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, global = true)]
    pub user: Option<String>,
    /// The address of the API server
    #[arg(short, long, global = true, value_name = "URL")]
    pub server: Option<String>,
    /// A bearer token to log in with
    #[arg(long, global = true)]
    pub token: Option<SecretString>,
    /// A user name to log in with
    #[arg(long, global = true, value_name = "NAME")]
    pub username: Option<String>,
    /// The password of that user
    #[arg(long, global = true)]
    pub password: Option<SecretString>,
    /// The CA certificate to check the server's certificate against
    #[arg(long, global = true, value_name = "FILE")]
    pub certificate_authority: Option<String>,
    /// A client certificate to log in with
    #[arg(long, global = true, value_name = "FILE")]
    pub client_certificate: Option<String>,
    /// The key of the client certificate
    #[arg(long, global = true, value_name = "FILE")]
    pub client_key: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub insecure_skip_tls_verify: Option<bool>,
    /// The name to check the server's certificate against
    #[arg(long, global = true, value_name = "NAME")]
    pub tls_server_name: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long = "as-group", global = true, value_name = "GROUP")]
    pub impersonate_groups: Vec<String>,
    /// The UID to impersonate
    #[arg(long = "as-uid", global = true, value_name = "UID")]
    pub impersonate_uid: Option<String>,
    /// A field of the user to impersonate; may be repeated
    #[arg(long = "as-user-extra", global = true, value_name = "KEY=VALUE", value_parser = parse_pair)]
    pub impersonate_extra: Vec<(String, String)>,
    /// How long the server may be silent before a request is tried again; 0 is no limit [default: 35s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_limit)]
    pub request_timeout: Option<Limit>,
    /// Ask for replies that are not compressed
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub disable_compression: Option<bool>,
    /// Exit 1 at the end if the server sent a warning
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub warnings_as_errors: Option<bool>,
    /// Log each request, if no level is given or it is 6 or more
    #[arg(short = 'v', long = "v", global = true, num_args = 0..=1, default_missing_value = "6", value_name = "LEVEL")]
    pub verbosity: Option<u32>,
    /// How many requests may be in flight at once
    #[arg(long, global = true, value_name = "N", default_value_t = DEFAULT_CONCURRENCY, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub concurrency: u16,
    #[command(flatten)]
    unused: UnusedFlags,
}

// Those about kubectl's own cache, log, profiler and version. They are taken so that a wrapper can pass them to both.
#[derive(Clone, Debug, Args)]
struct UnusedFlags {
    #[arg(long, global = true, hide = true)]
    cache_dir: Option<String>,
    #[arg(long, global = true, hide = true)]
    kuberc: Option<String>,
    #[arg(long, global = true, hide = true)]
    log_flush_frequency: Option<String>,
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true)]
    match_server_version: Option<String>,
    #[arg(long, global = true, hide = true)]
    profile: Option<String>,
    #[arg(long, global = true, hide = true)]
    profile_output: Option<String>,
    #[arg(long, global = true, hide = true)]
    vmodule: Option<String>,
}

/// `None` if the flag is empty.
#[derive(Clone, Copy, Debug)]
pub struct Limit(pub(super) Option<Duration>);

fn parse_limit(text: &str) -> Result<Limit, String> {
    (!text.is_empty()).then(|| parse_duration(text)).transpose().map(Limit)
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl ConnectionFlags {
    /// As for kubectl, an empty flag is one that was not given. Scripts pass them for variables that are not set.
    #[must_use]
    pub fn without_empty(mut self) -> Self {
        let texts = [
            &mut self.namespace,
            &mut self.context,
            &mut self.cluster,
            &mut self.user,
            &mut self.server,
            &mut self.username,
            &mut self.certificate_authority,
            &mut self.client_certificate,
            &mut self.client_key,
            &mut self.tls_server_name,
            &mut self.impersonate,
            &mut self.impersonate_uid,
        ];
        for text in texts {
            text.take_if(|text| text.is_empty());
        }
        for secret in [&mut self.token, &mut self.password] {
            secret.take_if(|secret| secret.expose_secret().is_empty());
        }
        self.kubeconfig.take_if(|path| path.as_os_str().is_empty());
        self.impersonate_groups.retain(|group| !group.is_empty());
        self
    }

    pub fn logs_requests(&self) -> bool {
        self.verbosity.is_some_and(|level| level >= 6)
    }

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
            username: None,
            password: None,
            certificate_authority: None,
            client_certificate: None,
            client_key: None,
            insecure_skip_tls_verify: None,
            tls_server_name: None,
            ..self.clone()
        }
    }
}
