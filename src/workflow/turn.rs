//! One release's turn: it is previewed again if need be, held to what was agreed, and run.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use itertools::Itertools;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::event::{Ending, Finished, RunEvent};
use super::examined::{Examined, Outlook};
use super::outline::Purpose;
use super::run::{Job, OnFailure};
use super::survey::Common;
use super::{Question, undo};
use crate::engine::{Approved, Consent, Leeway, Preview, Reviewed, Summary};
use crate::guard::{Others, Peers, flags};
use crate::plan::Intent;
use crate::release::checkpoint::{Checkpoint, Checkpoints};
use crate::release::{History, RunMark};
use crate::report::{Failure, FailureKind, Result};
use crate::source::stack::Asks;
use crate::stack::Contents;

/// A preview that has stood for longer is made again.
const SHELF_LIFE: Duration = Duration::from_secs(60);

pub struct Turns<'a> {
    common: &'a Common<'a>,
    peers: Rc<Peers>,
    /// A question may stand for hours, and meanwhile a PVC gain an owner or be protected.
    was_asked: bool,
    /// The namespaces that several releases are in, by server. The first to need one creates it for all.
    namespaces: HashMap<(String, String), OnceCell<()>>,
}

pub struct TurnEnd {
    pub finished: Finished,
    pub failure: Option<Failure>,
    pub trace: Trace,
}

/// What a run has done that bears on those after it.
#[derive(Clone, Copy, Default)]
pub struct Trace {
    has_run: bool,
    has_run_code: bool,
    has_pods: bool,
}

impl Trace {
    pub fn and(self, other: Self) -> Self {
        Self {
            has_run: self.has_run || other.has_run,
            has_run_code: self.has_run_code || other.has_run_code,
            has_pods: self.has_pods || other.has_pods,
        }
    }
}

impl TurnEnd {
    pub fn new(one: &Examined, result: Ending, detail: String) -> Self {
        let before = one.history.revision().filter(|_| result != Ending::Changed);
        let finished =
            Finished { place: one.place(), result, detail, revision: one.revision().or(before), seconds: None };
        Self { finished, failure: None, trace: Trace::default() }
    }

    pub fn idle(one: &Examined) -> Self {
        let reason = if let Outlook::Skipped(reason) = &one.outlook { reason } else { "unchanged" };
        Self::new(one, Ending::LeftAlone, reason.to_owned())
    }
}

fn namespace_of(one: &Examined) -> (String, String) {
    (one.part.server().to_owned(), one.part.release.namespace.clone())
}

impl<'a> Turns<'a> {
    pub fn new(common: &'a Common<'a>, peers: Rc<Peers>, all: &[Examined], was_asked: bool) -> Self {
        let namespaces = all.iter().map(namespace_of).duplicates().map(|key| (key, OnceCell::new())).collect();
        Self { common, peers, was_asked, namespaces }
    }

    /// For the events that only a stack has.
    pub fn tell(&self, event: RunEvent) {
        if self.common.run.is_stack() {
            (self.common.workflow.progress)(event);
        }
    }

    pub async fn take(&self, mut one: Examined, index: usize, before: Trace) -> TurnEnd {
        let (started, token) = (Instant::now(), &self.common.workflow.interrupt.token);
        let prepared = token.run_until_cancelled(self.prepare(&mut one, index, before)).await;
        let interrupted = || Err(Failure::new(FailureKind::Interrupted, "interrupted before its first step"));
        let (mut trace, purpose, mut first_attempt) = (Trace::default(), one.purpose(), None);
        let outcome = match prepared.unwrap_or_else(interrupted) {
            Ok(None) => return TurnEnd::idle(&one),
            Ok(Some(approved)) => {
                let has_pods = self.peers.contents.get(index).and_then(Option::as_ref).is_none_or(Contents::has_pods);
                trace = Trace { has_run: true, has_run_code: approved.preview().runs_code(), has_pods };
                let takes_checkpoint = approved.preview().takes_checkpoint();
                match self.run(&one, approved).await {
                    Err(failure) if takes_checkpoint && failure.kind == FailureKind::Failed => {
                        first_attempt = before_the_failures(&one).await;
                        Err(failure)
                    }
                    outcome => outcome,
                }
            }
            Err(failure) => Err(failure),
        };
        if outcome.is_ok()
            && let Err(failure) = self.mark_deletion(&one).await
        {
            one.events.warn(format!("`rollback --stack` will not know of this deletion: {failure}"));
        }
        let (result, detail) = match (&outcome, purpose) {
            (Ok(()), Purpose::Install) => (Ending::Changed, "installed".to_owned()),
            (Ok(()), Purpose::Update) => (Ending::Changed, "updated".to_owned()),
            (Ok(()), Purpose::Delete) => (Ending::Changed, "deleted".to_owned()),
            (Ok(()), Purpose::Prune) => (Ending::Changed, "pruned".to_owned()),
            (Ok(()), Purpose::Rollback) => (Ending::Changed, "rolled back".to_owned()),
            (Ok(()), _) => (Ending::Changed, format!("ran {}", one.phase)),
            (Err(failure), _) if failure.kind == FailureKind::Interrupted => {
                (Ending::Interrupted, failure.message.clone())
            }
            (Err(failure), _) => (Ending::Failed, failure.message.clone()),
        };
        let finished =
            Finished { seconds: Some(started.elapsed().as_secs_f64()), ..TurnEnd::new(&one, result, detail).finished };
        let failure = outcome.err().map(|failure| {
            self.common.blame(&one.part, with_way_back(with_next_step(failure, &one), &one, first_attempt))
        });
        TurnEnd { finished, failure, trace }
    }

