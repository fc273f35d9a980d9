//! Whether an object is data by what it is: something that its manifest cannot bring back.
//!
//! This is the one definition, for `plan`, `lint`, `doctor` and the guards. Whether a Secret is the key to some
//! other data depends on the cluster, so the snapshot answers that.

use std::fmt;

use super::needs::has_pvcs;
use super::{Fields, Kind, Object, keys};

/// Why an object is data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataRisk {
    Pvc,
    Pv,
    Namespace,
    /// A Secret that `create-credentials` filled.
    Credentials,
    Backup,
    /// A custom resource whose operator deletes a database, a bucket or a volume with it.
    Store,
    /// A custom resource whose deletion runs a controller's code, which cannot be seen.
    Finalized,
    Annotated,
}

/// Custom kinds that stand for stored data, whatever the object says, by group.
const STORES: &[(&str, &[&str])] = &[
    ("acid.zalan.do", &["postgresql"]),
    ("atlas.mongodb.com", &["AtlasDeployment", "AtlasCluster"]),
    ("cdi.kubevirt.io", &["DataVolume"]),
    ("ceph.rook.io", &["CephCluster", "CephBlockPool", "CephFilesystem", "CephObjectStore"]),
    ("clickhouse.altinity.com", &["ClickHouseInstallation"]),
    ("jetstream.nats.io", &["Stream", "KeyValue", "ObjectStore"]),
    ("k8s.mariadb.com", &["Database"]),
    ("kafka.strimzi.io", &["KafkaTopic"]),
    ("longhorn.io", &["Volume"]),
    ("objectbucket.io", &["ObjectBucket", "ObjectBucketClaim"]),
    ("objectstorage.k8s.io", &["Bucket", "BucketClaim"]),
    ("rabbitmq.com", &["Queue", "Vhost"]),
];

/// Groups whose objects configure something or derive Secrets from a source, and neither are data nor own any.
const CONFIGURATION: &[&str] = &[
    "autoscaling.k8s.io",
    "bitnami.com",
    "cert-manager.io",
    "cilium.io",
    "external-secrets.io",
    "gateway.networking.k8s.io",
    "istio.io",
    "keda.sh",
    "kubectl-lifecycle.dev",
    "secrets-store.csi.x-k8s.io",
    "secrets.hashicorp.com",
    "source.toolkit.fluxcd.io",
    "traefik.io",
];
const MONITORING: [&str; 5] = ["ServiceMonitor", "PodMonitor", "Probe", "PrometheusRule", "ScrapeConfig"];

const BUILT_IN_GROUPS: &[&str] = &[
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "metrics",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];

impl DataRisk {
    pub fn of(object: &Object) -> Option<Self> {
        if let Some(risk) = Self::of_built_in(object.kind()) {
            return Some(risk);
        }
        match annotated(object) {
            Some(is_data) => is_data.then_some(Self::Annotated),
            None if object.kind() == Kind::Secret => object.label(keys::CREDENTIALS).map(|_| Self::Credentials),
            None if !may_hold_data(object.group(), object.kind_name()) => None,
            None if is_backup(object.kind_name()) => Some(Self::Backup),
            None if is_listed(object.group(), object.kind_name()) => Some(Self::Store),
            // To delete one that is on its way out changes nothing.
            None => (finalizers_of(object).next().is_some() && !object.is_terminating()).then_some(Self::Finalized),
        }
    }

    /// Whether objects of the kind are data whether or not they have a finalizer.
    pub fn is_likely_for(group: &str, kind: &str) -> bool {
        Kind::of(group, kind).is_data() || may_hold_data(group, kind) && (is_backup(kind) || is_listed(group, kind))
    }

    fn of_built_in(kind: Kind) -> Option<Self> {
        match kind {
            Kind::PersistentVolumeClaim => Some(Self::Pvc),
            Kind::PersistentVolume => Some(Self::Pv),
            Kind::Namespace => Some(Self::Namespace),
            _ => None,
        }
    }
}

impl fmt::Display for DataRisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pvc => f.write_str("a PVC"),
            Self::Pv => f.write_str("a PV"),
            Self::Namespace => f.write_str("a namespace"),
            Self::Credentials => f.write_str("generated credentials"),
            Self::Backup => f.write_str("a snapshot or backup"),
            Self::Store => f.write_str("it stands for a database, bucket or volume"),
            Self::Finalized => {
                write!(f, "its finalizer may delete data (if it holds none, annotate it {}: \"false\")", keys::DATA)
            }
            Self::Annotated => write!(f, "it is annotated {}", keys::DATA),
        }
    }
}

