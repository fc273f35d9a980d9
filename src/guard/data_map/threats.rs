//! What would make the cluster delete an object, or the PVCs of a StatefulSet, by itself.

use super::DataMap;
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::snapshot::{Answer, Read};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Threat {
    /// The PV has no PVC any more, and its policy reclaims it at once.
    Reclaimed,
    /// None of its owners exists, so the garbage collector takes it at once.
    Ownerless,
    /// The PV goes when its PVC does.
    FollowsPvc,
    FollowsOwner(ObjectId),
    /// This field of a StatefulSet's retention policy is `Delete`.
    Retention(&'static str),
}

impl DataMap<'_> {
    /// `object` is as it is or will be. Only the `live` one has a status.
    pub fn threats(&self, object: &Object, live: &Object) -> Answer<Threat> {
        let mut answer = Answer::new();
        let reclaims = matches!(object.text("spec.persistentVolumeReclaimPolicy"), "Delete" | "Recycle");
        if object.kind() == Kind::PersistentVolume && reclaims && live.at("spec.claimRef").is_object() {
            let is_rebound =
                object.filled("spec.claimRef.uid").is_some_and(|uid| uid != live.text("spec.claimRef.uid"));
            let is_released = matches!(live.text("status.phase"), "Released" | "Failed");
            answer.found.push(if is_released || is_rebound { Threat::Reclaimed } else { Threat::FollowsPvc });
        }
        for when in ["whenDeleted", "whenScaled"] {
            if object.deletes_pvcs(when) {
                answer.found.push(Threat::Retention(when));
            }
        }
        let (owners, facts) = (self.scene.snapshot.owners_of(object), self.scene.facts);
        let mut has_owner = owners.is_empty();
        for (id, uid) in owners {
            let is_dropped = facts.recorded.contains_key(&id) && !facts.is_wanted(&id);
            match self.scene.snapshot.get(&id) {
                _ if self.is_after && (is_dropped || self.scene.is_going(&id)) => {}
                Read::Known(Some(owner)) if owner.uid() == uid && !owner.is_terminating() => {
                    has_owner = true;
                    answer.found.push(Threat::FollowsOwner(id));
                }
                Read::Known(_) => {}
                Read::Unknown(unknown) => answer.unknown.push(unknown),
            }
        }
        if !has_owner && answer.unknown.is_empty() {
            answer.found.push(Threat::Ownerless);
        }
        answer
    }

    /// The threats that applying `wanted` adds to the live object.
    pub fn added_threats(maps: [Self; 2], live: &Object, wanted: &Object) -> Answer<Threat> {
        let [before, after] = maps;
        let recorded = before.scene.facts.recorded.get(&live.id());
        let is_own = |uid: &str| [Some(wanted), recorded].into_iter().flatten().any(|it| it.is_owned_by(uid));
        let mut owners = wanted.items("metadata.ownerReferences").to_vec();
        let mut result = wanted.clone();
        if !owners.is_empty() {
            // An apply leaves the references that others have added.
            owners.extend(live.items("metadata.ownerReferences").iter().filter(|it| !is_own(it.text("uid"))).cloned());
            result.set(&["metadata", "ownerReferences"], owners);
        }
        let mut added = after.threats(&result, live);
        if !added.found.is_empty() {
            let earlier = before.threats(live, live).found;
            added.found.retain(|threat| !earlier.contains(threat));
        }
        if result.at("metadata.ownerReferences") == live.at("metadata.ownerReferences") {
            added.unknown.clear();
        }
        added
    }
}
