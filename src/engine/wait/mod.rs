//! Waiting: by watches, always saying for what and why, and never ending early.

mod area;
mod ending;
mod follow;
mod later_hooks;
mod readiness_delay;
mod subject;

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use self::area::Areas;
use self::ending::WaitEnding;
use self::follow::Followers;
use self::readiness_delay::ReadinessDelay;
use self::subject::{Seen, Subjects, WaitSubject};
use super::context::{StepContext, TAIL_LINES};
use super::event::{Event, ObjectStatus};
use super::work::Goal;
use crate::health::{ContainerRef, Health, State};
use crate::manifest::{Fields, Object};
use crate::plan::Targets;
use crate::report::Result;

/// How often to look again when nothing changes, as deadlines pass by themselves.
const TICK: Duration = Duration::from_millis(250);
const NOTICEABLE: Duration = Duration::from_secs(1);
/// How long a custom resource gets to report a status, when the wait does not insist on one.
const STATUS_GRACE: Duration = Duration::from_secs(10);
/// In a wait on more objects than this, those that were ready at once are not listed.
const FEW: usize = 10;

pub async fn for_targets(run: &StepContext<'_>, targets: &Targets, goal: &Goal) -> Result<()> {
    let named = targets.objects.iter().map(|object| WaitSubject::One { id: object.id(), uid: None });
    Waiter::until(run, named.chain(targets.queries.iter().cloned().map(WaitSubject::All)).collect(), goal).await
}

/// Shows the logs as they are written.
pub async fn for_completion(run: &StepContext<'_>, live: &Object) -> Result<()> {
    Waiter::until(run, vec![WaitSubject::One { id: live.id(), uid: Some(live.uid().to_owned()) }], &Goal::Completed)
        .await
}

/// Until the `pending` objects are gone, and the pods of the `owners`.
pub async fn for_deletion(run: &StepContext<'_>, pending: &[Object], owners: &[Object]) -> Result<()> {
    let one = |live: &Object| WaitSubject::One { id: live.id(), uid: Some(live.uid().to_owned()) };
    Waiter::until(
        run,
        pending.iter().map(one).chain(owners.iter().cloned().map(WaitSubject::PodsOf)).collect(),
        &Goal::Gone,
    )
    .await
}

struct Waiter<'a> {
    run: &'a StepContext<'a>,
    goal: &'a Goal,
    subjects: Subjects,
    areas: Areas,
    followers: Followers<'a>,
    readiness_delay: ReadinessDelay,
    started: Instant,
    /// The last word on each object, so that only changes are told.
    told: HashMap<String, ObjectStatus>,
    tails: HashMap<ContainerRef, (Vec<String>, Instant)>,
    best_progress: HashMap<String, u64>,
    /// Since when something has been failing with no progress anywhere.
    failing_since: Option<Instant>,
    has_named_hooks: bool,
}

impl<'a> Waiter<'a> {
    async fn until(run: &'a StepContext<'a>, subjects: Vec<WaitSubject>, goal: &'a Goal) -> Result<()> {
        if subjects.is_empty() {
            return Ok(());
        }
        let mut wait = Self {
            run,
            goal,
            subjects: Subjects::follow(run, subjects).await?,
            areas: Areas::new(&run.cluster),
            followers: Followers::new(run),
            readiness_delay: ReadinessDelay::default(),
            started: Instant::now(),
            told: HashMap::new(),
            tails: HashMap::new(),
            best_progress: HashMap::new(),
            failing_since: None,
            has_named_hooks: false,
        };
        let outcome = wait.watch().await;
        let log = wait.followers.finish().await;
        outcome.map_err(|failure| failure.details(log))
    }

    async fn watch(&mut self) -> Result<()> {
        loop {
            tokio::select! {
                () = self.subjects.changed() => {}
                () = self.areas.changed() => {}
                () = self.followers.progress() => {}
                () = tokio::time::sleep(TICK) => {}
            }
            let is_late = self.started.elapsed() > self.run.timeout;
            let is_over = match self.subjects.look(self.run, self.goal).await? {
                Some(seen) => self.judge(seen, is_late).await?,
                None if is_late => return Err(self.run.timed_out("the server to list the objects")),
                None => false,
            };
            if is_over {
                return Ok(());
            }
        }
    }

    /// True once the goal is reached.
    async fn judge(&mut self, mut seen: Vec<Seen>, is_late: bool) -> Result<bool> {
        let is_explained = self.areas.explain(&mut seen, self.goal);
        if matches!(self.goal, Goal::Completed) {
            seen.iter()
                .filter_map(|one| one.object.as_ref())
                .for_each(|job| self.followers.follow(job, &self.areas.pods_of(job)));
        }
        seen.iter_mut().for_each(|one| self.excuse_silence(one));
        seen.iter_mut().for_each(|one| self.forgive_old_deadline(one));
        if matches!(self.goal, Goal::Ready { .. }) && !is_late {
            seen.iter_mut().for_each(|one| self.readiness_delay.hold(one));
        }
        let is_done = |one: &Seen| one.health.state == State::Ready || one.is_excused;
        let is_over = seen.iter().all(is_done);
        // A verdict is told only with its cause, and the pods can overturn one.
        if !is_explained && !is_late {
            return Ok(false);
        }
        // Most deletions are over before a line about them could be read.
        if !matches!(self.goal, Goal::Gone) || self.started.elapsed() > NOTICEABLE || is_late {
            self.tell(&seen).await;
        }
        if is_over {
            return Ok(true);
        }
        self.note_progress(&seen);
        self.suspect_hooks(&seen, Some(self.started.elapsed()));
        let has = |state| seen.iter().any(|one| one.health.state == state);
        let has_stalled =
            self.run.options().fail_after.zip(self.failing_since).filter(|(limit, since)| since.elapsed() >= *limit);
        let (ending, blamed) = match has_stalled {
            _ if has(State::Failed) => (WaitEnding::Failed, Some(State::Failed)),
            Some((limit, _)) if has(State::Failing) => (WaitEnding::Stalled(limit), Some(State::Failing)),
            _ if is_late => (WaitEnding::TimedOut, None),
            _ => return Ok(false),
        };
        if !matches!(ending, WaitEnding::Failed) {
            self.suspect_hooks(&seen, None);
        }
        self.followers.blame(seen.iter().find_map(|one| one.health.crashed.clone()));
        let culprits = seen.iter().filter(|one| !is_done(one) && blamed.is_none_or(|state| one.health.state == state));
        let culprits: Vec<_> = culprits.filter_map(|one| self.told.get(&one.label)).collect();
        Err(ending.failure(&culprits, self.run, self.goal))
    }

