//! A run's bookkeeping: the lock, the version and its status, and the journal.

use std::cell::Cell;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::Mutex;

use super::amend::amended;
use super::context::{Memory, StepContext};
use super::event::{Done, Events};
use super::execute;
use super::preview::Preview;
use super::request::Keeping;
use super::work::{Course, Namespace, Task};
use crate::cluster::{Cluster, Fence};
use crate::plan::{Amendment, HookEvent, Intent, Phase, Rotation, TransferKind};
use crate::release::{
    History, Holder, HookPhase, Journal, JournalWriter, Lock, Outcome, ReleaseVersion, StatusCode, StepRecord,
    StepState, StoreKind, resources,
};
use crate::report::{Failure, FailureKind, Result};

const MAX_DETAILS: usize = 300;
/// How often a long step looks whether Helm has changed the release.
const LOOKOUT: std::time::Duration = std::time::Duration::from_secs(10);

pub struct RunRecorder<'a> {
    /// Fenced by the lock.
    pub cluster: Cluster,
    pub journal: JournalWriter,
    preview: &'a Preview,
    history: Mutex<History>,
    lock: Cell<Option<Lock>>,
    fence: Option<Fence>,
    /// The last step whose deletions are complete.
    deleted_through: Cell<Option<usize>>,
}

impl<'a> RunRecorder<'a> {
    /// A recorder that writes nothing.
    pub fn unrecorded(preview: &'a Preview) -> Self {
        Self::new(preview, &Holder::this_process(&preview.request.phase.name), None)
    }

    fn new(preview: &'a Preview, holder: &Holder, lock: Option<Lock>) -> Self {
        let (journal, fence) = (journal(preview, holder), lock.as_ref().map(Lock::fence));
        let cluster = fence.clone().map_or_else(|| preview.cluster.clone(), |fence| preview.cluster.fenced(fence));
        Self {
            journal: JournalWriter::after(
                preview.request.history.runs(),
                preview.version.is_some(),
                (lock.is_some() && preview.request.keeping == Keeping::Records).then(|| cluster.clone()),
                preview.request.release().clone(),
                journal,
            ),
            cluster,
            preview,
            history: Mutex::new(preview.request.history.clone()),
            lock: Cell::new(lock),
            fence,
            deleted_through: Cell::new(None),
        }
    }

    /// Takes the lock, checks that the preview still holds, and records that the run has begun.
    pub async fn open(preview: &'a Preview, memory: &Memory, events: &Events) -> Result<Self> {
        let (cluster, request) = (&preview.cluster, &preview.request);
        match &preview.namespace {
            Namespace::Present => {}
            Namespace::Absent => return Ok(Self::unrecorded(preview)),
            Namespace::ToCreate(write) => memory.made(&execute::apply::namespace(cluster, write).await?),
        }
        let holder = Holder::this_process(&request.phase.name);
        let lock = Lock::acquire(cluster, request.release(), &holder, request.history.lease.as_ref()).await?;
        if let Err(failure) = request.history.check_unchanged(cluster).await {
            _ = lock.release(cluster).await;
            return Err(failure);
        }
        let recorder = Self::new(preview, &holder, Some(lock));
        if request.keeping == Keeping::Lock {
            return Ok(recorder);
        }
        let begin = async {
            recorder.begin(events).await?;
            if preview.starts_by_deleting() { recorder.begin_deletion(memory).await } else { Ok(()) }
        };
        let begun = tokio::try_join!(begin, recorder.journal.flush());
        if begun.is_err() {
            recorder.unlock(events).await;
        }
        begun.map(|_| recorder)
    }

    async fn begin(&self, events: &Events) -> Result<()> {
        let (request, mut history) = (&self.preview.request, self.history.lock().await);
        let (latest, resumes_version) =
            (history.current()?, request.resumed.is_some() && self.preview.version.is_some());
        if let Some(mut abandoned) = latest.clone().filter(|latest| latest.status.code.is_pending() && !resumes_version)
        {
            events.note(format!(
                "revision {} was left {} by a run that died; marking it failed",
                abandoned.revision(),
                abandoned.status.code
            ));
            self.set(&mut history, &mut abandoned, StatusCode::Failed, "Interrupted".into()).await?;
        }
        let Some(mut version) = self.preview.version.clone() else { return Ok(()) };
        let (code, details) = match request.rolled_back_to {
            Some(revision) => (StatusCode::PendingRollback, format!("Rollback to {revision}")),
            None if self.is_install() => (StatusCode::PendingInstall, "Initial install underway".into()),
            None => (StatusCode::PendingUpgrade, "Preparing upgrade".into()),
        };
        if resumes_version {
            return self.set(&mut history, &mut version, code, details).await;
        }
        let (status, now) = (&mut version.status, Some(Timestamp::now()));
        (status.code, status.details, status.run) = (code, details, Some(self.preview.request.run_id.clone()));
        (status.deployed, status.deleted) = (now, None);
        status.first_deployed =
            latest.filter(|_| history.is_installed()).and_then(|latest| latest.status.first_deployed).or(now);
        status.hooks.clear();
        history.add(&self.cluster, &version).await?;
        // So that `kubectl wait` does not take the last revision's readiness for this one's. A fault is told at the end.
        _ = resources::sync(&self.cluster, &history).await;
        Ok(())
    }

