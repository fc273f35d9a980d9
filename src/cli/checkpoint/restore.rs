//! `checkpoint restore RELEASE NAME`.

use crate::cli::context::Context;
use crate::cli::flags::RunFlags;
use crate::cli::offer;
use crate::plan::{CheckpointName, Derivation};
use crate::report::Result;
use crate::workflow::RestorePoint;

/// Return a release's objects, volumes and passwords to a checkpoint. The present state becomes a checkpoint too
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle checkpoint restore db monday -n data")]
pub struct Args {
    /// The release's name
    pub release: String,
    /// The checkpoint's name
    name: CheckpointName,
    #[command(flatten)]
    pub flags: RunFlags,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    to(cx, &args.release, &RestorePoint::Named(args.name), Derivation::default(), &args.flags).await
}

pub async fn to(cx: &Context, release: &str, point: &RestorePoint, how: Derivation, flags: &RunFlags) -> Result<()> {
    let release = cx.release(release).await?;
    let cluster = cx.connect_for(point.phase(), &release).await?;
    let build = async |options| cx.workflow().restoring((&cluster, &release), point, how, options).await;
    offer::run(cx, flags.options(), flags.may_ask(), build).await?.outcome()
}
