//! Runs an approved preview, step by step.

use std::cell::Cell;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::consent::{self, Approved};
use super::context::{Memory, StepContext};
use super::event::{Event, Events, StepInfo, StepRef};
use super::options::Options;
use super::preview::Preview;
use super::recorder::RunRecorder;
use super::work::{Course, Namespace, Task, Work};
use super::{execute, wait};
use crate::guard::Cleared;
use crate::plan::{Effect, Intent};
use crate::release::{Lock, Outcome, StepState};
use crate::report::{Failure, FailureKind, Result, abridge};

/// How long an interrupted run may take to put its records in order.
const FAREWELL: Duration = Duration::from_secs(5);

/// With `--step`: may the step of this title run? `None` if there is no one to ask.
pub type AskStep<'a> = &'a dyn Fn(String) -> LocalBoxFuture<'a, Result<Option<bool>>>;

impl Approved {
    /// Whether the run starts by installing CRDs, which can change how its chart renders.
    pub fn installs_crds(&self) -> bool {
        let first_step = self.0.request.phase.steps.first();
        first_step.is_some_and(|step| step.has_effect(|effect| matches!(effect, Effect::InstallCrds(_))))
            && self.0.tasks.first().is_some_and(|task| !task.is_skipped())
    }

    /// Installs those CRDs and nothing else. They belong to no release, so this takes no lock and leaves no record.
    /// The rest needs a new preview.
    pub async fn install_crds(self, events: &Events) -> Result<Preview> {
        let (preview, memory) = (self.0, Memory::default());
        let recorder = RunRecorder::unrecorded(&preview);
        if let Some(task) = preview.tasks.first()
            && let [Work::Apply(crds)] = task.works()
        {
            let quiet = Events::quiet();
            let run = StepContext { timeout: task.timeout, ..context(&preview, &recorder, &memory, &quiet) };
            execute::apply::run(&run, crds).await.map_err(Failure::after_a_write)?;
        }
        let names: Vec<_> = preview.request.plan.bundle.crds.iter().map(|crd| crd.name()).collect();
        events.note(format!(
            "installed the chart's CRDs ({}); rendering it again with them in place",
            abridge(&names, 3)
        ));
        drop(recorder);
        Ok(preview)
    }

    pub fn creates_namespace(&self) -> bool {
        matches!(self.0.namespace, Namespace::ToCreate(_))
    }

    /// Creates the release's namespace ahead of the run, for when other releases are about to start in it.
    pub async fn create_namespace(&self) -> Result<()> {
        let Namespace::ToCreate(write) = &self.0.namespace else { return Ok(()) };
        execute::apply::namespace(&self.0.cluster, write).await.map(drop)
    }

    /// For after [`Self::create_namespace`], of this run or another.
    pub fn find_namespace_there(&mut self) {
        self.0.namespace = Namespace::Present;
    }

