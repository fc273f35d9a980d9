//! Which workloads have to stop so that some PVCs stand still, and which an earlier run has left stopped.

use itertools::Itertools;

use super::{applied_by, inventory, making};
use crate::cluster::ApiVerb;
use crate::engine::preview::previewer::Previewer;
use crate::engine::volume_work::{Standstill, VolumeWork};
use crate::engine::work::Course;
use crate::guard::{Change, Cleared, Operation, VolumeChange};
use crate::manifest::stopped::{StopNote, can_be_stopped};
use crate::manifest::{Kind, Object, ObjectId, needs};
use crate::plan::Intent;
use crate::report::{Result, abridge};

/// The users of the PVCs, and the `others`. The guards have seen to those that cannot be stopped.
pub async fn of(cx: &mut Previewer<'_>, pvcs: Vec<ObjectId>, others: Vec<Object>) -> Result<Standstill> {
    let users =
        cx.ask(|scene| Vec::from_iter(pvcs.iter().flat_map(|pvc| scene.snapshot.workloads_using(pvc).found))).await?;
    let workloads = users.into_iter().chain(others).filter(|user| can_be_stopped(user.kind()));
    let workloads = clear(cx, workloads.unique_by(Object::id).collect(), &VolumeChange::Stop).await?;
    for namespace in pvcs.iter().filter_map(|pvc| pvc.namespace.as_deref()) {
        cx.need(ApiVerb::List, &Kind::Pod.named(namespace, ""));
    }
    Ok(Standstill { pvcs, workloads })
}

async fn clear(cx: &mut Previewer<'_>, workloads: Vec<Object>, what: &VolumeChange) -> Result<Vec<Cleared>> {
    let mut changes = Vec::new();
    for live in workloads {
        cx.need(ApiVerb::Get, &live.id());
        cx.need(ApiVerb::Patch, &live.id());
        changes.push(Change { id: live.id(), live: Some(live), operation: Operation::Volume(what.clone()) });
    }
    Ok(cx.clear_all(&changes).await?.into_iter().flatten().collect())
}

pub fn names(cx: &Previewer<'_>, workloads: &[Cleared]) -> Option<String> {
    let names: Vec<_> = workloads.iter().map(|one| cx.shown(one.id())).collect();
    (!names.is_empty()).then(|| abridge(&names, 5))
}

/// Those that an earlier run stopped, and that this one has no plans for yet. One whose PVC has been swapped away
/// would start empty.
pub fn stopped_earlier(cx: &Previewer<'_>, even_on_purpose: bool) -> Vec<Object> {
    let transfer = cx.volumes.checkpoints.transfer.iter().flatten().next();
    let is_stranded = |workload: &Object| {
        let mut vacated = transfer.iter().flat_map(|transfer| &transfer.outgoing).map(|one| one.from.id());
        vacated.any(|pvc| needs::mounts(workload, &pvc) && !cx.projection.volumes.fitted.contains(&pvc))
    };
    let is_due = |live: &&Object| {
        StopNote::on(live).is_some_and(|note| even_on_purpose || !note.is_deliberate)
            && cx.volumes.awaiting_apply.iter().all(|one| *one.id() != live.id())
            && !is_stranded(live)
    };
    let stoppable = cx.snapshot.all_found().filter(|live| can_be_stopped(live.kind()));
    stoppable.filter(is_due).cloned().sorted_by_key(Object::id).collect()
}

/// After a swap, a stopped workload starts only with the manifest that goes with its new data.
pub async fn await_applies(cx: &mut Previewer<'_>) -> Result<()> {
    let is_stopped = |live: &&Object| StopNote::on(live).is_some();
    let applied = applied_by(cx, &cx.request.phase.in_order());
    let stopped = applied.iter().filter_map(|manifest| cx.snapshot.found(&manifest.id())).filter(is_stopped);
    let stopped = clear(cx, stopped.cloned().collect(), &VolumeChange::Start).await?;
    defer_start(cx, &stopped);
    Ok(())
}

/// Leaves the start of each workload to the step that applies it. Gives those that no step applies or prunes.
pub fn defer_start(cx: &mut Previewer<'_>, stopped: &[Cleared]) -> Vec<Cleared> {
    let (applied, mut rest) = (applied_by(cx, &cx.request.phase.in_order()), Vec::new());
    for workload in stopped {
        let id = workload.id();
        let moves = &cx.projection.volumes;
        let is_stranded = |live: &Object| {
            moves.vacated.iter().any(|pvc| needs::mounts(live, pvc))
                && !moves.refilled.iter().any(|pvc| needs::mounts(live, pvc))
        };
        if applied.iter().any(|manifest| manifest.id() == *id) && !cx.projection.creates(id) {
            cx.projection.touch(id.clone(), None);
            cx.volumes.awaiting_apply.retain(|one| one.id() != id);
            cx.volumes.awaiting_apply.push(workload.clone());
        } else if !workload.change().live.as_ref().is_some_and(is_stranded) {
            rest.push(workload.clone());
        }
    }
    rest
}

/// The step that puts right what a run that was cut short has left.
pub async fn recover(cx: &mut Previewer<'_>) -> Result<Course> {
    let is_asked_for = cx.request.phase.intent == Intent::Deploy || cx.request.is_repair();
    let stopped = stopped_earlier(cx, is_asked_for);
    for live in &stopped {
        let shown = cx.shown(&live.id());
        match StopNote::on(live).is_some_and(|note| note.is_deliberate) {
            true => {
                cx.report.summary.consequences.push(format!("starts {shown}, which `checkpoint create --stop` stopped"))
            }
            false => {
                cx.report.remark(format!("{shown} was left stopped by a run that was cut short, and starts again"))
            }
        }
        cx.projection.touch(live.id(), None);
    }
    let workloads = clear(cx, stopped, &VolumeChange::Start).await?;
    let pvcs = inventory::pvcs(cx).await?;
    let leftovers = making::leftovers(cx, &pvcs).await?;
    Ok(VolumeWork::Recover(leftovers, workloads).into())
}
