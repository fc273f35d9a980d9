//! `rollback RELEASE [REVISION]`.

use super::context::Context;
use super::flags::RunFlags;
use super::offer;
use crate::plan::{Derivation, Phase};
use crate::report::Result;
use crate::workflow::{Job, Part, RestorePoint, Run};

/// Return a release to an earlier revision. It needs no files
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle rollback db -n data
  kubectl lifecycle rollback db -n data --with-data
  kubectl lifecycle rollback db 3 --dry-run=server")]
pub struct Args {
    /// The release's name
    pub release: String,
    /// The revision [default: the last successful one before the latest]
    revision: Option<u32>,
    /// Return the volumes and passwords too, from the checkpoint that was taken before leaving that revision
    #[arg(long)]
    with_data: bool,
    #[command(flatten)]
    pub steps: Derivation,
    #[command(flatten)]
    pub flags: RunFlags,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    // As in Helm, revision 0 means the default.
    let revision = args.revision.filter(|revision| *revision != 0);
    if args.with_data {
        let point = RestorePoint::OfRevision(revision);
        return super::checkpoint::restore::to(cx, &args.release, &point, args.steps, &args.flags).await;
    }
    let release = cx.release(&args.release).await?;
    let cluster = cx.connect_for(Phase::ROLLBACK, &release).await?;
    let job = Job::roll_back(revision, args.steps);
    let build = async |options| Ok(Run::alone(Phase::ROLLBACK, Part::new(&cluster, &release, job.clone(), options)));
    offer::run(cx, args.flags.options(), args.flags.may_ask(), build).await?.outcome()
}
