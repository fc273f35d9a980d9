//! PVCs, PVs and StatefulSets as typed views, and which PVCs a workload or an operator's resource has.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use itertools::Itertools;
use k8s_openapi::api::apps::v1::{StatefulSetOrdinals, StatefulSetPersistentVolumeClaimRetentionPolicy};
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaimSpec, PersistentVolumeClaimStatus, PersistentVolumeSpec, PersistentVolumeStatus,
};
use serde::de::DeserializeOwned;

use super::{ClusterSnapshot, Read, Reason};
use crate::manifest::{Fields, Kind, Object, ObjectId, keys, needs};

pub struct Pvc {
    spec: PersistentVolumeClaimSpec,
    status: PersistentVolumeClaimStatus,
}

pub struct Pv {
    spec: PersistentVolumeSpec,
    status: PersistentVolumeStatus,
}

/// The parts that decide what becomes of its PVCs.
pub struct StatefulSet {
    retention: StatefulSetPersistentVolumeClaimRetentionPolicy,
    ordinals: StatefulSetOrdinals,
    replicas: Option<i32>,
}

impl Pvc {
    pub fn pv(&self) -> Option<ObjectId> {
        let name = self.spec.volume_name.as_deref().filter(|name| !name.is_empty());
        name.map(|name| Kind::PersistentVolume.global(name))
    }

    pub fn size(&self) -> Option<&str> {
        let requested = self.spec.resources.as_ref().and_then(|resources| resources.requests.as_ref());
        Some(&self.status.capacity.as_ref().or(requested)?.get("storage")?.0)
    }
}

impl Pv {
    pub fn reclaim_policy(&self) -> &str {
        self.spec.persistent_volume_reclaim_policy.as_deref().unwrap_or("Retain")
    }

    /// The PVC that it is bound to, was bound to, or is reserved for.
    pub fn pvc(&self) -> Option<ObjectId> {
        let reference = self.spec.claim_ref.as_ref()?;
        Some(Kind::PersistentVolumeClaim.named(reference.namespace.as_deref()?, reference.name.as_deref()?))
    }

    /// Whether it waits for a PVC of a given name that does not exist yet.
    pub fn is_reserved(&self) -> bool {
        self.spec.claim_ref.as_ref().is_some_and(|reference| reference.uid.is_none() && reference.name.is_some())
    }

    pub fn is_bound(&self) -> bool {
        self.status.phase.as_deref() == Some("Bound")
    }
}

impl StatefulSet {
    pub fn deletes_pvcs_when_deleted(&self) -> bool {
        self.retention.when_deleted.as_deref() == Some("Delete")
    }

    pub fn deletes_pvcs_when_scaled(&self) -> bool {
        self.retention.when_scaled.as_deref() == Some("Delete")
    }

    pub fn ordinals(&self) -> Range<i64> {
        let start = i64::from(self.ordinals.start.unwrap_or(0));
        start..start + i64::from(self.replicas.unwrap_or(1))
    }
}

pub(super) struct PvcIndex {
    pub all: Vec<Object>,
    /// By the name, and by the name less its ordinal, as a StatefulSet's template makes it.
    by_name: HashMap<ObjectId, Vec<usize>>,
    /// By each label's value and each run of words in the name, which is how operators mark theirs.
    by_mark: HashMap<String, Vec<usize>>,
    pub terminating: Vec<Object>,
}

/// The PVs by the PVC that they name, and by that PVC's stem.
pub(super) type PvIndex = HashMap<ObjectId, Vec<Object>>;

impl PvcIndex {
    fn of(all: Vec<Object>) -> Self {
        let (mut by_name, mut by_mark): (HashMap<_, Vec<_>>, HashMap<_, Vec<_>>) = Default::default();
        for (index, pvc) in all.iter().enumerate() {
            for key in keys_of(pvc.id()) {
                by_name.entry(key).or_default().push(index);
            }
            let words: Vec<_> = pvc.name().split('-').collect();
            let runs = (1..=words.len()).flat_map(|length| words.windows(length)).map(|run| run.join("-"));
            let labels = pvc.at("metadata.labels").as_object().into_iter().flatten();
            for mark in runs.chain(labels.filter_map(|(_, value)| Some(value.as_str()?.to_owned()))).unique() {
                by_mark.entry(mark).or_default().push(index);
            }
        }
        let terminating = all.iter().filter(|pvc| pvc.is_terminating()).cloned().collect();
        Self { all, by_name, by_mark, terminating }
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Object> {
        self.all.get(*self.by_name.get(id)?.first()?)
    }

    pub fn mounted_by(&self, workload: &Object) -> Vec<Object> {
        keys_mounted_by(workload).flat_map(|key| self.at(self.by_name.get(&key))).collect()
    }

    /// Those that look as if the operator of this custom resource made them for it.
    pub fn marked_for(&self, resource: &Object) -> Vec<Object> {
        self.at(self.by_mark.get(resource.name()))
    }

    fn at(&self, indexes: Option<&Vec<usize>>) -> Vec<Object> {
        indexes.into_iter().flatten().filter_map(|index| self.all.get(*index)).cloned().collect()
    }
}

/// What an index files a PVC under.
fn keys_of(pvc: ObjectId) -> impl Iterator<Item = ObjectId> {
    stem_of(&pvc).into_iter().chain([pvc])
}

pub(super) fn keys_mounted_by(workload: &Object) -> impl Iterator<Item = ObjectId> {
    needs::mounted_pvcs(workload).chain(template_stems(workload))
}

pub(super) fn template_stems(set: &Object) -> impl Iterator<Item = ObjectId> {
    set.items("spec.volumeClaimTemplates").iter().map(|template| {
        let stem = format!("{}-{}-", template.text("metadata.name"), set.name());
        Kind::PersistentVolumeClaim.named(set.namespace().unwrap_or_default(), &stem)
    })
}

pub(super) fn stem_of(pvc: &ObjectId) -> Option<ObjectId> {
    let (stem, ordinal) = pvc.name.rsplit_once('-')?;
    ordinal.parse::<u32>().ok()?;
    Some(Kind::PersistentVolumeClaim.named(pvc.namespace.as_deref()?, &format!("{stem}-")))
}

impl ClusterSnapshot {
    pub fn as_pvc(&self, pvc: &Object) -> Read<Pvc> {
        self.typed(pvc, || Ok(Pvc { spec: part(pvc, "spec")?, status: part(pvc, "status")? }))
    }

