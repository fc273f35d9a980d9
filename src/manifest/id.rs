//! What makes two objects the same one.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use foldhash::fast::FixedState;

macro_rules! known_kinds {
    ($($group:literal: $($kind:ident)+;)+) => {
        /// The built-in kinds that get special treatment. The group counts: an operator's own
        /// `StatefulSet` is [`Kind::Other`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Kind { $($($kind,)+)+ Other }

        impl Kind {
            pub fn of(group: &str, kind: &str) -> Self {
                match (group, kind) { $($(($group, stringify!($kind)) => Self::$kind,)+)+ _ => Self::Other }
            }

            pub fn group(self) -> &'static str {
                match self { $($(Self::$kind => $group,)+)+ Self::Other => "" }
            }

            pub fn name(self) -> &'static str {
                match self { $($(Self::$kind => stringify!($kind),)+)+ Self::Other => "" }
            }
        }
    };
}

known_kinds! {
    "": ConfigMap Event Namespace PersistentVolume PersistentVolumeClaim Pod ReplicationController Secret Service
        ServiceAccount;
    "admissionregistration.k8s.io": MutatingWebhookConfiguration ValidatingWebhookConfiguration;
    "apiextensions.k8s.io": CustomResourceDefinition;
    "apiregistration.k8s.io": APIService;
    "apps": DaemonSet Deployment ReplicaSet StatefulSet;
    "autoscaling": HorizontalPodAutoscaler;
    "batch": CronJob Job;
    "coordination.k8s.io": Lease;
    "rbac.authorization.k8s.io": ClusterRole ClusterRoleBinding Role RoleBinding;
    "storage.k8s.io": StorageClass;
}

impl Kind {
    /// Keeps pods running, and can be restarted by a rollout.
    pub fn is_workload(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet | Self::DaemonSet)
    }

    /// Has pods of its own, or is one.
    pub fn has_pods(self) -> bool {
        self.is_workload() || self.runs_once() || matches!(self, Self::ReplicaSet | Self::ReplicationController)
    }

    /// Has a count of replicas, or is a custom resource that may.
    pub fn may_scale(self) -> bool {
        matches!(
            self,
            Self::Deployment | Self::StatefulSet | Self::ReplicaSet | Self::ReplicationController | Self::Other
        )
    }

    /// As a hook, runs to an end.
    pub fn runs_once(self) -> bool {
        matches!(self, Self::Job | Self::Pod)
    }

    /// Grants a role.
    pub fn is_binding(self) -> bool {
        matches!(self, Self::RoleBinding | Self::ClusterRoleBinding)
    }

    /// Holds stored data, or takes it along when deleted.
    pub fn is_data(self) -> bool {
        matches!(self, Self::PersistentVolumeClaim | Self::PersistentVolume | Self::Namespace)
    }

    /// The identity of a namespaced object of this kind.
    pub fn named(self, namespace: &str, name: &str) -> ObjectId {
        ObjectId::new(self.group(), self.name(), Some(namespace), name)
    }

    /// The identity of a cluster-scoped object of this kind.
    pub fn global(self, name: &str) -> ObjectId {
        ObjectId::new(self.group(), self.name(), None, name)
    }
}

/// An object's identity. It has no API version, so it outlasts one that is removed.
///
/// Lint and the preview do little else than copy, hash and compare these, so all three are cheap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId(Arc<Identity>);

/// The parts of an [`ObjectId`].
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    known_kind: Kind,
    digest: u64,
}

impl Deref for ObjectId {
    type Target = Identity;

    fn deref(&self) -> &Identity {
        &self.0
    }
}

impl Hash for ObjectId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

impl ObjectId {
    pub fn new(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self(Arc::new(Identity {
            group: group.to_owned(),
            kind: kind.to_owned(),
            namespace: namespace.map(str::to_owned),
            name: name.to_owned(),
            known_kind: Kind::of(group, kind),
            digest: FixedState::default().hash_one((kind, namespace, name)),
        }))
    }

    pub fn known_kind(&self) -> Kind {
        self.known_kind
    }

    /// `statefulset/db`, as kubectl takes it.
    pub fn short(&self) -> String {
        format!("{}/{}", self.kind.to_lowercase(), self.name)
    }

    /// Like [`Self::short`], and names the namespace when it is not `home`.
    pub fn seen_from(&self, home: &str) -> String {
        match &self.namespace {
            Some(namespace) if namespace != home => format!("{} (in {namespace})", self.short()),
            _ => self.short(),
        }
    }
}

/// `StatefulSet/db`, as findings name objects.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}
