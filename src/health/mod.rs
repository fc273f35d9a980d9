//! Objects and events in, readiness and its cause out. Pure.
//!
//! An object's own status decides whether it is ready. Its [`Surroundings`] explain why it is not,
//! and whether waiting can still help.

mod api_service;
mod container;
mod crd;
mod custom;
mod daemon_set;
mod deployment;
mod events;
#[cfg(test)]
mod fixtures;
mod job;
mod pod;
mod pvc;
mod replica_set;
mod rule;
mod service;
mod stated;
mod stateful_set;
mod terminating;
mod trouble;
mod until;
mod workload;

pub use events::{is_telling, last_seen};
pub use rule::ReadinessRule;
use serde::Serialize;
use serde_json::Value;
pub use stated::unreadable as unreadable_annotations;
pub use stateful_set::{is_merely_starting, stuck_pods};
pub use terminating::deletion_blocker;
pub use until::Until;
pub use workload::may_be_draining;

use crate::manifest::{Fields, Kind, Object};

/// What else is in the object's namespace, unfiltered. Any part may be empty: not read yet, or forbidden.
#[derive(Clone, Copy, Default)]
pub struct Surroundings<'a> {
    pub pods: &'a [Object],
    pub pvcs: &'a [Object],
    /// Core `v1` events.
    pub events: &'a [Object],
    /// The pods could not be listed, so that there are none says nothing.
    pub lacks_pods: bool,
}

/// Ordered from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Ready,
    /// A custom resource that reports nothing about its readiness.
    NoStatus,
    Progressing,
    /// The cause is shown, and left to `--timeout`.
    Blocked,
    /// Final after `--fail-after`.
    Failing,
    /// Final at once.
    Failed,
}

/// A container whose log tells why it stopped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContainerRef {
    pub namespace: String,
    pub pod: String,
    pub container: String,
    /// The log to show is the previous instance's.
    pub previous: bool,
    pub restarts: i64,
}

impl ContainerRef {
    pub fn new(pod: &Object, container: &str) -> Self {
        let (namespace, pod) = (pod.namespace().unwrap_or_default().to_owned(), pod.name().to_owned());
        Self { namespace, pod, container: container.to_owned(), previous: false, restarts: 0 }
    }

