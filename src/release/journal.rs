//! What the last run did, step by step, so that anyone can see it or finish it.

use base64::prelude::*;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::Carried;
use super::owner::OwnRecords;
use super::runs::{MAX_RUNS, RunEntry};
use super::{MANAGER, owner};
use crate::cluster::{ApiError, ApplyOptions, Cluster};
use crate::manifest::{Kind, Object, ObjectId, keys};
use crate::plan::{ReleaseId, TransferKind};
use crate::report::{Failure, FailureKind, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    pub format: u32,
    /// An annotation on the hooks that the run creates. A resumed run keeps it, and so knows them again.
    pub run: String,
    pub holder: String,
    pub phase: String,
    pub revision: Option<u32>,
    pub rolled_back_to: Option<u32>,
    /// Of the input, to tell whether a later run has the same plan.
    pub fingerprint: String,
    /// The same for a chart's subcharts, which no record holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subcharts: Option<String>,
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
    pub outcome: Outcome,
    pub steps: Vec<StepRecord>,
    #[serde(default, skip_serializing_if = "Carried::is_empty")]
    pub carried: Carried,
}

/// What a release's journal Secret holds.
pub(super) enum StoredJournal {
    Absent,
    Read(Box<Journal>, Vec<RunEntry>),
    Damaged(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Under way, or killed.
    Running,
    Succeeded,
    Failed,
    Interrupted,
}

impl Outcome {
    pub fn of(result: &Result<()>) -> Self {
        match result {
            Ok(()) => Self::Succeeded,
            Err(failure) if failure.kind == FailureKind::Interrupted => Self::Interrupted,
            Err(_) => Self::Failed,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepRecord {
    pub title: String,
    /// How deep it is nested in `pre` and `post`.
    pub depth: usize,
    pub state: StepState,
    /// The hooks of this step that have succeeded, as `Kind/name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks_done: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The step has begun to swap volumes, and can only be finished.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_committed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StepState {
    Pending,
    Running,
    Done,
    Skipped,
    Failed,
    Interrupted,
}

impl StepRecord {
    pub fn has_begun(&self) -> bool {
        !matches!(self.state, StepState::Pending | StepState::Skipped) || self.is_committed
    }

    /// The name of the step's action, with which its key in the journal begins.
    pub fn action(&self) -> &str {
        self.title.split(' ').next().unwrap_or_default()
    }
}

impl Journal {
    pub const FORMAT: u32 = 1;

    pub(super) fn secret_id(release: &ReleaseId) -> ObjectId {
        Kind::Secret.named(&release.namespace, &owner::bookkeeping_name(release, ".journal"))
    }

    pub(super) async fn load(cluster: &Cluster, release: &ReleaseId) -> Result<StoredJournal> {
        let failed = |error: ApiError| error.during(format!("cannot read the journal of the release {}", release.name));
        Ok(Self::stored_in(cluster.get(&Self::secret_id(release)).await.map_err(failed)?.as_ref()))
    }

    pub(super) fn stored_in(secret: Option<&Object>) -> StoredJournal {
        let Some(secret) = secret else { return StoredJournal::Absent };
        let journal = secret.secret_value("journal").and_then(|json| serde_json::from_slice::<Self>(&json).ok());
        let Some(journal) = journal.filter(|journal| journal.format == Self::FORMAT) else {
            let (name, namespace) = (secret.id().short(), secret.namespace().unwrap_or_default());
            return StoredJournal::Damaged(Failure::refused(format!("cannot read the journal {name}")).hint(format!(
                "upgrade this plugin if the journal is newer. If it is damaged, save a copy and then run \
                 `kubectl delete -n {namespace} {name}`. The release then forgets which passwords were rotated"
            )));
        };
        // An earlier version of this plugin wrote no entries, so its last run is known only by the journal.
        let runs = secret.secret_value("runs").and_then(|json| serde_json::from_slice(&json).ok());
        let runs = runs.unwrap_or_else(|| vec![RunEntry::of(&journal, journal.is_unfinished())]);
        StoredJournal::Read(Box::new(journal), runs)
    }

    pub async fn delete(cluster: &Cluster, release: &ReleaseId) -> Result<(), ApiError> {
        owner::delete_all(cluster, cluster.get(&Self::secret_id(release)).await?.as_slice()).await
    }

    pub fn has_committed_transfer(&self) -> bool {
        self.steps.iter().any(|step| step.is_committed)
    }

    /// Whether the same command has to carry on with this run, and not start another, since it ended in the middle of
    /// moving data. After a failure that is so only if the swap is half done.
    pub fn has_open_transfer(&self) -> bool {
        let is_transfer = |step: &&StepRecord| TransferKind::ALL.iter().any(|kind| kind.action() == step.action());
        self.steps.iter().filter(is_transfer).any(|step| match self.outcome {
            Outcome::Failed => step.is_committed && step.state != StepState::Done,
            _ => step.has_begun(),
        })
    }

    pub fn is_unfinished(&self) -> bool {
        self.outcome != Outcome::Succeeded
    }

    fn to_secret(&self, release: &ReleaseId, runs: &[&RunEntry]) -> Object {
        let mut secret = Object::from(json!({
            "apiVersion": "v1", "kind": "Secret", "type": keys::RECORD_TYPE,
            "metadata": {"name": Self::secret_id(release).name, "namespace": release.namespace},
            "data": {"journal": BASE64_STANDARD.encode(json!(self).to_string()), "runs": BASE64_STANDARD.encode(json!(runs).to_string())},
        }));
        owner::set_ownership_label(&mut secret, release);
        secret
    }
}

/// Stores a journal in the background, so that a step waits for it only where a repeat would do harm.
pub struct JournalWriter {
    /// The journal, and how many edits it has had.
    edited: watch::Sender<(Journal, u64)>,
    /// The last edit that was sent, and the error if that failed.
    stored: watch::Receiver<(u64, Option<ApiError>)>,
    _task: Option<AbortOnDropHandle<()>>,
}

impl JournalWriter {
    /// Adds this run's entry to the `earlier` ones. With no `cluster`, the journal is only kept in memory.
    pub fn after(
        earlier: &[RunEntry],
        adds_revision: bool,
        cluster: Option<Cluster>,
        release: ReleaseId,
        journal: Journal,
    ) -> Self {
        let earlier: Vec<_> = earlier.iter().skip((earlier.len() + 1).saturating_sub(MAX_RUNS)).cloned().collect();
        let (edited, mut edits) = watch::channel((journal, 1));
        let (report, stored) = watch::channel((if cluster.is_some() { 0 } else { u64::MAX }, None));
        let store = move |cluster: Cluster| async move {
            loop {
                let (secret, edit) = {
                    let latest = edits.borrow_and_update();
                    let own = RunEntry::of(&latest.0, adds_revision);
                    (latest.0.to_secret(&release, &Vec::from_iter(earlier.iter().chain([&own]))), latest.1)
                };
                let stored = cluster.writer(&OwnRecords).apply(&secret, ApplyOptions::forced(MANAGER)).await;
                report.send_replace((edit, stored.err()));
                if edits.changed().await.is_err() {
                    return;
                }
            }
        };
        Self { edited, stored, _task: cluster.map(|cluster| AbortOnDropHandle::new(tokio::spawn(store(cluster)))) }
    }

    pub fn edit(&self, change: impl FnOnce(&mut Journal)) {
        self.edited.send_modify(|(journal, edits)| {
            change(journal);
            *edits += 1;
        });
    }

    pub fn edit_step(&self, index: usize, change: impl FnOnce(&mut StepRecord)) {
        self.edit(|journal| journal.steps.get_mut(index).map(change).unwrap_or_default());
    }

    /// Returns once every edit so far is in the cluster.
    pub async fn flush(&self) -> Result<()> {
        let (wanted, mut stored) = (self.edited.borrow().1, self.stored.clone());
        let error = stored.wait_for(|(edit, _)| *edit >= wanted).await.ok().and_then(|stored| stored.1.clone());
        error.map_or(Ok(()), |error| Err(Failure::from(error).context("cannot write the journal")))
    }
}
