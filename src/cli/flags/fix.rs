//! The flags of the commands that apply a fix: `doctor --fix` and `hooks clean`.

use std::time::Duration;

use super::parse_timeout;
use crate::cluster::Cluster;
use crate::engine::{DryRun, Options};
use crate::guard::flags;
use crate::manifest::ObjectId;
use crate::plan::ResourceRef;
use crate::report::{Failure, Result, abridge};

#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Running")]
pub struct FixFlags {
    /// Go ahead without asking. By itself it never destroys data
    #[arg(short, long)]
    pub yes: bool,
    /// Allow data to be destroyed
    #[arg(long)]
    pub purge: bool,
    /// With --purge, destroy protected PVs too
    #[arg(long, requires = "purge")]
    pub unprotect: bool,
    /// Show what would be done, and change nothing
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    pub dry_run: Option<DryRun>,
    /// The limit on each wait [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout)]
    pub timeout: Option<Duration>,
}

impl FixFlags {
    pub fn options(self) -> Options {
        let Self { yes, purge, unprotect, dry_run, timeout } = self;
        Options { yes, dry_run, timeout, ..Options::default() }
            .allowing(&flags::PURGE, purge)
            .allowing(&flags::UNPROTECT, unprotect)
    }
}

/// The one of `candidates` that `--only` names.
pub fn pick(cluster: &Cluster, only: &ResourceRef, candidates: &[ObjectId], among: &str) -> Result<ObjectId> {
    let resource = cluster.catalog().named(&only.kind).ok();
    let is_named = |id: &&ObjectId| {
        let is_kind = resource.as_ref().is_some_and(|resource| resource.group == id.group && resource.kind == id.kind);
        (is_kind || id.kind.eq_ignore_ascii_case(&only.kind)) && only.name.as_ref() == Some(&id.name)
    };
    match candidates.iter().filter(is_named).collect::<Vec<_>>().as_slice() {
        [one] => Ok((*one).clone()),
        [] => {
            let names: Vec<_> = candidates.iter().map(ObjectId::short).collect();
            let failure = Failure::usage(format!("{only} is not among {among}"));
            Err(failure
                .suggest(&only.to_string(), names.iter().map(String::as_str))
                .hint("correct --only, or leave it out"))
        }
        several => {
            let names: Vec<_> = several.iter().map(|id| id.seen_from("")).collect();
            Err(Failure::usage(format!("{only} could mean {}", abridge(&names, 5)))
                .hint("choose the namespace with -n, or give the kind with its group"))
        }
    }
}

pub fn parse_only(text: &str) -> Result<ResourceRef, String> {
    text.parse::<ResourceRef>().ok().filter(|only| only.name.is_some()).ok_or_else(|| "write it as KIND/NAME".into())
}
