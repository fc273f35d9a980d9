//! What is offered when a run fails on a terminal.

use std::time::Duration;

use super::{echo, inspect, shown};
use crate::cli::context::Context;
use crate::cli::doctor;
use crate::cli::flags::OutputFlag;
use crate::cluster::Cluster;
use crate::doctor::{Checkup, Reach, diagnose};
use crate::engine::Options;
use crate::plan::{Derivation, Phase, ReleaseId};
use crate::release::{History, StatusCode, StepState};
use crate::report::{Failure, FailureKind, Result};
use crate::ui::Menu;
use crate::ui::screen::Action;
use crate::workflow::{Ask, Attempt, with_next_step};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
enum Choice {
    Quit,
    Logs,
    Retry,
    RollBack(u32),
    Diagnose,
}

/// Makes the `attempt`, and again for as long as it fails and the user asks for a retry.
///
/// An attempt is told whether it is a retry. Its outer error is one from before the run, which gets no offer.
pub async fn on_failure(
    cx: &Context,
    cluster: &Cluster,
    release: &ReleaseId,
    may_ask: bool,
    attempt: impl AsyncFn(bool) -> Attempt,
) -> Result<()> {
    let Err(mut failure) = attempt(false).await? else { return Ok(()) };
    if failure.kind != FailureKind::Failed
        || !may_ask
        || !cx.ui.can_draw_menus()
        || !has_failed_step(cluster, release).await
    {
        return Err(with_next_step(failure, release));
    }
    cx.show_failure(&failure);
    loop {
        let outcome = match cx.ui.choose(menu(cluster, release).await).await? {
            None | Some(Choice::Quit) => return Err(with_next_step(Failure::failed(failure.message), release)),
            Some(Choice::Logs) => logs(cx, cluster, release).await,
            Some(Choice::Diagnose) => diagnosis(cx, cluster, release).await,
            Some(Choice::RollBack(revision)) => match roll_back(cx, cluster, release, revision).await {
                Ok(()) => {
                    return Err(
                        Failure::failed(failure.message).details([format!("rolled back to revision {revision}")])
                    );
                }
                failed => failed,
            },
            Some(Choice::Retry) => {
                cx.ui.note("running the same command with --resume");
                match attempt(true).await {
                    Ok(Ok(())) => return Ok(()),
                    Ok(Err(again)) => {
                        failure = again.clone();
                        Err(again)
                    }
                    Err(before) => Err(before),
                }
            }
        };
        shown(cx, outcome)?;
    }
}

/// There is nothing to offer for a run that the user stopped, or on a server that has stopped answering.
async fn has_failed_step(cluster: &Cluster, release: &ReleaseId) -> bool {
    let history = tokio::time::timeout(PATIENCE, History::load(cluster, release)).await;
    let journal = history.ok().and_then(|history| history.ok()?.journal);
    journal.is_some_and(|journal| journal.steps.iter().any(|step| step.state == StepState::Failed))
}

async fn menu(cluster: &Cluster, release: &ReleaseId) -> Menu<Choice> {
    let menu = Menu::new("What now?")
        .add("Quit", Choice::Quit)
        .add("Show logs", Choice::Logs)
        .add("Retry the step", Choice::Retry);
    // Only a run that added a revision has one to go back from.
    let history = History::load(cluster, release).await.ok();
    let has_failed_it = |history: &History| {
        let (latest, run) = (history.current().ok().flatten(), history.journal.as_ref().map(|journal| &journal.run));
        latest.is_some_and(|latest| latest.status.code == StatusCode::Failed && latest.status.run.as_ref() == run)
    };
    let history = history.filter(has_failed_it);
    let target = history.and_then(|history| Some(history.rollback_target()?.revision));
    let menu =
        target.into_iter().fold(menu, |menu, to| menu.add(format!("Roll back to revision {to}"), Choice::RollBack(to)));
    menu.add("Diagnose", Choice::Diagnose)
}

async fn logs(cx: &Context, cluster: &Cluster, release: &ReleaseId) -> Result<()> {
    let checkup = Checkup::of_all(cluster, Reach::Release(release.clone())).await?;
    let loaded = checkup.loaded_releases().next().ok_or_else(|| History::empty(release.clone()).absent())?;
    inspect::logs(cx, cluster, &checkup, loaded).await
}

async fn diagnosis(cx: &Context, cluster: &Cluster, release: &ReleaseId) -> Result<()> {
    echo(cx, &release.command("doctor"));
    let checkup = doctor::examine(cluster, &Reach::Release(release.clone())).await?;
    doctor::report(cx, &checkup, &diagnose(&checkup), OutputFlag::default());
    Ok(())
}

async fn roll_back(cx: &Context, cluster: &Cluster, release: &ReleaseId, revision: u32) -> Result<()> {
    echo(cx, &Action::RollBack(Some(revision)).command(&Reach::Release(release.clone()), ""));
    let workflow = cx.workflow(cluster);
    workflow.announce(Phase::ROLLBACK, release);
    workflow.roll_back(release, Some(revision), Derivation::default(), Options::default(), Ask::OnlyToDestroy).await?
}
