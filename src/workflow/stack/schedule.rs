//! Runs the releases, each as soon as those before it are done.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::event::{Action, Ending, Finished, Planned, StackEvent};
use super::part::{Examined, Goal, Outlook, Source};
use super::survey::Survey;
use super::{Shared, StackWorkflow, safety};
use crate::engine::{Approved, Expected, Summary};
use crate::plan::Intent;
use crate::report::{Failure, FailureKind, Result};
use crate::source::stack::Asks;
use crate::stack::Contents;
use crate::workflow::Workflow;

/// A preview that has stood for longer is made again.
const SHELF_LIFE: Duration = Duration::from_secs(60);

pub struct End {
    pub finished: Finished,
    pub failure: Option<Failure>,
    trace: Trace,
}

/// What a run has done that bears on those after it.
#[derive(Clone, Copy, Default)]
struct Trace {
    has_run: bool,
    has_run_code: bool,
    has_pods: bool,
}

/// A server and a namespace.
type NamespaceKey = (String, String);

struct Turns<'a> {
    workflow: &'a StackWorkflow<'a>,
    shared: &'a Shared<'a>,
    /// The namespaces that several releases are in. The first to need one creates it for all.
    namespaces: RefCell<HashMap<NamespaceKey, Rc<OnceCell<()>>>>,
}

fn namespace_key(one: &Examined<'_>) -> NamespaceKey {
    (one.part.site.cluster.endpoint().server.clone(), one.part.release.namespace.clone())
}

impl StackWorkflow<'_> {
    /// How each release ended, in order. The survey must have been agreed to.
    pub(super) async fn run_all(&self, survey: Survey<'_>, shared: &Shared<'_>) -> Vec<End> {
        let Survey { all, contents, order, left_out, .. } = survey;
        let sequence: Vec<_> = order.stages().into_iter().flatten().collect();
        let crowded = itertools::Itertools::duplicates(all.iter().map(namespace_key));
        let turns = Turns {
            workflow: self,
            shared,
            namespaces: RefCell::new(crowded.map(|key| (key, Rc::default())).collect()),
        };
        let is_due = |one: &&Examined<'_>| one.acts() || !one.awaits.is_empty();
        let releases = sequence.iter().map(|index| &all[*index]).filter(is_due).map(|one| one.part.name.clone());
        (self.progress)(StackEvent::StackStarted { releases: releases.collect() });

        let mut waiting: Vec<_> = all.into_iter().map(Some).collect();
        let mut ends: Vec<Option<End>> = waiting.iter().map(|_| None).collect();
        let mut running = FuturesUnordered::new();
        loop {
            for index in sequence.iter().copied() {
                let is_free =
                    |_: &mut _| running.len() < shared.parallel && order.before(index).all(|it| ends[it].is_some());
                let Some(one) = waiting[index].take_if(is_free) else { continue };
                let earlier = || order.before(index).filter_map(|first| ends[first].as_ref());
                let obstacle = match earlier().find(|end| end.finished.result == Ending::Failed) {
                    Some(end) => Some(format!("{} failed", end.finished.place.release)),
                    None => self.interrupt.token.is_cancelled().then(|| "the run was interrupted".to_owned()),
                };
                if let Some(obstacle) = obstacle {
                    let end = if is_due(&&one) { ended(&one, Ending::NotStarted, obstacle) } else { left_alone(&one) };
                    (self.progress)(StackEvent::ReleaseFinished(end.finished.clone()));
                    ends[index] = Some(end);
                    continue;
                }
                let before = earlier().fold(Trace::default(), |all, end| Trace {
                    has_run: all.has_run || end.trace.has_run,
                    has_run_code: all.has_run_code || end.trace.has_run_code,
                    has_pods: all.has_pods || end.trace.has_pods,
                });
                let (turns, contents) = (&turns, contents[index].as_ref());
                running.push(Box::pin(async move { (index, turns.take(one, contents, before).await) }));
            }
            let Some((index, end)) = running.next().await else { break };
            (self.progress)(StackEvent::ReleaseFinished(end.finished.clone()));
            ends[index] = Some(end);
        }
        let passed_over = left_out.into_iter().map(|Planned { place, reason, .. }| {
            let finished = Finished {
                place,
                result: Ending::LeftAlone,
                detail: reason.unwrap_or_default(),
                revision: None,
                seconds: None,
            };
            End { finished, failure: None, trace: Trace::default() }
        });
        sequence.iter().filter_map(|index| ends[*index].take()).chain(passed_over).collect()
    }
}

