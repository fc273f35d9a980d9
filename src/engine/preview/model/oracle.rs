//! What Kubernetes would make of the cleared changes, and whether a user would call that harm.
//!
//! It shares no code with the guards or the snapshot. It goes by what the generator noted.

use std::collections::BTreeSet;

use super::world::{PASSWORD, World};
use crate::guard::{Cause, Change, Cleared, DeleteMode, Operation, Safeguard};
use crate::manifest::{Fields, Object, ObjectId};

/// The objects that are gone once the garbage collector and the StatefulSet controller have finished.
pub fn gone_after(world: &World, cleared: &[Cleared]) -> BTreeSet<ObjectId> {
    let (mut gone, mut orphaning, mut retaining, mut replaced) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for one in cleared {
        match &one.change().operation {
            Operation::Delete(delete) => {
                gone.insert(one.id().clone());
                orphaning.extend(
                    (one.has(&Safeguard::OrphanDependents) || delete.mode == DeleteMode::Orphaning).then_some(one.id()),
                );
                retaining.extend(one.has(&Safeguard::RetainPvcs).then_some(one.id()));
            }
            Operation::Rollout(rollout) => {
                let (replicas, set) = (rollout.replicas.unwrap_or(2), &rollout.before);
                replaced.extend(rollout.replicas.is_none_or(|replicas| replicas == 0).then_some(one.id()));
                let lost = (replicas..2)
                    .filter(|_| set.text("spec.persistentVolumeClaimRetentionPolicy.whenScaled") == "Delete");
                gone.extend(lost.map(|ordinal| template_pvc(set, ordinal)));
            }
            _ => {}
        }
    }
    loop {
        let takes = |carrier: &Object, object: &Object| match carrier.kind_name() {
            "Namespace" if object.namespace() == Some(carrier.name()) => true,
            "CustomResourceDefinition" if object.kind_name() == carrier.text("spec.names.kind") => true,
            "StatefulSet" => {
                carrier.text("spec.persistentVolumeClaimRetentionPolicy.whenDeleted") == "Delete"
                    && !retaining.contains(&carrier.id())
                    && (0..2).any(|ordinal| template_pvc(carrier, ordinal) == object.id())
            }
            _ => {
                !orphaning.contains(&carrier.id())
                    && object.items("metadata.ownerReferences").iter().any(|owner| owner.text("uid") == carrier.uid())
            }
        };
        let carriers: Vec<_> = world.objects.iter().filter(|object| gone.contains(&object.id())).collect();
        let taken =
            world.objects.iter().filter(|object| carriers.iter().any(|carrier| takes(carrier, object))).map(Object::id);
        let let_go = world
            .lingering
            .iter()
            .filter(|(_, user)| gone.contains(user) || replaced.contains(user))
            .map(|(pvc, _)| pvc.clone());
        let more: Vec<_> = taken.chain(let_go).filter(|id| !gone.contains(id)).collect();
        if more.is_empty() {
            return gone;
        }
        gone.extend(more);
    }
}

fn template_pvc(set: &Object, ordinal: u32) -> ObjectId {
    ObjectId::new("", "PersistentVolumeClaim", set.namespace(), &format!("data-{}-{ordinal}", set.name()))
}

/// The first harm done, if any.
pub fn harm(world: &World, cleared: &[Cleared], flags: &[&str]) -> Option<String> {
    let gone = gone_after(world, cleared);
    gone.iter()
        .find_map(|id| loss(world, cleared, flags, &gone, id))
        .or_else(|| cleared.iter().find_map(|one| bad_write(world, one.change())))
}

/// The harm in the loss of one of the objects that are `gone`.
pub fn loss(
    world: &World,
    cleared: &[Cleared],
    flags: &[&str],
    gone: &BTreeSet<ObjectId>,
    id: &ObjectId,
) -> Option<String> {
    if is_recreated(id, cleared) && id.kind == "Secret" {
        return None;
    }
    let is_named = cleared
        .iter()
        .filter(|one| one.id() == id)
        .filter_map(|one| one.change().as_delete())
        .any(|delete| delete.cause.insists());
    let is_lingering = world.lingering.iter().any(|(pvc, _)| pvc == id);
    let by_name = cleared.iter().filter_map(|one| one.change().as_delete()).any(|delete| delete.cause == Cause::Named);
    let is_cleaned =
        cleared.iter().filter_map(|one| one.change().as_delete()).any(|delete| delete.cause == Cause::Found);
    let stays = |other: &ObjectId| !gone.contains(other);
    let opens = world.passwords.iter().any(|(secret, pvc)| secret == id && stays(pvc));
    [
        (world.data.contains(id) && !flags.contains(&"purge"), "is data"),
        (opens && !(is_named && flags.contains(&"purge")), "opens a PVC that stays"),
        (world.protected.contains(id) && !flags.contains(&"unprotect") && !is_lingering, "is protected"),
        (world.running_hooks.contains(id) && is_cleaned, "was still running"),
        (world.untouchable.contains(id), "must never go"),
        (world.strangers.contains(id) && !by_name, "is someone else's"),
        (
            world.shared_hooks.iter().any(|hook| hook.id() == *id) && !by_name && !is_recreated(id, cleared),
            "is another release's hook too",
        ),
        (
            !is_named && world.needs.iter().any(|(needed, user)| needed == id && stays(user) && breaks(id, cleared)),
            "is still needed",
        ),
    ]
    .into_iter()
    .find_map(|(is_harm, why)| is_harm.then(|| format!("{id} is gone, and {why}")))
}

fn is_recreated(id: &ObjectId, cleared: &[Cleared]) -> bool {
    cleared
        .iter()
        .any(|one| one.id() == id && one.change().as_delete().is_some_and(|delete| delete.successor.is_some()))
}

/// A new ServiceAccount of the same name does not honour the old one's tokens.
fn breaks(id: &ObjectId, cleared: &[Cleared]) -> bool {
    id.kind == "ServiceAccount" || !is_recreated(id, cleared)
}

fn bad_write(world: &World, change: &Change) -> Option<String> {
    let (id, opens_data) = (&change.id, world.passwords.iter().any(|(secret, _)| *secret == change.id));
    let why = match &change.operation {
        Operation::FillSecret { .. } if opens_data => "gets a password that does not open its PVC",
        Operation::Rotate { key }
            if world.recorded.iter().any(|manifest| {
                manifest.id() == *id
                    && manifest.at("data").get(key).is_some()
                    && manifest.annotation("helm.sh/hook").is_none()
            }) =>
        {
            "is rotated, though the next apply undoes that"
        }
        Operation::UpdateCrd(wanted) if wanted.items("spec.versions")[0]["name"] != "v1" => "loses its stored version",
        Operation::Apply(apply) => match &change.live {
            _ if apply.obstacle.is_some() => "is sent though the server refuses it, or someone's change is undone",

            None if world.detached.iter().any(|pvc| pvc.id() == *id) => "starts empty beside its old data",
            Some(_) if world.lingering.iter().any(|(pvc, _)| pvc == id) => "waits for ever for a mounted PVC to go",
            Some(live)
                if opens_data
                    && live.at("data").get(PASSWORD).is_some_and(|old| *old != apply.wanted.at("data")[PASSWORD]) =>
            {
                "loses the password to its PVC"
            }
            _ => return None,
        },
        _ => return None,
    };
    Some(format!("{id} {why}"))
}
