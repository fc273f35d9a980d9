//! `run PHASE`.

use super::context::Context;
use super::flags::{PhaseFlags, RunFlags, SourceFlags, StepFlags};
use super::session::offer;
use crate::cluster::Cluster;
use crate::guard::flags;
use crate::plan::Phase;
use crate::report::Result;
use crate::source::Located;
use crate::workflow::PhaseRun;

/// Run a phase: init, update, restart, delete, test, or any that the plan names
#[derive(Clone, Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle run init
  kubectl lifecycle run update -f ./chart --set image.tag=1.4 --rollback-on-failure
  kubectl lifecycle run restart --release db -n data
  kubectl lifecycle run backup --arg file=monday.dump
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
    /// If the run fails, return to the last successful revision
    #[arg(long)]
    pub rollback_on_failure: bool,
    #[command(flatten)]
    pub flags: RunFlags,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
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
            options,
            rolls_back_on_failure: args.rollback_on_failure,
            asker: Some(&cx.ui),
        };
        cx.workflow(cluster).run_phase(&run).await
    };
    offer::on_failure(cx, cluster, &located.release, args.flags.may_ask(), attempt).await
}
