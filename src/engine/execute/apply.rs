//! Carries out the writes that a preview decided on.

use std::time::Duration;

use serde_json::{Value, json};

use super::{delete, stuck_pods, volumes};
use crate::cluster::{ApiError, ApplyOptions, Cluster, Patch, Writer};
use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::engine::server_apply::apply_over_own;
use crate::engine::wait;
use crate::engine::work::{Goal, Mode, Preparation, Sending, Write, Writes};
use crate::guard::Cleared;
use crate::manifest::apply::{merge_patch, three_way};
use crate::manifest::order::Tier;
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::release::MANAGER;
use crate::report::{Failure, Result};

/// How long an operator that has just started gets to register a kind that the plan uses.
const KIND_PATIENCE: Duration = Duration::from_secs(60);

pub async fn run(run: &StepContext<'_>, Writes { writes, skipped }: &Writes) -> Result<()> {
    skipped.iter().for_each(|id| left_as_it_is(run, id, Done::Skipped));
    for tier in writes.chunk_by(|a, b| Tier::of(&a.sending.object.id()) == Tier::of(&b.sending.object.id())) {
        let replaced: Vec<_> = tier.iter().filter_map(|write| write.replaces.clone()).collect();
        delete::run(run, &replaced).await?;
        await_kinds(run, tier).await?;
        let terminating = run.cluster.try_each(tier, |write| write_one(run, write)).await?;
        // The server accepts an apply to an object that is being deleted, and then deletes it all the same.
        let (again, going): (Vec<_>, Vec<_>) =
            tier.iter().zip(terminating).filter_map(|(write, going)| Some((write, going?))).unzip();
        wait::for_deletion(run, &going, &[]).await?;
        for write in again {
            if write_one(run, write).await?.is_some() {
                return Err(Failure::failed(format!(
                    "cannot apply {}: something keeps deleting it",
                    run.shown(&write.sending.object.id())
                ))
                .hint("find out what deletes it, stop that, and run again"));
            }
        }
        let is_definition = |write: &&Write| {
            write.sending.object.kind() == Kind::CustomResourceDefinition && write.sending.mode != Mode::Unchanged
        };
        await_definitions(run, tier.iter().filter(is_definition).map(|write| write.sending.object.clone()).collect())
            .await?;
    }
    for write in writes {
        run.memory.projection.borrow_mut().apply(write.sending.object.clone());
        stuck_pods::run(run, &write.sending.object.id(), &write.stuck_pods).await?;
        for (_, pv) in volumes::rebinds(&write.cleared).filter(|(pvc, _)| *pvc == write.cleared.id()) {
            volumes::confirm_rebound(run, &write.cleared, pv).await?;
        }
    }
    Ok(())
}

