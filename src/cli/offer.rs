//! Carries out a command's run, and offers a way on when a single release fails on a terminal.

use std::time::Duration;

use super::context::Context;
use super::doctor;
use super::flags::OutputFlag;
use super::session::{echo, inspect, perform, shown};
use crate::cluster::Cluster;
use crate::doctor::{Checkup, Reach, diagnose};
use crate::engine::Options;
use crate::plan::ReleaseId;
use crate::release::{History, StatusCode, StepState};
use crate::report::{Failure, FailureKind, Result};
use crate::ui::Menu;
use crate::ui::screen::SessionAction;
use crate::workflow::{Ask, OnFailure, Report, Run};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
enum NextMove {
    Quit,
    Logs,
    Retry,
    RollBack(u32),
    Diagnose,
}

/// `build` makes the run, and makes it again for a retry. Only a stack's failure is left in the report.
pub async fn run(
    cx: &Context,
    options: Options,
    may_ask: bool,
    build: impl AsyncFn(Options) -> Result<Run>,
) -> Result<Report> {
    let run = build(options.clone()).await?;
    let alone =
        run.parts.first().filter(|_| !run.is_stack()).map(|part| (part.site.cluster.clone(), part.release.clone()));
    let may_offer = may_ask && run.on_failure == OnFailure::Stop && cx.ui.can_draw_menus();
    let report = cx.workflow().run(run).await?;
    let (Some((cluster, release)), Err(mut failure)) = (&alone, report.outcome()) else { return Ok(report) };
    if failure.kind == FailureKind::Interrupted {
        return Err(failure.hint("run the same command with --resume to continue from there"));
    }
    if failure.kind != FailureKind::Failed || !may_offer || !has_failed_step(cluster, release).await {
        return Err(failure);
    }
    cx.show_failure(&failure);
    loop {
        let outcome = match cx.ui.choose(menu(cluster, release).await).await? {
            None | Some(NextMove::Quit) => {
                return Err(Failure::failed(failure.message)
                    .hint(format!("to find the cause, run: {}", release.command("doctor"))));
            }
            Some(NextMove::Logs) => logs(cx, cluster, release).await,
            Some(NextMove::Diagnose) => diagnosis(cx, cluster, release).await,
            Some(NextMove::RollBack(revision)) => match roll_back(cx, cluster, release, revision).await {
                Ok(()) => {
                    return Err(
                        Failure::failed(failure.message).details([format!("rolled back to revision {revision}")])
                    );
                }
                failed => failed,
            },
            Some(NextMove::Retry) => {
                cx.ui.note("running the same command with --resume");
                match async { cx.workflow().run(build(Options { resume: true, ..options.clone() }).await?).await }.await
                {
                    Ok(report) if report.outcome().is_ok() => return Ok(report),
                    Ok(report) => report.outcome().inspect_err(|again| failure = again.clone()),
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

async fn menu(cluster: &Cluster, release: &ReleaseId) -> Menu<NextMove> {
    let menu = Menu::new("What now?")
        .add("Quit", NextMove::Quit)
        .add("Show logs", NextMove::Logs)
        .add("Retry the step", NextMove::Retry);
    // Only a run that added a revision has one to go back from.
    let history = History::load(cluster, release).await.ok();
    let has_failed_it = |history: &History| {
        let (latest, run) = (history.current().ok().flatten(), history.journal.as_ref().map(|journal| &journal.run));
        latest.is_some_and(|latest| latest.status.code == StatusCode::Failed && latest.status.run.as_ref() == run)
    };
    let history = history.filter(has_failed_it);
    let target = history.and_then(|history| Some(history.rollback_target()?.revision));
    let menu = target
        .into_iter()
        .fold(menu, |menu, to| menu.add(format!("Roll back to revision {to}"), NextMove::RollBack(to)));
    menu.add("Diagnose", NextMove::Diagnose)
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
    let (action, subject) = (SessionAction::RollBack(Some(revision)), Reach::Release(release.clone()));
    if let Some(command) = action.command(&subject, "") {
        echo(cx, &command);
    }
    perform(&cx.workflow(), cluster, &action, &subject, (Options::default(), Ask::OnlyToDestroy), "").await
}