    /// The run to make now. `None` if there is nothing to do.
    async fn prepare(&self, one: &mut Examined, index: usize, before: Trace) -> Result<Option<Approved>> {
        if matches!(one.outlook, Outlook::Skipped(_)) {
            return Ok(None);
        }
        let consent = one.any_preview().map(Consent::to).unwrap_or_default();
        let renders_again = matches!(one.part.job, Job::Source { .. })
            && (one.asks() != Asks::Nothing && before.has_run || one.loaded.is_none());
        let is_stale = renders_again || one.preview().is_some_and(|preview| self.is_stale(one, preview, before));
        if is_stale || one.acts() {
            self.tell(RunEvent::ReleaseStarted { release: one.part.name.clone() });
        }
        let is_provisional = !one.awaits.is_empty();
        if is_stale {
            if is_provisional {
                one.part.site.cluster.discover().await?;
            }
            let peers = self.common.run.is_stack().then(|| (self.peers.clone(), index));
            let others = Others { peers, starts_pods: before.has_pods && is_provisional, ..Others::default() };
            self.look_again(one, others, renders_again).await?;
            if is_provisional {
                one.show();
            }
        }
        let leeway = if before.has_run || is_provisional { Leeway::AfterOwnWrites } else { Leeway::None };
        let Some(approved) = admit(one, &consent, leeway)? else { return self.mark(one).await.map(|()| None) };
        if !approved.installs_crds() {
            return Ok(Some(approved));
        }
        // Templates can ask which kinds exist, so the rendering that counts is the one with the CRDs in place.
        let (consent, others) = (Consent::to(approved.preview()), approved.preview().request().others.clone());
        one.outlook = Outlook::Changes(Box::new(approved.install_crds(&one.events).await?));
        let again = async {
            self.look_again(one, others, true).await?;
            admit(one, &consent, Leeway::AfterOwnWrites)
        };
        again.await.map_err(Failure::after_a_write)
    }

    fn is_stale(&self, one: &Examined, preview: &Preview, before: Trace) -> bool {
        let is_unproven = preview.summary.changes.iter().any(|change| !change.validated);
        // What a deletion takes along may have changed, and a hook may have made anything.
        let is_affected = before.has_run && (is_unproven || preview.summary.destroys() || one.part.aim().removes());
        self.was_asked || is_affected || before.has_run_code || !one.awaits.is_empty() || preview.age() > SHELF_LIFE
    }

    /// Replaces the outlook with one from fresh reads.
    async fn look_again(&self, one: &mut Examined, others: Others, renders: bool) -> Result<()> {
        let shown = one.preview().map(|preview| preview.summary.clone()).unwrap_or_default();
        let (removed, warned): (HashSet<_>, _) = (shown.removals.iter().map(|it| &it.id).collect(), one.all_warnings());
        // What was shown as kept stays, though it may have been freed since.
        let kept = shown.kept.iter().filter(|kept| !removed.contains(&kept.id));
        one.part.options.spared.extend(kept.map(|kept| (kept.id.clone(), kept.reason.clone())));
        let mut request = match one.preview().filter(|_| !renders) {
            // A plan's templates may use the time and the id of the run, which must stay as they were shown.
            Some(preview) => preview.request().clone(),
            None => {
                one.load(self.common).await?;
                one.request(self.common).await?
            }
        };
        request.options.spared.clone_from(&one.part.options.spared);
        one.outlook = one.preview_of(request, others, self.common.snapshot(&one.part.site)).await;

        for warning in one.all_warnings().into_iter().filter(|warning| !warned.contains(warning)) {
            one.events.warn(warning);
        }
        for kept in one.found().into_iter().flat_map(|now| &now.kept).filter(|kept| removed.contains(&kept.id)) {
            if shown.kept.iter().all(|earlier| earlier.id != kept.id) {
                one.events.note(format!("{} stays after all: {}", kept.id.short(), kept.reason));
            }
        }
        Ok(())
    }

