//! What a PVC asks for, and which manifest asks for it.

use serde_json::{Value, json};

use super::{Fields, Kind, Object, ObjectId, Size, keys};

/// The annotations by which a bound PVC tells users who may not read PVs which driver made its volume.
pub const PROVISIONER: [&str; 2] =
    ["volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner"];
/// The control plane's annotations, which are about one binding.
const OF_A_BINDING: [&str; 4] =
    ["pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner", keys::LAST_APPLIED];

/// What a volume has to be like.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    /// `None` leaves it to the cluster.
    pub class: Option<String>,
    pub size: Size,
    /// Sorted.
    pub access_modes: Vec<String>,
    pub is_block: bool,
}

impl Shape {
    /// Of a PVC, or of a StatefulSet's template for one.
    pub fn of(pvc: &impl Fields) -> Self {
        let mut access_modes: Vec<_> = pvc.texts("spec.accessModes").into_iter().map(str::to_owned).collect();
        access_modes.sort();
        Self {
            class: pvc.at("spec.storageClassName").as_str().map(str::to_owned),
            size: Size::of(pvc.at("spec.resources.requests.storage")).unwrap_or_default(),
            access_modes,
            is_block: pvc.text("spec.volumeMode") == "Block",
        }
    }

    /// Like [`Self::of`], with the size that the volume turned out to have.
    pub fn of_bound(pvc: &Object) -> Self {
        let asked = Self::of(pvc);
        Self { size: Size::of(pvc.at("status.capacity.storage")).unwrap_or_default().max(asked.size), ..asked }
    }

    /// With the class of the `present` volume, if it names none.
    #[must_use]
    pub fn or_class_of(self, present: &Self) -> Self {
        Self { class: self.class.or(present.class.clone()), ..self }
    }

    pub fn differs_only_in_size(&self, other: &Self) -> bool {
        *self == Self { size: self.size, ..other.clone() }
    }

    pub fn has_access_mode(&self, mode: &str) -> bool {
        self.access_modes.iter().any(|own| own == mode)
    }

    pub fn pvc(&self, id: &ObjectId) -> Object {
        let mut pvc = Object::stub(id);
        let mode = if self.is_block { "Block" } else { "Filesystem" };
        let requests = json!({"requests": {"storage": self.size.to_string()}});
        pvc.set(&["spec"], json!({"accessModes": self.access_modes, "volumeMode": mode, "resources": requests}));
        if let Some(class) = &self.class {
            pvc.set(&["spec", "storageClassName"], class.as_str());
        }
        pvc
    }
}

/// `8Gi on fast`.
impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on {}", self.size, self.class.as_deref().unwrap_or("the default class"))
    }
}

/// A live PVC as it could be created again, on another volume.
pub fn unbound(live: &Object) -> Object {
    let mut pvc = Shape::of_bound(live).pvc(&live.id());
    for field in ["labels", "annotations"] {
        for (key, value) in live.at("metadata")[field].as_object().into_iter().flatten() {
            if !OF_A_BINDING.iter().any(|start| key.starts_with(start)) {
                pvc.set(&["metadata", field, key], value.clone());
            }
        }
    }
    pvc
}

pub fn template_of<'s>(set: &'s Object, pvc: &ObjectId) -> Option<&'s Value> {
    let is_its = |template: &&Value| {
        let ordinal = pvc.name.strip_prefix(&format!("{}-{}-", template.text("metadata.name"), set.name()));
        ordinal.is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
    };
    set.items("spec.volumeClaimTemplates").iter().find(is_its).filter(|_| set.namespace() == pvc.namespace.as_deref())
}

/// The PVC as one of the `manifests` defines it, or as a StatefulSet among them would create it.
pub fn defined_by<'m>(manifests: impl IntoIterator<Item = &'m Object>, id: &ObjectId) -> Option<Object> {
    let mut templated = None;
    for manifest in manifests {
        if manifest.id() == *id {
            return Some(manifest.clone());
        }
        if let Some(template) = template_of(manifest, id).filter(|_| manifest.kind() == Kind::StatefulSet) {
            let mut pvc = Object::stub(id);
            pvc.set(&["spec"], template["spec"].clone());
            let marks = [
                ("annotations", template.at("metadata.annotations")),
                ("labels", template.at("metadata.labels")),
                ("labels", manifest.at("spec.selector.matchLabels")),
            ];
            for (field, entries) in marks {
                for (key, value) in entries.as_object().into_iter().flatten() {
                    pvc.set(&["metadata", field, key], value.clone());
                }
            }
            templated = Some(pvc);
        }
    }
    templated
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::{fixture, fixtures};

    #[test]
    fn an_unbound_pvc_keeps_what_people_gave_it() {
        let live = fixture(
            "{apiVersion: v1, kind: PersistentVolumeClaim, status: {capacity: {storage: 2Gi}},
              metadata: {name: a, uid: u, labels: {team: x}, annotations: {note: mine, pv.kubernetes.io/bind-completed: z}},
              spec: {volumeName: pv, dataSource: {name: s}, storageClassName: c, resources: {requests: {storage: 1Gi}}}}",
        );
        let pvc = unbound(&live);
        assert_eq!((pvc.label("team"), pvc.at("metadata.annotations")), (Some("x"), &json!({"note": "mine"})));
        assert_eq!(Shape::of(&pvc).to_string(), "2Gi on c");
        assert!(pvc.uid().is_empty() && pvc.at("spec.volumeName").is_null() && pvc.at("spec.dataSource").is_null());
    }

    #[test]
    fn a_template_defines_the_pvc_of_each_ordinal_and_no_other() {
        let set = fixtures(
            "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
              volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 1Gi}}}}]}}",
        );
        let defined = |name| defined_by(&set, &Kind::PersistentVolumeClaim.named("ns", name));
        assert_eq!(defined("data-db-7").unwrap().label("app"), Some("db"));
        assert!(defined("data-db-replica-0").is_none());
    }
}
