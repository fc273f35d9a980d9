//! Whether an object is data by what it is: something that its manifest cannot bring back.
//!
//! This is the one definition, for `plan`, `lint`, `doctor` and the guards. Whether a Secret is the key to some
//! other data depends on the cluster, so the snapshot answers that.

use std::fmt;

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

/// The groups of operators that manage a cloud's resources.
const CLOUDS: [&str; 5] = ["azure.com", "cnrm.cloud.google.com", "crossplane.io", "services.k8s.aws", "upbound.io"];

/// The end of a kind's name that says it holds data.
const STORE_NOUNS: &[&str] = &[
    "bucket",
    "database",
    "dataset",
    "db",
    "disk",
    "filesystem",
    "keyspace",
    "mysql",
    "postgres",
    "postgresql",
    "queue",
    "redis",
    "storageaccount",
    "topic",
    "volume",
];
/// These say so only together with one of [`ENGINES`], in the kind or its group.
const VAGUE_NOUNS: &[&str] = &["claim", "cluster", "instance", "replicationgroup", "server", "table"];
const ENGINES: &[&str] = &[
    "bigquery",
    "bigtable",
    "bucket",
    "cache",
    "cassandra",
    "database",
    "db",
    "elastic",
    "filestore",
    "kafka",
    "mongo",
    "opensearch",
    "postgres",
    "pxc",
    "rds",
    "redis",
    "redshift",
    "spanner",
    "sql",
    "volume",
];

/// Fields by which a resource says what its deletion does to the thing behind it.
const POLICY_FIELDS: [&str; 5] =
    ["deletionPolicy", "terminationPolicy", "reclaimPolicy", "databaseReclaimPolicy", "cleanupPolicy"];
const POLICY_ANNOTATIONS: [&str; 3] = [
    "cnrm.cloud.google.com/deletion-policy",
    "services.k8s.aws/deletion-policy",
    "serviceoperator.azure.com/reconcile-policy",
];
const SPARING_POLICIES: [&str; 5] = ["orphan", "retain", "abandon", "detach-on-delete", "skip"];
const SIZE_FIELDS: [&str; 5] = ["allocatedStorage", "diskSize", "storageGB", "storageMb", "storageSize"];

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
            None => is_store(object).then_some(Self::Store),
        }
    }

    /// Whether objects of the kind are data, or are likely enough to be that it is worth looking.
    pub fn is_likely_for(group: &str, kind: &str) -> bool {
        Kind::of(group, kind).is_data()
            || may_hold_data(group, kind) && (is_backup(kind) || is_listed(group, kind) || is_named_store(group, kind))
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

fn is_named_store(group: &str, kind: &str) -> bool {
    let (kind, service) = (kind.to_lowercase(), group.split('.').next().unwrap_or_default());
    let ends_in = |nouns: &[&str]| nouns.iter().any(|noun| kind.ends_with(noun));
    ends_in(STORE_NOUNS)
        || ends_in(VAGUE_NOUNS) && ENGINES.iter().any(|engine| kind.contains(engine) || service.contains(engine))
}

/// A name or a size says what the object stands for. A finalizer or a policy says that deleting it acts on that.
fn is_store(object: &Object) -> bool {
    let (group, kind, spec) = (object.group(), object.kind_name(), object.at("spec"));
    let fields = POLICY_FIELDS.iter().filter_map(|field| spec[field].as_str());
    let policies: Vec<_> = fields
        .chain(POLICY_ANNOTATIONS.iter().filter_map(|key| object.annotation(key)))
        .map(str::to_lowercase)
        .collect();
    if !policies.is_empty() && policies.iter().all(|policy| SPARING_POLICIES.contains(&policy.as_str())) {
        return false;
    }
    let finalizers = object.texts("metadata.finalizers");
    let deletes_pvcs = finalizers.iter().any(|finalizer| finalizer.contains("delete") && finalizer.contains("pvc"));
    let has_size = [spec, &spec["forProvider"], &spec["parameters"]]
        .iter()
        .any(|settings| SIZE_FIELDS.iter().any(|field| !settings[field].is_null()));
    let acts_on_deletion = finalizers.iter().any(|finalizer| !matches!(*finalizer, "orphan" | "foregroundDeletion"))
        || !policies.is_empty()
        || spec["forProvider"].is_object()
        || CLOUDS.iter().any(|domain| is_within(group, domain));
    is_listed(group, kind) || deletes_pvcs || (has_size || is_named_store(group, kind)) && acts_on_deletion
}

#[cfg(test)]
mod tests {
    use super::DataRisk::{Annotated, Backup, Credentials, Pvc, Store};
    use super::*;
    use crate::manifest::fixture;

    #[test]
    fn the_table_the_evidence_and_the_annotation_decide() {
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
            ("rds.aws.upbound.io/v1", "Instance", "", "", Some(Store)),
            ("rds.aws.upbound.io/v1", "Instance", "", "deletionPolicy: Orphan", None),
            ("rds.aws.upbound.io/v1", "SubnetGroup", held, "deletionPolicy: Delete", None),
            ("ec2.aws.upbound.io/v1", "RouteTable", held, "", None),
            ("s3.services.k8s.aws/v1", "Bucket", "", "", Some(Store)),
            ("source.toolkit.fluxcd.io/v1", "Bucket", held, "", None),
            ("example.com/v1", "Database", "", "", None),
            ("example.com/v1", "Database", held, "", Some(Store)),
            ("example.com/v1", "Thing", held, "", None),
            ("example.com/v1", "Thing", held, "allocatedStorage: 500", Some(Store)),
            ("example.com/v1", "Thing", "finalizers: [percona.com/delete-pxc-pvc]", "", Some(Store)),
        ];
        for (api, kind, metadata, spec, expected) in cases {
            let text =
                format!("{{apiVersion: {api}, kind: {kind}, metadata: {{name: a, {metadata}}}, spec: {{{spec}}}}}");
            assert_eq!(DataRisk::of(&fixture(&text)), expected, "{text}");
        }
    }
}
