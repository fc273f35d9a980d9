//! What happens to volumes around the deletion and creation of their claims.

use std::time::Duration;

use serde_json::{Value, json};

use super::Doomed;
use crate::cluster::{ApiError, ApplyOptions, Cluster, Patch};
use crate::engine::Done;
use crate::engine::guard::released_volume::Rebind;
use crate::engine::runner::Run;
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::report::{Failure, Result, abridge};

/// The field manager of protection, which no apply may undo.
pub const PROTECTOR: ApplyOptions<'static> =
    ApplyOptions { manager: "kubectl-lifecycle-protect", force: false, dry_run: false };
const POLICY: &str = "spec.persistentVolumeReclaimPolicy";
const PATIENCE: Duration = Duration::from_secs(60);

/// Keeps a StatefulSet's claims, or lifts a volume's protection. Returns the volumes that lose their claims.
pub async fn before_deletion(run: &Run<'_>, doomed: &Doomed) -> Result<Vec<ObjectId>> {
    if doomed.retains_claims {
        // It may be one that this run has made.
        if let Some(set) = run.cluster.get(&doomed.id).await? {
            retain_claims(run, &set).await?;
        }
        return Ok(Vec::new());
    }
    let Some(live) = &doomed.live else { return Ok(Vec::new()) };
    let claims = match live.kind() {
        Kind::PersistentVolume if doomed.is_reclaimed => {
            return unprotect(run, &doomed.id).await.map(|()| vec![doomed.id.clone()]);
        }
        Kind::PersistentVolumeClaim => await_unused(run, live).await.map(|()| vec![live.clone()])?,
        Kind::Namespace => run.cluster.list_kind(Kind::PersistentVolumeClaim, Some(live.name())).await?,
        _ => Vec::new(),
    };
    let volumes: Vec<_> = claims
        .iter()
        .filter_map(|claim| Some(Kind::PersistentVolume.global(claim.filled("spec.volumeName")?)))
        .collect();
    if run.options.unprotect {
        run.cluster.try_each(&volumes, |volume| unprotect(run, volume)).await?;
    }
    Ok(volumes)
}

/// A claim that is deleted under a pod lingers, to be lost at that pod's next restart.
async fn await_unused(run: &Run<'_>, claim: &Object) -> Result<()> {
    let users = async || {
        let pods = run.cluster.list_kind(Kind::Pod, claim.namespace()).await.unwrap_or_default();
        let users = pods.iter().filter(|pod| mounts(pod, &claim.id()) && !pod.is_terminating());
        users.map(|pod| pod.id().short()).collect::<Vec<_>>()
    };
    let first = users().await;
    let what = format!("{} to stop mounting {}", abridge(&first, 3), run.shown(&claim.id()));
    let unused = run.poll(&what, run.timeout.min(PATIENCE), async || Ok(first.is_empty() || users().await.is_empty()));
    unused.await.map_err(|failure| failure.hint("the claim was not deleted; delete what uses it, then run again"))
}

/// Gives the volume back the reclaim policy that it first had.
async fn unprotect(run: &Run<'_>, id: &ObjectId) -> Result<()> {
    let Ok(Some(volume)) = run.cluster.get(id).await else { return Ok(()) };
    let Some(policy) = volume.annotation(keys::RECLAIM_POLICY) else { return Ok(()) };
    let metadata =
        json!({"labels": {keys::PROTECTED: null}, "annotations": {keys::RECLAIM_POLICY: null, keys::CLAIM: null}});
    let patch = Patch::Merge(json!({"metadata": metadata, "spec": {"persistentVolumeReclaimPolicy": policy}}));
    let patched = run.cluster.patch(id, patch, PROTECTOR).await;
    patched.map(drop).map_err(|error| error.during(format!("cannot restore the reclaim policy of {}", id.short())))
}

