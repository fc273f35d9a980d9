//! The runs that take, restore and delete checkpoints.

use std::sync::Arc;

use super::{Job, Part, Question, Run, Workflow};
use crate::cluster::Cluster;
use crate::engine::{Options, Origin, Request, settled_history};
use crate::plan::{
    Bundle, CheckpointChoice, CheckpointName, Derivation, Effect, NewCheckpoint, Phase, ReleaseId, Source, SourceKind,
    Step, VolumeEffect,
};
use crate::release::checkpoint::{Checkpoint, Checkpoints};
use crate::release::{History, Journal};
use crate::report::{Failure, Result};
use crate::source::LoadedSource;

#[derive(Clone)]
pub enum RestorePoint {
    Named(CheckpointName),
    /// The checkpoint that goes with a rollback to this revision, or else to the last successful one.
    OfRevision(Option<u32>),
}

impl RestorePoint {
    pub fn phase(&self) -> &'static str {
        if matches!(self, Self::Named(_)) { "restore" } else { Phase::ROLLBACK }
    }

    pub fn among<'c>(&self, checkpoints: &'c Checkpoints, history: &History) -> Result<&'c Checkpoint> {
        let revision = match self {
            Self::Named(name) => return checkpoints.named(&name.0, &history.id),
            Self::OfRevision(revision) => *revision,
        };
        // A restore that did not end has added a revision, which must not shift the default.
        let unfinished = history.unfinished().filter(|run| run.revision == history.revision());
        let is_its = |run: &Journal, one: &Checkpoint| run.fingerprint == Request::fingerprint_of_restore(one);
        let begun = checkpoints.all.iter().find(|one| unfinished.is_some_and(|run| is_its(run, one)));
        if let Some(begun) = begun.filter(|begun| revision.is_none_or(|revision| revision == begun.revision)) {
            return Ok(begun);
        }
        let revision = revision.or(history.rollback_target().map(|record| record.revision)).ok_or_else(|| {
            Failure::refused(format!(
                "the release {} has no earlier successful revision to roll back to",
                history.id.name
            ))
            .hint(format!("`{}` shows what `checkpoint restore` can return to", history.id.command("checkpoint list")))
        })?;
        checkpoints.for_rollback(revision, history)
    }
}

impl Workflow<'_> {
    /// For a session: a rollback with its data, if there is a checkpoint for that and the user wants it.
    pub async fn offer_data(
        &self,
        (cluster, release): (&Cluster, &ReleaseId),
        revision: Option<u32>,
        options: &Options,
    ) -> Result<Option<Run>> {
        let (history, checkpoints) =
            tokio::try_join!(History::load(cluster, release), Checkpoints::load(cluster, release))?;
        let point = RestorePoint::OfRevision(revision);
        let Ok(checkpoint) = point.among(&checkpoints, &history) else {
            if !checkpoints.all.is_empty() {
                let list = release.command("checkpoint list");
                self.events().note(format!("no checkpoint is certain to go with this rollback; `{list}` shows them"));
            }
            return Ok(None);
        };
        if self.user.confirm(Question::WithData(checkpoint)).await? != Some(true) {
            return Ok(None);
        }
        self.restoring((cluster, release), &point, Derivation::default(), options.clone()).await.map(Some)
    }

    pub async fn restoring(
        &self,
        (cluster, release): (&Cluster, &ReleaseId),
        point: &RestorePoint,
        how: Derivation,
        options: Options,
    ) -> Result<Run> {
        let history = settled_history(cluster, release, &options, &self.events()).await?;
        let open = Arc::new(point.among(&Checkpoints::load(cluster, release).await?, &history)?.open(cluster).await?);
        let job = Job::recorded(move |history, options| Request::restore(open.clone(), history, how, options));
        Ok(Run::alone(point.phase(), Part { history: Some(history), ..Part::new(cluster, release, job, options) }))
    }
}

impl Run {
    /// Has a first install start with the data of another release's checkpoint.
    pub async fn start_from(&mut self, source: &ReleaseId, name: &CheckpointName) -> Result<()> {
        let Some(part) = self.parts.first_mut() else { return Ok(()) };
        let cluster = &part.site.cluster;
        let open = Checkpoints::load(cluster, source).await?.named(&name.0, source)?.open(cluster).await?;
        part.options.volumes.origin = Some(Origin::Clone(Arc::new(open)));
        Ok(())
    }
}

impl Job {
    pub fn take_checkpoint(new: NewCheckpoint) -> Self {
        Self::recorded(move |history, options| {
            let loaded = LoadedSource::stored(history.version(None)?)?;
            Ok(Request::steps(Step::CHECKPOINT, vec![Step::checkpoint(new.clone())], loaded, history, options))
        })
    }

    /// It needs no revision, since a checkpoint outlives the history.
    pub fn delete_checkpoints(choice: CheckpointChoice) -> Self {
        const NAME: &str = "delete-checkpoints";
        Self::recorded(move |history, options| {
            let step = Step::of(NAME, Effect::Volumes(VolumeEffect::DeleteCheckpoints(choice.clone())), "");
            let source = Source { kind: SourceKind::Manifests, name: NAME.to_owned(), version: None };
            let loaded = LoadedSource::of(Bundle::new(history.target(), source, Vec::new()));
            Ok(Request::repair(NAME, vec![step], loaded, history, options))
        })
    }
}
