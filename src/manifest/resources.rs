//! The kinds of a cluster: their scopes and the names that kubectl takes, as far as they are known without one.

use itertools::Itertools;

use super::{Fields, Kind, Object, ObjectId};

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

/// Group, kind, short name, and whether it is namespaced.
pub(super) const BUILT_IN: &[(&str, &str, &str, bool)] = &[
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
    (ADMISSION, "MutatingAdmissionPolicy", "", false),
    (ADMISSION, "MutatingAdmissionPolicyBinding", "", false),
    (ADMISSION, "MutatingWebhookConfiguration", "", false),
    (ADMISSION, "ValidatingAdmissionPolicy", "", false),
    (ADMISSION, "ValidatingAdmissionPolicyBinding", "", false),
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
    ("certificates.k8s.io", "CertificateSigningRequest", "csr", false),
    ("coordination.k8s.io", "Lease", "", true),
    ("flowcontrol.apiserver.k8s.io", "FlowSchema", "", false),
    ("flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration", "", false),
    ("gateway.networking.k8s.io", "GatewayClass", "", false),
    ("networking.k8s.io", "Ingress", "ing", true),
    ("networking.k8s.io", "IngressClass", "", false),
    ("networking.k8s.io", "NetworkPolicy", "netpol", true),
    ("node.k8s.io", "RuntimeClass", "", false),
    ("policy", "PodDisruptionBudget", "pdb", true),
    ("policy", "PodSecurityPolicy", "", false),
    (RBAC, "ClusterRole", "", false),
    (RBAC, "ClusterRoleBinding", "", false),
    (RBAC, "Role", "", true),
    (RBAC, "RoleBinding", "", true),
    ("resource.k8s.io", "DeviceClass", "", false),
    ("scheduling.k8s.io", "PriorityClass", "pc", false),
    ("snapshot.storage.k8s.io", "VolumeSnapshotClass", "", false),
    ("storage.k8s.io", "CSIDriver", "", false),
    ("storage.k8s.io", "CSINode", "", false),
    ("storage.k8s.io", "StorageClass", "sc", false),
    ("storage.k8s.io", "VolumeAttachment", "", false),
    ("storage.k8s.io", "VolumeAttributesClass", "", false),
];

/// One kind. Only a server tells its version, and what can be done with it.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct ApiResource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
    pub has_status: bool,
    pub is_listable: bool,
    pub short_names: Vec<String>,
}

impl ApiResource {
    /// With the plural that such a kind usually has.
    pub fn new(group: &str, kind: &str, is_namespaced: bool) -> Self {
        Self { group: group.into(), kind: kind.into(), plural: plural_of(kind), is_namespaced, ..Self::default() }
    }

    pub fn known_kind(&self) -> Kind {
        Kind::of(&self.group, &self.kind)
    }

    /// The identity of the object `name`, which is in `namespace` if this kind has namespaces.
    pub fn id(&self, namespace: Option<&str>, name: &str) -> ObjectId {
        ObjectId::new(&self.group, &self.kind, namespace.filter(|_| self.is_namespaced), name)
    }

    /// `name` is in lower case, and has no group.
    pub fn answers_to(&self, name: &str) -> bool {
        self.plural == name
            || self.kind.eq_ignore_ascii_case(name)
            || self.short_names.iter().any(|short| short == name)
    }
}

/// The built-in kinds, then those that some CRDs define, then those of the other objects.
#[derive(Debug)]
pub struct Resources(Vec<ApiResource>);

impl Resources {
    pub fn of(objects: &[&Object]) -> Self {
        let mut all = Vec::new();
        for (group, kind, short_names, is_namespaced) in BUILT_IN {
            let short_names = short_names.split_whitespace().map_into().collect();
            all.push(ApiResource { short_names, ..ApiResource::new(group, kind, *is_namespaced) });
        }
        for crd in objects.iter().filter(|object| object.kind() == Kind::CustomResourceDefinition) {
            let names = crd.at("spec.names");
            all.push(ApiResource {
                plural: names.text("plural").into(),
                short_names: names.texts("shortNames").into_iter().chain(names.filled("singular")).map_into().collect(),
                ..ApiResource::new(crd.text("spec.group"), names.text("kind"), crd.text("spec.scope") != "Cluster")
            });
        }
        let others = objects.iter().filter(|object| object.kind() == Kind::Other);
        for object in others.unique_by(|object| (object.group(), object.kind_name())) {
            all.push(ApiResource::new(object.group(), object.kind_name(), object.namespace().is_some()));
        }
        Self(all)
    }

    /// Takes `sts`, `Deployment`, `jobs.batch` and `jobs.v1.batch`.
    pub fn named(&self, name: &str) -> Option<&ApiResource> {
        let name = name.to_lowercase();
        let (name, qualifier) = name.split_once('.').unwrap_or((&name, ""));
        let after_version = qualifier.split_once('.').map(|(_, group)| group);
        let fits = |group: &str| group.starts_with(qualifier) || after_version == Some(group);
        self.0.iter().find(|resource| resource.answers_to(name) && fits(&resource.group))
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
