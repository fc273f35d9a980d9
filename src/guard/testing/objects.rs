//! Small live objects for tests, in the namespace `ns` of the release `app`.

use serde_json::{Value, json};

use crate::manifest::{Object, keys};
use crate::plan::ReleaseId;
use crate::release;
use crate::release::checkpoint::{Checkpoint, Contents, Method, SavedVolume, Transfer};
use crate::snapshot::fake::KINDS;

pub fn object(kind: &str, name: &str) -> Object {
    let (api_version, _, is_namespaced) = KINDS.into_iter().find(|(_, known, _)| *known == kind).unwrap();
    let made = Object::from(
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "uid": format!("{kind}/{name}")}}),
    );
    if is_namespaced { made.with("metadata.namespace", "ns") } else { made }
}

/// Bound to the PV of the same name.
pub fn pvc(name: &str) -> Object {
    object("PersistentVolumeClaim", name).with("spec.volumeName", name)
}

/// Protected, and once bound to the PVC of the same name.
pub fn released_pv(name: &str) -> Object {
    let pv =
        object("PersistentVolume", name).with("spec.claimRef", json!({"namespace": "ns", "name": name, "uid": "gone"}));
    pv.protected().annotated(keys::PVC, &format!("ns/{name}")).with("status.phase", "Released")
}

/// The record of a checkpoint that has a snapshot of the PVC, and that snapshot.
pub fn checkpoint_by_snapshot(name: &str, pvc: &Object) -> [Object; 2] {
    let volume = SavedVolume::new(name, pvc, Method::Snapshot);
    let snapshot = object("VolumeSnapshot", &volume.holder).of_checkpoint(name);
    let mut checkpoint = Checkpoint { volumes: vec![volume], ..Checkpoint::fixture(name) };
    let version = release::ReleaseVersion::draft(&crate::plan::Bundle::fixture(""));
    let contents = Contents::new(&version, Vec::new(), Vec::new()).unwrap();
    [checkpoint.encode(&contents).unwrap().remove(0), snapshot]
}

pub fn swap_record(is_swapped: bool) -> Object {
    let (run, checkpoint, outgoing, incoming, keys) = Default::default();
    let title = "the restore of first".into();
    let transfer = Transfer { run, title, checkpoint, outgoing, incoming, brings_keys: true, keys, is_swapped };
    transfer.encode(&ReleaseId::new("app", "ns").unwrap()).unwrap()
}

pub fn secret(name: &str, key: &str, value: &str) -> Object {
    object("Secret", name).with("data", json!({key: value}))
}

pub fn node_port_service(name: &str) -> Object {
    object("Service", name).with("spec.ports", json!([{"port": 80, "nodePort": 30000}]))
}

/// Its one version is stored, and has one field in its `spec`.
pub fn widget_crd(version: &str, field: &str) -> Object {
    let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": {field: {"type": "integer"}}}}}});
    let spec = json!({"group": "example.com", "names": {"kind": "Widget"}, "versions": [{"name": version, "storage": true, "schema": schema}]});
    object("CustomResourceDefinition", "widgets.example.com")
        .with("spec", spec)
        .with("status.storedVersions", json!([version]))
}

pub fn workload(kind: &str, name: &str) -> Object {
    let (made, containers) = (object(kind, name), json!([{"name": "main"}]));
    match kind {
        "Pod" => made.with("spec.containers", containers).with("status.phase", "Running"),
        _ => made.with("spec.template.spec.containers", containers).with("spec.replicas", 1),
    }
}

/// Its PVCs are `data-NAME-0` and so on. `policy` is for both deletion and scaling.
pub fn stateful_set(name: &str, policy: &str) -> Object {
    workload("StatefulSet", name)
        .with("spec.volumeClaimTemplates", json!([{"metadata": {"name": "data"}}]))
        .with("spec.persistentVolumeClaimRetentionPolicy", json!({"whenDeleted": policy, "whenScaled": policy}))
}

/// A Deployment whose role covers the group `example.com`, and then its ServiceAccount, Role and RoleBinding.
pub fn operator(name: &str) -> [Object; 4] {
    let rules = json!([{"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["*"]}]);
    let binding = object("RoleBinding", name)
        .with("roleRef", json!({"kind": "Role", "name": name}))
        .with("subjects", json!([{"kind": "ServiceAccount", "name": name}]));
    let deployment = workload("Deployment", name).running_as(name);
    [deployment, object("ServiceAccount", name), object("Role", name).with("rules", rules), binding]
}

pub trait Adjust: Sized {
    fn with(self, path: &str, value: impl Into<Value>) -> Object;
    fn annotated(self, key: &str, value: &str) -> Object;
    fn protected(self) -> Object;
    fn of_release(self, name: &str) -> Object;
    fn in_pod(self, field: &str, value: Value) -> Object;

    fn ours(self) -> Object {
        self.of_release("app")
    }

    fn of_checkpoint(self, name: &str) -> Object {
        let mut part = self.ours();
        part.set_label(keys::CHECKPOINT, name);
        part
    }

    fn hook(self) -> Object {
        self.annotated(keys::HELM_HOOK, "pre-install")
    }

    fn kept(self) -> Object {
        self.annotated(keys::HELM_RESOURCE_POLICY, "keep")
    }

    fn finalized(self) -> Object {
        self.with("metadata.finalizers", json!(["example.com/cleanup"]))
    }

    fn terminating(self) -> Object {
        self.with("metadata.deletionTimestamp", "2020-01-01T00:00:00Z")
    }

    fn owned_by(self, owner: &Object) -> Object {
        let reference = json!({"apiVersion": owner.api_version(), "kind": owner.kind_name(), "name": owner.name(), "uid": owner.uid()});
        self.with("metadata.ownerReferences", json!([reference]))
    }

    fn mounting(self, pvc: &str) -> Object {
        self.in_pod("volumes", json!([{"name": "data", "persistentVolumeClaim": {"claimName": pvc}}]))
    }

    fn reading(self, secret: &str) -> Object {
        self.in_pod("containers", json!([{"name": "main", "envFrom": [{"secretRef": {"name": secret}}]}]))
    }

    fn running_as(self, service_account: &str) -> Object {
        self.in_pod("serviceAccountName", service_account.into())
    }
}

impl Adjust for Object {
    fn with(mut self, path: &str, value: impl Into<Value>) -> Object {
        self.set(&Vec::from_iter(path.split('.')), value);
        self
    }

    fn annotated(mut self, key: &str, value: &str) -> Object {
        self.set_annotation(key, value);
        self
    }

    fn protected(mut self) -> Object {
        self.set_label(keys::PROTECTED, "true");
        self
    }

    fn of_release(mut self, name: &str) -> Object {
        release::set_ownership_label(&mut self, &ReleaseId::new(name, "ns").unwrap());
        self
    }

    fn in_pod(self, field: &str, value: Value) -> Object {
        let spec = if self.kind_name() == "Pod" { "spec" } else { "spec.template.spec" };
        self.with(&format!("{spec}.{field}"), value)
    }
}