    /// The containers that the kubelet has reported on, init containers first, each with its status.
    pub fn all_of(pod: &Object) -> impl Iterator<Item = (Self, &Value)> {
        pod.items("status.initContainerStatuses").iter().chain(pod.items("status.containerStatuses")).map(|status| {
            let restarts = status.int("restartCount").unwrap_or(0);
            (Self { restarts, ..Self::new(pod, status.text("name")) }, status)
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    pub state: State,
    /// The rule that decided.
    pub rule: ReadinessRule,
    /// "0/1 ready".
    pub summary: String,
    /// "postgresql-0: CrashLoopBackOff, exit 1".
    pub cause: Option<String>,
    /// A few recent warnings that still apply and add to the cause, oldest first.
    pub events: Vec<String>,
    pub crashed: Option<ContainerRef>,
    /// A pod sits in a running init container.
    pub initializing: bool,
    /// Rises as pods are updated, pass their init containers and become ready; restarts add nothing.
    pub progress: u64,
}

impl Health {
    /// For a verdict that only the pods could give.
    fn without_pods(summary: &str) -> Self {
        Self::new(State::NoStatus, summary).because("not checked: the pods could not be listed")
    }

    pub fn new(state: State, summary: impl Into<String>) -> Self {
        Self {
            state,
            rule: ReadinessRule::BuiltIn,
            summary: summary.into(),
            cause: None,
            events: Vec::new(),
            crashed: None,
            initializing: false,
            progress: u64::from(state == State::Ready),
        }
    }

    #[must_use]
    fn by(self, rule: ReadinessRule) -> Self {
        Self { rule, ..self }
    }

    #[must_use]
    pub fn because(mut self, cause: impl AsRef<str>) -> Self {
        self.cause = Some(trouble::one_line(cause.as_ref()));
        self
    }
}

/// Whether a live object is ready. A Job is ready once it is complete.
///
/// A container that crashed lately counts as failing until it has outlived its last attempt, so the
/// answer can change with time alone.
pub fn assess(object: &Object, around: &Surroundings<'_>) -> Health {
    let usual = by_kind(object, around);
    if stated::is_stated(object) && !object.is_terminating() { stated::assess(object, usual) } else { usual }
}

fn by_kind(object: &Object, around: &Surroundings<'_>) -> Health {
    match object.kind() {
        // These two keep their result while they are being deleted, as after a short time to live.
        Kind::Job => job::assess(object, around),
        Kind::Pod => pod::assess(object, around),
        _ if object.is_terminating() => terminating::assess(object),
        Kind::Deployment => deployment::assess(object, around),
        Kind::StatefulSet => stateful_set::assess(object, around),
        Kind::DaemonSet => daemon_set::assess(object, around),
        Kind::ReplicaSet | Kind::ReplicationController => replica_set::assess(object, around),
        Kind::PersistentVolumeClaim => pvc::assess(object, around),
        Kind::Service => service::assess(object, around),
        Kind::CustomResourceDefinition => crd::assess(object),
        Kind::APIService => api_service::assess(object),
        _ if object.is_custom() => custom::assess(object, around),
        _ => Health::new(State::Ready, "exists"),
    }
}

/// Like [`assess`], for a Job or Pod that runs as a hook: it is ready only once it has succeeded.
pub fn completion(object: &Object, around: &Surroundings<'_>) -> Health {
    match object.kind() {
        Kind::Pod => pod::completion(object, around),
        Kind::Job => job::completion(object, around),
        _ => assess(object, around),
    }
}

/// Whether a Job or Pod has yet to end.
pub fn is_running(object: &Object) -> bool {
    !matches!(completion(object, &Surroundings::default()).state, State::Ready | State::Failed)
}

/// Whether a Job or Pod that has ended did so well. `None` until its status says that it has, and for anything else.
pub fn has_succeeded(object: &Object) -> Option<bool> {
    match object.kind() {
        Kind::Job if object.holding("Complete").is_some() => Some(true),
        Kind::Job => object.holding("Failed").map(|_| false),
        Kind::Pod if pod::is_finished(object) => Some(object.text("status.phase") == "Succeeded"),
        _ => None,
    }
}

/// False for the built-in kinds that are ready as soon as they exist. A manifest is enough to tell.
pub fn has_readiness(object: &Object) -> bool {
    match object.kind() {
        _ if stated::is_stated(object) => true,
        Kind::Service => service::is_load_balancer(object),
        Kind::PersistentVolumeClaim | Kind::CustomResourceDefinition | Kind::APIService => true,
        kind => kind.has_pods() || object.is_custom(),
    }
}

/// Whether the object's pods count as ready merely for having started: no probe or `minReadySeconds` tests them.
pub fn is_ready_unchecked(object: &Object) -> bool {
    let has_probe = object.containers().any(|one| one["readinessProbe"].is_object() || one["startupProbe"].is_object());
    let keeps_running = object.kind().has_pods() && object.kind() != Kind::Job && !pod::is_finished(object);
    keeps_running
        && !has_probe
        && object.int("spec.replicas") != Some(0)
        && object.int("spec.minReadySeconds") < Some(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;

    #[test]
    fn only_kinds_that_take_time_have_readiness() {
        for (api_version, kind, spec, expected) in [
            ("v1", "ConfigMap", "{}", false),
            ("v1", "Service", "{}", false),
            ("v1", "Service", "{type: LoadBalancer}", true),
            ("v1", "PersistentVolumeClaim", "{}", true),
            ("batch/v1", "CronJob", "{}", false),
            ("batch/v1", "Job", "{}", true),
            ("networking.k8s.io/v1", "Ingress", "{}", false),
            ("policy/v1", "PodDisruptionBudget", "{}", false),
            ("rbac.authorization.k8s.io/v1", "Role", "{}", false),
            ("gateway.networking.k8s.io/v1", "Gateway", "{}", true),
            ("example.com/v1", "ConfigMap", "{}", true),
        ] {
            let object =
                fixture(&format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a}}, spec: {spec}}}"));
            assert_eq!(has_readiness(&object), expected, "{api_version} {kind}");
            assert_eq!(assess(&object, &Surroundings::default()).state != State::Ready, expected, "{kind}");
        }
    }
}
