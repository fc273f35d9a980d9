//! One version of an application, and the objects that it renders to.

use std::ops::Range;

use serde_json::{Value, json};

use crate::guard::testing::*;
use crate::manifest::Object;

#[derive(Clone)]
pub struct App {
    pub components: Vec<Component>,
    /// The reclaim policy of a Released PV.
    pub archive_policy: &'static str,
    /// Those of the CRD. An instance that was made by hand uses `size`.
    pub fields: Vec<&'static str>,
    /// A ConfigMap that PVCs may name as their owner.
    pub has_anchor: bool,
    /// An operator, and a resource that it finalizes.
    pub has_operator: bool,
}

#[derive(Clone)]
pub struct Component {
    /// What it is, whatever it is called. No two components have the same.
    pub program: String,
    pub name: String,
    pub container: String,
    pub is_set: bool,
    pub tag: u32,
    pub cpus: u32,
    pub first: u32,
    pub replicas: u32,
    /// Where the program keeps its files.
    pub home: String,
    /// Whether `PGDATA` tells it that. Otherwise it is built in.
    pub is_home_set: bool,
    /// The first has its files.
    pub volumes: Vec<Volume>,
    pub when_deleted: &'static str,
    pub when_scaled: &'static str,
    pub password: &'static str,
    pub encryption_key: &'static str,
    pub token: &'static str,
    pub delivery: Delivery,
    pub secret: String,
}

#[derive(Clone)]
pub struct Volume {
    pub name: String,
    pub store: Store,
    pub path: String,
    pub sub_path: String,
    /// This and the reclaim policy are only for a [`Store::Pvc`].
    pub owner: Option<&'static str>,
    pub policy: &'static str,
}

#[derive(Clone, PartialEq)]
pub enum Store {
    Pvc(String),
    Template,
    EmptyDir,
}

/// How a container gets its keys.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Literal,
    KeyRef,
    EnvFrom,
    File,
}

impl Volume {
    pub fn new(name: &str, store: Store, path: &str) -> Self {
        Self { name: name.into(), store, path: path.into(), sub_path: String::new(), owner: None, policy: "Retain" }
    }
}

impl Component {
    pub fn ordinals(&self) -> Range<u32> {
        self.first..self.first + self.replicas
    }

    pub fn pvc_name(&self, volume: &Volume, ordinal: u32) -> Option<String> {
        match &volume.store {
            Store::Pvc(name) => Some(name.clone()),
            Store::Template => Some(format!("{}-{}-{ordinal}", volume.name, self.name)),
            Store::EmptyDir => None,
        }
    }

    fn keys(&self) -> [(&str, &str); 3] {
        [("POSTGRES_PASSWORD", self.password), ("ENCRYPTION_KEY", self.encryption_key), ("API_TOKEN", self.token)]
    }

