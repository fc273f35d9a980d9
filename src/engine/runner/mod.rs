//! Runs an approved preview, step by step.

mod context;

use std::cell::Cell;
use std::time::Duration;

pub(super) use context::{Memory, Output, Run};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::action::{self, Doomed, Work};
use super::books::Books;
use super::guard::namespace;
use super::preview::{Preview, Task};
use super::{Approved, Confirm, Event, Events, Question, StepInfo};
use crate::plan::{Intent, Mend};
use crate::release::{Lock, Outcome, Ownership, StepState};
use crate::report::{Failure, FailureKind, Result, abridge};

/// How long an interrupted run may take to put its records in order.
const FAREWELL: Duration = Duration::from_secs(5);

impl Approved {
    /// Whether the run starts by installing CRDs, which can change how its chart renders.
    pub fn installs_crds(&self) -> bool {
        let first_step = self.0.request.phase.steps.first();
        first_step.is_some_and(|step| matches!(step.action, crate::plan::Action::InstallCrds))
            && self.0.tasks.first().is_some_and(|task| matches!(task.work, Work::Apply(_)))
    }

    /// Installs those CRDs and nothing else. They belong to no release, so this takes no lock and leaves no record.
    pub async fn install_crds(self, events: &Events) -> Result<()> {
        let (preview, memory) = (self.0, Memory::default());
        let books = Books::unrecorded(&preview);
        for task in preview.tasks.iter().take(1) {
            let quiet = Events::quiet();
            task.work
                .run(&Run { timeout: task.timeout, ..context(&preview, &books, &memory, &quiet) })
                .await
                .map_err(Failure::after_a_write)?;
        }
        let names: Vec<_> = preview.request.plan.bundle.crds.iter().map(|crd| crd.name()).collect();
        events.note(format!(
            "installed the chart's CRDs ({}); rendering it again with them in place",
            abridge(&names, 3)
        ));
        Ok(())
    }

    /// Stops cleanly when `interrupt` is cancelled.
    pub async fn run(self, events: &Events, confirm: &dyn Confirm, interrupt: &CancellationToken) -> Result<()> {
        let (preview, memory, started) = (self.0, Memory::default(), Instant::now());
        let first = preview.tasks.iter().position(|task| !task.is_skipped());
        if let Some(task) = first.and_then(|first| preview.tasks.get(first)) {
            let asked = interrupt.run_until_cancelled(ask_step(&preview, task, confirm)).await;
            asked.unwrap_or_else(|| Err(interrupted("before the first step; nothing was changed")))?;
        }
        let books = Books::open(&preview, &memory, events).await?;
        let steps =
            preview.tasks.iter().map(|task| StepInfo { title: task.title.clone(), depth: task.depth }).collect();
        events.emit(Event::RunStarted { steps });

        let (run, current) = (context(&preview, &books, &memory, events), Cell::new(None));
        let steps = Steps { preview: &preview, books: &books, run: &run, confirm, current: &current, first };
        let lost = async {
            match books.fence() {
                Some(fence) => Lock::lost(fence).await,
                None => std::future::pending().await,
            }
        };
        let outcome = tokio::select! {
            biased;
            () = interrupt.cancelled() => Err(interrupted(&steps.position())),
            () = lost => Err(Lock::why_lost(&preview.cluster, run.release).await.context(format!("stopped {}", steps.position()))),
            outcome = steps.run_all() => outcome.map_err(Failure::after_a_write),
        };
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
            books.close(&outcome, &memory, events).await?;
            match &preview.doomed_namespace {
                Some(doomed) if outcome.is_ok() => delete_own_namespace(&preview, &run, doomed).await,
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
        let (revision, status, notes) = books.standing();
        events.emit(Event::RunFinished {
            release: run.release.name.clone(),
            phase: run.phase.to_owned(),
            outcome: Outcome::of(&outcome),
            revision,
            status,
            seconds: started.elapsed().as_secs_f64(),
            notes: if outcome.is_ok() && preview.request.phase.intent == Intent::Deploy {
                notes
            } else {
                String::new()
            },
        });
        outcome
    }
}

impl Task {
    fn is_skipped(&self) -> bool {
        matches!(self.work, Work::Skip(_) | Work::DoneEarlier)
    }
}

fn context<'a>(preview: &'a Preview, books: &'a Books<'_>, memory: &'a Memory, events: &'a Events) -> Run<'a> {
    let request = &preview.request;
    Run {
        cluster: books.cluster.clone(),
        events,
        options: &request.options,
        release: request.release(),
        store: request.draft.store.store(),
        phase: &request.phase.name,
        id: &books.run,
        journal: &books.journal,
        previewed: &preview.previewed,
        memory,
        step: 0,
        step_key: "",
        timeout: super::Options::DEFAULT_TIMEOUT,
        hooks_done: &[],
        later_hooks: None,
    }
}

struct Steps<'a> {
    preview: &'a Preview,
    books: &'a Books<'a>,
    run: &'a Run<'a>,
    confirm: &'a dyn Confirm,
    /// The step that is running, and since when.
    current: &'a Cell<Option<(usize, Instant)>>,
    /// The first step that does anything, which `--step` has asked about already.
    first: Option<usize>,
}

