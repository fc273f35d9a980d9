//! The screen of one release, or of what belongs to none: its findings, and all that can be done.

use std::collections::HashSet;

use super::{echo, inspect, offer, shown};
use crate::cli::context::Context;
use crate::cli::flags::OutputFlag;
use crate::cli::{doctor, hooks, status};
use crate::cluster::Cluster;
use crate::doctor::{Case, Checkup, Diagnosis, Reach, Remedy, diagnose};
use crate::engine::{Options, Request};
use crate::plan::{Derivation, Phase, Plan};
use crate::report::{Failure, Result};
use crate::source::Loaded;
use crate::ui::{self, Menu};
use crate::workflow::Ask;

#[derive(Clone, Copy)]
enum Choice<'a> {
    Fix(&'a Diagnosis, &'a Remedy),
    Findings,
    Hooks,
    CleanHooks,
    Status(&'a Case),
    History(&'a Case),
    Logs(&'a Case),
    Events(&'a Case),
    Phases(&'a Case),
    RollBack(&'a Case),
}

pub async fn visit(cx: &Context, cluster: &Cluster, reach: Reach) -> Result<()> {
    let mut tells_findings = true;
    loop {
        let checkup = Checkup::of_all(cluster, reach.clone()).await?;
        if checkup.check_known().is_err() {
            return Ok(());
        }
        let mut found = diagnose(&checkup);
        found.retain(|one| reach.release().is_some() || one.release.is_none());
        if tells_findings {
            echo(cx, &reach.command("doctor"));
            doctor::report(cx, &checkup, &found, OutputFlag::default());
        }
        let Some(choice) = cx.ui.choose(menu(&checkup, &found)).await? else { return Ok(()) };
        let outcome = act(cx, cluster, &checkup, choice).await;
        // After a failure its message is what should stay in view.
        tells_findings = outcome.is_ok() && matches!(choice, Choice::Fix(..) | Choice::Findings);
        shown(cx, outcome)?;
    }
}

fn menu<'a>(checkup: &'a Checkup, found: &'a [Diagnosis]) -> Menu<Choice<'a>> {
    let case = checkup.reach.release().and_then(|_| checkup.cases().next());
    let title = case.map_or_else(
        || checkup.reach.to_string(),
        |case| {
            format!(
                "{} in {}, revision {}, {}",
                case.id().name,
                case.id().namespace,
                case.version.revision(),
                case.code()
            )
        },
    );
    let (mut menu, mut seen) = (Menu::with_back(title), HashSet::new());
    for (diagnosis, remedy) in offers(found) {
        if seen.insert(remedy.identity(diagnosis)) {
            let place = diagnosis.namespace.as_ref().filter(|_| checkup.reach == Reach::Cluster);
            let place = place.map(|namespace| format!(" (in {namespace})")).unwrap_or_default();
            menu = menu.add(format!("Fix: {}{place}", remedy.title()), Choice::Fix(diagnosis, remedy));
        }
    }
    menu = menu.add("Findings", Choice::Findings);
    if let Some(case) = case {
        menu = menu.add("Status", Choice::Status(case)).add("History", Choice::History(case));
        menu = menu.add("Logs", Choice::Logs(case)).add("Events", Choice::Events(case));
    }
    menu = menu.add("Hooks", Choice::Hooks).add("Clean up hooks", Choice::CleanHooks);
    match case {
        Some(case) => {
            menu.add("Run a phase", Choice::Phases(case)).add("Roll back to a revision", Choice::RollBack(case))
        }
        None => menu,
    }
}

fn offers(found: &[Diagnosis]) -> impl Iterator<Item = (&Diagnosis, &Remedy)> {
    found.iter().flat_map(|one| one.remedies.iter().map(move |remedy| (one, remedy)))
}

async fn act(cx: &Context, cluster: &Cluster, checkup: &Checkup, choice: Choice<'_>) -> Result<()> {
    match choice {
        Choice::Findings => {}
        Choice::Fix(diagnosis, remedy) => {
            cx.ui.echo(&remedy.command(diagnosis, &cx.connection.to_repeat()));
            // The menu may have been open for long.
            let checkup = Checkup::of_all(cluster, checkup.reach.clone()).await?;
            let found = diagnose(&checkup);
            let is_same = |(one, other): &(&Diagnosis, &Remedy)| other.identity(one) == remedy.identity(diagnosis);
            let Some(still_due) = offers(&found).find(is_same) else {
                return Err(Failure::refused("that remedy no longer applies")
                    .hint("choose Findings to see how things stand now"));
            };
            cx.workflow(cluster).repair(&checkup, still_due, &Options::default(), Ask::Always).await?;
        }
        Choice::Hooks => {
            echo(cx, &checkup.reach.command("hooks list"));
            hooks::list::show(cx, checkup, OutputFlag::default());
        }
        Choice::CleanHooks => {
            echo(cx, &checkup.reach.command("hooks clean"));
            // The menu may have been open for long, and a hook come into use since.
            let checkup = Checkup::of_hooks(cluster, checkup.reach.clone()).await?;
            hooks::clean::clean(cx, cluster, &checkup, &hooks::clean::Args::default()).await?;
        }
        Choice::Status(case) => {
            echo(cx, &case.id().command("status"));
            let view = ui::StatusView::of(&status::examine(cluster, case.id()).await?, &cx.connection.to_repeat())?;
            cx.ui.print(&ui::status(&view, cx.ui.style));
        }
        Choice::History(case) => {
            echo(cx, &case.id().command("history"));
            cx.ui.print(&ui::history(&case.history.rows(), cx.ui.style));
        }
        Choice::Logs(case) => inspect::logs(cx, cluster, checkup, case).await?,
        Choice::Events(case) => inspect::events(cx, cluster, checkup, case).await?,
        Choice::Phases(case) => run_phase(cx, cluster, case).await?,
        Choice::RollBack(case) => choose_rollback(cx, cluster, case).await?,
    }
    Ok(())
}

async fn run_phase(cx: &Context, cluster: &Cluster, case: &Case) -> Result<()> {
    let (release, plan) = (case.id(), Plan::new(case.version.bundle()?, Derivation::default()));
    let names = plan.phases.keys().filter(|name| *name != Phase::ROLLBACK);
    let menu = names.fold(Menu::with_back("Phase, as the record has it"), |menu, name| menu.add(name.clone(), name));
    let Some(phase) = cx.ui.choose(menu).await? else { return Ok(()) };
    let quoted = shlex::try_quote(phase).unwrap_or_default();
    echo(cx, &release.command(&format!("run {quoted} --release")));
    cx.workflow(cluster).announce(phase, release);
    let attempt = async |resume| {
        let options = Options { resume, ..Options::default() };
        let history = cx.workflow(cluster).settled_history(release, &options).await?;
        let request =
            Request::phase(phase, Loaded::stored(history.version(None)?)?, history, Derivation::default(), options)?;
        cx.workflow(cluster).attempt(request, if resume { Ask::OnlyToDestroy } else { Ask::Always }).await
    };
    offer::on_failure(cx, cluster, release, true, attempt).await
}

async fn choose_rollback(cx: &Context, cluster: &Cluster, case: &Case) -> Result<()> {
    let (release, history) = (case.id(), &case.history);
    let rows: Vec<_> = history.rows().into_iter().rev().skip(usize::from(case.is_installed())).collect();
    if rows.is_empty() {
        return Err(Failure::refused(format!("the release {} has no earlier revision", release.name))
            .hint("correct its source and update it instead"));
    }
    let choices = ui::revision_choices(&rows).into_iter().zip(&rows);
    let menu = choices.fold(Menu::with_back("Revision"), |menu, (text, row)| menu.add(text, row.revision));
    let Some(revision) = cx.ui.choose(menu).await? else { return Ok(()) };
    super::roll_back(cx, cluster, release, revision, Ask::Always).await
}
