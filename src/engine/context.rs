//! What a step has to work with while it runs.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::event::{Done, Event, Events, ObjectStatus, StepRef};
use super::options::Options;
use super::pod_command::PodCommand;
use super::preview::Preview;
use crate::cluster::{ApplyOptions, Cluster, Patch};
use crate::guard::{Cleared, Projection};
use crate::health::{Health, State};
use crate::manifest::{Fields, Kind, Object, ObjectId, Secrets};
use crate::plan::{HookEvent, ReleaseId};
use crate::release::{HookPhase, HookRun, JournalWriter};
use crate::report::{Failure, Result, short_duration};
use crate::snapshot::ClusterSnapshot;

/// How much of a log is shown with a failure.
pub const TAIL_LINES: usize = 8;
const TTL: &str = "ttlSecondsAfterFinished";
/// A Job that would delete itself sooner is given this long, so that its result and log can be read.
/// If the run is killed, the Job still goes by itself.
const HELD_TTL: i64 = 3600;

#[derive(Clone)]
pub struct StepContext<'a> {
    pub preview: &'a Preview,
    /// Fenced by the release's lock.
    pub cluster: Cluster,
    pub events: &'a Events,
    pub journal: &'a JournalWriter,
    pub memory: &'a Memory,
    pub step: StepRef,
    /// The same in a resumed run.
    pub step_key: &'a str,
    pub timeout: Duration,
    /// The hooks of this step that the run being resumed finished.
    pub hooks_done: &'a [String],
    /// The next event whose hooks are still to run.
    pub later_hooks: Option<HookEvent>,
}

/// What steps leave for later ones, and for the record.
#[derive(Default)]
pub struct Memory {
    /// The UIDs of the objects that this run created.
    made: RefCell<HashMap<ObjectId, String>>,
    /// The Jobs whose TTL is held back, each with its own.
    held_ttls: RefCell<HashMap<ObjectId, (i64, Cleared)>>,
    pub hook_runs: RefCell<BTreeMap<String, HookRun>>,
    /// What the run has done so far, for the guards.
    pub projection: RefCell<Projection>,
    /// When code of the user's last ran, or had time to.
    pub disturbed_at: Cell<Option<Instant>>,
    /// The reads that the guards were last asked again on, and when those began.
    pub reads: RefCell<Option<(ClusterSnapshot, Instant)>>,
    /// The `exec` command that is under way, to be stopped if its step is abandoned.
    pub pod_command: RefCell<Option<PodCommand>>,
    /// A command could not be stopped, so a retry would run beside it.
    pub has_stray_command: Cell<bool>,
    /// How to undo the step that is under way on volumes, for as long as it can be undone.
    pub retreat: RefCell<Option<super::volume_work::Retreat>>,
    /// The workloads whose pods this run has stopped, so that those of the preview have successors.
    pub restarted: RefCell<std::collections::HashSet<ObjectId>>,
}

/// The lines of one program, shown as they come. The last few are kept for an error.
pub struct Output<'a> {
    events: &'a Events,
    secrets: Secrets,
    step: StepRef,
    source: String,
    tail: RefCell<VecDeque<String>>,
}

impl Output<'_> {
    pub fn line(&self, line: String) {
        let (line, mut tail) = (self.secrets.hide(&line), self.tail.borrow_mut());
        if tail.len() == TAIL_LINES {
            tail.pop_front();
        }
        tail.push_back(line.clone());
        self.events.emit(Event::Log { step: self.step.clone(), source: self.source.clone(), line });
    }

    pub fn tail(&self) -> Vec<String> {
        self.tail.borrow().iter().map(|line| format!("log: {line}")).collect()
    }
}

impl Memory {
    /// From here on, nothing that was read earlier can be relied on.
    pub fn disturb(&self) {
        self.disturbed_at.set(Some(Instant::now()));
    }

    /// Notes an object as this run's own, so that a later step may delete it though the preview never saw it.
    pub fn made(&self, live: &Object) {
        self.made.borrow_mut().insert(live.id(), live.uid().to_owned());
    }
}

