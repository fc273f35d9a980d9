//! What happens to PVs around the deletion and creation of their PVCs.

use std::time::Duration;

use serde_json::{Value, json};

use crate::cluster::{ApiError, ApplyOptions, Patch};
use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::engine::work::delete_mode_of;
use crate::guard::{Cleared, DeleteMode, Safeguard};
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::report::{Failure, Result, abridge};

/// The field manager of protection, which no apply may undo.
pub const PROTECTOR: ApplyOptions<'static> = ApplyOptions { manager: "kubectl-lifecycle-protect", force: false };
const POLICY: &str = "spec.persistentVolumeReclaimPolicy";
const PATIENCE: Duration = Duration::from_secs(60);

/// Keeps a StatefulSet's PVCs, or lifts a PV's protection. Returns the PVs that lose their PVCs.
pub async fn before_deletion(run: &StepContext<'_>, deletion: &Cleared, live: &Object) -> Result<Vec<ObjectId>> {
    if deletion.has(&Safeguard::RetainPvcs) {
        return retain_pvcs(run, deletion, live).await.map(|()| Vec::new());
    }
    let pv_of = |pvc: &Object| Some(Kind::PersistentVolume.global(pvc.filled("spec.volumeName")?));
    let pvs = match live.kind() {
        Kind::PersistentVolume if delete_mode_of(deletion) == Some(&DeleteMode::Reclaiming) => vec![live.id()],
        Kind::PersistentVolumeClaim => await_unused(run, live).await.map(|()| Vec::from_iter(pv_of(live)))?,
        Kind::Namespace => run
            .cluster
            .list_kind(Kind::PersistentVolumeClaim, Some(live.name()))
            .await?
            .iter()
            .filter_map(pv_of)
            .collect(),
        _ => Vec::new(),
    };
    run.cluster
        .try_each(deletion.unprotected_pvs().filter(|pv| pvs.contains(pv)), |pv| unprotect(run, deletion, pv))
        .await?;
    Ok(pvs)
}

/// A PVC that is deleted under a pod lingers, to be lost at that pod's next restart.
async fn await_unused(run: &StepContext<'_>, pvc: &Object) -> Result<()> {
    let (id, shown) = (pvc.id(), run.shown(&pvc.id()));
    let users = async || {
        let pods = run.cluster.list_kind(Kind::Pod, pvc.namespace()).await;
        let pods = pods.map_err(|error| error.during(format!("cannot tell whether {shown} is in use")))?;
        let users = pods.iter().filter(|pod| mounts(pod, &id) && !pod.is_terminating());
        Ok::<_, Failure>(users.map(|pod| pod.id().short()).collect::<Vec<_>>())
    };
    let first = users().await?;
    let what = format!("{} to stop mounting {shown}", abridge(&first, 3));
    let unused = run.poll(&what, run.timeout.min(PATIENCE), async || Ok(first.is_empty() || users().await?.is_empty()));
    unused.await.map_err(|failure| failure.hint("the PVC was not deleted; delete what uses it, then run again"))
}

/// Gives the PV back the reclaim policy that it first had.
async fn unprotect(run: &StepContext<'_>, deletion: &Cleared, id: &ObjectId) -> Result<()> {
    let pv = match run.cluster.get(id).await {
        Ok(Some(pv)) => pv,
        // It then keeps its policy, which `await_reclaimed` reports.
        Err(error) if !error.is_forbidden() => return Err(error.during(format!("cannot read {}", id.short()))),
        _ => return Ok(()),
    };
    let Some(policy) = pv.annotation(keys::RECLAIM_POLICY) else { return Ok(()) };
    let metadata =
        json!({"labels": {keys::PROTECTED: null}, "annotations": {keys::RECLAIM_POLICY: null, keys::PVC: null}});
    let patch = Patch::Merge(json!({"metadata": metadata, "spec": {"persistentVolumeReclaimPolicy": policy}}));
    let patched = run.cluster.writer(deletion).patch(id, patch, PROTECTOR).await;
    patched.map(drop).map_err(|error| error.during(format!("cannot restore the reclaim policy of {}", id.short())))
}

