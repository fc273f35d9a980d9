//! `checkpoint create RELEASE`.

use crate::cli::context::Context;
use crate::cli::flags::RunFlags;
use crate::plan::{CheckpointName, NewCheckpoint, Step};
use crate::report::Result;
use crate::workflow::{Job, Part, Run};

/// Take a checkpoint: by snapshot where the driver has them, and else by a copy with the workloads stopped
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle checkpoint create db -n data
  kubectl lifecycle checkpoint create db -n data --name move --stop")]
pub struct Args {
    /// The release's name
    pub release: String,
    /// The checkpoint's name [default: revision-N]
    #[arg(long)]
    name: Option<CheckpointName>,
    /// Stop the workloads first and leave them stopped, for a move
    #[arg(long)]
    stop: bool,
    #[command(flatten)]
    pub flags: RunFlags,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let release = cx.release(&args.release).await?;
    let cluster = cx.connect_for(Step::CHECKPOINT, &release).await?;
    let job = Job::take_checkpoint(NewCheckpoint { name: args.name, stays_stopped: args.stop });
    let part = Part::new(&cluster, &release, job, args.flags.options());
    cx.workflow().run(Run::alone(Step::CHECKPOINT, part)).await?.outcome()
}