    /// Stops cleanly when `interrupt` is cancelled.
    pub async fn run(self, events: &Events, confirm: AskStep<'_>, interrupt: &CancellationToken) -> Result<()> {
        let (preview, memory, started) = (self.0, Memory::default(), Instant::now());
        let first = preview.tasks.iter().position(|task| !task.is_skipped());
        if let Some(task) = first.and_then(|first| preview.tasks.get(first)) {
            let asked = interrupt.run_until_cancelled(ask_step(&preview, task, confirm)).await;
            asked.unwrap_or_else(|| Err(interrupted("before the first step; nothing was changed")))?;
        }
        let recorder = RunRecorder::open(&preview, &memory, events).await?;
        let steps = preview
            .tasks
            .iter()
            .map(|task| StepInfo { step_id: task.id.clone(), title: task.title.clone(), depth: task.depth })
            .collect();
        events.emit(Event::RunStarted { steps });

        let (run, current) = (context(&preview, &recorder, &memory, events), Cell::new(None));
        let steps = Steps { recorder: &recorder, run: &run, confirm, current: &current, first };
        let lost = async {
            match recorder.fence() {
                Some(fence) => Lock::lost(fence).await,
                None => std::future::pending().await,
            }
        };
        let mut outcome = tokio::select! {
            biased;
            () = interrupt.cancelled() => Err(interrupted(&steps.position())),
            () = lost => Err(Lock::why_lost(&preview.cluster, preview.request.release()).await.context(format!("stopped {}", steps.position()))),
            failure = recorder.overtaken() => Err(failure.after_a_write()),
            outcome = steps.run_all() => outcome.map_err(Failure::after_a_write),
        };
        if let Err(failure) = &mut outcome {
            execute::exec::stop_unfinished(&run, failure).await;
            let step = step_ref(&preview, current.get().map_or(0, |(index, _)| index));
            execute::checkpoints::retreat(&StepContext { step, ..run.clone() }, failure).await;
        }
        if let (Err(failure), Some((index, since))) = (&outcome, current.get()) {
            let state =
                if failure.kind == FailureKind::Interrupted { StepState::Interrupted } else { StepState::Failed };
            steps.finish(index, since, state, Some(failure.message.clone()));
        }

        let close = async {
            // After a failure a Job must still be there for the run that resumes this one to wait on.
            if outcome.is_ok() {
                run.restore_ttls().await;
            }
            recorder.close(&outcome, &memory, events).await?;
            match &preview.last_deletion {
                Some(namespace) if outcome.is_ok() => delete_own_namespace(&run, namespace).await,
                _ => Ok(()),
            }
        };
        let closed = tokio::select! {
            closed = close => closed.map_err(Failure::after_a_write),
            () = async { interrupt.cancelled().await; tokio::time::sleep(FAREWELL).await } => Err(interrupted("while recording the outcome")),
        };
        if let (Err(_), Err(failure)) = (&outcome, &closed) {
            events.warn(format!("the outcome is not recorded: {failure}"));
        }
        let outcome = outcome.and(closed);
        let (revision, status, notes) = recorder.recorded_status();
        events.emit(Event::RunFinished {
            release: run.release().name.clone(),
            phase: preview.request.phase.name.clone(),
            outcome: Outcome::of(&outcome),
            revision,
            status,
            seconds: started.elapsed().as_secs_f64(),
            notes: if outcome.is_ok() && preview.request.phase.intent == Intent::Deploy && !run.options().hides_notes {
                notes
            } else {
                String::new()
            },
        });
        outcome
    }
}

fn step_ref(preview: &Preview, index: usize) -> StepRef {
    let step_id = preview.tasks.get(index).map_or_else(|| "".into(), |task| task.id.clone());
    StepRef { index, step_id, release: preview.request.release().name.clone() }
}

fn context<'a>(
    preview: &'a Preview,
    recorder: &'a RunRecorder<'_>,
    memory: &'a Memory,
    events: &'a Events,
) -> StepContext<'a> {
    StepContext {
        preview,
        cluster: recorder.cluster.clone(),
        events,
        journal: &recorder.journal,
        memory,
        step: step_ref(preview, 0),
        step_key: "",
        timeout: Options::DEFAULT_TIMEOUT,
        hooks_done: &[],
        later_hooks: None,
    }
}

struct Steps<'a, 'q> {
    recorder: &'a RunRecorder<'a>,
    run: &'a StepContext<'a>,
    confirm: AskStep<'q>,
    /// The step that is running, and since when.
    current: &'a Cell<Option<(usize, Instant)>>,
    /// The first step that does anything, which `--step` has asked about already.
    first: Option<usize>,
}

impl Steps<'_, '_> {
    async fn run_all(&self) -> Result<()> {
        let awaited = &self.run.preview.awaited;
        if !awaited.is_empty() {
            let names: Vec<_> = awaited.iter().map(|object| self.run.shown(&object.id())).collect();
            self.run.events.note(format!("waiting until it has finalized {}", abridge(&names, 3)));
            let timeout = self.run.options().timeout.unwrap_or(Options::DEFAULT_TIMEOUT);
            wait::for_deletion(&StepContext { timeout, ..self.run.clone() }, awaited, &[]).await?;
        }
        let last = self.run.preview.tasks.iter().rposition(|task| !task.is_skipped());
        for (index, task) in self.run.preview.tasks.iter().enumerate() {
            if !task.is_skipped() && self.first != Some(index) {
                ask_step(self.run.preview, task, self.confirm).await?;
            }
            let idle = task.follows_failure_of.as_ref().map(|_| "nothing has failed");
            if let Err(failure) = self.take(index, task, idle).await {
                return Err(self.after_failure(index, failure).await);
            }
            let has = |is_meant: fn(&Work) -> bool| task.works().iter().any(is_meant);
            if task.runs_code() || has(|work| matches!(work, Work::Credentials(_))) {
                tokio::try_join!(self.run.journal.flush(), self.recorder.check_not_overtaken())?;
            } else if Some(index) < last && has(|work| matches!(work, Work::Wait(..))) {
                self.recorder.check_not_overtaken().await?;
            }
        }
        self.recorder.check_not_overtaken().await
    }

