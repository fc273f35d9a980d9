//! The labels and annotations that this tool reads and writes. They are part of the stored format.

/// Label: the release that owns an object, a record or a protected PV.
pub const RELEASE: &str = "kubectl-lifecycle.dev/release";
/// Annotation: that release's namespace.
pub const RELEASE_NAMESPACE: &str = "kubectl-lifecycle.dev/release-namespace";
/// Label on one of our records: its revision.
pub const REVISION: &str = "kubectl-lifecycle.dev/revision";
/// Annotation: the run that created a hook or Job, or wrote a pending Helm record.
pub const RUN: &str = "kubectl-lifecycle.dev/run";
/// Annotation on an object run by a custom action: the action's name.
pub const ACTION: &str = "kubectl-lifecycle.dev/action";
/// Label on a Secret filled by `create-credentials`.
pub const CREDENTIALS: &str = "kubectl-lifecycle.dev/credentials";
/// Label on a PVC and its PV, set by `protect-volume`.
pub const PROTECTED: &str = "kubectl-lifecycle.dev/protected";
/// Annotation on a protected PV: its PVC, as `namespace/name`.
pub const PVC: &str = "kubectl-lifecycle.dev/claim";
/// Annotation on a protected PV: the reclaim policy it had when first protected.
pub const RECLAIM_POLICY: &str = "kubectl-lifecycle.dev/reclaim-policy";
/// Label on a checkpoint's records, VolumeSnapshots and PVCs: its name.
pub const CHECKPOINT: &str = "kubectl-lifecycle.dev/checkpoint";
/// Label on the pods, PVCs and VolumeSnapshots that are needed only while a volume is filled.
pub const SCRATCH: &str = "kubectl-lifecycle.dev/scratch";
/// Annotation on a workload that is stopped for a copy or a swap: how to start it again.
pub const STOPPED: &str = "kubectl-lifecycle.dev/stopped";
/// Annotation on a PV that is between two PVCs: the reclaim policy that it gets back.
pub const POLICY_BEFORE_SWAP: &str = "kubectl-lifecycle.dev/policy-before-swap";
/// Comes and goes on a swapped PVC, to prompt the controller that binds it.
pub const AWAITING_BINDING: &str = "kubectl-lifecycle.dev/awaiting-binding";
/// Annotation, set by users: what an object waits for, as a comma list of `Kind/name`.
pub const WAITS_FOR: &str = "kubectl-lifecycle.dev/waits-for";
/// Annotation, set by users: `"true"` leaves the object out of readiness waits.
pub const SKIP_WAIT: &str = "kubectl-lifecycle.dev/skip-wait";
/// Annotation, set by users: a comma list of lint rules to ignore for the object.
pub const LINT_IGNORE: &str = "kubectl-lifecycle.dev/lint-ignore";
/// Annotation, set by users: `"true"` makes an object data, and `"false"` says that a custom resource or Secret is not.
pub const DATA: &str = "kubectl-lifecycle.dev/data";
/// Annotation, set by users: when the object is ready, in the syntax of `kubectl wait --for`.
pub const READY_WHEN: &str = "kubectl-lifecycle.dev/ready-when";
/// Annotation, set by users: when the object has failed, in the same syntax.
pub const FAILED_WHEN: &str = "kubectl-lifecycle.dev/failed-when";

pub const HELM_HOOK: &str = "helm.sh/hook";
pub const HELM_HOOK_WEIGHT: &str = "helm.sh/hook-weight";
pub const HELM_HOOK_POLICY: &str = "helm.sh/hook-delete-policy";
pub const HELM_RESOURCE_POLICY: &str = "helm.sh/resource-policy";
pub const HELM_RELEASE: &str = "meta.helm.sh/release-name";
pub const HELM_RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The type of the Secrets that hold our records and journals.
pub const RECORD_TYPE: &str = "kubectl-lifecycle.dev/record";

/// The labels that Helm keeps on a record for itself.
pub const HELM_RECORD_LABELS: [&str; 6] = ["name", "owner", "status", "version", "createdAt", "modifiedAt"];