    fn is_install(&self) -> bool {
        let request = &self.preview.request;
        !request.history.is_installed() || request.history.deployed().is_none() && request.phase.name != Phase::UPDATE
    }

    async fn set(
        &self,
        history: &mut History,
        version: &mut ReleaseVersion,
        code: StatusCode,
        details: String,
    ) -> Result<()> {
        let details = details.lines().next().unwrap_or_default().chars().take(MAX_DETAILS).collect();
        (version.status.code, version.status.details, version.status.run) =
            (code, details, Some(self.preview.request.run_id.clone()));
        history.update(&self.cluster, version).await
    }

    pub fn fence(&self) -> Option<Fence> {
        self.fence.clone()
    }

    /// Until a delete first removes something, a failure leaves the release as it was.
    pub async fn begin_deletion(&self, memory: &Memory) -> Result<()> {
        let mut history = self.history.lock().await;
        let is_unmarked = |latest: &ReleaseVersion| {
            self.preview.request.phase.intent == Intent::Remove
                && latest.status.code != StatusCode::Uninstalled
                && (latest.status.code, latest.status.run.as_ref())
                    != (StatusCode::Uninstalling, Some(&self.preview.request.run_id))
        };
        let Some(mut latest) = history.current()?.filter(is_unmarked) else { return Ok(()) };
        latest.status.hooks.extend(memory.hook_runs.borrow().clone());
        self.set(&mut history, &mut latest, StatusCode::Uninstalling, "Deletion in progress".into()).await
    }

    pub async fn amend(&self, run: &StepContext<'_>, amendment: &Amendment) -> Result<()> {
        let mut history = self.history.lock().await;
        // Helm knows nothing of our lock, and running hooks has given it time.
        if *amendment == Amendment::Complete && history.check_unchanged(&run.cluster).await.is_err() {
            run.events.warn("another client is changing the release, so this run does not record a status");
            return Ok(());
        }
        let latest = history.revision();
        for mut version in amended(&history, amendment)? {
            if Some(version.revision()) == latest {
                version.status.hooks.extend(run.memory.hook_runs.borrow().clone());
            }
            history.update(&run.cluster, &version).await?;
            if let Some(record) = history.records.iter().find(|record| record.revision == version.revision()) {
                run.did(&record.head.id(), Done::Configured, Some(version.status.code.to_string()));
            }
        }
        Ok(())
    }

    /// Adds a deployed revision that has the `new` password, unless the latest has it already.
    pub async fn add_rotation(&self, rotation: &Rotation, live: &str, new: &str) -> Result<ReleaseVersion> {
        let mut history = self.history.lock().await;
        let mut latest = history.version(None)?;
        let password = latest.password(&rotation.secret, &rotation.key)?;
        let Some(password) = password.filter(|password| password.text != new) else { return Ok(latest) };
        for old in [live, &password.text].into_iter().filter(|old| *old != new) {
            self.journal.edit(|journal| journal.carried.retire(rotation, old));
        }
        self.journal.flush().await?;

        let (mut version, revision) = (latest.with_password(&password, new), history.next_revision());
        Arc::make_mut(&mut version.spec).version = revision;
        let status = &mut version.status;
        (status.version, status.deployed) = (revision, Some(Timestamp::now()));
        status.details = format!("Rotated `{}` of {}", rotation.key, rotation.secret.short());
        status.run = Some(self.preview.request.run_id.clone());
        history.add(&self.cluster, &version).await?;
        self.journal.edit(|journal| journal.revision = Some(revision));
        latest.status.code = StatusCode::Superseded;
        history.update(&self.cluster, &latest).await?;
        Ok(version)
    }

    /// Fails if Helm, which knows nothing of our lock, has changed the release since the run began.
    pub async fn check_not_overtaken(&self) -> Result<()> {
        self.overtaking().await?.map_or(Ok(()), Err)
    }

    async fn overtaking(&self) -> Result<Option<Failure>> {
        let (request, history) = (&self.preview.request, self.history.lock().await);
        let is_shared = history.store.is_some_and(StoreKind::is_helm);
        if !is_shared || request.keeping != Keeping::Records || request.phase.intent == Intent::Operate {
            return Ok(None);
        }
        Ok(history.change_elsewhere(&self.cluster).await?.map(|change| {
            let status = history.id.command("status");
            Failure::failed(format!("another client, probably `helm`, {change} during this run"))
                .hint(format!("the objects may be a mix of both; `{status}` shows their current state"))
        }))
    }

