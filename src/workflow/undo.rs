//! Undoes a run that has failed. The undoing is a run like any other.

use std::rc::Rc;
use std::sync::Arc;

use super::examined::Examined;
use super::run::{Ask, Job, OnFailure, Part, Run};
use super::survey::Common;
use super::{RunEvent, Workflow};
use crate::engine::{ChangeKind, Options, Summary, settled_history};
use crate::guard::flags;
use crate::plan::{Arguments, Derivation, Phase};
use crate::release::StatusCode;
use crate::report::{Failure, FailureKind};
use crate::source::Located;

/// The flag was the user's consent to undo the run, and none to destroy data. The run has failed either way.
pub async fn undo(common: &Common<'_>, one: &Examined, shown: Summary, failure: Failure) -> Failure {
    let (before, Part { site, release, .. }) = (&one.history, &one.part);
    let existed = shown.changes.iter().filter(|change| change.kind != ChangeKind::Create);
    let reason = "it was there before the run that is being undone";
    let mut options = Options {
        spared: existed.map(|change| (change.id.clone(), reason.to_owned())).collect(),
        arguments: Arguments::default(),
        labels: Default::default(),
        prune: false,
        resume: false,
        step: false,
        undoes: true,
        volumes: Default::default(),
        ..one.part.options.clone()
    };
    options = options.allowing(&flags::PURGE, false).allowing(&flags::UNPROTECT, false);
    options = options.allowing(&flags::MIGRATE_VOLUMES, false);
    let how = Derivation { recreate: false, ..one.part.how };

    let (phase, job, [doing, done, noun]) = match before.deployed().filter(|_| before.is_installed()) {
        Some(deployed) => {
            let to = format!("to revision {}", deployed.revision);
            let words = ["rolling back".to_owned(), format!("rolled back {to}"), format!("rollback {to}")];
            (Phase::ROLLBACK, Job::roll_back(Some(deployed.revision), how), words)
        }
        None if common.run.on_failure == OnFailure::RollBackOrUninstall && !before.is_installed() => {
            // The history goes only if the failed install began it.
            options = options.allowing(&flags::PURGE, before.records.is_empty()).allowing(&flags::KEEP_DATA, true);
            options.yes = true;
            let job =
                Job::Source { located: Rc::new(Located::stored(release.clone())), phase: Some(Phase::DELETE.into()) };
            let words = ["uninstalling", "the release was uninstalled, and any data kept", "uninstall"];
            (Phase::DELETE, job, words.map(str::to_owned))
        }
        None => return failure.details(["there is no deployed revision to roll back to".to_owned()]),
    };
    one.events.warn(format!("{failure}; {doing}"));

    let undone = async {
        let history = settled_history(&site.cluster, release, &options, &one.events).await?;
        let latest = history.latest().map(|latest| (latest.revision, latest.code));
        if !matches!(latest, Some((revision, StatusCode::Failed)) if Some(revision) == one.revision()) {
            return Err(Failure::failed(
                "the latest revision is no longer the one that failed, so it was left as it is",
            ));
        }
        let part = Part { how, history: Some(history), ..Part::new(&site.cluster, release, job, options.clone()) };
        let run = Run { ask: Ask::BeyondUndoing(Box::new(shown)), ..Run::alone(phase, part) };
        let events = one.events.clone();
        let progress = Arc::new(move |event| {
            if let RunEvent::Of { event, .. } = event {
                events.emit(event);
            }
        });
        Workflow { progress, ..common.workflow.clone() }.run(run).await?.outcome()
    };
    match undone.await {
        Ok(()) if phase == Phase::DELETE => {
            Failure { hints: vec!["correct the cause, and install it again".into()], ..failure }.details([done])
        }
        Ok(()) => failure.details([done]),
        Err(other) if other.kind == FailureKind::Interrupted => other,
        Err(other) => failure.details([format!("the {noun} failed too: {other}")]),
    }
}
