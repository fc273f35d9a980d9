//! Fills a snapshot from a list of objects, for tests.

use std::sync::Arc;

use super::ClusterSnapshot;
use crate::cluster::{ApiError, Catalog, Status};
use crate::manifest::Object;
use crate::release::History;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// The API version, the name, and whether it is namespaced.
pub const KINDS: [(&str, &str, bool); 22] = [
    ("v1", "ConfigMap", true),
    ("v1", "Namespace", false),
    ("v1", "PersistentVolume", false),
    ("v1", "PersistentVolumeClaim", true),
    ("v1", "Pod", true),
    ("v1", "Secret", true),
    ("v1", "Service", true),
    ("v1", "ServiceAccount", true),
    ("apps/v1", "Deployment", true),
    ("apps/v1", "StatefulSet", true),
    ("autoscaling/v2", "HorizontalPodAutoscaler", true),
    ("batch/v1", "Job", true),
    ("networking.k8s.io/v1", "Ingress", true),
    ("storage.k8s.io/v1", "StorageClass", false),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", false),
    (RBAC, "Role", true),
    (RBAC, "RoleBinding", true),
    ("example.com/v1", "Widget", true),
    ("example.com/v1", "Gadget", false),
    ("example.com/v1", "Database", true),
    ("snapshot.storage.k8s.io/v1", "VolumeSnapshot", true),
    ("sql.upbound.io/v1", "DatabaseInstance", false),
];

/// Stands for the release records in [`FakeCluster::denied`].
pub const RECORDS: &str = "records";

#[derive(Clone, Debug, Default)]
pub struct FakeCluster {
    pub objects: Vec<Object>,
    pub releases: Vec<History>,
    /// The kinds that may not be read.
    pub denied: Vec<&'static str>,
}

impl FakeCluster {
    pub fn snapshot() -> ClusterSnapshot {
        ClusterSnapshot::new(Arc::new(Catalog::serving_only(KINDS)))
    }

    /// Like [`ClusterSnapshot::ask`].
    pub fn ask<T>(&self, snapshot: &mut ClusterSnapshot, question: impl Fn(&ClusterSnapshot) -> T) -> T {
        loop {
            let answer = question(snapshot);
            if !self.load(snapshot) {
                return answer;
            }
        }
    }

    /// Like [`ClusterSnapshot::load`].
    pub fn load(&self, snapshot: &mut ClusterSnapshot) -> bool {
        if snapshot.is_loaded() {
            return false;
        }
        let wanted = snapshot.take_wanted();
        for id in wanted.objects {
            let got = self.allowing(&id.kind).map(|()| self.objects.iter().find(|object| object.id() == id).cloned());
            let read = snapshot.read_of(&id, got).unwrap();
            snapshot.related.insert(id, read);
        }
        for scope in wanted.lists {
            let listed = self
                .allowing(&scope.resource.kind)
                .map(|()| self.objects.iter().filter(|object| scope.selects(object)).cloned().collect());
            snapshot.store_list(scope, listed.map(super::load::by_id)).unwrap();
        }
        for namespace in wanted.releases {
            match self.allowing(RECORDS) {
                Ok(()) => snapshot.set_releases(namespace, self.releases.clone()),
                Err(_) => snapshot.deny_releases(namespace),
            }
        }
        true
    }

    fn allowing(&self, kind: &str) -> Result<(), ApiError> {
        let forbidden = || ApiError::Status(Box::new(Status { code: 403, ..Status::default() }));
        if self.denied.contains(&kind) { Err(forbidden()) } else { Ok(()) }
    }
}
