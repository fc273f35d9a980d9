//! Has the guards judge what a deletion puts forward, and lists what goes and what stays.

use std::collections::HashMap;

use super::previewer::{LatePrune, Previewer};
use super::proposals::{self, Proposal};
use super::{release_data, repair, targets, volumes};
use crate::cluster::ApiVerb;
use crate::engine::work::{Course, Work, delete_mode_of};
use crate::guard::{self, Cause, Change, Cleared, DeleteMode, Safeguard, flags};
use crate::manifest::{Kind, Object, ObjectId, keys};
use crate::plan::{Deletion, FoundObject};
use crate::report::{Failure, Result, count};
use crate::snapshot::{Read, Unknown};

pub async fn resolve(cx: &mut Previewer<'_>, deletion: &Deletion, skip_if_exists: bool) -> Result<Course> {
    let going = match deletion {
        Deletion::Named(named) => {
            let objects = targets::select(cx, named).await?;
            propose(cx, |scene| proposals::named(&objects, &Cause::Named, scene)).await?
        }
        Deletion::ToRecreate(objects) => {
            let mut objects = targets::select(cx, &objects.clone().into()).await?;
            objects.retain(|object| !(skip_if_exists && cx.will_exist(&object.id())));
            propose(cx, |scene| proposals::named(&objects, &Cause::Recreated, scene)).await?
        }
        Deletion::Dropped => {
            match cx.request.plan.bundle.written.as_ref().and_then(|written| written.unrendered.as_ref()) {
                Some(lack) => {
                    cx.report.warn(format!(
                        "nothing is pruned, since it is not known which objects a template has: {}",
                        lack.message
                    ));
                    Vec::new()
                }
                None => prune(cx).await?,
            }
        }
        Deletion::Release => propose(cx, proposals::release).await?,
        Deletion::LeftoverHooks => propose(cx, proposals::leftover_hooks).await?,
        // The history goes even if there is no data.
        Deletion::Data => {
            let (parts, forget) = Box::pin(volumes::with_release(cx)).await?;
            let deletions = Work::Delete(purge(cx, &parts).await?);
            return Ok(Course::Run([deletions].into_iter().chain(forget).collect()));
        }
        Deletion::Found(found) => discard(cx, found).await?,
    };
    Ok(if going.is_empty() { Course::Skip("nothing to delete".into()) } else { Work::Delete(going).into() })
}

/// Tells the user which data a delete leaves.
pub async fn list_kept_data(cx: &mut Previewer<'_>) -> Result<()> {
    let listed = cx.ask(|scene| {
        let release_data = release_data::find(scene);
        let own =
            release_data.found.iter().map(|data| (data.id(), format!("data: {}", guard::describe_data(data, scene))));
        ([release_data.kept.clone(), own.collect()].concat(), release_data.unknown)
    });
    let (kept, unknown) = listed.await?;
    kept.into_iter().for_each(|(id, reason)| cx.report.keep(id, reason));
    cx.report.not_checked.extend(unknown);
    Ok(())
}

async fn propose(cx: &mut Previewer<'_>, proposal: impl Fn(&guard::Scene<'_>) -> Proposal) -> Result<Vec<Cleared>> {
    let proposal = cx.ask(proposal).await?;
    settle(cx, proposal, HashMap::new()).await
}

/// The deletions to carry out. `reasons` are shown beside those that the guards say nothing of.
async fn settle(
    cx: &mut Previewer<'_>,
    proposal: Proposal,
    mut reasons: HashMap<ObjectId, String>,
) -> Result<Vec<Cleared>> {
    proposal.kept.into_iter().for_each(|(id, reason)| cx.report.keep(id, reason));
    cx.report.not_checked.extend(proposal.unknown);
    // To leave these behind would not be the delete that was asked for.
    let is_missed = |change: &&Change| {
        change.as_delete().is_some_and(|delete| delete.unread.is_some() && delete.cause != Cause::LeftoverHook)
    };
    proposal.changes.iter().filter(is_missed).for_each(|change| cx.need(ApiVerb::Get, &change.id));

    let mut going: Vec<_> = cx.clear_all(&proposal.changes).await?.into_iter().flatten().collect();
    going.iter().for_each(|deletion| cx.list_removal(deletion, reasons.remove(deletion.id())));
    // Data that would follow its owner is deleted outright, so that the run can wait for it and see to its PV.
    let along: Vec<_> = going.iter().flat_map(|deletion| cx.list_along(deletion)).collect();
    going.extend(along);
    for deletion in &going {
        note_needs(cx, deletion);
    }
    if let Some(last) = going.iter().position(|deletion| deletion.has(&Safeguard::GoLast)) {
        cx.last_deletion = Some(going.remove(last));
    }
    Ok(going)
}

