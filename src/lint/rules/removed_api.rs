use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::Object;
use crate::report::Severity;

pub const RULE: LintRule =
    LintRule { id: "removed-api", summary: "An API version is no longer served", doc: DOC, check };

const DOC: Doc = Doc {
    details: "
Lint compares each `apiVersion` with a table of the versions that Kubernetes has removed. A run asks its
cluster instead.

This is an error if the version was removed in Kubernetes 1.29 or earlier, and otherwise a warning. For a
chart or the output of `helm template` it is always a warning, because the chart may choose another version on
a real cluster.",
    why: r#"
The API server rejects the object with "no matches for kind". A release that was installed before the cluster
was upgraded can no longer be upgraded by Helm."#,
    example: "
Kubernetes 1.25 stopped serving this version.

```yaml
apiVersion: policy/v1beta1
kind: PodDisruptionBudget
metadata: {name: api}
```

Write `policy/v1`.",
};

/// What went in this minor version or before is gone from every cluster that is still maintained.
const LONG_GONE: u32 = 29;

/// The version, its kinds (none for all), the minor version that removed it, and its successor.
const REMOVED: &[(&str, &[&str], u32, Option<&str>)] = &[
    ("extensions/v1beta1", &["Deployment", "DaemonSet", "ReplicaSet"], 16, Some("apps/v1")),
    ("extensions/v1beta1", &["NetworkPolicy"], 16, Some("networking.k8s.io/v1")),
    ("extensions/v1beta1", &["PodSecurityPolicy"], 16, None),
    ("extensions/v1beta1", &["Ingress"], 22, Some("networking.k8s.io/v1")),
    ("apps/v1beta1", &[], 16, Some("apps/v1")),
    ("apps/v1beta2", &[], 16, Some("apps/v1")),
    ("admissionregistration.k8s.io/v1beta1", WEBHOOKS, 22, Some("admissionregistration.k8s.io/v1")),
    ("apiextensions.k8s.io/v1beta1", &[], 22, Some("apiextensions.k8s.io/v1")),
    ("apiregistration.k8s.io/v1beta1", &[], 22, Some("apiregistration.k8s.io/v1")),
    ("certificates.k8s.io/v1beta1", &["CertificateSigningRequest"], 22, Some("certificates.k8s.io/v1")),
    ("coordination.k8s.io/v1beta1", &["Lease"], 22, Some("coordination.k8s.io/v1")),
    ("networking.k8s.io/v1beta1", &["Ingress", "IngressClass"], 22, Some("networking.k8s.io/v1")),
    ("rbac.authorization.k8s.io/v1beta1", &[], 22, Some("rbac.authorization.k8s.io/v1")),
    ("scheduling.k8s.io/v1beta1", &["PriorityClass"], 22, Some("scheduling.k8s.io/v1")),
    ("storage.k8s.io/v1beta1", STORAGE, 22, Some("storage.k8s.io/v1")),
    ("autoscaling/v2beta1", &[], 25, Some("autoscaling/v2")),
    ("batch/v1beta1", &[], 25, Some("batch/v1")),
    ("discovery.k8s.io/v1beta1", &[], 25, Some("discovery.k8s.io/v1")),
    ("events.k8s.io/v1beta1", &[], 25, Some("events.k8s.io/v1")),
    ("node.k8s.io/v1beta1", &[], 25, Some("node.k8s.io/v1")),
    ("policy/v1beta1", &["PodDisruptionBudget"], 25, Some("policy/v1")),
    ("policy/v1beta1", &["PodSecurityPolicy"], 25, None),
    ("autoscaling/v2beta2", &[], 26, Some("autoscaling/v2")),
    ("flowcontrol.apiserver.k8s.io/v1beta1", &[], 26, Some("flowcontrol.apiserver.k8s.io/v1")),
    ("storage.k8s.io/v1beta1", &["CSIStorageCapacity"], 27, Some("storage.k8s.io/v1")),
    ("flowcontrol.apiserver.k8s.io/v1beta2", &[], 29, Some("flowcontrol.apiserver.k8s.io/v1")),
    ("flowcontrol.apiserver.k8s.io/v1beta3", &[], 32, Some("flowcontrol.apiserver.k8s.io/v1")),
];
const WEBHOOKS: &[&str] = &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
const STORAGE: &[&str] = &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"];

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    // A run asks its cluster what is served, which is better than any table.
    if scene.live.is_some() {
        return Vec::new();
    }
    // A chart may choose another version once it is rendered against a cluster.
    let is_final = !scene.plan.bundle.is_rendering;
    let fault = |object: &&Object| {
        let written = object.api_version();
        let (version, _, minor, successor) = REMOVED.iter().find(|(version, kinds, ..)| {
            *version == written && (kinds.is_empty() || kinds.contains(&object.kind_name()))
        })?;
        let fix = successor.map_or_else(
            || "remove it, and label the namespace for Pod Security admission".to_owned(),
            |successor| format!("move it to {successor}"),
        );
        let fix = if is_final {
            fix
        } else {
            format!("{fix}, unless the chart does so itself when it is rendered against a cluster")
        };
        let severity = if is_final && *minor <= LONG_GONE { Severity::Error } else { Severity::Warning };
        Some(
            Fault::of(object, format!("uses {version}, which Kubernetes 1.{minor} stopped serving"), fix)
                .severity(severity),
        )
    };
    scene.release.objects.iter().filter_map(fault).collect()
}
