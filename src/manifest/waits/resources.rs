//! The names that kubectl takes for a kind, as far as they are known without a cluster.

use std::collections::HashMap;

use crate::manifest::{Fields, Kind, Object, ObjectId};

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

/// Group, kind, short name, and whether it is namespaced.
const BUILT_IN: &[(&str, &str, &str, bool)] = &[
    ("", "ConfigMap", "cm", true),
    ("", "Endpoints", "ep", true),
    ("", "Namespace", "ns", false),
    ("", "Node", "no", false),
    ("", "PersistentVolume", "pv", false),
    ("", "PersistentVolumeClaim", "pvc", true),
    ("", "Pod", "po", true),
    ("", "ReplicationController", "rc", true),
    ("", "Secret", "", true),
    ("", "Service", "svc", true),
    ("", "ServiceAccount", "sa", true),
    (ADMISSION, "MutatingWebhookConfiguration", "", false),
    (ADMISSION, "ValidatingWebhookConfiguration", "", false),
    ("apiextensions.k8s.io", "CustomResourceDefinition", "crd crds", false),
    ("apiregistration.k8s.io", "APIService", "", false),
    ("apps", "DaemonSet", "ds", true),
    ("apps", "Deployment", "deploy", true),
    ("apps", "ReplicaSet", "rs", true),
    ("apps", "StatefulSet", "sts", true),
    ("autoscaling", "HorizontalPodAutoscaler", "hpa", true),
    ("batch", "CronJob", "cj", true),
    ("batch", "Job", "", true),
    ("coordination.k8s.io", "Lease", "", true),
    ("networking.k8s.io", "Ingress", "ing", true),
    ("networking.k8s.io", "NetworkPolicy", "netpol", true),
    ("policy", "PodDisruptionBudget", "pdb", true),
    (RBAC, "ClusterRole", "", false),
    (RBAC, "ClusterRoleBinding", "", false),
    (RBAC, "Role", "", true),
    (RBAC, "RoleBinding", "", true),
    ("scheduling.k8s.io", "PriorityClass", "pc", false),
    ("storage.k8s.io", "CSIDriver", "", false),
    ("storage.k8s.io", "StorageClass", "sc", false),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NamedKind {
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
}

impl NamedKind {
    pub fn known_kind(&self) -> Kind {
        Kind::of(&self.group, &self.kind)
    }

    pub fn id(&self, namespace: &str, name: &str) -> ObjectId {
        ObjectId::new(&self.group, &self.kind, self.is_namespaced.then_some(namespace), name)
    }
}

/// The built-in kinds, then those that some CRDs define, then those of the other objects.
#[derive(Debug, Default)]
pub struct Resources {
    by_name: HashMap<String, Vec<NamedKind>>,
}

impl Resources {
    pub fn of(objects: &[&Object]) -> Self {
        let mut resources = Self::default();
        for (group, kind, short_names, is_namespaced) in BUILT_IN {
            resources.add(group, kind, &plural_of(kind), *is_namespaced, short_names.split_whitespace());
        }
        for crd in objects.iter().filter(|object| object.kind() == Kind::CustomResourceDefinition) {
            let (names, is_namespaced) = (crd.at("spec.names"), crd.text("spec.scope") != "Cluster");
            let aliases = names.texts("shortNames").into_iter().chain(names.filled("singular"));
            resources.add(crd.text("spec.group"), names.text("kind"), names.text("plural"), is_namespaced, aliases);
        }
        for object in objects.iter().filter(|object| object.kind() == Kind::Other) {
            let kind = object.kind_name();
            resources.add(object.group(), kind, &plural_of(kind), object.namespace().is_some(), []);
        }
        resources
    }

    /// Takes `sts`, `Deployment`, `jobs.batch` and `jobs.v1.batch`.
    pub fn named(&self, name: &str) -> Option<&NamedKind> {
        let name = name.to_lowercase();
        let (name, qualifier) = name.split_once('.').unwrap_or((&name, ""));
        let after_version = qualifier.split_once('.').map(|(_, group)| group);
        let fits =
            |resource: &&NamedKind| resource.group.starts_with(qualifier) || after_version == Some(&resource.group);
        self.by_name.get(name)?.iter().find(fits)
    }

    fn add<'a>(
        &mut self,
        group: &str,
        kind: &'a str,
        plural: &'a str,
        is_namespaced: bool,
        aliases: impl IntoIterator<Item = &'a str>,
    ) {
        for name in aliases.into_iter().chain([kind, plural]) {
            let known = self.by_name.entry(name.to_lowercase()).or_default();
            if !known.iter().any(|resource| resource.group == group) {
                known.push(NamedKind { group: group.into(), kind: kind.into(), plural: plural.into(), is_namespaced });
            }
        }
    }
}

fn plural_of(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o'])) {
        Some(stem) => format!("{stem}ies"),
        None if kind == "endpoints" => kind,
        None if kind.ends_with(['s', 'x']) => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}