    /// Runs or skips one step, and reports it. `idle` is a reason to skip it.
    async fn take(&self, index: usize, task: &Task, idle: Option<&str>) -> Result<()> {
        let since = Instant::now();
        self.current.set(Some((index, since)));
        self.run.events.emit(Event::StepStarted { step: step_ref(self.run.preview, index), title: task.title.clone() });
        let skipped = idle.or(match &task.course {
            Course::Skip(reason) => Some(reason),
            Course::DoneEarlier => Some("done in the run being resumed"),
            Course::Run(_) => None,
        });
        if let Some(reason) = skipped {
            self.finish(index, since, StepState::Skipped, Some(reason.to_owned()));
            return Ok(());
        }
        let outcome = self.run_one(index, task).await.map_err(|failure| self.masked(failure));
        let state = if outcome.is_ok() { StepState::Done } else { StepState::Failed };
        self.finish(index, since, state, outcome.as_ref().err().map(|failure| failure.message.clone()));
        outcome
    }

    /// Runs each `on_failure` that the step is within, the innermost first. One that fails itself ends there.
    async fn after_failure(&self, failed: usize, mut failure: Failure) -> Failure {
        let (mut failed, mut abandoned) = (vec![failed], Vec::new());
        for (index, task) in self.run.preview.tasks.iter().enumerate() {
            let Some(within) = task.follows_failure_of.as_ref().filter(|within| !abandoned.contains(within)) else {
                continue;
            };
            if failed.iter().any(|step| within.contains(step))
                && let Err(another) = self.take(index, task, None).await
            {
                failure.details.push(format!("afterwards, `{}` failed too: {}", task.title, another.message));
                failed.push(index);
                abandoned.push(within);
            }
        }
        failure
    }

    async fn run_one(&self, index: usize, task: &Task) -> Result<()> {
        self.run.journal.edit_step(index, |step| step.state = StepState::Running);
        if !task.delay.is_zero() {
            self.run
                .events
                .emit(Event::Delay { step: step_ref(self.run.preview, index), seconds: task.delay.as_secs_f64() });
            tokio::time::sleep(task.delay).await;
            self.run.memory.disturb();
        }
        if task.deletes() {
            self.recorder.begin_deletion(self.run.memory).await?;
        }
        let later_hooks = self.run.preview.tasks.iter().skip(index + 1).find_map(Task::hook_event);
        let hooks_done = task.earlier.as_ref().map_or(&[][..], |step| &step.hooks_done);
        let (step_key, timeout) = (task.key.as_str(), task.timeout);
        let run = StepContext {
            step: step_ref(self.run.preview, index),
            step_key,
            timeout,
            hooks_done,
            later_hooks,
            ..self.run.clone()
        };
        for work in task.works() {
            let mut attempt = 0;
            while let Err(failure) = self.carry_out(&run, work).await {
                if run.memory.has_stray_command.take() || attempt == task.retries {
                    return Err(failure);
                }
                let pause = Duration::from_secs(1 << attempt.min(5));
                attempt += 1;
                run.events.warn(format!("{failure}; trying again ({attempt} of {})", task.retries));
                run.events.emit(Event::Delay { step: run.step.clone(), seconds: pause.as_secs_f64() });
                tokio::time::sleep(pause).await;
            }
        }
        if task.deletes() {
            self.recorder.note_deleted(index);
        }
        Ok(())
    }

    async fn carry_out(&self, run: &StepContext<'_>, work: &Work) -> Result<()> {
        let outcome = self.dispatch(run, work).await;
        if work.runs_code() {
            let mut projection = run.memory.projection.borrow_mut();
            (projection.has_run_code, projection.is_history) = (true, true);
            run.memory.disturb();
        }
        outcome
    }

