//! What a survey has seen, for a reader that goes through objects and does not only ask for them by name.
//!
//! An [`Object`] shares its body with its clones, so this is an index of the snapshot's reads and no copy of them.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{ClusterSnapshot, Place};
use crate::cluster::ListScope;
use crate::health::Surroundings;
use crate::manifest::{Fields, Kind, Object, ObjectId};

#[derive(Default)]
pub(super) struct SeenObjects {
    sightings: BTreeMap<ObjectId, Sighting>,
    /// By namespace. It is built again after a change.
    vicinities: OnceCell<HashMap<String, Vicinity>>,
}

#[derive(Clone)]
pub(super) struct Sighting {
    pub object: Object,
    /// False if only its metadata was read.
    pub is_whole: bool,
}

#[derive(Default)]
struct Vicinity {
    pods: Vec<Object>,
    pvcs: Vec<Object>,
    events: Vec<Object>,
    pods_by_parent: HashMap<Parentage, Vec<Object>>,
    by_owner_uid: HashMap<String, Vec<Object>>,
}

/// What leads from a workload to the pods that may be its own.
#[derive(PartialEq, Eq, Hash)]
enum Parentage {
    /// By the name of their ReplicaSet, which is not read.
    Deployment(String),
    /// By their own names, since a pod that the set cannot adopt blocks it all the same.
    StatefulSet(String),
    Uid(String),
}

impl SeenObjects {
    pub fn get(&self, id: &ObjectId) -> Option<&Sighting> {
        self.sightings.get(id)
    }

    /// Metadata alone never takes the place of a whole object.
    pub fn add(&mut self, object: Object, is_whole: bool) {
        if is_whole || self.get(&object.id()).is_none_or(|seen| !seen.is_whole) {
            self.vicinities.take();
            self.sightings.insert(object.id(), Sighting { object, is_whole });
        }
    }

    pub fn remove(&mut self, id: &ObjectId) {
        self.vicinities.take();
        self.sightings.remove(id);
    }

    /// What was seen of the kind there and is not in its list has gone meanwhile.
    pub fn replace(&mut self, scope: &ListScope, objects: Vec<Object>) {
        self.vicinities.take();
        self.sightings.retain(|id, _| !spans(scope, id));
        for object in objects {
            self.add(object, true);
        }
    }

    fn vicinity(&self, namespace: Option<&str>) -> Option<&Vicinity> {
        let build = || {
            let mut all = HashMap::<String, Vicinity>::default();
            for Sighting { object, .. } in self.sightings.values() {
                all.entry(object.namespace().unwrap_or_default().to_owned()).or_default().add(object);
            }
            all
        };
        self.vicinities.get_or_init(build).get(namespace?)
    }
}

/// Whether the object is of the scope's kind and in its namespace, whatever else the scope selects by.
pub(super) fn spans(scope: &ListScope, id: &ObjectId) -> bool {
    (&id.kind, &id.group) == (&scope.resource.kind, &scope.resource.group)
        && (scope.namespace.is_none() || id.namespace == scope.namespace)
}

impl Vicinity {
    fn add(&mut self, object: &Object) {
        let owners = || object.items("metadata.ownerReferences").iter().map(|owner| owner.text("uid").to_owned());
        for uid in owners() {
            self.by_owner_uid.entry(uid).or_default().push(object.clone());
        }
        match object.kind() {
            Kind::PersistentVolumeClaim => self.pvcs.push(object.clone()),
            Kind::Event => self.events.push(object.clone()),
            Kind::Pod => {
                self.pods.push(object.clone());
                let stem = |name: &str| Some(name.rsplit_once('-')?.0.to_owned());
                let deployment = object.controller().and_then(|set| stem(set.text("name"))).map(Parentage::Deployment);
                let stateful_set = stem(object.name()).map(Parentage::StatefulSet);
                for parent in owners().map(Parentage::Uid).chain(deployment).chain(stateful_set) {
                    self.pods_by_parent.entry(parent).or_default().push(object.clone());
                }
            }
            _ => {}
        }
    }
}

impl ClusterSnapshot {
    /// The object if a survey has seen it, which may be as metadata alone.
    pub fn seen(&self, id: &ObjectId) -> Option<&Object> {
        self.inventory.get(id).map(|seen| &seen.object)
    }

    pub fn seen_whole(&self, id: &ObjectId) -> Option<&Object> {
        self.inventory.get(id).filter(|seen| seen.is_whole).map(|seen| &seen.object)
    }

    /// In the order of their identities, and without the events.
    pub fn all_seen(&self) -> impl Iterator<Item = &Object> {
        self.inventory.sightings.values().map(|seen| &seen.object).filter(|object| object.kind() != Kind::Event)
    }

    /// Those whose identities sort from this one on.
    pub fn seen_onward(&self, first: ObjectId) -> impl Iterator<Item = &Object> {
        self.inventory.sightings.range(first..).map(|(_, seen)| &seen.object)
    }

    pub fn seen_of_kind(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.seen_onward(kind.global("")).take_while(move |object| object.kind() == kind)
    }

    /// Those in the owner's namespace that refer to it as an owner.
    pub fn seen_owned_by(&self, owner: &Object) -> &[Object] {
        let owned = self.inventory.vicinity(owner.namespace()).and_then(|near| near.by_owner_uid.get(owner.uid()));
        owned.map_or(&[], Vec::as_slice)
    }

    /// What the object's health is judged among. A workload gets only the pods that may be its own.
    pub fn around(&self, object: &Object) -> Surroundings<'_> {
        let lacks_pods = self.is_blind(Kind::Pod, object.namespace());
        let Some(near) = self.inventory.vicinity(object.namespace()) else {
            return Surroundings { lacks_pods, ..Surroundings::default() };
        };
        let of = |parent| near.pods_by_parent.get(&parent).map_or(&[][..], Vec::as_slice);
        let pods = match object.kind() {
            Kind::Deployment => of(Parentage::Deployment(object.name().to_owned())),
            Kind::StatefulSet => of(Parentage::StatefulSet(object.name().to_owned())),
            kind if kind.has_pods() && kind != Kind::Pod => of(Parentage::Uid(object.uid().to_owned())),
            _ => &near.pods,
        };
        Surroundings { pods, pvcs: &near.pvcs, events: &near.events, lacks_pods }
    }

    /// Whether objects of the kind may be there unseen. With no namespace: anywhere.
    pub fn is_blind(&self, kind: Kind, namespace: Option<&str>) -> bool {
        self.failed.iter().any(|read| read.is_about(kind) && read.subject().place.may_hold(namespace))
    }
}

impl Place {
    /// Whether what is here may be in the namespace. With none: in any.
    pub fn may_hold(&self, namespace: Option<&str>) -> bool {
        !matches!((self, namespace), (Self::Namespace(own), Some(other)) if own != other)
    }
}