    /// A custom resource with no status is not ready, but may be all that it will ever be.
    fn excuse_silence(&self, one: &mut Seen) {
        let (Goal::Ready { insists }, State::NoStatus, Some(object)) = (self.goal, one.health.state, &one.object)
        else {
            return;
        };
        let could_report = self.run.cluster.catalog().serving(&object.id()).is_ok_and(|resource| resource.has_status);
        one.is_excused = !could_report || !insists && self.started.elapsed() > STATUS_GRACE.min(self.run.timeout / 2);
        if one.is_excused && could_report {
            self.run.events.warn(format!("{} reports no status, so it is not known to be ready", one.label));
        }
    }

    /// A Deployment that missed its deadline before this run may have been waiting for a hook that has run since.
    fn forgive_old_deadline(&self, one: &mut Seen) {
        let conditions = one.object.iter().flat_map(|object| object.items("status.conditions"));
        let mut missed = conditions.filter(|condition| condition.text("reason") == "ProgressDeadlineExceeded");
        let hook_runs = self.run.memory.hook_runs.borrow();
        let has_hook_since = |moment| hook_runs.values().any(|run| run.completed > moment);
        if one.health.state == State::Failed && missed.any(|condition| has_hook_since(condition.time("lastUpdateTime")))
        {
            one.health.state = State::Failing;
        }
    }

    async fn tell(&mut self, seen: &[Seen]) {
        for one in seen {
            let is_news = match self.told.contains_key(&one.label) {
                false if one.health.state == State::Ready => seen.len() <= FEW && !matches!(self.goal, Goal::Gone),
                _ => true,
            };
            if is_news {
                let log = self.tail(one.health.crashed.as_ref()).await;
                self.say(ObjectStatus::new(one.label.clone(), one.health.clone(), log));
            }
        }
        // An object that a query no longer finds has no line of its own to end it.
        let present: std::collections::HashSet<_> = seen.iter().map(|one| &one.label).collect();
        let is_gone = |told: &&ObjectStatus| told.state != State::Ready && !present.contains(&told.object);
        for object in self.told.values().filter(is_gone).map(|told| told.object.clone()).collect::<Vec<_>>() {
            let summary = if matches!(self.goal, Goal::Gone) { "gone" } else { "" };
            self.say(ObjectStatus::new(object, Health::new(State::Ready, summary), Vec::new()));
        }
    }

    fn say(&mut self, status: ObjectStatus) {
        if self.told.get(&status.object) != Some(&status) {
            self.told.insert(status.object.clone(), status.clone());
            self.run.events.emit(Event::Waiting { step: self.run.step.clone(), status });
        }
    }

    /// A hook's log is on screen already.
    async fn tail(&mut self, crashed: Option<&ContainerRef>) -> Vec<String> {
        let Some(container) = crashed.filter(|_| !matches!(self.goal, Goal::Completed)) else { return Vec::new() };
        match self.tails.get(container) {
            Some((lines, read)) if !lines.is_empty() || read.elapsed() < Duration::from_secs(2) => lines.clone(),
            _ => {
                let read = tokio::time::timeout(
                    Duration::from_secs(2),
                    self.run.cluster.log_tail(container, Some(TAIL_LINES)),
                )
                .await;
                let lines = read.ok().and_then(Result::ok).unwrap_or_default();
                self.tails.insert(container.clone(), (lines.clone(), Instant::now()));
                lines
            }
        }
    }

    fn note_progress(&mut self, seen: &[Seen]) {
        for one in seen {
            let progress = if one.health.state == State::Ready { u64::MAX } else { one.health.progress };
            let best = self.best_progress.entry(one.label.clone()).or_insert(progress);
            if progress > *best {
                (*best, self.failing_since) = (progress, None);
            }
        }
        if seen.iter().any(|one| one.health.state == State::Failing) {
            self.failing_since.get_or_insert_with(Instant::now);
        }
    }

    fn suspect_hooks(&mut self, seen: &[Seen], waited: Option<Duration>) {
        if !self.has_named_hooks
            && matches!(self.goal, Goal::Ready { .. })
            && let Some(suspicion) = later_hooks::suspicion(self.run, seen, &self.areas, waited)
        {
            self.has_named_hooks = true;
            self.run.events.warn(suspicion);
        }
    }
}