    /// Ends only if the run is overtaken. A look that fails is left to the check that ends every run.
    pub async fn overtaken(&self) -> Failure {
        loop {
            tokio::time::sleep(LOOKOUT).await;
            if let Ok(Some(failure)) = self.overtaking().await {
                return failure;
            }
        }
    }

    pub fn note_deleted(&self, step: usize) {
        self.deleted_through.set(Some(step));
    }

    /// Records the outcome and gives up the lock.
    pub async fn close(&self, outcome: &Result<()>, memory: &Memory, events: &Events) -> Result<()> {
        // Whoever has the lock now has the records too.
        if self.fence.as_ref().is_none_or(|fence| fence.has_changed().is_err()) {
            return Ok(());
        }
        let mut history = self.history.lock().await;
        let recorded = async {
            if self.preview.request.keeping != Keeping::Records {
                return Ok(());
            }
            let recorded = self.record(&mut history, outcome, memory).await;
            let ending = Outcome::of(&outcome.clone().and(recorded.clone()));
            let end = |journal: &mut Journal| {
                (journal.outcome, journal.finished) = (ending, Some(Timestamp::now()));
                self.note_test(journal);
            };
            match recorded {
                Ok(()) => self.journal.edit(end),
                // The record is someone else's now, and the journal still ours.
                Err(failure) if failure.kind == FailureKind::Refused => {
                    self.journal.edit(end);
                    return self.journal.flush().await.and(Err(failure));
                }
                Err(failure) => return Err(failure),
            }
            let purges = outcome.is_ok() && self.preview.request.purges_history();
            tokio::try_join!(self.journal.flush(), self.put_away(&mut history, purges))?;
            if purges {
                Journal::delete(&self.cluster, &history.id).await?;
            }
            Ok(())
        };
        let recorded = recorded.await;
        // A server that would not take the records is not waited for again.
        if recorded.is_ok()
            && let Err(failure) = resources::sync(&self.cluster, &history).await
        {
            events.warn(format!("the Release and ReleaseVersion objects are not up to date: {failure}"));
        }
        self.unlock(events).await;
        recorded
    }

    /// Marks the earlier revisions superseded, and deletes those that are not kept. It follows the new status: were the
    /// run killed in between, two deployed revisions harm nothing, and none would.
    async fn put_away(&self, history: &mut History, purges: bool) -> Result<()> {
        let is_final = |code| matches!(code, StatusCode::Deployed | StatusCode::Uninstalled);
        let request = &self.preview.request;
        if let Some((latest, earlier)) = history.records.split_last()
            && is_final(latest.code)
            && request.phase.intent != Intent::Operate
        {
            let outdone = earlier.iter().filter(|record| is_final(record.code));
            for mut version in outdone.filter_map(|record| record.open().ok()).collect::<Vec<_>>() {
                version.status.code = StatusCode::Superseded;
                history.update(&self.cluster, &version).await?;
            }
        }
        let going = match self.preview.version {
            _ if purges => history.take_all(),
            Some(_) => history.take_excess(request.options.history_max),
            None => Vec::new(),
        };
        history.discard(&self.cluster, going).await
    }

    /// A test that fails as a part of a revision fails that revision, which a rollback can undo.
    fn note_test(&self, journal: &mut Journal) {
        let request = &self.preview.request;
        let is_test = request.phase.name == Phase::TEST;
        let includes_test =
            request.plan.derivation.test && [Phase::INIT, Phase::UPDATE].contains(&&*request.phase.name);
        match journal.outcome {
            Outcome::Failed if is_test => journal.carried.failed_test = journal.finished,
            Outcome::Succeeded if is_test || includes_test || request.phase.intent == Intent::Remove => {
                journal.carried.failed_test = None;
            }
            _ => {}
        }
    }