impl<'a> StepContext<'a> {
    pub fn options(&self) -> &'a Options {
        &self.preview.request.options
    }

    /// As its objects know it.
    pub fn release(&self) -> &'a ReleaseId {
        &self.preview.request.plan.bundle.release
    }

    pub fn shown(&self, id: &ObjectId) -> String {
        id.seen_from(&self.release().namespace)
    }

    pub fn did(&self, id: &ObjectId, done: Done, detail: Option<String>) {
        self.events.emit(Event::Object { step: self.step.clone(), object: self.shown(id), done, detail });
    }

    pub fn uid_made(&self, id: &ObjectId) -> Option<String> {
        self.memory.made.borrow().get(id).cloned()
    }

    pub fn has_made(&self, live: &Object) -> bool {
        self.uid_made(&live.id()).as_deref() == Some(live.uid())
    }

    pub fn output(&self, source: &str) -> Output<'a> {
        let secrets = self.cluster.secrets().clone();
        Output {
            events: self.events,
            secrets,
            step: self.step.clone(),
            source: source.to_owned(),
            tail: RefCell::default(),
        }
    }

    pub fn hook_ran(&self, key: &str, run: HookRun) {
        self.memory.hook_runs.borrow_mut().insert(key.to_owned(), run);
    }

    pub fn hook_ended(&self, key: &str, phase: HookPhase) {
        if let Some(run) = self.memory.hook_runs.borrow_mut().get_mut(key) {
            (run.phase, run.completed) = (phase, Some(jiff::Timestamp::now()));
        }
    }

    pub fn hold_ttl(&self, job: &mut Object, cleared: &Cleared) {
        if let Some(own) = job.at("spec")[TTL].as_i64().filter(|own| job.kind() == Kind::Job && *own < HELD_TTL) {
            job.set(&["spec", TTL], HELD_TTL);
            self.memory.held_ttls.borrow_mut().insert(job.id(), (own, cleared.clone()));
        }
    }

    pub async fn restore_ttl(&self, job: &ObjectId) {
        let Some((own, cleared)) = self.memory.held_ttls.borrow_mut().remove(job) else { return };
        let restored = self
            .cluster
            .writer(&cleared)
            .patch(job, Patch::Merge(json!({"spec": {TTL: own}})), ApplyOptions::by(self.preview.request.manager()))
            .await;
        if let Some(error) = restored.err().filter(|error| !error.is_not_found()) {
            self.events.warn(format!("{} will delete itself only an hour after it ends: {error}", self.shown(job)));
        }
    }

    pub async fn restore_ttls(&self) {
        let jobs: Vec<_> = self.memory.held_ttls.borrow().keys().cloned().collect();
        self.cluster.each(&jobs, |job| self.restore_ttl(job)).await;
    }

    pub fn timed_out(&self, what: &str) -> Failure {
        Failure::failed(format!("timed out after {} waiting for {what}", short_duration(self.timeout)))
    }

    /// For the short waits that no watch can serve. Says what it waits for once that takes noticeable time.
    pub async fn poll(&self, what: &str, limit: Duration, is_done: impl AsyncFn() -> Result<bool>) -> Result<()> {
        let (started, mut pause, mut has_told) = (Instant::now(), Duration::from_millis(20), false);
        let tell = |state, summary: &str| {
            let status = ObjectStatus::new(format!("waiting for {what}"), Health::new(state, summary), Vec::new());
            self.events.emit(Event::Waiting { step: self.step.clone(), status });
        };
        while !is_done().await? {
            if started.elapsed() > limit {
                return Err(StepContext { timeout: limit, ..self.clone() }.timed_out(what));
            }
            if !has_told && started.elapsed() > Duration::from_millis(500) {
                has_told = true;
                tell(State::Progressing, "");
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(500));
        }
        if has_told {
            tell(State::Ready, "done");
        }
        Ok(())
    }
}
