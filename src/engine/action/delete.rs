//! `delete`: in reverse tiers, each awaited with its pods before the next.

use super::volumes;
use crate::cluster::{Deletion, Propagation, Scope};
use crate::engine::runner::Run;
use crate::engine::{Done, wait};
use crate::manifest::{Fields, Kind, Object, ObjectId, order};
use crate::report::{Failure, Result};

/// An object that the preview listed for deletion.
#[derive(Clone, Debug)]
pub struct Doomed {
    pub id: ObjectId,
    /// As previewed. `None` for one that the run itself makes first.
    pub live: Option<Object>,
    pub is_data: bool,
    pub detail: Option<String>,
    pub propagation: Propagation,
    /// For a StatefulSet: its claims are first set to stay.
    pub retains_claims: bool,
    /// For a released volume: it is left to its reclaim policy, once that is restored.
    pub is_reclaimed: bool,
}

impl Doomed {
    pub fn new(id: ObjectId, live: Option<Object>) -> Self {
        let propagation = Propagation::Background;
        Self { id, live, is_data: false, detail: None, propagation, retains_claims: false, is_reclaimed: false }
    }

    pub fn of(live: &Object) -> Self {
        Self::new(live.id(), Some(live.clone()))
    }
}

pub async fn run(run: &Run<'_>, doomed: &[Doomed]) -> Result<()> {
    let mut freed = Vec::new();
    for tier in order::in_tiers(doomed.iter().cloned(), |one| one.id.clone()).into_iter().rev() {
        run.cluster.try_each(&tier, |one| check_still_harmless(run, one)).await?;
        freed
            .extend(run.cluster.try_each(&tier, |one| volumes::before_deletion(run, one)).await?.into_iter().flatten());
        let tier: Vec<_> = tier.into_iter().filter(|one| !one.is_reclaimed).collect();
        remove(run, &tier).await?;
    }
    volumes::await_reclaimed(run, &freed).await
}

/// Deletes the objects at once, and waits until they and their pods are gone.
pub async fn remove(run: &Run<'_>, doomed: &[Doomed]) -> Result<()> {
    let outcomes = run.cluster.try_each(doomed, |one| delete_one(run, one)).await?;
    let deleted: Vec<(Doomed, Deletion)> = outcomes.into_iter().flatten().collect();
    let pending: Vec<_> =
        deleted.iter().filter(|(_, outcome)| *outcome == Deletion::Pending).map(|(one, _)| one.clone()).collect();
    let may_have_pods = |live: &Object| {
        let is_idle = live.int("spec.replicas") == Some(0) && live.int("status.replicas").unwrap_or(0) == 0;
        live.kind().has_pods() && live.kind() != Kind::Pod && !is_idle
    };
    let owners = deleted
        .iter()
        .filter(|(one, _)| one.propagation == Propagation::Background)
        .filter_map(|(one, _)| one.live.clone());
    wait::for_deletion(run, &pending, &owners.filter(may_have_pods).collect::<Vec<_>>()).await?;
    deleted.iter().for_each(|(one, _)| run.did(&one.id, Done::Deleted, None));
    Ok(())
}

/// `None` for an object that the run was to make and never did.
async fn delete_one(run: &Run<'_>, doomed: &Doomed) -> Result<Option<(Doomed, Deletion)>> {
    let failed = |error: crate::cluster::ApiError| error.during(format!("cannot delete {}", run.shown(&doomed.id)));
    let mut doomed = doomed.clone();
    if let Some(made) =
        run.uid_made(&doomed.id).filter(|made| doomed.live.as_ref().is_none_or(|live| live.uid() != made))
    {
        doomed.live = run.cluster.get(&doomed.id).await.map_err(failed)?.filter(|live| live.uid() == made);
    }
    let Some(live) = &doomed.live else { return Ok(None) };
    match run.cluster.delete(&doomed.id, live.uid(), doomed.propagation).await.map_err(failed)? {
        Deletion::Replaced => Err(Failure::failed(format!(
            "{} was replaced since the preview, so it was not deleted",
            run.shown(&doomed.id)
        ))
        .hint("run again to see what would go now")),
        outcome => Ok(Some((doomed, outcome))),
    }
}

/// A CRD that was previewed as holding nothing may have gained instances since.
async fn check_still_harmless(run: &Run<'_>, doomed: &Doomed) -> Result<()> {
    let Some(crd) =
        doomed.live.as_ref().filter(|live| live.kind() == Kind::CustomResourceDefinition && !doomed.is_data)
    else {
        return Ok(());
    };
    let Ok(resource) = run.cluster.catalog().preferred(crd.text("spec.group"), crd.text("spec.names.kind")) else {
        return Ok(());
    };
    let instances = match run.cluster.list(&Scope::new(resource, None).metadata_only()).await {
        Err(error) if error.is_not_found() => Vec::new(),
        listed => listed.map_err(|error| error.during(format!("cannot check that {} is unused", doomed.id.short())))?,
    };
    match instances.iter().find(|instance| !instance.is_terminating()) {
        Some(instance) => Err(Failure::failed(format!(
            "{} was not deleted: {} has appeared since the preview",
            doomed.id.short(),
            run.shown(&instance.id())
        ))
        .hint("run again to see what would go now")),
        None => Ok(()),
    }
}
