//! The order in which kinds are created and deleted.

use super::{Kind, Object, ObjectId};

/// Objects of one tier need nothing from each other and are sent together. Tiers go in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// Namespaces and CRDs: what other objects live in.
    Foundations,
    /// Limits and policies that must be in force first, and ServiceAccounts, which token Secrets need.
    Policies,
    /// What pods mount and what bindings name.
    Configuration,
    /// Bindings, PVCs and Services, which must be there when a pod starts.
    Wiring,
    Workloads,
    /// Custom resources, and anything else that a workload may serve.
    Custom,
    /// Webhooks and API services go last, as they can block requests until their pods run.
    Interceptors,
}

impl Tier {
    pub fn of(id: &ObjectId) -> Self {
        match id.known_kind() {
            Kind::Namespace | Kind::CustomResourceDefinition => Self::Foundations,
            Kind::ServiceAccount | Kind::StorageClass => Self::Policies,
            Kind::ConfigMap | Kind::Secret | Kind::Role | Kind::ClusterRole | Kind::PersistentVolume => {
                Self::Configuration
            }
            Kind::RoleBinding | Kind::ClusterRoleBinding | Kind::PersistentVolumeClaim | Kind::Service => Self::Wiring,
            Kind::APIService | Kind::MutatingWebhookConfiguration | Kind::ValidatingWebhookConfiguration => {
                Self::Interceptors
            }
            Kind::CronJob | Kind::HorizontalPodAutoscaler => Self::Workloads,
            kind if kind.has_pods() => Self::Workloads,
            _ => match id.kind.as_str() {
                "PriorityClass"
                | "NetworkPolicy"
                | "ResourceQuota"
                | "LimitRange"
                | "PodDisruptionBudget"
                | "RuntimeClass"
                | "IngressClass" => Self::Policies,
                _ => Self::Custom,
            },
        }
    }
}

/// Groups items by tier, in creation order. Within a tier they keep their order.
pub fn in_tiers<T>(items: impl IntoIterator<Item = T>, id: impl Fn(&T) -> ObjectId) -> Vec<Vec<T>> {
    let mut tiers = std::collections::BTreeMap::<Tier, Vec<T>>::new();
    for item in items {
        tiers.entry(Tier::of(&id(&item))).or_default().push(item);
    }
    tiers.into_values().collect()
}

const HELM_INSTALL_ORDER: &[&str] = &[
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
];

/// Helm's sort key for a kind, which breaks ties between hooks. Unlisted kinds come last, by name.
pub fn helm_rank(object: &Object) -> (usize, &str) {
    let kind = object.kind_name();
    (HELM_INSTALL_ORDER.iter().position(|listed| *listed == kind).unwrap_or(usize::MAX), kind)
}
