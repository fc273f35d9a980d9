//! Decides, for each object that a step would delete, whether it goes, stays, or stops the run.

use std::collections::HashSet;

use itertools::Itertools;

use super::{cascade, chart_secret, namespace};
use crate::cluster::{Scope, Verb};
use crate::engine::action::Doomed;
use crate::engine::preview::Previewer;
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::plan::ReleaseId;
use crate::release::{Ownership, is_bookkeeping, owner_of};
use crate::report::{Failure, Result, abridge, count};

/// Why objects are up for deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A step names them, so keeping data would not be what the plan says.
    Named,
    /// The release's records name them. Data is kept, and so is anything without the release's stamp.
    Recorded,
    /// They are the release's by other evidence than a stamp. Data is kept.
    Attributed,
    /// They are StatefulSets that are about to be created again. Their claims are kept, whatever the flags.
    Replaced,
}

/// What deleting an object would destroy for good.
enum Stake {
    Nothing,
    Data {
        what: String,
        protected: Vec<ObjectId>,
    },
    /// It must stay whatever the flags say.
    Untouchable(String),
}

/// Lists in the preview those of the objects that go, with all that goes with them. They must have been read.
pub async fn condemn(cx: &mut Previewer<'_>, objects: Vec<Object>, cause: Cause) -> Result<Vec<Doomed>> {
    let batch: HashSet<ObjectId> = objects.iter().map(Object::id).collect();
    let mut doomed = Vec::new();
    for object in objects {
        let id = object.id();
        if cx.is_unreadable(&id) {
            cx.need(Verb::Get, &id);
            cx.keep(id, "it may not be read");
        } else if cx.live(&id).is_some() || cx.will_exist(&id) {
            doomed.extend(judge(cx, &object, cause, &batch).await?);
        }
    }
    let mut doomed = cascade::of_deletion(cx, doomed, cause).await?;
    for Doomed { id, is_data, detail, .. } in &doomed {
        cx.need(Verb::Delete, id);
        cx.list_removal(id, *is_data, detail.clone());
    }
    let own_namespace = Kind::Namespace.global(&cx.release.namespace);
    if let Some(index) = doomed.iter().position(|one| one.id == own_namespace) {
        namespace::defer(cx, doomed.remove(index));
    }
    Ok(doomed)
}

async fn judge(
    cx: &mut Previewer<'_>,
    object: &Object,
    cause: Cause,
    batch: &HashSet<ObjectId>,
) -> Result<Option<Doomed>> {
    let (id, live) = (object.id(), cx.live(&object.id()).cloned());
    let ownership = match live.as_ref().map_or(Ownership::Ours, |live| cx.ownership(live)) {
        Ownership::Unstamped => claimant(cx, &id).await?.map_or(Ownership::Unstamped, Ownership::Other),
        stamped => stamped,
    };
    let current = live.as_ref().unwrap_or(object);
    let stake = match &ownership {
        _ if is_bookkeeping(current) => Stake::Untouchable("it is part of a release's history".into()),
        Ownership::Other(owner) => {
            Stake::Untouchable(format!("it belongs to the release {} in {}", owner.name, owner.namespace))
        }
        _ if [current, object].into_iter().chain(cx.applied.get(&id)).any(Object::is_kept) => {
            Stake::Untouchable(format!("{} is keep", keys::HELM_RESOURCE_POLICY))
        }
        Ownership::Unstamped if cause == Cause::Recorded => {
            Stake::Untouchable("it does not carry this release's stamp".into())
        }
        _ => stake(cx, current, cause, batch).await?,
    };
    let mut doomed = Doomed::new(id.clone(), live);
    match stake {
        Stake::Untouchable(reason) => cx.keep(id, reason),
        Stake::Nothing => {
            let is_foreign = ownership == Ownership::Unstamped && cause == Cause::Named;
            doomed.detail = is_foreign.then(|| "not created by this release".to_owned());
            return Ok(Some(doomed));
        }
        Stake::Data { what, protected } if cx.options.purges_data() => {
            require_unprotect(cx, &protected);
            return Ok(Some(Doomed { is_data: true, detail: Some(what), ..doomed }));
        }
        Stake::Data { what, .. } if cause != Cause::Named || cx.options.keep_data => {
            cx.keep(id, format!("data: {what}"))
        }
        Stake::Data { what, .. } => {
            cx.refuse(needs_purge(format!("a step deletes {}, which is data: {what}", cx.shown(&id))))
        }
    }
    Ok(None)
}

/// A claim from a StatefulSet's template has no stamp, and is the other release's if the set is.
async fn claimant(cx: &mut Previewer<'_>, id: &ObjectId) -> Result<Option<ReleaseId>> {
    if id.known_kind() != Kind::PersistentVolumeClaim {
        return Ok(None);
    }
    let sets = cx.list_kind(Kind::StatefulSet, id.namespace.as_deref()).await?.unwrap_or_default();
    let owners = sets.iter().filter(|set| set.claim_ordinal(&id.name).is_some()).filter_map(owner_of);
    Ok(owners.into_iter().find(|owner| owner != cx.release))
}

