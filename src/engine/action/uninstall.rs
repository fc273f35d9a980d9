//! The deletions that no step spells out: pruning, uninstalling and purging.

use std::collections::HashSet;

use super::Doomed;
use crate::cluster::Verb;
use crate::engine::guard::removal::{self, Cause, condemn};
use crate::engine::guard::{chart_secret, holdings, released_volume, shared};
use crate::engine::preview::Previewer;
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object, keys};
use crate::release::Ownership;
use crate::report::{Failure, Result, count};

/// What earlier versions had and this one has not.
pub async fn prune(cx: &mut Previewer<'_>) -> Result<Vec<Doomed>> {
    let wanted: HashSet<_> = cx.placed(&cx.request.plan.bundle.objects).iter().map(Object::id).collect();
    let is_dropped = |object: &&Object| !wanted.contains(&object.id()) && !cx.hooks_left.contains(&object.id());
    let (spared, dropped): (Vec<_>, Vec<_>) =
        cx.recorded.values().filter(is_dropped).cloned().partition(|object| cx.options.spared.contains(&object.id()));
    spared.iter().for_each(|object| cx.keep(object.id(), "it was there before the run that is being undone"));
    for object in dropped.iter().filter(|object| cx.cluster.catalog().serving(&object.id()).is_err()) {
        cx.events.warn(format!("the server no longer serves the kind of {}, so there is none to delete", object.id()));
    }
    let doomed = condemn(cx, dropped, Cause::Recorded).await?;
    for set in doomed.iter().filter_map(|one| one.live.as_ref()).filter(|live| live.kind() == Kind::StatefulSet) {
        let claims = cx.list_kind(Kind::PersistentVolumeClaim, set.namespace()).await?.unwrap_or_default();
        for claim in claims.iter().filter(|claim| set.claim_ordinal(claim.name()).is_some()) {
            if !cx.removed.contains(&claim.id()) {
                cx.keep(claim.id(), format!("data: {} claimed it", set.id().short()));
            }
        }
    }
    Ok(doomed)
}

/// All of the release's objects but its data, which is a purge's to take after the post-delete hooks.
pub async fn preview(cx: &mut Previewer<'_>) -> Result<Vec<Doomed>> {
    let mut objects = Vec::new();
    for object in cx.recorded.values().filter(|object| !object.kind().is_data()).cloned().collect::<Vec<_>>() {
        if !cx.options.purges_data() || chart_secret::volumes_behind(cx, &object).await?.is_empty() {
            objects.push(object);
        }
    }
    condemn(cx, objects, Cause::Recorded).await
}

/// The release's data, and its namespace if it made that. The records go once this has.
pub async fn purge(cx: &mut Previewer<'_>) -> Result<Vec<Doomed>> {
    let history = &cx.request.history;
    if !history.records.is_empty() {
        cx.summary.purges_history = true;
        cx.summary
            .consequences
            .push(format!("deletes the release's history ({})", count(history.records.len(), "revision")));
    }
    for failure in history.records.iter().filter_map(|record| record.open().err()) {
        cx.events.warn(format!("{}; it will be left as it is", failure.message));
    }
    if cx.options.keep_data {
        return Ok(Vec::new());
    }
    let (mut namespaces, data): (Vec<_>, Vec<_>) =
        holdings::find(cx).await?.into_iter().partition(|object| object.kind() == Kind::Namespace);
    let (secrets, data): (Vec<_>, Vec<_>) = data.into_iter().partition(|object| object.kind() == Kind::Secret);
    let mut doomed = reclaim_released_volumes(cx).await?;
    doomed.extend(condemn(cx, data, Cause::Attributed).await?);
    doomed.extend(purge_passwords(cx, secrets).await?);
    check_unused(cx, &doomed).await?;

    let own = Object::stub(&Kind::Namespace.global(&cx.release.namespace));
    if let Ok(Some(live)) = cx.cluster.get(&own.id()).await
        && cx.ownership(&live) == Ownership::Ours
        && !namespaces.iter().any(|namespace| namespace.id() == live.id())
    {
        cx.remember(std::slice::from_ref(&live));
        namespaces.push(live);
    }
    doomed.extend(condemn(cx, namespaces, Cause::Attributed).await?);
    Ok(doomed)
}

