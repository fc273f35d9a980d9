//! Deletes in reverse tiers, each awaited with its pods before the next.

use jiff::Timestamp;

use super::volumes;
use crate::cluster::{ApiError, Deletion, Propagation, Scope};
use crate::engine::context::Run;
use crate::engine::event::Done;
use crate::engine::wait;
use crate::engine::work::{delete_mode_of, propagation_of};
use crate::guard::{Cleared, DeleteMode};
use crate::manifest::{Fields, Kind, Object, order};
use crate::plan::argo;
use crate::release::{Ownership, is_record_of};
use crate::report::{Failure, Result};
use crate::snapshot::{ClusterSnapshot, Link, Unknown};
use itertools::Itertools;

/// A cleared deletion, and the very object that it is for.
#[derive(Clone)]
pub struct PlannedDeletion<'a> {
    pub cleared: &'a Cleared,
    pub live: Object,
}

pub async fn run(run: &Run<'_>, deletions: &[Cleared]) -> Result<()> {
    let planned = run.cluster.try_each(deletions, |cleared| locate(run, cleared)).await?;
    carry_out(run, planned.into_iter().flatten().collect()).await
}

pub async fn carry_out(run: &Run<'_>, planned: Vec<PlannedDeletion<'_>>) -> Result<()> {
    let mut freed = Vec::new();
    let waves = planned.into_iter().into_group_map_by(|one| if run.has_waves { argo::wave(&one.live) } else { 0 });
    let tiers = waves
        .into_iter()
        .sorted_by_key(|(wave, _)| *wave)
        .flat_map(|(_, wave)| order::in_tiers(wave, |one| one.live.id()));
    for mut tier in tiers.rev() {
        run.cluster.try_each(&tier, |one| check_still_harmless(run, one)).await?;
        freed.extend(
            run.cluster.try_each(&tier, |one| volumes::before_deletion(run, one.cleared, &one.live)).await?.concat(),
        );
        tier.retain(|one| delete_mode_of(one.cleared) != Some(&DeleteMode::Reclaiming));
        remove(run, &tier).await?;
    }
    volumes::await_reclaimed(run, &freed).await
}

/// The records and the lock are gone by now. So is the approval, if something has moved in since the preview.
pub async fn own_namespace(run: &Run<'_>, deletion: &Cleared, previewed_at: Timestamp) -> Result<()> {
    let Some(planned) = locate(run, deletion).await? else { return Ok(()) };
    let (name, mut snapshot) = (planned.live.name(), ClusterSnapshot::new(run.cluster.discover().await?));
    let held = snapshot.ask(&run.cluster, |snapshot| snapshot.taken_by_deletion(&planned.live)).await?;
    let is_new = |object: &&Object| {
        object.time("metadata.creationTimestamp").is_some_and(|made| made >= previewed_at)
            && Ownership::of(object, run.release) != Ownership::Ours
            && !is_record_of(object, run.release)
    };
    let newcomer = held.found.iter().filter(|one| one.link == Link::Content).map(|one| &one.object).find(is_new);
    let reason = newcomer.map(|newcomer| format!("{} has appeared in it since the preview", newcomer.id().short()));
    if let Some(reason) = reason.or((!held.unknown.is_empty()).then(|| Unknown::not_checked(&held.unknown))) {
        run.events.warn(format!("the namespace {name} stays: {reason}"));
        return Ok(());
    }
    run.events.note(format!("deleting the namespace {name}"));
    carry_out(run, vec![planned]).await
}

/// The object that was previewed, or the one that this run has made in its place. `None` if it never made it.
async fn locate<'a>(run: &Run<'_>, cleared: &'a Cleared) -> Result<Option<PlannedDeletion<'a>>> {
    let (id, previewed) = (cleared.id(), &cleared.change().live);
    let live = match run.uid_made(id).filter(|made| previewed.as_ref().is_none_or(|live| live.uid() != made)) {
        Some(made) => {
            run.cluster.get(id).await.map_err(|error| failure(run, cleared, error))?.filter(|live| live.uid() == made)
        }
        None => previewed.clone(),
    };
    Ok(live.map(|live| PlannedDeletion { cleared, live }))
}

/// Deletes the objects at once, and waits until they and their pods are gone.
async fn remove(run: &Run<'_>, planned: &[PlannedDeletion<'_>]) -> Result<()> {
    let outcomes = run.cluster.try_each(planned, |one| delete_one(run, one)).await?;
    let pending = planned.iter().zip(outcomes).filter(|(_, outcome)| *outcome == Deletion::Pending);
    let pending: Vec<_> = pending.map(|(one, _)| one.live.clone()).collect();
    let may_have_pods = |live: &Object| {
        let is_idle = live.int("spec.replicas") == Some(0) && live.int("status.replicas").unwrap_or(0) == 0;
        live.kind().has_pods() && live.kind() != Kind::Pod && !is_idle
    };
    let owners =
        planned.iter().filter(|one| propagation_of(one.cleared) == Propagation::Background).map(|one| one.live.clone());
    wait::for_deletion(run, &pending, &owners.filter(may_have_pods).collect::<Vec<_>>()).await?;
    planned.iter().for_each(|one| run.did(&one.live.id(), Done::Deleted, None));
    Ok(())
}

async fn delete_one(run: &Run<'_>, PlannedDeletion { cleared, live }: &PlannedDeletion<'_>) -> Result<Deletion> {
    let deleted = run.cluster.writer(*cleared).delete(&live.id(), live.uid(), propagation_of(cleared)).await;
    match deleted.map_err(|error| failure(run, cleared, error))? {
        Deletion::Replaced => Err(Failure::failed(format!(
            "{} was replaced since the preview, so it was not deleted",
            run.shown(&live.id())
        ))
        .hint("run again to see what would be deleted now")),
        outcome => Ok(outcome),
    }
}

fn failure(run: &Run<'_>, cleared: &Cleared, error: ApiError) -> Failure {
    error.during(format!("cannot delete {}", run.shown(cleared.id())))
}

/// A CRD that was previewed as holding nothing may have gained instances since.
async fn check_still_harmless(
    run: &Run<'_>,
    PlannedDeletion { cleared, live: crd }: &PlannedDeletion<'_>,
) -> Result<()> {
    if crd.kind() != Kind::CustomResourceDefinition || cleared.data().is_some() {
        return Ok(());
    }
    let listed = match run.cluster.catalog().preferred(crd.text("spec.group"), crd.text("spec.names.kind")) {
        Ok(resource) => run.cluster.list(&Scope::new(resource, None).metadata_only()).await,
        Err(unserved) => Err(unserved),
    };
    let instances = match listed {
        Err(error) if error.is_not_found() => Vec::new(),
        listed => listed.map_err(|error| error.during(format!("cannot check that {} is unused", crd.id().short())))?,
    };
    match instances.iter().find(|instance| !instance.is_terminating()) {
        Some(instance) => Err(Failure::failed(format!(
            "{} was not deleted: {} has appeared since the preview",
            crd.id().short(),
            run.shown(&instance.id())
        ))
        .hint("run again to see what would be deleted now")),
        None => Ok(()),
    }
}