fn ended(one: &Examined<'_>, result: Ending, detail: String) -> End {
    let revision = one.history.latest().map(|latest| latest.revision).filter(|_| result != Ending::Changed);
    let (place, revision) = (one.place(), one.part.output.revision().or(revision));
    End {
        finished: Finished { place, result, detail, revision, seconds: None },
        failure: None,
        trace: Trace::default(),
    }
}

fn left_alone(one: &Examined<'_>) -> End {
    ended(one, Ending::LeftAlone, one.planned().reason.unwrap_or_else(|| "unchanged".into()))
}

impl Turns<'_> {
    async fn take(&self, mut one: Examined<'_>, contents: Option<&Contents>, before: Trace) -> End {
        let (started, token) = (Instant::now(), &self.workflow.interrupt.token);
        let prepared = token.run_until_cancelled(self.prepare(&mut one, contents, before)).await;
        let prepared = prepared
            .unwrap_or_else(|| Err(Failure::new(FailureKind::Interrupted, "interrupted before its first step")));
        one.part.output.flush(false);
        let (mut trace, action) = (Trace::default(), one.action());
        let outcome = match prepared {
            Ok(None) => return left_alone(&one),
            Ok(Some((approved, runs_code))) => {
                trace =
                    Trace { has_run: true, has_run_code: runs_code, has_pods: contents.is_none_or(Contents::has_pods) };
                self.run(&one, approved).await
            }
            Err(failure) => Err(failure),
        };
        let (result, detail) = match (&outcome, action) {
            (Ok(()), Action::Install) => (Ending::Changed, "installed".to_owned()),
            (Ok(()), Action::Update) => (Ending::Changed, "updated".to_owned()),
            (Ok(()), Action::Delete) => (Ending::Changed, "deleted".to_owned()),
            (Ok(()), Action::Prune) => (Ending::Changed, "pruned".to_owned()),
            (Ok(()), _) => (Ending::Changed, format!("ran {}", one.phase)),
            (Err(failure), _) if failure.kind == FailureKind::Interrupted => {
                (Ending::Interrupted, failure.message.clone())
            }
            (Err(failure), _) => (Ending::Failed, failure.message.clone()),
        };
        let with_next_step = |failure: Failure| {
            let context = one.part.site.context.as_deref().map(|name| shlex::try_quote(name).unwrap_or_default());
            let flag = context.map(|name| format!(" --context {name}")).unwrap_or_default();
            let is_bare = failure.kind == FailureKind::Failed && failure.hints.is_empty();
            if is_bare { failure.hint(format!("next: {}{flag}", one.part.release.command("doctor"))) } else { failure }
        };
        let End { finished, .. } = ended(&one, result, detail);
        let finished = Finished { seconds: Some(started.elapsed().as_secs_f64()), ..finished };
        End { finished, failure: outcome.err().map(with_next_step), trace }
    }

    /// The run to make now, and whether it runs code. It is held to what was agreed to. `None` if there is nothing to do.
    async fn prepare(
        &self,
        one: &mut Examined<'_>,
        contents: Option<&Contents>,
        before: Trace,
    ) -> Result<Option<(Approved, bool)>> {
        let renders_again = matches!(one.part.source, Source::Files(_))
            && (one.part.chart.asks != Asks::Nothing && before.has_run || one.loaded.is_none());
        let shown = one.preview().map(|preview| preview.summary.clone()).unwrap_or_default();
        let is_stale = match &one.outlook {
            Outlook::Skipped(_) => return Ok(None),
            Outlook::Unchanged(_) => renders_again,
            // What a deletion takes along may have changed, and a hook may have made anything.
            Outlook::Changes(preview) => {
                let is_unproven = before.has_run && shown.changes.iter().any(|change| !change.validated);
                let has_aged = preview.age() > SHELF_LIFE || before.has_run_code;
                renders_again
                    || shown.destroys()
                    || is_unproven
                    || has_aged
                    || !one.awaits.is_empty()
                    || one.part.goal.removes()
            }
            Outlook::Unknown | Outlook::Failed(_) => true,
        };
        if is_stale || one.acts() {
            (self.workflow.progress)(StackEvent::ReleaseStarted { release: one.part.name.clone() });
        }
        if let Some(preview) = one.preview().filter(|_| one.part.goal.removes()) {
            safety::await_finalized(one, preview, contents).await?;
        }
        if is_stale {
            if !one.awaits.is_empty() {
                one.part.site.cluster.discover().await?;
            }
            if renders_again {
                one.load(self.shared).await?;
            }
            // What was shown as kept stays, though it may have been freed since.
            one.part.options.spared = shown.kept.iter().map(|kept| kept.id.clone()).collect();
            let expected = Expected { starts_pods: before.has_pods && !one.awaits.is_empty(), ..Expected::default() };
            one.outlook = one.look(self.shared, expected).await?;
            one.part.output.flush(one.acts() && !one.awaits.is_empty());
        }
        let preview = match std::mem::replace(&mut one.outlook, Outlook::Unknown) {
            Outlook::Changes(preview) => preview,
            unchanged => {
                one.outlook = unchanged;
                return self.mark(one).await.map(|()| None);
            }
        };
        check_agreed(&preview.summary, &shown, one.part.options.yes)?;
        let runs_code = preview.runs_code();
        Ok(Some((preview.approve_within(&shown)?, runs_code)))
    }

    /// A release that is left alone still gets to name its stack.
    async fn mark(&self, one: &Examined<'_>) -> Result<()> {
        if one.other_stack(self.shared).is_some() {
            return Ok(());
        }
        one.membership(&one.history.version(None)?).store(&one.part.site.cluster, &one.history).await
    }

    async fn run(&self, one: &Examined<'_>, mut approved: Approved) -> Result<()> {
        let shared_namespace = self.namespaces.borrow().get(&namespace_key(one)).cloned();
        if let Some(creation) = shared_namespace.filter(|_| approved.creates_namespace()) {
            creation.get_or_try_init(|| approved.create_namespace()).await?;
            approved.find_namespace_there();
        }
        let StackWorkflow { confirm, interrupt, .. } = *self.workflow;
        let workflow =
            Workflow { cluster: &one.part.site.cluster, events: &one.part.output.events, confirm, interrupt };
        let deploys = one.part.goal == Goal::Converge || approved.request().phase.intent == Intent::Deploy;
        let again = async || one.request_of(one.loaded_anew(self.shared).await?, self.shared).await;
        workflow.carry_out(approved, again, deploys && self.shared.rolls_back_on_failure).await?
    }
}

/// The deletions are checked by the engine. This is for what else needs agreement.
fn check_agreed(now: &Summary, shown: &Summary, has_yes: bool) -> Result<()> {
    let consequences = now.consequences.iter().filter(|one| !shown.consequences.contains(one));
    let mut unseen = consequences.chain(now.confirmations.iter().filter(|one| !shown.confirmations.contains(one)));
    unseen.next().filter(|_| !has_yes).map_or(Ok(()), |sentence| {
        Err(Failure::refused(format!("this was not shown, and needs your agreement: {sentence}"))
            .hint("run again to see the whole list"))
    })
}