/// Returns once each volume is gone, or has been listed as one that stays.
pub async fn await_reclaimed(run: &Run<'_>, volumes: &[ObjectId]) -> Result<()> {
    let stays = |volume: &Object| volume.text(POLICY) != "Delete" || volume.text("status.phase") == "Failed";
    for id in volumes {
        let what = format!("{} to be reclaimed", id.short());
        let settled = run.poll(&what, run.timeout, async || {
            Ok(run.cluster.get(id).await.ok().flatten().is_none_or(|volume| stays(&volume)))
        });
        let in_time = settled.await.is_ok();
        let reason = match run.cluster.get(id).await {
            Ok(None) => None,
            Ok(Some(_)) if !in_time => Some("its provisioner has not removed it yet".to_owned()),
            Ok(Some(volume)) if volume.text(POLICY) == "Delete" => {
                Some(format!("reclaiming it failed: {}", volume.text("status.message")))
            }
            Ok(Some(volume)) => Some(format!("its reclaim policy is {}", volume.text(POLICY))),
            Err(_) => Some("it may not be read, so whether it goes is up to its reclaim policy".to_owned()),
        };
        if let Some(reason) = &reason {
            run.events.warn(format!("the volume {} stays: {reason}", id.name));
        }
        run.did(id, if reason.is_some() { Done::Kept } else { Done::Deleted }, reason);
    }
    Ok(())
}

async fn retain_claims(run: &Run<'_>, set: &Object) -> Result<()> {
    let policy =
        json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"}}});
    let generation = run.cluster.patch(&set.id(), Patch::Merge(policy), PROTECTOR).await?.int("metadata.generation");
    run.poll(&format!("the claims of {} to be set free", set.id().short()), run.timeout, async || {
        // Until the controller has seen the new policy, it would put the references back.
        if run.cluster.get(&set.id()).await?.is_some_and(|now| now.int("status.observedGeneration") < generation) {
            return Ok(false);
        }
        let mut claims = run.cluster.list_kind(Kind::PersistentVolumeClaim, set.namespace()).await?;
        claims.retain(|claim| claim.is_owned_by(set.uid()));
        for claim in &claims {
            let others: Vec<&Value> =
                claim.items("metadata.ownerReferences").iter().filter(|owner| owner.text("uid") != set.uid()).collect();
            run.cluster
                .patch(&claim.id(), Patch::Merge(json!({"metadata": {"ownerReferences": others}})), PROTECTOR)
                .await?;
        }
        Ok(claims.is_empty())
    })
    .await
}

/// Reserves a released volume for the next claim of this name.
pub async fn free_for(cluster: &Cluster, claim: &ObjectId, volume: &Object) -> Result<(), ApiError> {
    let reference = json!({"namespace": claim.namespace, "name": claim.name, "uid": null, "resourceVersion": null});
    cluster.patch(&volume.id(), Patch::Merge(json!({"spec": {"claimRef": reference}})), PROTECTOR).await.map(drop)
}

pub async fn free_all(run: &Run<'_>, rebinds: &[Rebind]) -> Result<()> {
    for (claim, volume) in rebinds {
        let freed = free_for(&run.cluster, claim, volume).await;
        freed.map_err(|error| error.during(format!("cannot rebind the volume {}", volume.name())))?;
        run.did(&volume.id(), Done::Configured, Some(format!("reserved for {}", run.shown(claim))));
    }
    Ok(())
}

pub async fn confirm_rebound(run: &Run<'_>, claim: &ObjectId, volume: &Object) -> Result<()> {
    let mismatch = |reason: String| {
        Failure::failed(format!("{} did not get the volume {} back: {reason}", claim.short(), volume.name()))
            .hint("the data is still on that volume; the claim's size, class and access modes must fit it")
    };
    let what = format!("{} to be bound", claim.short());
    let bound = run.poll(&what, run.timeout.min(PATIENCE), async || {
        match run.cluster.get(claim).await?.as_ref().and_then(|live| live.filled("spec.volumeName")) {
            Some(name) if name != volume.name() => Err(Failure::failed(format!("it is bound to {name}"))),
            bound => Ok(bound.is_some()),
        }
    });
    bound.await.map_err(|failure| mismatch(failure.message))?;
    run.cluster
        .patch(claim, Patch::Merge(json!({"metadata": {"labels": {keys::PROTECTED: "true"}}})), PROTECTOR)
        .await?;
    Ok(())
}
