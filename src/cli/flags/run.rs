//! The flags that say how to run it, and what is allowed.

use std::time::Duration;

use clap::Args;

use super::OutputFlag;
use crate::engine::{DryRun, Options};
use crate::plan::file::parse_duration;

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
