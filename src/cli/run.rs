//! `run PHASE`.

use super::context::Context;
use super::flags::{RunFlags, SourceFlags, StepFlags};
use super::flow;
use super::session::offer;
use crate::cli::flow::Attempt;
use crate::cluster::Cluster;
use crate::engine::{ChangeKind, Options, Request, Summary, settled_history};
use crate::plan::{Derivation, Intent, Phase};
use crate::release::{History, StatusCode};
use crate::report::{Failure, FailureKind, Result};
use crate::source::Located;

/// Run a phase: init, update, restart, delete, test, or any that the plan names
#[derive(Clone, Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle run init
  kubectl lifecycle run update -f ./chart --set image.tag=1.4 --rollback-on-failure
  kubectl lifecycle run restart --release db -n data
  kubectl lifecycle run delete --purge")]
pub struct Args {
    /// The phase to run
    pub phase: String,
    #[command(flatten)]
    pub source: SourceFlags,
    #[command(flatten)]
    pub steps: StepFlags,
    /// If the run fails, return to the last successful revision
    #[arg(long)]
    pub rollback_on_failure: bool,
    #[command(flatten)]
    pub flags: RunFlags,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let located = cx.locate(&args.source).await?;
    let forgets = args.phase == Phase::DELETE && args.flags.guards.purge && args.flags.guards.keep_data;
    if !forgets {
        located.check_phase(&args.phase)?;
    }
    let cluster = cx.connect_for(&args.phase, &located.release).await?;
    run_located(cx, &cluster, &located, &args).await
}

pub async fn run_located(cx: &Context, cluster: &Cluster, located: &Located, args: &Args) -> Result<()> {
    let attempt = async |is_retry| attempt(cx, cluster, located, args, is_retry).await;
    offer::on_failure(cx, cluster, &located.release, args.flags.may_ask(), attempt).await
}

async fn attempt(cx: &Context, cluster: &Cluster, located: &Located, args: &Args, is_retry: bool) -> Attempt {
    let options = args.flags.options().retried(is_retry);
    let history = settled_history(cluster, &located.release, &options, &cx.events).await?;
    let request = async || {
        let loaded = located.load(cluster, &history, &args.phase).await?;
        Request::phase(&args.phase, loaded, history.clone(), args.steps.derivation(), options.clone())
    };
    let first = request().await?;
    let deploys = first.phase.intent == Intent::Deploy;
    let Some(mut approved) = flow::approve(cx, cluster, first).await? else { return Ok(Ok(())) };
    if approved.installs_crds() {
        // Templates can ask which kinds exist, so the rendering that counts is the one with the CRDs in place.
        let shown = approved.summary().clone();
        approved.install_crds(&cx.events).await?;
        let again = async { request().await?.preview_again(cluster, &cx.events).await?.approve_within(&shown) };
        approved = again.await.map_err(Failure::after_a_write)?;
    }
    let shown = approved.summary().clone();
    match flow::run(cx, approved).await {
        Err(failure) if failure.kind == FailureKind::Failed && deploys && args.rollback_on_failure => {
            Err(roll_back(cx, cluster, &history, args, &shown, failure).await)
        }
        outcome => Ok(outcome),
    }
}

/// The flag was the user's consent to undo the run, and none to destroy data. The run has failed either way.
async fn roll_back(
    cx: &Context,
    cluster: &Cluster,
    before: &History,
    args: &Args,
    shown: &Summary,
    failure: Failure,
) -> Failure {
    let Some(revision) = before.deployed().filter(|_| before.is_installed()).map(|deployed| deployed.revision) else {
        return flow::with_next_step(
            failure.details(["there is no deployed revision to roll back to".to_owned()]),
            &before.id,
        );
    };
    cx.events.warn(format!("{failure}; rolling back"));
    let existed = shown.changes.iter().filter(|change| change.kind != ChangeKind::Create);
    let spared = existed.map(|change| change.id.clone()).collect();
    let options =
        Options { spared, purge: false, unprotect: false, resume: false, step: false, ..args.flags.options() };
    let rolled_back = async {
        let history = settled_history(cluster, &before.id, &options, &cx.events).await?;
        if history.latest().is_none_or(|latest| latest.code != StatusCode::Failed) {
            return Err(Failure::failed("the latest revision is not the failed one"));
        }
        let how = Derivation { recreate: false, ..args.steps.derivation() };
        let preview = Request::rollback(Some(revision), history, how, options)?.preview(cluster, &cx.events).await?;
        flow::run(cx, preview.approve_undoing(shown, &cx.events, &cx.ui).await?).await
    };
    match rolled_back.await {
        Ok(()) => failure.details([format!("rolled back to revision {revision}")]),
        Err(other) if other.kind == FailureKind::Interrupted => other,
        Err(other) => flow::with_next_step(
            failure.details([format!("the rollback to revision {revision} failed too: {other}")]),
            &before.id,
        ),
    }
}
