//! Events as plain lines, for a pipe or a CI log.

use super::style::{Style, clean, elapsed};
use crate::engine::{Done, Event};
use crate::release::{Outcome, StepState};
use crate::report::{Failure, FailureKind};

pub fn lines(event: &Event, style: Style) -> Vec<String> {
    match event {
        Event::Target { context, server, namespace, release, phase } => {
            vec![
                format!("{} {}", style.bold(phase), style.bold(release)).trim_end().to_owned(),
                format!("  {}", target(context, server, namespace, style)),
            ]
        }
        Event::Note { message } => vec![format!("{} {}", style.accent("note:"), clean(message))],
        Event::Warning { message } => vec![format!("{} {}", style.caution("warning:"), clean(message))],
        Event::Finding(finding) => super::findings(std::slice::from_ref(finding), style),
        Event::Preview { namespace, summary, .. } => super::preview::of_release(summary, namespace, style),
        Event::RunStarted { .. } | Event::Object { done: Done::Unchanged, .. } => Vec::new(),
        Event::StepStarted { step, title } => vec![format!("[{}] {}", step.index + 1, clean(title))],
        Event::Delay { seconds, .. } => vec![format!("    waiting {} first", elapsed(*seconds))],
        Event::Object { object, done, detail, .. } => {
            vec![format!("    {}", clean(&outcome_of(object, *done, detail.as_deref())))]
        }
        Event::Waiting { status, .. } => {
            let evidence = status.evidence().map(|line| format!("      {}", clean(&line)));
            [format!("    {}", clean(&status.headline()))].into_iter().chain(evidence).collect()
        }
        Event::Checkpoint { name, revision, .. } => {
            vec![format!("{} took the checkpoint {name}, of revision {revision}", style.accent("note:"))]
        }
        Event::Log { source, line, .. } => vec![format!("    {} | {}", clean(source), clean(line))],
        Event::StepFinished { state, seconds, detail, .. } => vec![match state {
            StepState::Skipped => format!("    skipped: {}", clean(detail.as_deref().unwrap_or_default())),
            StepState::Done => format!("    done in {}", elapsed(*seconds)),
            StepState::Interrupted => format!("    interrupted after {}", elapsed(*seconds)),
            _ => format!("    failed after {}", elapsed(*seconds)),
        }],
        Event::RunFinished { release, phase, outcome, revision, status, seconds, notes } => {
            let verdict = match outcome {
                Outcome::Succeeded => style.good(&format!("{phase} done in {}", elapsed(*seconds))),
                Outcome::Interrupted => style.caution(&format!("{phase} interrupted after {}", elapsed(*seconds))),
                _ => style.bad(&format!("{phase} failed after {}", elapsed(*seconds))),
            };
            let recorded = revision
                .zip(*status)
                .map(|(revision, code)| format!(": {release} revision {revision} is {}", style.status(code)));
            let notes = notes.trim_end().lines().map(clean);
            let gap = (notes.clone().count() > 0).then(String::new);
            [verdict + &recorded.unwrap_or_default()].into_iter().chain(gap).chain(notes).collect()
        }
        Event::Error(error) => failure(error, style),
    }
}

pub fn target(context: &str, server: &str, namespace: &str, style: Style) -> String {
    let pair = |name, value| format!("{} {}", style.dim(name), style.accent(value));
    [pair("context", context), pair("server", server), pair("namespace", namespace)].join("  ")
}

/// "secret/login created (with password)".
pub fn outcome_of(object: &str, done: Done, detail: Option<&str>) -> String {
    format!("{object} {done}{}", detail.map(|detail| format!(" ({detail})")).unwrap_or_default())
}

pub fn failure(failure: &Failure, style: Style) -> Vec<String> {
    let message = match failure.kind {
        FailureKind::Interrupted => style.caution(&failure.message),
        FailureKind::Refused => format!("{} {}", style.bad("refused:"), clean(&failure.message)),
        FailureKind::Failed | FailureKind::Usage => format!("{} {}", style.bad("error:"), clean(&failure.message)),
    };
    let details = failure.details.iter().map(|detail| format!("  {}", clean(detail)));
    let hints = failure.hints.iter().map(|hint| format!("{} {}", style.accent("hint:"), clean(hint)));
    [message].into_iter().chain(details).chain(hints).collect()
}
