//! Carries out the writes that a preview decided on.

use std::time::Duration;

use serde_json::json;

use super::check::{self, apply_over_own};
use super::{Mode, Preparation, Write, fields};
use crate::cluster::{ApiError, ApplyOptions, Cluster, Patch};
use crate::engine::Done;
use crate::engine::action::{Doomed, remove, stuck_pods, volumes};
use crate::engine::runner::Run;
use crate::engine::wait::{self, Goal};
use crate::manifest::order::Tier;
use crate::manifest::{Fields, Kind, Object, keys};
use crate::release::MANAGER;
use crate::report::{Failure, Result};

/// How long an operator that has just started gets to register a kind that the plan uses.
const KIND_PATIENCE: Duration = Duration::from_secs(60);

pub async fn run(run: &Run<'_>, writes: &[Write]) -> Result<()> {
    for tier in writes.chunk_by(|a, b| Tier::of(&a.object.id()) == Tier::of(&b.object.id())) {
        let replaced: Vec<_> = tier.iter().filter_map(|write| write.replaces.clone()).collect();
        let retaining = replaced.iter().filter(|old| old.retains_claims);
        run.cluster.try_each(retaining, |set| volumes::before_deletion(run, set)).await?;
        remove(run, &replaced).await?;
        await_kinds(run, tier).await?;
        let terminating = run.cluster.try_each(tier, |write| write_one(run, write)).await?;
        // The server accepts an apply to an object that is being deleted, and then deletes it all the same.
        let (again, going): (Vec<_>, Vec<_>) =
            tier.iter().zip(terminating).filter_map(|(write, going)| Some((write, going?))).unzip();
        wait::for_deletion(run, &going, &[]).await?;
        for write in again {
            if write_one(run, write).await?.is_some() {
                return Err(Failure::failed(format!("{} is being deleted again", run.shown(&write.object.id())))
                    .hint("find out what deletes it, stop that, and run again"));
            }
        }
        let is_definition =
            |write: &&Write| write.object.kind() == Kind::CustomResourceDefinition && write.mode != Mode::Unchanged;
        await_definitions(run, tier.iter().filter(is_definition).map(|write| write.object.clone()).collect()).await?;
    }
    for write in writes {
        stuck_pods::run(run, &write.object.id(), &write.stuck_pods).await?;
        for preparation in &write.preparations {
            if let Preparation::Rebind { claim, volume } = preparation
                && *claim == write.object.id()
            {
                volumes::confirm_rebound(run, claim, volume).await?;
            }
        }
    }
    Ok(())
}

/// Waits until the CRDs are established and discovery shows their kinds.
pub async fn await_definitions(run: &Run<'_>, definitions: Vec<Object>) -> Result<()> {
    if definitions.is_empty() {
        return Ok(());
    }
    wait::for_targets(run, &definitions.clone().into(), &Goal::Ready { insists: false }).await?;
    let is_served = |crd: &&Object| crd.items("spec.versions").iter().any(|version| version.flag("served"));
    run.poll("the new kinds to be served", run.timeout, async || {
        let catalog = run.cluster.discover().await?;
        Ok(definitions.iter().filter(is_served).all(|crd| catalog.serves_kind_of(crd)))
    })
    .await
}

async fn await_kinds(run: &Run<'_>, writes: &[Write]) -> Result<()> {
    let is_unknown = |write: &&Write| write.mode != Mode::Skip && run.cluster.catalog().exact(&write.object).is_err();
    let Some(first) = writes.iter().find(is_unknown) else { return Ok(()) };
    let what = format!("the server to serve {} in {}", first.object.kind_name(), first.object.api_version());
    run.poll(&what, run.timeout.min(KIND_PATIENCE), async || {
        run.cluster.discover().await?;
        Ok(!writes.iter().any(|write| is_unknown(&write)))
    })
    .await
}