/// Returns once each PV is gone, or has been listed as one that stays.
pub async fn await_reclaimed(run: &StepContext<'_>, pvs: &[ObjectId]) -> Result<()> {
    let stays = |pv: &Object| pv.text(POLICY) != "Delete" || pv.text("status.phase") == "Failed";
    for id in pvs {
        let what = format!("{} to be reclaimed", id.short());
        let settled = run.poll(&what, run.timeout, async || Ok(run.cluster.get(id).await?.is_none_or(|pv| stays(&pv))));
        let in_time = settled.await.is_ok();
        let reason = match run.cluster.get(id).await {
            Ok(None) => None,
            Ok(Some(_)) if !in_time => Some("its provisioner has not removed it yet".to_owned()),
            Ok(Some(pv)) if pv.text(POLICY) == "Delete" => {
                Some(format!("reclaiming it failed: {}", pv.text("status.message")))
            }
            Ok(Some(pv)) => Some(format!("its reclaim policy is {}", pv.text(POLICY))),
            Err(_) => Some("it could not be read, and its reclaim policy decides whether it is deleted".to_owned()),
        };
        if let Some(reason) = &reason {
            run.events.warn(format!("the PV {} stays: {reason}", id.name));
        }
        run.did(id, if reason.is_some() { Done::Kept } else { Done::Deleted }, reason);
    }
    Ok(())
}

async fn retain_pvcs(run: &StepContext<'_>, deletion: &Cleared, set: &Object) -> Result<()> {
    let writer = run.cluster.writer(deletion);
    let policy =
        json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"}}});
    let generation = match writer.patch(&set.id(), Patch::Merge(policy), PROTECTOR).await {
        Err(error) if error.is_not_found() => return Ok(()),
        patched => patched?.int("metadata.generation"),
    };
    run.poll(&format!("the PVCs of {} to be set free", set.id().short()), run.timeout, async || {
        // Until the controller has seen the new policy, it would put the references back.
        if run.cluster.get(&set.id()).await?.is_some_and(|now| now.int("status.observedGeneration") < generation) {
            return Ok(false);
        }
        let mut pvcs = run.cluster.list_kind(Kind::PersistentVolumeClaim, set.namespace()).await?;
        pvcs.retain(|pvc| pvc.is_owned_by(set.uid()) && set.pvc_ordinal(pvc.name()).is_some());
        for pvc in &pvcs {
            let others: Vec<&Value> =
                pvc.items("metadata.ownerReferences").iter().filter(|owner| owner.text("uid") != set.uid()).collect();
            writer.patch(&pvc.id(), Patch::Merge(json!({"metadata": {"ownerReferences": others}})), PROTECTOR).await?;
        }
        Ok(pvcs.is_empty())
    })
    .await
}

/// Reserves a released PV for the next PVC of this name.
pub async fn reserve(run: &StepContext<'_>, cleared: &Cleared, pvc: &ObjectId, pv: &Object) -> Result<()> {
    let reference = json!({"namespace": pvc.namespace, "name": pvc.name, "uid": null, "resourceVersion": null});
    let patched = run
        .cluster
        .writer(cleared)
        .patch(&pv.id(), Patch::Merge(json!({"spec": {"claimRef": reference}})), PROTECTOR)
        .await;
    patched.map_err(|error: ApiError| error.during(format!("cannot rebind the PV {}", pv.name())))?;
    run.did(&pv.id(), Done::Configured, Some(format!("reserved for {}", run.shown(pvc))));
    Ok(())
}

/// Reserves the PVs that a change gets back.
pub async fn reserve_all(run: &StepContext<'_>, cleared: &Cleared) -> Result<()> {
    for (pvc, pv) in rebinds(cleared) {
        reserve(run, cleared, pvc, pv).await?;
    }
    Ok(())
}

pub fn rebinds(cleared: &Cleared) -> impl Iterator<Item = (&ObjectId, &Object)> {
    cleared
        .safeguards()
        .iter()
        .filter_map(|safeguard| if let Safeguard::Rebind { pvc, pv } = safeguard { Some((pvc, pv)) } else { None })
}

/// Waits until the PVC has that PV, and marks it as protected too.
pub async fn confirm_rebound(run: &StepContext<'_>, cleared: &Cleared, pv: &Object) -> Result<()> {
    let pvc = cleared.id();
    let mismatch = |reason: String| {
        Failure::failed(format!("{} did not get the PV {} back: {reason}", pvc.short(), pv.name()))
            .hint("the data is still on that PV; the PVC's size, class and access modes must fit it")
    };
    let what = format!("{} to be bound", pvc.short());
    let bound = run.poll(&what, run.timeout.min(PATIENCE), async || {
        match run.cluster.get(pvc).await?.as_ref().and_then(|live| live.filled("spec.volumeName")) {
            Some(name) if name != pv.name() => Err(Failure::failed(format!("it is bound to {name}"))),
            bound => Ok(bound.is_some()),
        }
    });
    bound.await.map_err(|failure| mismatch(failure.message))?;
    run.cluster
        .writer(cleared)
        .patch(pvc, Patch::Merge(json!({"metadata": {"labels": {keys::PROTECTED: "true"}}})), PROTECTOR)
        .await?;
    Ok(())
}
