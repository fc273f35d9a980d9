//! Live objects for the tests, as YAML. An object's uid is its name.

use serde_json::{Value, json};

use super::{Health, State, Surroundings, assess, completion};
use crate::manifest::{Fields, Kind, Object, fixture};

pub fn health(object: &str, around: &[String]) -> Health {
    let of_kind =
        |kind| around.iter().map(|text| fixture(text)).filter(|found| found.kind() == kind).collect::<Vec<_>>();
    let (pods, pvcs, events) = (of_kind(Kind::Pod), of_kind(Kind::PersistentVolumeClaim), of_kind(Kind::Event));
    let events: Vec<_> = events.into_iter().filter(super::is_telling).collect();
    assess(&fixture(object), &Surroundings { pods: &pods, pvcs: &pvcs, events: &events, lacks_pods: false })
}

/// The state and the cause.
pub fn verdict(object: &str, around: &[String]) -> (State, String) {
    let found = health(object, around);
    (found.state, found.cause.unwrap_or_default())
}

pub fn completed(object: &str) -> Health {
    completion(&fixture(object), &Surroundings::default())
}

pub fn warning(uid: &str, reason: &str, message: &str, second: u8) -> String {
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": format!("{uid}.{second}")}, "type": "Warning",
        "involvedObject": {"uid": uid}, "reason": reason, "message": message,
        "lastTimestamp": format!("2020-01-01T00:00:{second:02}Z"),
    });
    event.to_string()
}

/// An object in the making. `Shape` tells a pod from a workload.
pub struct Draft<Shape>(Object, Shape);
pub struct PodShape;
pub struct WorkloadShape;
pub type Pod = Draft<PodShape>;
pub type Workload = Draft<WorkloadShape>;

impl<Shape> Draft<Shape> {
    pub fn set(mut self, path: &str, yaml: &str) -> Self {
        let value: Value = serde_yaml::from_str(yaml).unwrap();
        self.0.set(&path.split('.').collect::<Vec<_>>(), value);
        self
    }

    pub fn terminating(self) -> Self {
        self.set("metadata.deletionTimestamp", "'2020-01-01T00:00:00Z'")
    }

    pub fn yaml(&self) -> String {
        self.0.json().to_string()
    }
}

impl Workload {
    /// Named `app`, with one replica and its generation observed.
    pub fn new(kind: &str, status: &str) -> Self {
        let object = json!({
            "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "app", "uid": "app", "generation": 2},
            "spec": {"replicas": 1, "template": {"spec": {"containers": [{"name": "main", "image": "app:1"}]}}},
        });
        Self(object.into(), WorkloadShape).set("status", &format!("{{observedGeneration: 2, {status}}}"))
    }
}

impl Pod {
    /// Scheduled, with one container that is being created.
    pub fn new(name: &str) -> Self {
        let object = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "uid": name, "creationTimestamp": "2020-01-01T00:00:00Z"},
            "spec": {"nodeName": "node", "containers": [{"name": "main", "image": "app:1"}]},
            "status": {"phase": "Pending"},
        });
        Self(object.into(), PodShape).waiting("ContainerCreating")
    }

    pub fn owner(self, name: &str) -> Self {
        self.set("metadata.ownerReferences", &format!("[{{name: {name}, uid: {name}, controller: true}}]"))
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0.set_label(key, value);
        self
    }

    pub fn container(self, status: &str) -> Self {
        self.set("status.containerStatuses", &format!("[{{name: main, {status}}}]"))
    }

    pub fn init(self, status: &str) -> Self {
        self.waiting("PodInitializing")
            .set("spec.initContainers", "[{name: setup, image: 'setup:1'}]")
            .set("status.initContainerStatuses", &format!("[{{name: setup, {status}}}]"))
    }

    pub fn waiting(self, reason: &str) -> Self {
        self.container(&format!("state: {{waiting: {{reason: {reason}}}}}"))
    }

    pub fn ready(self) -> Self {
        self.container("ready: true, state: {running: {}}")
            .set("status.phase", "Running")
            .set("status.conditions", "[{type: Ready, status: 'True'}]")
    }

    pub fn ended(self, code: i32) -> Self {
        self.container(&format!("state: {{terminated: {{exitCode: {code}}}}}"))
            .set("spec.restartPolicy", "Never")
            .set("status.phase", if code == 0 { "Succeeded" } else { "Failed" })
    }
}
