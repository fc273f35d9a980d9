//! A claim is not created empty while a protected volume still holds its data.

use crate::cluster::Verb;
use crate::engine::preview::Previewer;
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object, ObjectId, Selector, keys};
use crate::report::{Failure, Result};

/// A claim that is to be created, and the volume that it gets back.
pub type Rebind = (ObjectId, Object);

/// The protected volumes whose claims are gone or going, oldest first, each with the claim it had.
pub async fn find(cx: &mut Previewer<'_>) -> Result<Vec<(ObjectId, Object)>> {
    let scope = cx.cluster.scope(Kind::PersistentVolume, None)?.labelled(Selector::exists(keys::PROTECTED));
    let mut volumes = match cx.list(scope).await {
        Ok(volumes) => volumes,
        Err(error) if error.is_forbidden() => {
            cx.remark(
                "volumes may not be listed, so one that still holds a deleted claim's data would go unnoticed".into(),
            );
            Vec::new()
        }
        Err(error) => return Err(error.during("cannot list the volumes")),
    };
    volumes.sort_by_key(|volume| volume.time("metadata.creationTimestamp"));
    let mut released = Vec::new();
    for volume in volumes.into_iter().filter(|volume| !volume.is_terminating()) {
        let Some((namespace, name)) = volume.annotation(keys::CLAIM).and_then(|claim| claim.split_once('/')) else {
            continue;
        };
        let id = Kind::PersistentVolumeClaim.named(namespace, name);
        let is_concern = namespace == cx.release.namespace
            || cx.request.plan.bundle.objects.iter().any(|o| o.namespace() == Some(namespace));
        // One that was since given to another claim is that claim's now.
        let is_reassigned = volume
            .filled("spec.claimRef.name")
            .is_some_and(|holder| (volume.text("spec.claimRef.namespace"), holder) != (namespace, name));
        if !is_concern || is_reassigned {
            continue;
        }
        // The volume's own phase lags behind its claim.
        let claims = cx.list_kind(Kind::PersistentVolumeClaim, Some(namespace)).await?.unwrap_or_default();
        let is_going = |claim: &Object| {
            claim.is_terminating() && !cx.existing().any(|user| !user.is_terminating() && mounts(user, &claim.id()))
        };
        // One whose claim this run deletes loses its protection with it.
        let is_bound = |claim: &Object| claim.text("spec.volumeName") == volume.name() && !is_going(claim);
        if !claims.iter().any(is_bound) {
            released.push((id, volume));
        }
    }
    Ok(released)
}

/// Checks the claims that applying `object` would create, and returns the volumes to rebind to them.
pub async fn check(cx: &mut Previewer<'_>, object: &Object) -> Result<Vec<Rebind>> {
    let creates = |claim: &ObjectId| match object.kind() {
        Kind::PersistentVolumeClaim => *claim == object.id(),
        _ => {
            let start = object.int("spec.ordinals.start").unwrap_or(0);
            let wanted =
                |ordinal| (start..start.saturating_add(object.int("spec.replicas").unwrap_or(1))).contains(&ordinal);
            claim.namespace.as_deref() == object.namespace() && object.claim_ordinal(&claim.name).is_some_and(wanted)
        }
    };
    let is_new_claim = object.kind() == Kind::PersistentVolumeClaim && !cx.will_exist(&object.id());
    if !is_new_claim && object.items("spec.volumeClaimTemplates").is_empty() {
        return Ok(Vec::new());
    }
    let claims = cx.list_kind(Kind::PersistentVolumeClaim, object.namespace()).await?.unwrap_or_default();
    let is_there = |id: &ObjectId| {
        claims.iter().any(|claim| claim.id() == *id && !claim.is_terminating()) && !cx.removed.contains(id)
    };
    let present: Vec<_> = claims.iter().map(Object::id).filter(is_there).collect();
    // Of several volumes under one name, the newest is the one that was last in use.
    let waiting: std::collections::BTreeMap<_, _> =
        find(cx).await?.into_iter().filter(|(claim, _)| creates(claim) && !present.contains(claim)).collect();
    let mut rebinds = Vec::new();
    for (claim, volume) in
        waiting.into_iter().filter(|(_, volume)| !cx.removed.contains(&volume.id())).collect::<Vec<_>>()
    {
        let (shown, name) = (cx.shown(&claim), volume.name());
        let was_rebound = volume.filled("spec.claimRef.uid").is_none() && volume.filled("spec.claimRef.name").is_some();
        if cx.options.rebind || was_rebound {
            cx.need(Verb::Patch, &volume.id());
            cx.remark(format!("{shown} gets its earlier volume {name} back"));
            rebinds.push((claim, volume));
        } else if cx.options.fresh_volume {
            cx.remark(format!("{shown} gets a new, empty volume; its earlier data stays on {name}"));
        } else {
            cx.refuse(
                Failure::refused(format!(
                    "{shown} would start empty, while the protected volume {name} still holds its data"
                ))
                .hint("--rebind gives the claim that volume back")
                .hint("--fresh-volume starts empty, and leaves that volume as it is"),
            );
        }
    }
    Ok(rebinds)
}
