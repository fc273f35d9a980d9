//! What makes two objects the same one.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

macro_rules! known_kinds {
    ($($group:literal: $($kind:ident)+;)+) => {
        /// The built-in kinds that get special treatment. The group counts: an operator's own
        /// `StatefulSet` is [`Kind::Other`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

    /// As a hook, runs to an end.
    pub fn runs_once(self) -> bool {
        matches!(self, Self::Job | Self::Pod)
    }

    /// Holds stored data, or takes it along when deleted.
    pub fn is_data(self) -> bool {
        matches!(self, Self::PersistentVolumeClaim | Self::PersistentVolume | Self::Namespace)
    }

    /// The identity of a namespaced object of this kind.
    pub fn named(self, namespace: &str, name: &str) -> ObjectId {
        ObjectId { namespace: Some(namespace.to_owned()), ..self.global(name) }
    }

    /// The identity of a cluster-scoped object of this kind.
    pub fn global(self, name: &str) -> ObjectId {
        ObjectId { group: self.group().into(), kind: self.name().into(), namespace: None, name: name.into() }
    }
}

/// An object's identity. It has no API version, so it outlasts one that is removed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectId {
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// Lint hashes little else, and the kind's spelling tells few objects apart.
impl Hash for ObjectId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.name.as_bytes());
        state.write(self.namespace.as_deref().unwrap_or_default().as_bytes());
        state.write_usize(self.kind.len());
    }
}

impl ObjectId {
    pub fn known_kind(&self) -> Kind {
        Kind::of(&self.group, &self.kind)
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
