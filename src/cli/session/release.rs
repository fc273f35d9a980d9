//! The menu of one release, or of what belongs to none, on a dumb terminal.

use super::perform::{by_key, perform};
use super::{echo, inspect, shown};
use crate::cli::context::Context;
use crate::cli::flags::OutputFlag;
use crate::cli::{doctor, hooks, status};
use crate::cluster::Cluster;
use crate::doctor::{Checkup, Diagnosis, LoadedRelease, Reach, diagnose};
use crate::report::{Failure, Result};
use crate::ui::screen::SessionAction;
use crate::ui::{self, Menu};

#[derive(Clone)]
enum ReleaseChoice<'a> {
    Do(SessionAction),
    Findings,
    Hooks,
    Status(&'a LoadedRelease),
    History(&'a LoadedRelease),
    Logs(&'a LoadedRelease),
    Events(&'a LoadedRelease),
    Phases(&'a LoadedRelease),
    RollBack(&'a LoadedRelease),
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
        let outcome = act(cx, cluster, &checkup, choice.clone()).await;
        // After a failure its message is what should stay in view.
        tells_findings = outcome.is_ok() && matches!(choice, ReleaseChoice::Do(_) | ReleaseChoice::Findings);
        shown(cx, outcome)?;
    }
}

fn menu<'a>(checkup: &'a Checkup, found: &'a [Diagnosis]) -> Menu<ReleaseChoice<'a>> {
    let loaded = checkup.reach.release().and_then(|_| checkup.loaded_releases().next());
    let title = loaded.map_or_else(
        || checkup.reach.to_string(),
        |loaded| {
            format!(
                "{} in {}, revision {}, {}",
                loaded.id().name,
                loaded.id().namespace,
                loaded.version.revision(),
                loaded.code()
            )
        },
    );
    let fixes = SessionAction::fixes(found).into_iter();
    let mut menu = fixes.fold(Menu::with_back(title), |menu, fix| menu.add(fix.title(), ReleaseChoice::Do(fix)));
    menu = menu.add("Findings", ReleaseChoice::Findings);
    if let Some(loaded) = loaded {
        menu = menu.add("Status", ReleaseChoice::Status(loaded)).add("History", ReleaseChoice::History(loaded));
        menu = menu.add("Logs", ReleaseChoice::Logs(loaded)).add("Events", ReleaseChoice::Events(loaded));
    }
    menu = menu.add("Hooks", ReleaseChoice::Hooks).add("Clean up hooks", ReleaseChoice::Do(SessionAction::CleanHooks));
    match loaded {
        Some(loaded) => menu
            .add("Run a phase", ReleaseChoice::Phases(loaded))
            .add("Roll back to a revision", ReleaseChoice::RollBack(loaded)),
        None => menu,
    }
}

async fn act(cx: &Context, cluster: &Cluster, checkup: &Checkup, choice: ReleaseChoice<'_>) -> Result<()> {
    match choice {
        ReleaseChoice::Findings => {}
        ReleaseChoice::Do(action) => carry_out(cx, cluster, &checkup.reach, Some(action)).await?,
        ReleaseChoice::Hooks => {
            echo(cx, &checkup.reach.command("hooks list"));
            hooks::list::show(cx, checkup, OutputFlag::default());
        }
        ReleaseChoice::Status(loaded) => {
            echo(cx, &loaded.id().command("status"));
            status::show(cx, cluster, loaded.id(), OutputFlag::default(), false).await?;
        }
        ReleaseChoice::History(loaded) => {
            echo(cx, &loaded.id().command("history"));
            cx.ui.print(&ui::history(&loaded.history.rows(), cx.ui.style));
        }
        ReleaseChoice::Logs(loaded) => inspect::logs(cx, cluster, checkup, loaded).await?,
        ReleaseChoice::Events(loaded) => inspect::events(cx, cluster, checkup, loaded).await?,
        ReleaseChoice::Phases(loaded) => {
            let phases = SessionAction::phases(&loaded.history).into_iter();
            let menu = phases.fold(Menu::with_back("Phase"), |menu, phase| menu.add(phase.title(), phase));
            carry_out(cx, cluster, &checkup.reach, cx.ui.choose(menu).await?).await?;
        }
        ReleaseChoice::RollBack(loaded) => {
            carry_out(cx, cluster, &checkup.reach, choose_rollback(cx, loaded).await?).await?
        }
    }
    Ok(())
}

async fn carry_out(cx: &Context, cluster: &Cluster, subject: &Reach, chosen: Option<SessionAction>) -> Result<()> {
    let (Some(action), flags) = (chosen, cx.connection.to_repeat()) else { return Ok(()) };
    if let Some(command) = action.command(subject, &flags) {
        cx.ui.echo(&command);
    }
    perform(&cx.workflow(), cluster, &action, subject, by_key(false), &flags).await
}

async fn choose_rollback(cx: &Context, loaded: &LoadedRelease) -> Result<Option<SessionAction>> {
    let (release, history) = (loaded.id(), &loaded.history);
    let rows: Vec<_> = history.rows().into_iter().rev().skip(usize::from(loaded.is_installed())).collect();
    if rows.is_empty() {
        return Err(Failure::refused(format!("the release {} has no earlier revision", release.name))
            .hint("correct its source and update it instead"));
    }
    let choices = ui::revision_choices(&rows).into_iter().zip(&rows);
    let menu = choices.fold(Menu::with_back("Revision"), |menu, (text, row)| menu.add(text, row.revision));
    Ok(cx.ui.choose(menu).await?.map(|revision| SessionAction::RollBack(Some(revision))))
}