/// Waits until the CRDs are established and discovery shows their kinds.
pub async fn await_definitions(run: &StepContext<'_>, definitions: Vec<Object>) -> Result<()> {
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

async fn await_kinds(run: &StepContext<'_>, writes: &[Write]) -> Result<()> {
    let is_unknown = |write: &&Write| run.cluster.catalog().exact(&write.sending.object).is_err();
    let Some(first) = writes.iter().find(is_unknown) else { return Ok(()) };
    let what =
        format!("the server to serve {} in {}", first.sending.object.kind_name(), first.sending.object.api_version());
    run.poll(&what, run.timeout.min(KIND_PATIENCE), async || {
        run.cluster.discover().await?;
        Ok(!writes.iter().any(|write| is_unknown(&write)))
    })
    .await
}

/// Returns the object that is in the way, if one of that name is still being deleted.
async fn write_one(run: &StepContext<'_>, write: &Write) -> Result<Option<Object>> {
    let mut write = write.clone();
    run.cluster.catalog().place(&mut write.sending.object, &run.release().namespace);
    let id = write.sending.object.id();
    let failed = |error: ApiError| Failure::failed(format!("cannot apply {}: {}", run.shown(&id), error.explanation()));
    let before = run.preview.previewed.get(&id).filter(|_| write.replaces.is_none());
    let is_there = write.sending.mode == Mode::ApplyIfAbsent
        && run.cluster.get(&id).await.map_err(failed)?.is_some_and(|live| !live.is_terminating());
    if is_there || write.sending.mode == Mode::Unchanged {
        left_as_it_is(run, &id, if is_there { Done::Skipped } else { Done::Unchanged });
        return Ok(None);
    }
    volumes::reserve_all(run, &write.cleared).await?;
    run.hold_ttl(&mut write.sending.object, &write.cleared);
    let live = match put(&run.cluster, &write).await {
        Ok(live) => live,
        // A conflict or an immutable field goes away with the object that is being deleted.
        Err(error) if matches!(error.code(), Some(409 | 422)) => match run.cluster.get(&id).await {
            Ok(Some(live)) if live.is_terminating() => live,
            _ => return Err(failed(error)),
        },
        Err(error) => return Err(failed(error)),
    };
    if live.is_terminating() {
        return Ok(Some(live));
    }
    let done = match before {
        Some(then) if then.uid() == live.uid() && then.resource_version() == live.resource_version() => Done::Unchanged,
        Some(then) if then.uid() == live.uid() => Done::Configured,
        _ => Done::Created,
    };
    if done == Done::Created {
        run.memory.made(&live);
    }
    run.did(&id, done, None);
    Ok(None)
}

/// The release's namespace is created before its step comes.
fn left_as_it_is(run: &StepContext<'_>, id: &ObjectId, done: Done) {
    run.did(id, if run.uid_made(id).is_some() { Done::Created } else { done }, None);
}

pub async fn namespace(cluster: &Cluster, write: &Write) -> Result<Object> {
    put(cluster, write).await.map_err(|error| error.during("cannot create the namespace"))
}

/// Prepares and sends one write.
async fn put(cluster: &Cluster, Write { cleared, sending, .. }: &Write) -> Result<Object, ApiError> {
    let writer = cluster.writer(cleared);
    for preparation in &sending.preparations {
        match prepare(cluster, writer, sending, preparation).await {
            Err(error) if !error.is_not_found() => return Err(error),
            _ => {}
        }
    }
    let Mode::ClientSide(earlier) = &sending.mode else {
        return apply_over_own(writer, &sending.object, &sending.installers, sending.force).await;
    };
    let Some(live) = cluster.get(&sending.object.id()).await? else {
        return writer.create(&sending.object, ApplyOptions::by(sending.installers.own())).await;
    };
    let old = earlier.as_ref().map_or(&Value::Null, Object::json);
    let patch = |live: &Object| Some(merge_patch(live.json(), &three_way(live.json(), old, sending.object.json())));
    patch_as_read(cluster, writer, live, sending.installers.own(), patch).await
}

/// Sends a merge patch that is made from the live object, and makes it again if someone changes that meanwhile.
async fn patch_as_read(
    cluster: &Cluster,
    writer: Writer<'_, Cleared>,
    mut live: Object,
    manager: &str,
    patch_for: impl Fn(&Object) -> Option<Value>,
) -> Result<Object, ApiError> {
    let mut attempts = 0;
    while let Some(mut patch) = patch_for(&live).map(Object::from) {
        patch.set(&["metadata", "resourceVersion"], live.resource_version());
        attempts += 1;
        match writer.patch(&live.id(), Patch::Merge(patch.json().clone()), ApplyOptions::by(manager)).await {
            Err(error) if error.is_conflict() && attempts < 10 => live = cluster.get(&live.id()).await?.ok_or(error)?,
            patched => return patched,
        }
    }
    Ok(live)
}

async fn prepare(
    cluster: &Cluster,
    writer: Writer<'_, Cleared>,
    sending: &Sending,
    preparation: &Preparation,
) -> Result<(), ApiError> {
    let (object, id, manager) = (&sending.object, sending.object.id(), sending.installers.own());
    let patch = match preparation {
        // Without this the apply conflicts with Helm 3, and forcing it would leave removed fields behind.
        Preparation::MergeManagers(live) => {
            let patch = |live: &Object| Some(json!({"metadata": {"managedFields": sending.installers.merged(live)?}}));
            return patch_as_read(cluster, writer, live.clone(), manager, patch).await.map(drop);
        }
        Preparation::HandOverReplicas => return hand_over_replicas(cluster, writer, object).await,
        Preparation::SwitchStrategy { field, to } => json!({"spec": {*field: {"type": to, "rollingUpdate": null}}}),
        Preparation::Disown => json!({"metadata": {
            "labels": {keys::RELEASE: null},
            "annotations": {keys::RELEASE_NAMESPACE: null, keys::HELM_RELEASE: null, keys::HELM_RELEASE_NAMESPACE: null},
        }}),
    };
    writer.patch(&id, Patch::Merge(patch), ApplyOptions::by(manager)).await.map(drop)
}

/// A second owner keeps the field from being reset when the first lets go of it.
async fn hand_over_replicas(cluster: &Cluster, writer: Writer<'_, Cleared>, object: &Object) -> Result<(), ApiError> {
    let Some(live) = cluster.get(&object.id()).await? else { return Ok(()) };
    let mut count = Object::stub(&object.id());
    count.set(&["apiVersion"], live.api_version());
    count.set(&["spec", "replicas"], live.int("spec.replicas"));
    match writer.apply(&count, ApplyOptions::by(&format!("{MANAGER}-handover"))).await {
        // The autoscaler has just taken the field, which is as good.
        Err(error) if error.is_conflict() => Ok(()),
        applied => applied.map(drop),
    }
}
