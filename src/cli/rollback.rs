//! `rollback RELEASE [REVISION]`, and `rollback --stack`.

use std::path::PathBuf;

use super::address::{Naming, for_stacks_only};
use super::context::Context;
use super::flags::RunFlags;
use super::offer;
use super::sites::Sites;
use super::stack::StackFlags;
use crate::plan::{Derivation, Phase};
use crate::report::Result;
use crate::workflow::stack::Selection;
use crate::workflow::{Job, Part, RestorePoint, Run};

/// Return a release to an earlier revision, which needs no files, or undo a stack's last run
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle rollback db -n data
  kubectl lifecycle rollback db -n data --with-data
  kubectl lifecycle rollback db 3 --dry-run=server
  kubectl lifecycle rollback --stack -e prod")]
pub struct Args {
    /// The release's name
    #[arg(required_unless_present = "stack")]
    release: Option<String>,
    /// The revision [default: the last successful one before the latest]
    revision: Option<u32>,
    /// Return the volumes and passwords too, from the checkpoint that was taken before leaving that revision
    #[arg(long, conflicts_with = "stack")]
    with_data: bool,
    #[command(flatten)]
    pub steps: Derivation,
    #[command(flatten)]
    pub flags: RunFlags,
    /// Undo the last run of the stack in this folder, in reverse order
    #[arg(long, conflicts_with = "release", help_heading = "Stacks")]
    stack: bool,
    /// That stack's file, or its folder
    #[arg(short = 'f', long, value_name = "PATH", conflicts_with = "release", help_heading = "Stacks")]
    filename: Option<PathBuf>,
    #[command(flatten)]
    chosen: StackFlags,
}

impl Args {
    pub fn naming(&self) -> Naming<'_> {
        let (paths, narrowing) = (self.filename.as_slice(), self.chosen.narrowing());
        Naming {
            paths,
            narrowing,
            takes_stack: self.stack,
            writes: true,
            ..Naming::of_release(self.release.as_deref())
        }
    }
}

async fn of_stack(cx: &Context, args: &Args) -> Result<()> {
    let stack = cx.stack.as_ref().ok_or_else(|| for_stacks_only("--stack"))?;
    let (host, only) = (&Sites::of(cx, stack), &args.chosen.names(stack)?);
    let build = async |options| {
        Selection { host, stack, phase: Phase::ROLLBACK, only, how: args.steps, options }.undoing(&cx.events).await
    };
    let report = offer::run(cx, args.flags.options(), args.flags.may_ask(), build).await?;
    report.outcome().map_err(|failure| failure.hint("the same command carries on, and leaves what is undone already"))
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let Some(name) = &args.release else { return of_stack(cx, &args).await };
    // As in Helm, revision 0 means the default.
    let revision = args.revision.filter(|revision| *revision != 0);
    if args.with_data {
        let point = RestorePoint::OfRevision(revision);
        return super::checkpoint::restore::to(cx, name, &point, args.steps, &args.flags).await;
    }
    let release = cx.release(name).await?;
    let cluster = cx.connect_for(Phase::ROLLBACK, &release).await?;
    let job = Job::roll_back(revision, args.steps);
    let build = async |options| Ok(Run::alone(Phase::ROLLBACK, Part::new(&cluster, &release, job.clone(), options)));
    offer::run(cx, args.flags.options(), args.flags.may_ask(), build).await?.outcome()
}
