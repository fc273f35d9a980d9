//! The flags that say how to run it, and what is allowed.

use std::time::Duration;

use clap::Args;

use super::GuardFlags;
use super::OutputFlag;
use crate::engine::{DryRun, Options, VolumeOptions};
use crate::plan::file::parse_duration;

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
    /// How many revisions to keep; 0 keeps all [default: HELM_MAX_HISTORY, else 10]
    #[arg(long, value_name = "N")]
    pub history_max: Option<usize>,
    /// The image of the pods that copy volumes. It needs a shell, and BusyBox's or GNU's tools [default: busybox:1.37]
    #[arg(long, value_name = "IMAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub copy_image: Option<String>,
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
        let history_max = history_max.unwrap_or(Options::default().history_max);
        let volumes = VolumeOptions { copy_image: self.copy_image.clone(), ..VolumeOptions::default() };
        Options {
            dry_run,
            step,
            resume,
            timeout,
            history_max,
            volumes,
            fail_after: self.fail_after.0,
            ..self.guards.options()
        }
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