/// What the user says. Anything but a clear "false" counts as data.
pub fn annotated(object: &Object) -> Option<bool> {
    object.annotation(keys::DATA).map(|value| !value.trim().eq_ignore_ascii_case("false"))
}

/// Whether a CRD or an aggregated API defines the group's kinds. Some of those groups end in `k8s.io` too.
pub fn is_extension(group: &str) -> bool {
    group.contains('.') && group.strip_suffix(".k8s.io").is_none_or(|name| !BUILT_IN_GROUPS.contains(&name))
}

/// Whether the kind is a custom one that may be data, or whose operator may make some.
pub fn may_hold_data(group: &str, kind: &str) -> bool {
    is_extension(group)
        && !CONFIGURATION.iter().any(|domain| is_within(group, domain))
        && !(group == "monitoring.coreos.com" && MONITORING.contains(&kind))
}

fn is_within(group: &str, domain: &str) -> bool {
    group.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn is_backup(kind: &str) -> bool {
    ["Backup", "Snapshot", "SnapshotContent"].iter().any(|noun| kind.ends_with(noun))
        && !["Scheduled", "Cron"].iter().any(|word| kind.contains(word))
}

fn is_listed(group: &str, kind: &str) -> bool {
    STORES.iter().any(|(listed, kinds)| *listed == group && kinds.contains(&kind))
}

/// Those that a controller has to see to.
pub fn finalizers_of(object: &Object) -> impl Iterator<Item = &str> {
    object.texts("metadata.finalizers").into_iter().filter(|name| !matches!(*name, "orphan" | "foregroundDeletion"))
}

/// Whether the manifest names a PVC, is annotated as data, or is of a kind whose operator may keep data for it.
pub fn may_have_data(manifest: &Object) -> bool {
    manifest.kind() == Kind::PersistentVolumeClaim
        || has_pvcs(manifest)
        || annotated(manifest) == Some(true)
        || may_hold_data(manifest.group(), manifest.kind_name())
}

#[cfg(test)]
mod tests {
    use super::DataRisk::{Annotated, Backup, Credentials, Finalized, Pvc, Store};
    use super::*;
    use crate::manifest::fixture;

    #[test]
    fn the_table_a_finalizer_and_the_annotation_decide() {
        let (held, no) = ("finalizers: [example.com/cleanup]", "annotations: {kubectl-lifecycle.dev/data: 'false'}");
        let cases = [
            ("v1", "PersistentVolumeClaim", no, "", Some(Pvc)),
            ("v1", "Secret", "labels: {kubectl-lifecycle.dev/credentials: 'true'}", "", Some(Credentials)),
            ("v1", "ConfigMap", held, "", None),
            ("v1", "ConfigMap", "annotations: {kubectl-lifecycle.dev/data: 'yes'}", "", Some(Annotated)),
            ("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "", "", Some(Backup)),
            ("snapshot.storage.k8s.io/v1", "VolumeSnapshot", no, "", None),
            ("snapshot.storage.k8s.io/v1", "VolumeSnapshotClass", "", "", None),
            ("postgresql.cnpg.io/v1", "ScheduledBackup", "", "", None),
            ("kafka.strimzi.io/v1", "KafkaTopic", "", "", Some(Store)),
            ("rds.aws.upbound.io/v1", "Instance", held, "deletionPolicy: Orphan", Some(Finalized)),
            ("source.toolkit.fluxcd.io/v1", "Bucket", held, "", None),
            ("monitoring.coreos.com/v1", "ServiceMonitor", held, "", None),
            ("example.com/v1", "Database", "", "", None),
            ("example.com/v1", "Thing", held, "", Some(Finalized)),
            ("example.com/v1", "Thing", &format!("{held}, {no}"), "", None),
            ("example.com/v1", "Thing", "finalizers: [foregroundDeletion]", "", None),
        ];
        for (api, kind, metadata, spec, expected) in cases {
            let text =
                format!("{{apiVersion: {api}, kind: {kind}, metadata: {{name: a, {metadata}}}, spec: {{{spec}}}}}");
            assert_eq!(DataRisk::of(&fixture(&text)), expected, "{text}");
        }
    }
}