    async fn record(&self, history: &mut History, outcome: &Result<()>, memory: &Memory) -> Result<()> {
        let request = &self.preview.request;
        let Some(mut latest) = history.current()? else { return Ok(()) };
        let mut hook_runs = memory.hook_runs.borrow().clone();
        hook_runs
            .values_mut()
            .filter(|run| {
                run.phase == HookPhase::Running
                    && outcome.as_ref().is_err_and(|failure| failure.kind != FailureKind::Interrupted)
            })
            .for_each(|run| run.phase = HookPhase::Failed);
        let (code_before, ran_hooks) = (latest.status.code, !hook_runs.is_empty());
        latest.status.hooks.extend(hook_runs);
        let action = match request.rolled_back_to {
            Some(revision) if self.preview.tasks.iter().any(|it| it.journal_key == TransferKind::Restore.action()) => {
                format!("Rollback to {revision} with its data")
            }
            Some(revision) => format!("Rollback to {revision}"),
            None => (if self.is_install() { "Install" } else { "Upgrade" }).to_owned(),
        };
        let had_failed = |found: ReleaseVersion| found.status.code == StatusCode::Failed || found.tells_of_failure();
        let (code, details) = match (request.phase.intent, outcome) {
            (Intent::Deploy, Ok(())) if let Some(revision) = self.preview.failed_before => (
                StatusCode::Failed,
                format!(
                    "Upgrade failed: `{}` succeeded, but revision {revision} was never completed",
                    request.phase.name
                ),
            ),
            (Intent::Deploy, Ok(())) if request.rolled_back_to.is_some() => (StatusCode::Deployed, action),
            (Intent::Deploy, Ok(())) => (
                StatusCode::Deployed,
                request.options.description.clone().unwrap_or_else(|| format!("{action} complete")),
            ),
            (Intent::Deploy, Err(failure)) => (StatusCode::Failed, format!("{action} failed: {failure}")),
            (Intent::Remove, Ok(())) if request.history.version(None).is_ok_and(had_failed) => {
                (StatusCode::Uninstalled, ReleaseVersion::DELETED_AFTER_FAILURE.into())
            }
            (Intent::Remove, Ok(())) => (StatusCode::Uninstalled, "Uninstallation complete".into()),
            (Intent::Remove, Err(failure)) if code_before == StatusCode::Uninstalling && self.only_hooks_remain() => (
                StatusCode::Uninstalled,
                format!("Deleted, but its {}: {failure}", ReleaseVersion::POST_DELETE_PENDING),
            ),
            (Intent::Remove, Err(failure))
                if code_before == StatusCode::Uninstalling && latest.status.run.is_some() =>
            {
                (code_before, format!("Deletion stopped: {failure}"))
            }
            _ if ran_hooks => return history.update(&self.cluster, &latest).await,
            _ => return Ok(()),
        };
        if code == StatusCode::Uninstalled {
            latest.status.deleted.get_or_insert_with(Timestamp::now);
        }
        self.set(history, &mut latest, code, details).await
    }

    /// Whether the release's objects are gone, and what failed came after: its post-delete hooks.
    fn only_hooks_remain(&self) -> bool {
        let tasks = &self.preview.tasks;
        let hooks = tasks.iter().position(|task| task.hook_event() == Some(HookEvent::PostDelete));
        let last_deletion = |hooks| tasks.iter().take(hooks).rposition(Task::deletes);
        hooks.is_some_and(|hooks| self.deleted_through.get() == last_deletion(hooks))
    }

    async fn unlock(&self, events: &Events) {
        if let Some(lock) = self.lock.take()
            && let Err(error) = lock.release(&self.cluster).await
        {
            events.warn(format!(
                "the release's lock could not be released, and will expire soon: {}",
                Failure::from(error)
            ));
        }
    }

    /// The latest revision, its status and its notes, as recorded now.
    pub fn recorded_status(&self) -> (Option<u32>, Option<StatusCode>, String) {
        let latest = self.history.try_lock().ok().and_then(|history| history.current().ok().flatten());
        latest
            .map(|latest| (Some(latest.revision()), Some(latest.status.code), latest.masked_notes()))
            .unwrap_or_default()
    }
}

fn journal(preview: &Preview, holder: &Holder) -> Journal {
    let request = &preview.request;
    let step = |task: &Task| StepRecord {
        title: task.journal_key.clone(),
        depth: task.depth,
        state: if matches!(task.course, Course::DoneEarlier) { StepState::Done } else { StepState::Pending },
        hooks_done: task.earlier.as_ref().map(|step| step.hooks_done.clone()).unwrap_or_default(),
        error: None,
        is_committed: task.earlier.as_ref().is_some_and(|step| step.is_committed),
    };
    let mut carried = request.history.carried().cloned().unwrap_or_default();
    preview.version.iter().for_each(|version| carried.note(version));
    Journal {
        carried,
        format: Journal::FORMAT,
        run: request.run_id.clone(),
        holder: holder.description.clone(),
        phase: request.phase.name.clone(),
        revision: preview.version.as_ref().map(ReleaseVersion::revision).or(request.history.revision()),
        rolled_back_to: request.rolled_back_to,
        fingerprint: request.fingerprint.clone(),
        subcharts: request.resumed.as_ref().map_or(&request.draft.subcharts, |resumed| &resumed.subcharts).clone(),
        started: request.started,
        finished: None,
        outcome: Outcome::Running,
        steps: preview.tasks.iter().map(step).collect(),
    }
}
