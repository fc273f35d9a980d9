//! The flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::cluster::{ConnectOptions, DEFAULT_CONCURRENCY};
use crate::engine::{DryRun, Options};
use crate::plan::file::parse_duration;
use crate::plan::{Derivation, WaitMode};
use crate::source::{GivenValues, SourceOptions};
use crate::ui::Format;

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

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Source")]
pub struct SourceFlags {
    /// A plan file or its folder, a chart, a kustomization, or manifests; - is stdin [default: the plan or chart in this folder, else the stored release]
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub path: Option<PathBuf>,
    /// A chart from a repository or registry
    #[arg(long, value_name = "REF", conflicts_with = "path")]
    pub chart: Option<String>,
    /// The version of that chart
    #[arg(long = "version", value_name = "VERSION", requires = "chart", conflicts_with = "path")]
    pub chart_version: Option<String>,
    /// The release's name [default: the plan's or chart's]
    #[arg(long, value_name = "NAME")]
    pub release: Option<String>,
    /// A file of values; may be repeated
    #[arg(long, value_name = "FILE")]
    pub values: Vec<PathBuf>,
    /// Values in Helm's syntax; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Like --set, and every value is text
    #[arg(long, value_name = "KEY=VALUE")]
    pub set_string: Vec<String>,
    /// Forget the values of earlier runs
    #[arg(long)]
    pub reset_values: bool,
}

impl SourceFlags {
    pub fn options(&self) -> SourceOptions {
        let flags = self.clone();
        let values = GivenValues {
            files: flags.values,
            set: flags.set,
            set_string: flags.set_string,
            reset: flags.reset_values,
        };
        SourceOptions {
            path: flags.path,
            chart: flags.chart,
            chart_version: flags.chart_version,
            release: flags.release,
            values,
        }
    }
}

/// The flags that change which steps there are.
#[derive(Clone, Copy, Debug, Default, Args)]
#[command(next_help_heading = "Steps")]
pub struct StepFlags {
    /// When to wait for readiness, relative to the post hooks
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub wait: WaitMode,
    /// Run no hooks
    #[arg(long)]
    pub no_hooks: bool,
    /// Restart the pods after an update or a rollback
    #[arg(long)]
    pub recreate: bool,
}

impl StepFlags {
    pub fn derivation(self) -> Derivation {
        Derivation { wait: self.wait, no_hooks: self.no_hooks, recreate: self.recreate }
    }
}

/// The flags that lift a guard.
#[derive(Clone, Copy, Debug, Default, Args)]
#[command(next_help_heading = "Permissions")]
pub struct GuardFlags {
    /// Delete what the preview lists without asking. By itself it never destroys data
    #[arg(short, long)]
    pub yes: bool,
    /// Allow data to be destroyed. With `delete`, also remove the release's data and history
    #[arg(long)]
    pub purge: bool,
    /// Keep data that a step would destroy. With --purge, remove the history alone
    #[arg(long, conflicts_with = "unprotect")]
    pub keep_data: bool,
    /// With --purge, destroy protected volumes too
    #[arg(long, requires = "purge")]
    pub unprotect: bool,
    /// Create the release's namespace if it is missing
    #[arg(long)]
    pub create_namespace: bool,
    /// Make existing objects part of this release
    #[arg(long)]
    pub take_ownership: bool,
    /// Overrule changes that others made to the fields being applied
    #[arg(long)]
    pub force_conflicts: bool,
    /// Delete and create again an object whose immutable field changes. A StatefulSet keeps its pods and claims
    #[arg(long)]
    pub replace_immutable: bool,
    /// Give a new claim the protected volume that an earlier one of its name had
    #[arg(long, conflicts_with = "fresh_volume")]
    pub rebind: bool,
    /// Give a new claim an empty volume, though a protected one still holds its data
    #[arg(long)]
    pub fresh_volume: bool,
    /// Make up new credentials, though a volume already holds data
    #[arg(long)]
    pub new_credentials: bool,
    /// Let protect-volume mark only the claim, for users with no rights to volumes
    #[arg(long)]
    pub protect_claim_only: bool,
    /// Run despite a lint error
    #[arg(long)]
    pub skip_lint: bool,
}

impl GuardFlags {
    pub fn options(self) -> Options {
        Options {
            yes: self.yes,
            purge: self.purge,
            keep_data: self.keep_data,
            unprotect: self.unprotect,
            take_ownership: self.take_ownership,
            force_conflicts: self.force_conflicts,
            replace_immutable: self.replace_immutable,
            create_namespace: self.create_namespace,
            rebind: self.rebind,
            fresh_volume: self.fresh_volume,
            new_credentials: self.new_credentials,
            protect_claim_only: self.protect_claim_only,
            skip_lint: self.skip_lint,
            ..Options::default()
        }
    }
}

/// The flags of every command that runs steps.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Running")]
pub struct RunFlags {
    /// Show the difference to the live objects, and change nothing
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    pub dry_run: Option<DryRun>,
    /// Ask before each step
    #[arg(long)]
    pub step: bool,
    /// Skip the steps and hooks that the last, unfinished run of this same plan completed
    #[arg(long)]
    pub resume: bool,
    /// The limit on each wait [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout)]
    pub timeout: Option<Duration>,
    /// Give up on a crash loop, a failing image pull or a missing Secret after this long with no progress, or `never`
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = parse_patience)]
    pub fail_after: Patience,
    /// How many versions to keep; 0 keeps all
    #[arg(long, value_name = "N", default_value_t = Options::default().history_max)]
    pub history_max: usize,
    #[command(flatten)]
    pub output: OutputFlag,
    #[command(flatten)]
    pub guards: GuardFlags,
}

impl RunFlags {
    /// Whether nothing says that the run is unattended.
    pub fn may_ask(&self) -> bool {
        !self.guards.yes && self.output.format.is_none()
    }

    pub fn options(&self) -> Options {
        let Self { dry_run, step, resume, timeout, history_max, .. } = *self;
        Options { dry_run, step, resume, timeout, history_max, fail_after: self.fail_after.0, ..self.guards.options() }
    }
}

/// `None` is for ever.
#[derive(Clone, Copy, Debug)]
pub struct Patience(Option<Duration>);

fn parse_patience(text: &str) -> Result<Patience, String> {
    (text != "never").then(|| parse_duration(text)).transpose().map(Patience)
}

pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?)
        .filter(|timeout| !timeout.is_zero())
        .ok_or_else(|| "it must be more than zero; --wait none skips the waits".into())
}

#[derive(Clone, Copy, Debug, Default, Args)]
pub struct OutputFlag {
    /// Print the result for a script
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
}
