//! Runs the releases, each as soon as those before it are done.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::Instant;

use super::event::{Ending, Finished, RunEvent};
use super::examined::Examined;
use super::outline::Planned;
use super::survey::Survey;
use super::turn::{Trace, TurnEnd, Turns};
use crate::report::{Failure, FailureKind, Result};

/// How a run that was agreed to has ended.
#[derive(Default)]
#[must_use]
pub struct Report {
    failure: Option<Failure>,
    /// The releases that failed or did not get to their end.
    pub unfinished: Vec<String>,
}

impl Report {
    pub fn outcome(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}

/// The survey must have been agreed to.
pub async fn carry_out(survey: Survey<'_>, was_asked: bool) -> Report {
    let Survey { common, all, peers, order, .. } = survey;
    let (run, workflow, started) = (&common.run, common.workflow, Instant::now());
    let turns = Turns::new(&common, peers, &all, was_asked);
    let sequence: Vec<_> = order.stages().into_iter().flatten().collect();
    let is_due = |one: &Examined| one.acts() || !one.awaits.is_empty();
    let due = sequence.iter().map(|index| &all[*index]).filter(|one| is_due(one)).map(|one| one.part.name.clone());
    turns.tell(RunEvent::StackStarted { releases: due.collect() });

    // Questions about steps cannot be put side by side.
    let parallel = if run.options.step { 1 } else { run.parallel.unwrap_or(usize::MAX) };
    let mut waiting: Vec<_> = all.into_iter().map(Some).collect();
    let mut ends: Vec<Option<TurnEnd>> = waiting.iter().map(|_| None).collect();
    let mut running = FuturesUnordered::new();
    loop {
        for index in sequence.iter().copied() {
            let is_free = |_: &mut _| running.len() < parallel && order.before(index).all(|it| ends[it].is_some());
            let Some(one) = waiting[index].take_if(is_free) else { continue };
            let earlier = || order.before(index).filter_map(|first| ends[first].as_ref());
            let obstacle = match earlier().find(|end| end.finished.result == Ending::Failed) {
                Some(end) => Some(format!("{} failed", end.finished.place.release)),
                None => workflow.interrupt.token.is_cancelled().then(|| "the run was interrupted".to_owned()),
            };
            if let Some(obstacle) = obstacle {
                let end =
                    if is_due(&one) { TurnEnd::new(&one, Ending::NotStarted, obstacle) } else { TurnEnd::idle(&one) };
                turns.tell(RunEvent::ReleaseFinished(end.finished.clone()));
                ends[index] = Some(end);
                continue;
            }
            let (turns, before) = (&turns, earlier().map(|end| end.trace).fold(Trace::default(), Trace::and));
            running.push(Box::pin(async move { (index, turns.take(one, index, before).await) }));
        }
        let Some((index, end)) = running.next().await else { break };
        turns.tell(RunEvent::ReleaseFinished(end.finished.clone()));
        ends[index] = Some(end);
    }

    let (mut releases, mut failures) = (Vec::new(), Vec::new());
    for TurnEnd { finished, failure, .. } in sequence.iter().filter_map(|index| ends[*index].take()) {
        releases.push(finished);
        failures.extend(failure);
    }
    for Planned { place, reason, .. } in run.stack.left_out.iter().cloned() {
        let detail = reason.unwrap_or_default();
        releases.push(Finished { place, result: Ending::LeftAlone, detail, revision: None, seconds: None });
    }
    let report = report(&releases, failures, workflow.interrupt.token.is_cancelled());
    let (heading, seconds) = (run.heading.clone(), started.elapsed().as_secs_f64());
    turns.tell(RunEvent::StackFinished { heading, releases, seconds });
    report
}

fn report(releases: &[Finished], mut failures: Vec<Failure>, is_interrupted: bool) -> Report {
    let is_done = |one: &&Finished| matches!(one.result, Ending::Changed | Ending::LeftAlone);
    let unfinished: Vec<_> = releases.iter().filter(|one| !is_done(one)).map(|it| it.place.release.clone()).collect();
    // A release that is alone says best itself where it stopped.
    if is_interrupted && !unfinished.is_empty() && (releases.len() > 1 || failures.is_empty()) {
        failures.retain(|failure| failure.kind != FailureKind::Interrupted);
        failures.insert(0, Failure::new(FailureKind::Interrupted, "interrupted"));
    }
    let has_written = releases.iter().any(|one| one.result == Ending::Changed)
        || failures.iter().any(|failure| failure.kind == FailureKind::Failed);
    let failure = Failure::joined(&failures).err().map(|it| if has_written { it.after_a_write() } else { it });
    Report { failure, unfinished }
}
