//! Deletes in reverse tiers, each awaited with its pods before the next.

use super::volumes;
use crate::cluster::{ApiError, DeleteOutcome, Propagation};
use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::engine::recheck::{self, PlannedDeletion};
use crate::engine::wait;
use crate::engine::work::{delete_mode_of, propagation_of};
use crate::guard::{Cleared, DeleteMode};
use crate::manifest::order::Tier;
use crate::manifest::{Fields, Kind, Object};
use crate::plan::argo;
use crate::report::{Failure, Result};

pub async fn run(run: &StepContext<'_>, deletions: &[Cleared]) -> Result<()> {
    let planned = run.cluster.try_each(deletions, |cleared| locate(run, cleared)).await?;
    carry_out(run, planned.into_iter().flatten().collect()).await
}

pub async fn carry_out(run: &StepContext<'_>, mut planned: Vec<PlannedDeletion>) -> Result<()> {
    let has_waves = run.preview.request.plan.bundle.source.kind.follows_argo();
    let rank = |one: &PlannedDeletion| (if has_waves { argo::wave(&one.live) } else { 0 }, Tier::of(&one.live.id()));
    let mut freed = Vec::new();
    while let Some(last) = planned.iter().map(rank).max() {
        recheck::deletions(run, &mut planned, |one| rank(one) == last).await?;
        let mut tier: Vec<_> = planned.extract_if(.., |one| rank(one) == last).collect();
        let prepared = run.cluster.try_each(&tier, |one| volumes::before_deletion(run, &one.cleared, &one.live));
        freed.extend(prepared.await?.concat());
        for one in &tier {
            run.memory.projection.borrow_mut().remove(&one.live.id());
        }
        tier.retain(|one| delete_mode_of(&one.cleared) != Some(&DeleteMode::Reclaiming));
        remove(run, &tier).await?;
    }
    volumes::await_reclaimed(run, &freed).await
}

/// The records and the lock are gone by now, so there is no run left to fail: a namespace that may not go just stays.
pub async fn own_namespace(run: &StepContext<'_>, deletion: &Cleared) -> Result<()> {
    let mut planned = Vec::from_iter(locate(run, deletion).await?);
    run.cluster.discover().await?;
    if let Err(failure) = recheck::deletions(run, &mut planned, |_| true).await {
        run.events.warn(failure.message);
    } else if let Some(one) = planned.first() {
        run.events.note(format!("deleting the namespace {}", one.live.name()));
        let freed = volumes::before_deletion(run, &one.cleared, &one.live).await?;
        remove(run, &planned).await?;
        volumes::await_reclaimed(run, &freed).await?;
    }
    Ok(())
}

/// The object that was previewed, or the one that this run has made in its place. `None` if it never made it.
async fn locate(run: &StepContext<'_>, cleared: &Cleared) -> Result<Option<PlannedDeletion>> {
    let (id, previewed) = (cleared.id(), &cleared.change().live);
    let live = match run.uid_made(id).filter(|made| previewed.as_ref().is_none_or(|live| live.uid() != made)) {
        Some(made) => {
            run.cluster.get(id).await.map_err(|error| failure(run, cleared, error))?.filter(|live| live.uid() == made)
        }
        None => previewed.clone(),
    };
    Ok(live.map(|live| PlannedDeletion::new(run, cleared, live)))
}

/// Deletes the objects at once, and waits until they and their pods are gone.
async fn remove(run: &StepContext<'_>, planned: &[PlannedDeletion]) -> Result<()> {
    let outcomes = run.cluster.try_each(planned, |one| delete_one(run, one)).await?;
    let pending = planned.iter().zip(outcomes).filter(|(_, outcome)| *outcome == DeleteOutcome::Pending);
    let pending: Vec<_> = pending.map(|(one, _)| one.live.clone()).collect();
    let may_have_pods = |live: &Object| {
        let is_idle = live.int("spec.replicas") == Some(0) && live.int("status.replicas").unwrap_or(0) == 0;
        live.kind().has_pods() && live.kind() != Kind::Pod && !is_idle
    };
    let owners = planned
        .iter()
        .filter(|one| propagation_of(&one.cleared) == Propagation::Background)
        .map(|one| one.live.clone());
    wait::for_deletion(run, &pending, &owners.filter(may_have_pods).collect::<Vec<_>>()).await?;
    planned.iter().for_each(|one| run.did(&one.live.id(), Done::Deleted, None));
    Ok(())
}

async fn delete_one(
    run: &StepContext<'_>,
    PlannedDeletion { cleared, live, .. }: &PlannedDeletion,
) -> Result<DeleteOutcome> {
    let deleted = run.cluster.writer(cleared).delete(&live.id(), live.uid(), propagation_of(cleared)).await;
    match deleted.map_err(|error| failure(run, cleared, error))? {
        DeleteOutcome::Replaced => Err(Failure::failed(format!(
            "{} was replaced since the preview, so it was not deleted",
            run.shown(&live.id())
        ))
        .hint("run again to see what would be deleted now")),
        outcome => Ok(outcome),
    }
}

fn failure(run: &StepContext<'_>, cleared: &Cleared, error: ApiError) -> Failure {
    error.during(format!("cannot delete {}", run.shown(cleared.id())))
}