/// After the claims, since a password stays with one that stays.
async fn purge_passwords(cx: &mut Previewer<'_>, secrets: Vec<Object>) -> Result<Vec<Doomed>> {
    let (mut shared, mut going) = (shared::find(cx, &secrets).await?, Vec::new());
    for secret in secrets {
        let claim = chart_secret::claims_behind(cx, &secret).await?.into_iter().next();
        let opens = claim.map(|claim| format!("data: {}", chart_secret::why_data(cx, &claim)));
        match shared.remove(&secret.id()).or(opens) {
            Some(reason) => cx.keep(secret.id(), reason),
            None => going.push(secret),
        }
    }
    condemn(cx, going, Cause::Attributed).await
}

/// Protected volumes that outlived the release's claims.
async fn reclaim_released_volumes(cx: &mut Previewer<'_>) -> Result<Vec<Doomed>> {
    let mut doomed = Vec::new();
    for (claim, volume) in released_volume::find(cx).await? {
        if cx.ownership(&volume) == Ownership::Ours && volume.text("status.phase") != "Bound" {
            let policy = volume.annotation(keys::RECLAIM_POLICY).unwrap_or_default();
            removal::require_unprotect(cx, &[volume.id()]);
            cx.need(Verb::Patch, &volume.id());
            cx.list_removal(
                &volume.id(),
                true,
                Some(format!("once bound to {}; its reclaim policy returns to {policy}", claim.short())),
            );
            doomed.push(Doomed { is_data: true, is_reclaimed: true, ..Doomed::of(&volume) });
        }
    }
    Ok(doomed)
}

/// A claim that a surviving pod mounts would be left terminating, to be lost at that pod's next restart. A workload
/// with no pod just now would start again without its data.
async fn check_unused(cx: &mut Previewer<'_>, doomed: &[Doomed]) -> Result<()> {
    for claim in
        doomed.iter().filter_map(|one| one.live.as_ref()).filter(|live| live.kind() == Kind::PersistentVolumeClaim)
    {
        let pods = cx.list_kind(Kind::Pod, claim.namespace()).await?.unwrap_or_default();
        let mut owners = Vec::new();
        for kind in [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::CronJob, Kind::Job] {
            owners.extend(cx.list_kind(kind, claim.namespace()).await?.unwrap_or_default());
        }
        let is_removed = |uid: &str| cx.existing().any(|live| live.uid() == uid && cx.removed.contains(&live.id()));
        let goes = |pod: &Object| {
            let owner = owners.iter().chain([pod]).find(|owner| owner.has_pod(pod)).unwrap_or(pod);
            match (cx.ownership(owner), owner.controller()) {
                _ if pod.is_terminating() || cx.removed.contains(&owner.id()) => true,
                (Ownership::Other(_), _) => false,
                (_, Some(above)) if above.text("kind") == Kind::CronJob.name() => is_removed(above.text("uid")),
                // An operator's pod may go with something that is deleted further up, and a hook may delete anything.
                (_, above) => above.is_some() || cx.is_disturbed,
            }
        };
        let stays = |owner: &&Object| {
            let is_anothers = match cx.ownership(owner) {
                Ownership::Ours => false,
                Ownership::Unstamped => owner.controller().is_none() && !cx.is_disturbed,
                Ownership::Other(_) => true,
            };
            is_anothers && !owner.kind().runs_once() && !owner.is_terminating() && !cx.removed.contains(&owner.id())
        };
        let mut users = pods.iter().filter(|pod| !goes(pod)).chain(owners.iter().filter(stays));
        if let Some(user) = users.find(|user| mounts(user, &claim.id())) {
            let failure = Failure::refused(format!(
                "{} is in use by {}, which this run does not delete",
                cx.shown(&claim.id()),
                user.id().short()
            ));
            cx.refuse(failure.hint("delete it, or its owner if it has one, first; or keep the data with --keep-data"));
        }
    }
    Ok(())
}