    pub fn as_pv(&self, pv: &Object) -> Read<Pv> {
        self.typed(pv, || Ok(Pv { spec: part(pv, "spec")?, status: part(pv, "status")? }))
    }

    pub fn as_stateful_set(&self, set: &Object) -> Read<StatefulSet> {
        self.typed(set, || {
            let retention = part(set, "spec.persistentVolumeClaimRetentionPolicy")?;
            Ok(StatefulSet { retention, ordinals: part(set, "spec.ordinals")?, replicas: part(set, "spec.replicas")? })
        })
    }

    /// A PVC, from the list of its namespace, since a role may allow `list` and not `get`.
    pub fn pvc(&self, id: &ObjectId) -> Read<Option<Object>> {
        match self.named.get(id) {
            Some(known @ Read::Known(_)) => known.clone(),
            _ => self.pvc_index(id.namespace.as_deref()).map(|pvcs| pvcs.get(id).cloned()),
        }
    }

    /// The PVCs that the workload's pods mount, by name or through a template.
    pub fn pvcs_of(&self, workload: &Object) -> Read<Vec<Object>> {
        if !needs::has_pvcs(workload) {
            return Read::Known(Vec::new());
        }
        self.pvc_index(workload.namespace()).map(|pvcs| pvcs.mounted_by(workload))
    }

    /// The PVs that `protect-volume` marked and that are not being deleted, oldest first, each with the PVC it had.
    pub fn protected_pvs(&self) -> Read<Vec<(ObjectId, Object)>> {
        let Ok(resource) = self.catalog.of(Kind::PersistentVolume) else { return Read::Known(Vec::new()) };
        let scope =
            crate::cluster::ListScope::new(resource, None).labelled(crate::manifest::Selector::exists(keys::PROTECTED));
        self.list(&scope).map(|mut pvs| {
            pvs.sort_by_key(|pv| pv.time("metadata.creationTimestamp"));
            let with_pvc = |pv: Object| {
                let (namespace, name) = pv.annotation(keys::PVC)?.split_once('/')?;
                Some((Kind::PersistentVolumeClaim.named(namespace, name), pv.clone()))
            };
            pvs.into_iter().filter(|pv| !pv.is_terminating()).filter_map(with_pvc).collect()
        })
    }

    pub(super) fn pvc_index(&self, namespace: Option<&str>) -> Read<Rc<PvcIndex>> {
        let build = || self.list_kind(Kind::PersistentVolumeClaim, namespace).map(|pvcs| Rc::new(PvcIndex::of(pvcs)));
        Read::clone(&self.pvcs.get(self, namespace.map(str::to_owned), build))
    }

    pub(super) fn pv_index(&self) -> Read<Rc<PvIndex>> {
        let build = || {
            let (mut index, mut unknown) = (PvIndex::default(), Vec::new());
            for pv in self.list_kind(Kind::PersistentVolume, None).or_note(&mut unknown).into_iter().flatten() {
                let pvc = self.as_pv(&pv).or_note(&mut unknown).and_then(|view| view.pvc());
                for key in pvc.into_iter().flat_map(keys_of) {
                    index.entry(key).or_default().push(pv.clone());
                }
            }
            unknown.into_iter().next().map_or(Read::Known(Rc::new(index)), Read::Unknown)
        };
        Read::clone(&self.pvs.get(self, (), build))
    }

    fn typed<T>(&self, object: &Object, parse: impl FnOnce() -> serde_json::Result<T>) -> Read<T> {
        let failed = |error| Reason::Failed(format!("{} is malformed: {error}", object.id().short()));
        parse().map_or_else(|error| Read::Unknown(self.unknown_object(&object.id(), failed(error))), Read::Known)
    }
}

/// An absent part has the API's defaults.
fn part<T: DeserializeOwned + Default>(object: &Object, path: &str) -> serde_json::Result<T> {
    let value = object.at(path);
    if value.is_null() { Ok(T::default()) } else { T::deserialize(value) }
}