    /// A release that is left alone still gets to name its stack.
    async fn mark(&self, one: &Examined) -> Result<()> {
        if !matches!(one.outlook, Outlook::Unchanged(_)) || one.other_stack(self.common).is_some() {
            return Ok(());
        }
        let Some(membership) = one.membership(&one.history.version(None)?) else { return Ok(()) };
        membership.store(&one.part.site.cluster, &one.history).await
    }

    async fn mark_deletion(&self, one: &Examined) -> Result<()> {
        let is_undoable =
            one.part.aim().removes() && one.history.is_installed() && !one.part.options.allows(&flags::PURGE);
        let Some(run) = self.common.run.stack.number.filter(|_| is_undoable) else { return Ok(()) };
        let cluster = &one.part.site.cluster;
        RunMark::store_deletion(run, cluster, &History::load(cluster, &one.part.release).await?).await
    }

    async fn run(&self, one: &Examined, mut approved: Approved) -> Result<()> {
        if let Some(creation) = self.namespaces.get(&namespace_of(one)).filter(|_| approved.creates_namespace()) {
            creation.get_or_try_init(|| approved.create_namespace()).await?;
            approved.find_namespace_there();
        }
        let (workflow, on_failure) = (self.common.workflow, self.common.run.on_failure);
        let is_asked = on_failure != OnFailure::Stop || one.part.member.as_ref().is_some_and(|role| role.rolls_back);
        let may_undo = is_asked && approved.preview().request().phase.intent == Intent::Deploy;
        let shown: Option<Summary> = may_undo.then(|| approved.preview().summary.clone());
        let (endpoint, release) = (one.part.site.cluster.endpoint(), &one.part.release);
        let ask = |title: String| {
            async move { workflow.user.confirm(Question::Step { endpoint, release, title: &title }).await }
                .boxed_local()
        };
        match (approved.run(&one.events, &ask, &workflow.interrupt.token).await, shown) {
            (Err(failure), Some(shown)) if failure.kind == FailureKind::Failed => {
                let failed_at = one.revision();
                let failure = Box::pin(undo::undo(self.common, one, shown, failure)).await;
                let is_spent = matches!(one.part.job, Job::Saved(_)) && one.revision() != failed_at;
                Err(if is_spent { with_next_step(failure, one).hint(Reviewed::SAVE_ANEW) } else { failure })
            }
            (outcome, _) => outcome,
        }
    }
}

/// `None` if the release has nothing to do.
fn admit(one: &mut Examined, consent: &Consent, leeway: Leeway) -> Result<Option<Approved>> {
    match std::mem::replace(&mut one.outlook, Outlook::Unknown) {
        Outlook::Failed(halted) => Err(halted.failure),
        Outlook::Changes(preview) => match &preview.kept {
            Some(reason) => Err(Failure::refused(format!("it is {reason}")).hint("run again to see what stays")),
            None => consent.admit(*preview, leeway).map(Some),
        },
        idle => {
            one.outlook = idle;
            Ok(None)
        }
    }
}

/// Adds the one command to run next to a failure that names none.
fn with_next_step(failure: Failure, one: &Examined) -> Failure {
    if failure.kind != FailureKind::Failed || !failure.hints.is_empty() || one.part.release.name.is_empty() {
        return failure;
    }
    failure.hint(format!("to find the cause, run: {}{}", one.part.release.command("doctor"), context_flag(one)))
}

/// Nothing restores data unasked, so a failure names the command that does.
fn with_way_back(mut failure: Failure, one: &Examined, first_attempt: Option<String>) -> Failure {
    let earlier = first_attempt.as_deref().filter(|name| one.checkpoint() != Some(name));
    for (name, moment) in [(one.checkpoint(), "this run"), (earlier, "the first attempt")] {
        if let Some(name) = name {
            let command = Checkpoint::restore_command(&one.part.release, name);
            failure =
                failure.hint(format!("to return to the data from before {moment}: {command}{}", context_flag(one)));
        }
    }
    failure
}

/// A resumed run took no checkpoint itself, and that of a retry may hold the damage.
async fn before_the_failures(one: &Examined) -> Option<String> {
    let (cluster, release) = (&one.part.site.cluster, &one.part.release);
    let (history, checkpoints) =
        tokio::try_join!(History::load(cluster, release), Checkpoints::load(cluster, release)).ok()?;
    // What a restore has replaced is not the data to return to.
    let since_a_restore = checkpoints.all.iter().rev().take_while(|it| !it.is_of_a_swap());
    since_a_restore.filter(|it| it.precedes_open_failure(&history)).last().map(|it| it.name.clone())
}

fn context_flag(one: &Examined) -> String {
    let context = one.part.site.context.as_deref().map(|name| shlex::try_quote(name).unwrap_or_default());
    context.map(|name| format!(" --context {name}")).unwrap_or_default()
}