    async fn dispatch(&self, run: &StepContext<'_>, work: &Work) -> Result<()> {
        match work {
            Work::Apply(writes) => execute::apply::run(run, writes).await,
            Work::Delete(deletions) => execute::delete::run(run, deletions).await,
            Work::Rollout(rollout) => execute::rollout::run(run, rollout).await,
            Work::LateRollout { targets, replicas } => {
                let (rollout, summary) = self.run.preview.late_rollout(targets, *replicas).await?;
                consent::check_step(self.run.preview, &summary)?;
                execute::rollout::run(run, &rollout).await
            }
            Work::Wait(targets, goal) => wait::for_targets(run, targets, goal).await,
            Work::RequireAbsent(targets) => execute::absent::run(run, targets).await,
            Work::Hooks(hooks) => execute::hooks::run(run, hooks).await,
            Work::Exec(exec) => execute::exec::run(run, exec).await,
            Work::Rotate(rotate) => {
                let record = async |old: &str, new: &str| self.recorder.add_rotation(&rotate.rotation, old, new).await;
                execute::rotate::run(run, rotate, record).await
            }
            Work::Credentials(fills) => execute::credentials::run(run, fills).await,
            Work::Protect(pvcs) => execute::protect::run(run, pvcs).await,
            Work::Volumes(work) => Box::pin(execute::checkpoints::run(run, work)).await,
            Work::Program(program) => execute::program::run(run, program).await,
            Work::Amend(amendment) => self.recorder.amend(run, amendment).await,
            Work::Repair(repair) => execute::repair::run(run, repair).await,
        }
    }

    /// A server or a command may quote a secret, and the journal stores the message.
    fn masked(&self, mut failure: Failure) -> Failure {
        for text in failure.details.iter_mut().chain([&mut failure.message]) {
            *text = self.run.cluster.secrets().hide_in_message(text);
        }
        failure
    }

    fn finish(&self, index: usize, since: Instant, state: StepState, detail: Option<String>) {
        let Some(task) = self.run.preview.tasks.get(index) else { return };
        self.current.set(None);
        if !matches!(task.course, Course::DoneEarlier) {
            let error = detail.clone().filter(|_| state == StepState::Failed);
            self.run.journal.edit_step(index, |step| (step.state, step.error) = (state, error));
        }
        let seconds = since.elapsed().as_secs_f64();
        self.run.events.emit(Event::StepFinished {
            step: step_ref(self.run.preview, index),
            title: task.title.clone(),
            state,
            seconds,
            detail,
        });
    }

    /// "in step 3 of 7 (apply db)".
    fn position(&self) -> String {
        let tasks = &self.run.preview.tasks;
        match self.current.get().and_then(|(index, _)| Some((index, tasks.get(index)?))) {
            Some((index, task)) => format!("in step {} of {} ({})", index + 1, tasks.len(), task.title),
            None => "between steps".to_owned(),
        }
    }
}

async fn ask_step(preview: &Preview, task: &Task, confirm: AskStep<'_>) -> Result<()> {
    if !preview.request.options.step {
        return Ok(());
    }
    match confirm(task.title.clone()).await? {
        Some(true) => Ok(()),
        Some(false) => Err(Failure::refused(format!("stopped before the step `{}`, as asked", task.title))),
        None => Err(Failure::refused("--step needs a terminal to ask on; nothing was changed")
            .hint("leave out --step, or see the steps with --dry-run")),
    }
}

/// The lock is gone by now, so this is not fenced by it.
async fn delete_own_namespace(run: &StepContext<'_>, namespace: &Cleared) -> Result<()> {
    let preview = run.preview;
    let step = step_ref(preview, preview.tasks.len().saturating_sub(1));
    let timeout = preview.tasks.last().map_or(run.timeout, |task| task.timeout);
    let run = StepContext { cluster: preview.cluster.clone(), step, timeout, ..run.clone() };
    execute::delete::own_namespace(&run, namespace).await
}

fn interrupted(position: &str) -> Failure {
    Failure::new(FailureKind::Interrupted, format!("interrupted {position}"))
}