impl Steps<'_> {
    async fn run_all(&self) -> Result<()> {
        let tasks = &self.preview.tasks;
        for (index, task) in tasks.iter().enumerate() {
            if !task.is_skipped() && self.first != Some(index) {
                ask_step(self.preview, task, self.confirm).await?;
            }
            let since = Instant::now();
            self.current.set(Some((index, since)));
            self.run.events.emit(Event::StepStarted { step: index, title: task.title.clone() });
            let (state, detail) = match &task.work {
                Work::Skip(reason) => (StepState::Skipped, Some(reason.clone())),
                Work::DoneEarlier => (StepState::Skipped, Some("done in the run being resumed".to_owned())),
                _ => self.run_one(index, task).await.map(|()| (StepState::Done, None))?,
            };
            self.finish(index, since, state, detail);
            if task.work.may_change_anything() || matches!(task.work, Work::Credentials(_)) {
                self.run.journal.flush().await?;
            }
        }
        Ok(())
    }

    async fn run_one(&self, index: usize, task: &Task) -> Result<()> {
        self.run.journal.edit_step(index, |step| step.state = StepState::Running);
        if !task.delay.is_zero() {
            self.run.events.emit(Event::Delay { step: index, seconds: task.delay.as_secs_f64() });
            tokio::time::sleep(task.delay).await;
        }
        if matches!(task.work, Work::Delete(_)) {
            self.books.begin_deletion(self.run.memory).await?;
        }
        let later = self.preview.tasks.iter().skip(index + 1);
        let later_hooks =
            later.filter_map(|task| if let Work::Hooks(hooks) = &task.work { hooks.event } else { None }).next();
        let hooks_done = task.earlier.as_ref().map_or(&[][..], |step| &step.hooks_done);
        let (step_key, timeout) = (task.key.as_str(), task.timeout);
        let run = Run { step: index, step_key, timeout, hooks_done, later_hooks, ..self.run.clone() };
        match &task.work {
            Work::Mend(Mend::Record(amendment)) => self.books.amend(&run, amendment).await?,
            work => work.run(&run).await?,
        }
        if matches!(task.work, Work::Delete(_)) {
            self.books.note_deleted(index);
        }
        Ok(())
    }

    fn finish(&self, index: usize, since: Instant, state: StepState, detail: Option<String>) {
        let Some(task) = self.preview.tasks.get(index) else { return };
        self.current.set(None);
        if !matches!(task.work, Work::DoneEarlier) {
            let error = detail.clone().filter(|_| state == StepState::Failed);
            self.run.journal.edit_step(index, |step| (step.state, step.error) = (state, error));
        }
        let seconds = since.elapsed().as_secs_f64();
        self.run.events.emit(Event::StepFinished { step: index, title: task.title.clone(), state, seconds, detail });
    }

    /// "in step 3 of 7 (apply db)".
    fn position(&self) -> String {
        let tasks = &self.preview.tasks;
        match self.current.get().and_then(|(index, _)| Some((index, tasks.get(index)?))) {
            Some((index, task)) => format!("in step {} of {} ({})", index + 1, tasks.len(), task.title),
            None => "between steps".to_owned(),
        }
    }
}

async fn ask_step(preview: &Preview, task: &Task, confirm: &dyn Confirm) -> Result<()> {
    if !preview.request.options.step {
        return Ok(());
    }
    let question =
        Question::Step { endpoint: preview.cluster.endpoint(), release: preview.request.release(), title: &task.title };
    match confirm.ask(question).await? {
        Some(true) => Ok(()),
        Some(false) => Err(Failure::refused(format!("stopped before the step `{}`, as asked", task.title))),
        None => Err(Failure::refused("--step needs a terminal to ask on; nothing was changed")
            .hint("leave out --step, or see the steps with --dry-run")),
    }
}

/// The records and the lock are gone by now. So is the approval, if something has moved in since.
async fn delete_own_namespace(preview: &Preview, run: &Run<'_>, doomed: &Doomed) -> Result<()> {
    let last = preview.tasks.len().saturating_sub(1);
    let timeout = preview.tasks.last().map_or(run.timeout, |task| task.timeout);
    let run = Run { cluster: preview.cluster.clone(), step: last, timeout, ..run.clone() };
    let is_new = |object: &&crate::manifest::Object| {
        let made = crate::manifest::Fields::time(*object, "metadata.creationTimestamp");
        made.is_some_and(|made| made >= preview.made_at) && Ownership::of(object, run.release) != Ownership::Ours
    };
    if let Some(newcomer) = namespace::scan(&run.cluster, &doomed.id.name, run.release).await?.iter().find(is_new) {
        run.events.warn(format!(
            "the namespace {} stays: {} has appeared in it since the preview",
            doomed.id.name,
            newcomer.id().short()
        ));
        return Ok(());
    }
    run.events.note(format!("deleting the namespace {}", doomed.id.name));
    action::delete_all(&run, std::slice::from_ref(doomed)).await
}

fn interrupted(position: &str) -> Failure {
    Failure::new(FailureKind::Interrupted, format!("interrupted {position}"))
}
