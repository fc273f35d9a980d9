//! `run PHASE`.

use super::context::Context;
use super::flags::{PhaseFlags, RunFlags, SourceFlags, StepFlags};
use super::session::offer;
use super::stack::{self, StackFlags};
use crate::cluster::Cluster;
use crate::engine::Options;
use crate::guard::flags;
use crate::plan::Phase;
use crate::report::Failure;
use crate::report::Result;
use crate::source::Located;
use crate::workflow::PhaseRun;
use crate::workflow::{Saved, SavedPreview};
use std::path::PathBuf;

/// Run a phase: init, update, restart, delete, test, or any that the plan names
#[derive(Clone, Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle run init
  kubectl lifecycle run update -f ./chart --set image.tag=1.4 --rollback-on-failure
  kubectl lifecycle run restart --release db -n data
  kubectl lifecycle run backup --arg file=monday.dump
  kubectl lifecycle run update -e prod --only app
  kubectl lifecycle run delete --purge")]
pub struct Args {
    /// The phase to run
    pub phase: String,
    #[command(flatten)]
    pub source: SourceFlags,
    #[command(flatten)]
    pub steps: StepFlags,
    #[command(flatten)]
    pub phase_flags: PhaseFlags,
    /// Run exactly the preview that `diff --save` wrote, if it still holds. It needs no source files
    #[arg(long, value_name = "FILE", conflicts_with_all = ["path", "chart", "ValueFlags", "post_renderer", "resume", "rollback_on_failure", "wait", "no_hooks", "recreate", "crds", "prune"])]
    pub saved: Option<PathBuf>,
    /// If the run fails, return to the last successful revision
    #[arg(long)]
    pub rollback_on_failure: bool,
    #[command(flatten)]
    pub flags: RunFlags,
    #[command(flatten)]
    pub stack: StackFlags,
    /// How many releases of a stack may run at once [default: as many as `needs` allows]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub parallel: Option<u16>,
    /// Only Helm's command line has a flag for this.
    #[arg(skip)]
    pub hides_notes: bool,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let check_no_stack =
        || args.parallel.map_or(args.stack.check_unused(), |_| Err(stack::for_stacks_only("--parallel")));
    if let Some(path) = &args.saved {
        return match Saved::read(path)? {
            Saved::Release(saved) => {
                async {
                    check_no_stack()?;
                    run_saved(cx, &saved, &args).await
                }
                .await
            }
            Saved::Stack(saved) => stack::run::saved(cx, &saved, &args).await,
        };
    }
    if let Some(found) = args.stack.find(cx, &args.source)? {
        return stack::run::run(cx, &found, &args).await;
    }
    check_no_stack()?;
    let located = cx.locate(&args.source).await?;
    let forgets = args.phase == Phase::DELETE
        && [flags::PURGE, flags::KEEP_DATA].iter().all(|flag| args.flags.guards.permissions.has(flag));
    if !forgets {
        located.check_phase(&args.phase)?;
    }
    let cluster = cx.connect_for(&args.phase, &located.release).await?;
    run_located(cx, &cluster, &located, &args).await
}

pub async fn run_located(cx: &Context, cluster: &Cluster, located: &Located, args: &Args) -> Result<()> {
    let attempt = async |is_retry| {
        let (how, options) = (args.steps.derivation(), args.phase_flags.over(args.flags.options())?.retried(is_retry));
        let run = PhaseRun {
            source: located,
            phase: &args.phase,
            how,
            options: Options { hides_notes: args.hides_notes, ..options },
            rolls_back_on_failure: args.rollback_on_failure,
            asker: Some(&cx.ui),
        };
        cx.workflow(cluster).run_phase(&run).await
    };
    offer::on_failure(cx, cluster, &located.release, args.flags.may_ask(), attempt).await
}

async fn run_saved(cx: &Context, saved: &SavedPreview, args: &Args) -> Result<()> {
    let release = &saved.release;
    let named = [
        ("phase", Some(&args.phase), &saved.phase),
        ("release", args.source.release.as_ref(), &release.name),
        ("namespace", cx.connection.namespace.as_ref(), &release.namespace),
    ];
    if let Some((what, given, reviewed)) = named
        .iter()
        .find_map(|(what, given, reviewed)| Some((what, given.filter(|given| given != reviewed)?, reviewed)))
    {
        return Err(Failure::refused(format!(
            "the saved preview is for the {what} {reviewed}, and not {given}; nothing was changed"
        ))
        .hint(format!("name the {what} {reviewed}, or save a new preview with `diff --save`")));
    }
    let cluster = cx.connect_for(&args.phase, release).await?;
    let options = args.phase_flags.over(args.flags.options())?;
    cx.workflow(&cluster)
        .run_saved(saved, options)
        .await?
        .map_err(|failure| failure.hint(format!("to find the cause, run: {}", release.command("doctor"))))
}