    fn workload(&self) -> Object {
        let (mut volumes, mut templates, mut mounts) = (Vec::new(), Vec::new(), Vec::new());
        for Volume { name, store, path, sub_path, .. } in &self.volumes {
            mounts.push(json!({"name": name, "mountPath": path, "subPath": sub_path}));
            match store {
                Store::Pvc(pvc) => volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": pvc}})),
                Store::Template => templates.push(json!({"metadata": {"name": name}})),
                Store::EmptyDir => volumes.push(json!({"name": name, "emptyDir": {}})),
            }
        }
        if self.delivery == Delivery::File {
            volumes.push(json!({"name": "keys", "secret": {"secretName": self.secret}}));
            mounts.push(json!({"name": "keys", "mountPath": "/keys"}));
        }
        let variable = |(name, value): (&str, &str)| match self.delivery {
            Delivery::Literal => Some(json!({"name": name, "value": value})),
            Delivery::KeyRef => {
                Some(json!({"name": name, "valueFrom": {"secretKeyRef": {"name": self.secret, "key": name}}}))
            }
            Delivery::EnvFrom => None,
            Delivery::File => Some(json!({"name": format!("{name}_FILE"), "value": format!("/keys/{name}")})),
        };
        let home = self.is_home_set.then(|| json!({"name": "PGDATA", "value": self.home}));
        let sources = (self.delivery == Delivery::EnvFrom).then(|| json!({"secretRef": {"name": self.secret}}));
        let container = json!({
            "name": self.container,
            "image": format!("example.com/{}:{}", self.program, self.tag),
            "resources": {"limits": {"cpu": self.cpus.to_string()}},
            "env": Vec::from_iter(self.keys().into_iter().filter_map(variable).chain(home)),
            "envFrom": Vec::from_iter(sources),
            "volumeMounts": mounts,
        });
        let labels = json!({"app": self.name});
        let made = object(if self.is_set { "StatefulSet" } else { "Deployment" }, &self.name)
            .with("spec", json!({"replicas": self.replicas, "selector": {"matchLabels": labels}}))
            .with("spec.template.metadata.labels", labels)
            .with("spec.template.spec", json!({"containers": [container], "volumes": volumes}));
        if !self.is_set {
            return made;
        }
        let retention = json!({"whenDeleted": self.when_deleted, "whenScaled": self.when_scaled});
        made.with("spec.volumeClaimTemplates", templates)
            .with("spec.ordinals.start", self.first)
            .with("spec.persistentVolumeClaimRetentionPolicy", retention)
    }

    fn manifests(&self) -> Vec<Object> {
        let mut objects = Vec::new();
        if self.delivery != Delivery::Literal {
            let encoded = |(name, value)| (name, if value == "old" { "b2xk" } else { "bmV3" });
            objects.push(object("Secret", &self.secret).with("data", Value::from_iter(self.keys().map(encoded))));
        }
        for volume in &self.volumes {
            let Store::Pvc(name) = &volume.store else { continue };
            objects.push(pv(name, volume.policy));
            objects.push(volume.owner.iter().fold(pvc(name), |pvc, owner| pvc.owned_by(&object("ConfigMap", owner))));
        }
        objects.push(self.workload());
        objects
    }
}

fn pv(name: &str, policy: &str) -> Object {
    object("PersistentVolume", name).with("spec.persistentVolumeReclaimPolicy", policy)
}

impl App {
    pub fn manifests(&self) -> Vec<Object> {
        let fields = Value::from_iter(self.fields.iter().map(|field| (*field, json!({"type": "integer"}))));
        let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": fields}}}});
        let versions = json!([{"name": "v1", "storage": true, "schema": schema}]);
        let mut objects =
            vec![widget_crd("v1", "size").with("spec.versions", versions), pv("archive", self.archive_policy)];
        objects.extend(self.has_anchor.then(|| object("ConfigMap", "anchor")));
        if self.has_operator {
            objects.extend(operator("operator"));
            objects.push(object("Database", "orders").finalized());
        }
        objects.extend(self.components.iter().flat_map(Component::manifests));
        objects
    }

    /// The cluster once this version has run for a while.
    pub fn installed(&self) -> Vec<Object> {
        let settled = |manifest: Object| {
            if manifest.kind_name() != "PersistentVolume" {
                return manifest.ours();
            }
            let claim = json!({"namespace": "ns", "name": manifest.name(), "uid": pvc(manifest.name()).uid()});
            let phase = if manifest.name() == "archive" { "Released" } else { "Bound" };
            manifest.ours().with("spec.claimRef", claim).with("status.phase", phase)
        };
        let mut objects = Vec::from_iter(self.manifests().into_iter().map(settled));
        for one in &self.components {
            for volume in one.volumes.iter().filter(|volume| volume.store == Store::Template) {
                objects.extend(one.ordinals().filter_map(|at| one.pvc_name(volume, at)).map(|name| pvc(&name)));
            }
        }
        objects.push(object("Widget", "by-hand").with("spec.size", 1));
        objects
    }
}