/// Returns the object that is in the way, if one of that name is still being deleted.
async fn write_one(run: &Run<'_>, write: &Write) -> Result<Option<Doomed>> {
    let mut write = write.clone();
    run.cluster.catalog().place(&mut write.object, &run.release.namespace);
    let id = write.object.id();
    let failed =
        |error: ApiError| Failure::failed(format!("cannot apply {}: {}", run.shown(&id), check::reason(&error)));
    let before = run.previewed.get(&id).filter(|_| write.replaces.is_none());
    let is_there = match write.mode {
        Mode::ApplyIfAbsent => run.cluster.get(&id).await.map_err(failed)?.is_some_and(|live| !live.is_terminating()),
        _ => write.mode == Mode::Skip,
    };
    if is_there || write.mode == Mode::Unchanged {
        let done = if run.uid_made(&id).is_some() {
            Done::Created
        } else if is_there {
            Done::Skipped
        } else {
            Done::Unchanged
        };
        run.did(&id, done, None);
        return Ok(None);
    }
    run.hold_ttl(&mut write.object);
    let live = match put(&run.cluster, &write, run.store.manager()).await {
        Ok(live) => live,
        // A conflict or an immutable field goes away with the object that is being deleted.
        Err(error) if matches!(error.code(), Some(409 | 422)) => {
            run.cluster.get(&id).await.ok().flatten().filter(Object::is_terminating).ok_or_else(|| failed(error))?
        }
        Err(error) => return Err(failed(error)),
    };
    if live.is_terminating() {
        return Ok(Some(Doomed::new(id, Some(live))));
    }
    let done = match before {
        Some((uid, version)) if uid == live.uid() && version == live.resource_version() => Done::Unchanged,
        Some((uid, _)) if uid == live.uid() => Done::Configured,
        _ => Done::Created,
    };
    if done == Done::Created {
        run.made(&live);
    }
    run.did(&id, done, None);
    Ok(None)
}

/// Prepares and sends one write.
pub async fn put(cluster: &Cluster, write: &Write, manager: &str) -> Result<Object, ApiError> {
    for preparation in &write.preparations {
        match prepare(cluster, &write.object, preparation, manager).await {
            Err(error) if !error.is_not_found() => return Err(error),
            _ => {}
        }
    }
    let options = ApplyOptions { force: write.force, ..ApplyOptions::by(manager) };
    let Mode::ClientSide(earlier) = &write.mode else { return apply_over_own(cluster, &write.object, options).await };
    let patch = fields::merge_patch(earlier.as_ref().unwrap_or(&write.object).json(), write.object.json());
    match cluster.patch(&write.object.id(), Patch::Merge(patch), options).await {
        Err(error) if error.is_not_found() => cluster.create(&write.object, options).await,
        patched => patched,
    }
}

async fn prepare(cluster: &Cluster, object: &Object, preparation: &Preparation, manager: &str) -> Result<(), ApiError> {
    let id = object.id();
    let patch = match preparation {
        Preparation::Fold(live) => return fold(cluster, live.clone(), manager).await,
        Preparation::Rebind { claim, volume } => return volumes::free_for(cluster, claim, volume).await,
        Preparation::HandOverReplicas => return hand_over_replicas(cluster, object).await,
        Preparation::SwitchStrategy { field, to } => json!({"spec": {*field: {"type": to, "rollingUpdate": null}}}),
        Preparation::Unstamp => json!({"metadata": {
            "labels": {keys::RELEASE: null},
            "annotations": {keys::RELEASE_NAMESPACE: null, keys::HELM_RELEASE: null, keys::HELM_RELEASE_NAMESPACE: null},
        }}),
    };
    cluster.patch(&id, Patch::Merge(patch), ApplyOptions::by(manager)).await.map(drop)
}

/// Without this the apply conflicts with Helm 3, and forcing it would leave removed fields behind.
async fn fold(cluster: &Cluster, mut live: Object, manager: &str) -> Result<(), ApiError> {
    let mut attempts = 0;
    while let Some(folded) = fields::folded(&live, manager) {
        let patch = json!({"metadata": {"managedFields": folded, "resourceVersion": live.resource_version()}});
        attempts += 1;
        match cluster.patch(&live.id(), Patch::Merge(patch), ApplyOptions::by(manager)).await {
            Err(error) if error.is_conflict() && attempts < 10 => live = cluster.get(&live.id()).await?.ok_or(error)?,
            patched => return patched.map(drop),
        }
    }
    Ok(())
}

/// A second owner keeps the field from being reset when the first lets go of it.
async fn hand_over_replicas(cluster: &Cluster, object: &Object) -> Result<(), ApiError> {
    let Some(live) = cluster.get(&object.id()).await? else { return Ok(()) };
    let mut count = Object::stub(&object.id());
    count.set(&["apiVersion"], live.api_version());
    count.set(&["spec", "replicas"], live.int("spec.replicas"));
    match cluster.apply(&count, ApplyOptions::by(&format!("{MANAGER}-handover"))).await {
        // The autoscaler has just taken the field, which is as good.
        Err(error) if error.is_conflict() => Ok(()),
        applied => applied.map(drop),
    }
}
