//! `checkpoint delete RELEASE (NAME | --keep N)`.

use crate::cli::context::Context;
use crate::cli::flags::OutputFlag;
use crate::cli::flags::fix::FixFlags;
use crate::plan::{CheckpointChoice, CheckpointName};
use crate::report::Result;
use crate::workflow::{Job, Part, Run};

/// Delete checkpoints with their snapshots and PVCs. It needs --purge
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle checkpoint delete db monday -n data --purge
  kubectl lifecycle checkpoint delete db --keep 3 -n data --purge --yes")]
pub struct Args {
    /// The release's name
    pub release: String,
    /// The checkpoint's name
    #[arg(required_unless_present = "keep")]
    name: Option<CheckpointName>,
    /// Delete all but the newest N whole ones. One from before a failed run stays until an update succeeds
    #[arg(long, value_name = "N", conflicts_with = "name")]
    keep: Option<usize>,
    #[command(flatten)]
    flags: FixFlags,
    #[command(flatten)]
    pub output: OutputFlag,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    const PHASE: &str = "checkpoint delete";
    let release = cx.release(&args.release).await?;
    let cluster = cx.connect_for(PHASE, &release).await?;
    let choice =
        args.name.map_or(CheckpointChoice::AllButNewest(args.keep.unwrap_or(usize::MAX)), CheckpointChoice::Named);
    let part = Part::new(&cluster, &release, Job::delete_checkpoints(choice), args.flags.options());
    cx.workflow().run(Run::alone(PHASE, part)).await?.outcome()
}
