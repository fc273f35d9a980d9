//! Carries out an action, through the workflow of the command that does the same.

use std::fs::File;
use std::io::Write;

use crate::cli::doctor;
use crate::doctor::{Checkup, Diagnosis, Entry, Reach, Remedy, diagnose};
use crate::engine::{Options, Request};
use crate::plan::{Derivation, Phase};
use crate::report::{Failure, Result};
use crate::source::Loaded;
use crate::ui::screen::Action;
use crate::workflow::{Ask, AskArgument, Attempt, Workflow};

/// A key is easier to hit by mistake than a command is to type, so even a change that destroys nothing is asked about.
pub async fn perform(
    workflow: Workflow<'_>,
    asker: &dyn AskArgument,
    action: &Action,
    subject: &Reach,
    resume: bool,
    flags: &str,
) -> Attempt {
    let (options, how) = (Options { resume, ..Options::default() }, Derivation::default());
    let ask = if resume { Ask::OnlyToDestroy } else { Ask::Always };
    let release = || {
        subject.release().ok_or_else(|| {
            Failure::usage("this action needs a release, and none is selected").hint("select a release, and try again")
        })
    };
    match action {
        Action::Fix(offer) => fix(workflow, subject, (&offer.0, &offer.1)).await.map(Ok),
        Action::CleanHooks => clean_hooks(workflow, subject).await.map(Ok),
        Action::Report(file) => save_report(workflow, subject, file, flags).await.map(Ok),
        Action::RollBack(revision) => {
            workflow.announce(Phase::ROLLBACK, release()?);
            workflow.roll_back(release()?, *revision, how, options, ask).await
        }
        Action::Phase(phase) => {
            workflow.announce(phase, release()?);
            let history = workflow.settled_history(release()?, &options).await?;
            let (loaded, mut options) = (Loaded::stored(history.version(None)?)?, options);
            let written = loaded.bundle.written.as_ref().and_then(|written| written.phases.get(phase));
            for parameter in written.map(|written| options.arguments.missing(written)).unwrap_or_default() {
                let value = asker.ask_for(parameter).await?.ok_or_else(Failure::declined)?;
                options.arguments.give(&parameter.name, value);
            }
            workflow.attempt(Request::phase(phase, loaded, history, how, options)?, ask).await
        }
        Action::Unlock => {
            workflow.announce(Remedy::Unlock.name(), release()?);
            let history = workflow.settled_history(release()?, &options).await?;
            if !history.version(None)?.status.code.is_pending() && history.lease.is_none() {
                workflow.events.note(format!("{} is not locked. Nothing was changed.", history.id.name));
                return Ok(Ok(()));
            }
            workflow.attempt(Remedy::Unlock.request(history, options)?, ask).await
        }
    }
}

/// What is on the screen may be out of date, so the finding must show again in a fresh checkup.
async fn fix(workflow: Workflow<'_>, subject: &Reach, (diagnosis, remedy): (&Diagnosis, &Remedy)) -> Result<()> {
    let checkup = Checkup::of_all(workflow.cluster, subject.clone()).await?;
    let found = diagnose(&checkup);
    let mut offers = found.iter().flat_map(|one| one.remedies.iter().map(move |remedy| (one, remedy)));
    let is_same = |(one, other): &(&Diagnosis, &Remedy)| {
        other.identity(one) == remedy.identity(diagnosis) && one.observed == diagnosis.observed
    };
    let still_due = offers.find(is_same).ok_or_else(|| {
        Failure::refused("that fix no longer applies")
            .hint("the release has changed since the fix was offered, so check its findings again")
    })?;
    workflow.repair(&checkup, still_due, &Options::default(), Ask::Always).await
}

async fn clean_hooks(workflow: Workflow<'_>, subject: &Reach) -> Result<()> {
    let checkup = Checkup::of_hooks(workflow.cluster, subject.clone()).await?;
    checkup.check_readable()?;
    checkup.gaps().into_iter().for_each(|gap| workflow.events.warn(gap));
    let (going, spared): (Vec<_>, Vec<_>) = checkup.leftovers().into_iter().partition(|row| row.state.is_safe());
    for row in spared {
        let shown = row.id.seen_from(subject.namespace().unwrap_or_default());
        workflow.events.note(format!("sparing {shown} ({}): {}", row.state, row.reason));
    }
    if going.is_empty() {
        workflow.events.note(format!("nothing to clean in {subject}"));
        return Ok(());
    }
    let loaded = subject.release().and_then(|_| checkup.loaded_releases().next());
    let remedy = Remedy::CleanHooks(going.iter().filter_map(|row| row.to_discard()).collect());
    let diagnosis = Diagnosis::by_hand(loaded, subject.namespace());
    workflow.repair(&checkup, (&diagnosis, &remedy), &Options::default(), Ask::Always).await
}

/// The name is typed with no look at the folder, so a file that exists is never replaced.
async fn save_report(workflow: Workflow<'_>, subject: &Reach, file: &str, flags: &str) -> Result<()> {
    let mut checkup = doctor::examine(workflow.cluster, subject).await?;
    let found = diagnose(&checkup);
    let has_problem = |id| found.iter().any(|one| one.is_problem() && one.release.as_ref() == Some(&id));
    checkup.read_histories(workflow.cluster, |loaded| has_problem(loaded.id().clone())).await;
    let page = checkup.incident(workflow.cluster, &found, Entry::all(&checkup, &found, flags)).await.markdown();
    let written = File::create_new(file).and_then(|mut file| file.write_all(page.as_bytes()));
    written.map_err(|error| {
        Failure::usage(format!("cannot write {file}: {error}"))
            .hint("choose a new file name, in a folder that you may write to")
    })?;
    workflow.events.note(format!("wrote the report to {file}"));
    Ok(())
}