pub fn note_needs(cx: &mut Previewer<'_>, deletion: &Cleared) {
    let only_patches =
        matches!(delete_mode_of(deletion), Some(DeleteMode::Reclaiming | DeleteMode::DroppingFinalizers(_)));
    cx.need(if only_patches { ApiVerb::Patch } else { ApiVerb::Delete }, deletion.id());
    if deletion.has(&Safeguard::RetainPvcs) {
        cx.need(ApiVerb::Patch, deletion.id());
    }
    for pv in deletion.unprotected_pvs().filter(|_| deletion.id().known_kind() == Kind::PersistentVolumeClaim) {
        if matches!(cx.snapshot.get(pv), Read::Known(Some(live)) if live.annotation(keys::RECLAIM_POLICY).is_some()) {
            cx.need(ApiVerb::Patch, pv);
        }
    }
}

async fn prune(cx: &mut Previewer<'_>) -> Result<Vec<Cleared>> {
    let facts = cx.facts;
    let wanted: std::collections::HashSet<_> =
        facts.placed(&facts.plan.bundle.objects).iter().map(Object::id).collect();
    for id in facts
        .recorded
        .keys()
        .filter(|id| !wanted.contains(id) && facts.catalog.serving(id).is_err_and(|error| error.is_not_found()))
    {
        cx.report.warn(format!("the server no longer serves the kind of {id}, so there is none to delete"));
    }
    let mut proposal = cx.ask(proposals::dropped).await?;
    if cx.late_prune != LatePrune::Pointless {
        let in_use = cx.ask(|scene| proposals::used_by_old_pods(&proposal.changes, scene)).await?;
        proposal.changes.retain(|change| !in_use.contains(&change.id));
        if !in_use.is_empty() {
            cx.late_prune = LatePrune::Due;
        }
    }
    let going = settle(cx, proposal, HashMap::new()).await?;
    let sets =
        going.iter().filter_map(|one| one.change().live.as_ref()).filter(|live| live.kind() == Kind::StatefulSet);
    for set in sets {
        let pvcs = cx.ask(|scene| scene.snapshot.pvcs_of(set)).await?;
        let mut unknown = Vec::new();
        for pvc in pvcs.or_note(&mut unknown).into_iter().flatten() {
            if set.pvc_ordinal(pvc.name()).is_some() && !cx.projection.is_removed(&pvc.id()) {
                cx.report.keep(pvc.id(), format!("data: it is a PVC of {}", set.id().short()));
            }
        }
        cx.report.not_checked.extend(unknown);
    }
    Ok(going)
}

/// Deletes the VolumeSnapshots and PVCs of checkpoints.
pub async fn purged(cx: &mut Previewer<'_>, parts: &[Object]) -> Result<Vec<Cleared>> {
    propose(cx, |scene| Proposal::default().purging(parts, scene)).await
}

async fn purge(cx: &mut Previewer<'_>, of_checkpoints: &[Object]) -> Result<Vec<Cleared>> {
    let records = &cx.request.history.records;
    if !records.is_empty() {
        cx.report.summary.purges_history = true;
        cx.report
            .summary
            .consequences
            .push(format!("deletes the release's history ({})", count(records.len(), "revision")));
    }
    for failure in records.iter().filter_map(|record| record.open().err()) {
        cx.report.warn(format!("{}; it will be left as it is", failure.message));
    }
    if cx.allows(&flags::KEEP_DATA) {
        return Ok(Vec::new());
    }
    let proposal = cx.ask(|scene| proposals::data(scene).purging(of_checkpoints, scene)).await?;
    // Once the records are gone, nothing would show whose those PVCs were.
    if let Some(read) = proposal.unknown.iter().find(|read| read.is_about(Kind::PersistentVolumeClaim)) {
        let failure = Failure::refused(format!(
            "cannot tell which PVCs are the release's: {}",
            Unknown::sentences([read]).concat()
        ));
        cx.report.refuse(failure.hint("ask for that RBAC permission, or remove the history alone with --keep-data"));
    }
    settle(cx, proposal, HashMap::new()).await
}

async fn discard(cx: &mut Previewer<'_>, found: &[FoundObject]) -> Result<Vec<Cleared>> {
    cx.read(&found.iter().map(|one| one.live.clone()).collect::<Vec<_>>()).await?;
    let mut changes = Vec::new();
    for one in found {
        let cause = if one.is_picked { Cause::Picked } else { Cause::Found };
        let live = repair::still_there(cx, &one.live).await?;
        changes.extend(live.map(|live| cx.scene().deletion_of_live(&live, cause, DeleteMode::WithDependents)));
    }
    let reasons = found.iter().map(|one| (one.live.id(), one.reason.clone())).collect();
    settle(cx, Proposal { changes, ..Proposal::default() }, reasons).await
}