async fn stake(cx: &mut Previewer<'_>, object: &Object, cause: Cause, batch: &HashSet<ObjectId>) -> Result<Stake> {
    let data = |what: String, is_protected: bool| Stake::Data {
        what,
        protected: Vec::from_iter(is_protected.then(|| object.id())),
    };
    Ok(match object.kind() {
        Kind::PersistentVolumeClaim => {
            let (what, is_protected) = describe_claim(cx, object).await;
            data(what, is_protected)
        }
        Kind::PersistentVolume => data("a volume".into(), object.label(keys::PROTECTED).is_some()),
        Kind::Secret if object.label(keys::CREDENTIALS).is_some() => data("generated credentials".into(), false),
        Kind::Secret if cx.request.plan.bundle.credentials().contains(&object.id()) => {
            data("credentials".into(), false)
        }
        Kind::Secret if cause != Cause::Named => {
            let claims = chart_secret::volumes_behind(cx, object).await?;
            match (claims.iter().find(|claim| claim.is_kept()), claims.first()) {
                (Some(kept), _) => Stake::Untouchable(format!("data: {}", chart_secret::why_data(cx, kept))),
                (None, Some(claim)) => data(chart_secret::why_data(cx, claim), false),
                (None, None) => Stake::Nothing,
            }
        }
        Kind::CustomResourceDefinition => foreign_instances(cx, object, batch).await?,
        Kind::Namespace if cause != Cause::Named && !cx.options.purges_data() => data("a namespace".into(), false),
        Kind::Namespace => match namespace::contents(cx, object.name(), batch).await {
            Err(reason) => Stake::Untouchable(reason),
            Ok(held) if cause != Cause::Named && !held.foreign.is_empty() => {
                Stake::Untouchable(format!("it holds {}, which the release did not make", abridge(&held.foreign, 3)))
            }
            Ok(held) if held.all.is_empty() => data("with nothing else in it".into(), false),
            Ok(held) => Stake::Data {
                what: format!("with all that it holds: {}", abridge(&held.all, 12)),
                protected: held.protected,
            },
        },
        _ => Stake::Nothing,
    })
}

/// The claim's size and what becomes of its volume, and whether either is protected.
pub async fn describe_claim(cx: &mut Previewer<'_>, claim: &Object) -> (String, bool) {
    let size = claim.filled("status.capacity.storage").unwrap_or(claim.text("spec.resources.requests.storage"));
    let is_protected = claim.label(keys::PROTECTED).is_some();
    let Some(name) = claim.filled("spec.volumeName") else { return (format!("{size}, no volume yet"), is_protected) };
    let Ok(Some(volume)) = cx.cluster.get(&Kind::PersistentVolume.global(name)).await else {
        return (format!("{size} on the volume {name}"), is_protected);
    };
    let is_protected = is_protected || volume.label(keys::PROTECTED).is_some();
    let restored = volume.annotation(keys::RECLAIM_POLICY).filter(|_| cx.options.unprotect);
    let policy = restored.unwrap_or(volume.text("spec.persistentVolumeReclaimPolicy"));
    if restored.is_some() && cx.options.purges_data() {
        cx.need(Verb::Patch, &volume.id());
    }
    let protection = if is_protected { ", protected" } else { "" };
    (format!("{size}{protection}, reclaim policy {policy} (volume {name})"), is_protected)
}

/// A CRD takes every instance with it, in every namespace.
async fn foreign_instances(cx: &mut Previewer<'_>, definition: &Object, batch: &HashSet<ObjectId>) -> Result<Stake> {
    let served = cx.cluster.catalog().preferred(definition.text("spec.group"), definition.text("spec.names.kind"));
    let Ok(resource) = served else {
        let may_have_some = definition.holding("Established").is_some() && !definition.is_terminating();
        let reason = "its kind is not served, so its instances cannot be listed";
        return Ok(if may_have_some { Stake::Untouchable(reason.into()) } else { Stake::Nothing });
    };
    let instances = match cx.list(Scope::new(resource, None).metadata_only()).await {
        Ok(instances) => instances,
        Err(error) => return Ok(Stake::Untouchable(format!("its instances cannot be listed: {error}"))),
    };
    let stays = |one: &&Object| one.is_kept() || matches!(cx.ownership(one), Ownership::Other(_));
    if let Some(instance) = instances.iter().find(stays) {
        return Ok(Stake::Untouchable(format!("{} is kept or belongs to another release", cx.shown(&instance.id()))));
    }
    let is_foreign = |id: &ObjectId| !batch.contains(id) && !cx.removed.contains(id);
    let foreign: Vec<_> = instances.iter().map(Object::id).filter(is_foreign).map(|id| cx.shown(&id)).collect();
    let what = format!("{} would go with it: {}", count(foreign.len(), "instance"), abridge(&foreign, 5));
    Ok(if foreign.is_empty() { Stake::Nothing } else { Stake::Data { what, protected: Vec::new() } })
}

pub fn needs_purge(message: String) -> Failure {
    Failure::refused(message).hint("--yes alone never destroys data: add --purge if it is to go")
}

pub fn require_unprotect(cx: &mut Previewer<'_>, protected: &[ObjectId]) {
    for id in protected.iter().filter(|_| !cx.options.unprotect) {
        let failure = Failure::refused(format!("{} is protected; nothing was changed", cx.shown(id)));
        cx.refuse(failure.hint("add --unprotect to destroy it, or --keep-data to keep it"));
    }
}
