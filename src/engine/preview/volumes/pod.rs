//! The pods that fill volumes. Each runs as the workload does, so that it may read the files and is admitted. Pure.

use serde_json::{Value, json};

use crate::manifest::pvc::{self, Shape};
use crate::manifest::{Fields, Object, ObjectId, Size};

const SCRIPT: &str = include_str!("copy.sh");

/// How the pods for one volume run.
pub struct PodSetting<'a> {
    pub image: &'a str,
    /// The workload that wrote the files, and the PVC that they were in.
    pub workload: Option<&'a Object>,
    pub pvc: &'a ObjectId,
    /// A pod that has that PVC now.
    pub running: Option<&'a Object>,
}

pub enum PodJob<'a> {
    /// It is only there to be scheduled.
    Bind { shape: &'a Shape },
    /// `room` is the target's size, if that is less than the source's.
    Copy { source: &'a ObjectId, room: Option<Size> },
    /// Like a copy up to its first write. With no source, it only shows that its image can be pulled.
    Probe { source: Option<&'a ObjectId>, room: Option<Size> },
}

#[derive(Debug, PartialEq, Eq)]
pub enum User {
    Root,
    Numbered(i64),
    /// The workload must not run as root, and only its image says as whom.
    OfImage,
}

impl PodSetting<'_> {
    fn spec(&self) -> &Value {
        self.workload.or(self.running).and_then(Object::pod_template).map_or(&Value::Null, |template| &template["spec"])
    }

    /// Init containers among them, since one that runs as root may have left files that only root can copy.
    fn writers(&self) -> Vec<&Value> {
        let Some(owner) = self.workload.or(self.running) else { return Vec::new() };
        let is_it = |volume: &&Value| volume.text("persistentVolumeClaim.claimName") == self.pvc.name;
        let template = pvc::template_of(owner, self.pvc).map(|template| template.text("metadata.name"));
        let name = template.or(self.spec().items("volumes").iter().find(is_it).map(|volume| volume.text("name")));
        let mounts_it =
            |container: &&Value| container.items("volumeMounts").iter().any(|it| Some(it.text("name")) == name);
        let writers: Vec<_> = owner.containers().filter(mounts_it).collect();
        if writers.is_empty() { owner.containers().collect() } else { writers }
    }

    /// A container's setting, or else its pod's. Admission may have added one to the running pod.
    fn security<'s>(&'s self, container: &'s Value, field: &str) -> &'s Value {
        let running = self.running.iter().flat_map(|pod| {
            let twin = pod.containers().filter(|other| other["name"] == container["name"]);
            twin.chain([pod.at("spec")])
        });
        let places = [container, self.spec()].into_iter().chain(running);
        places.map(|place| &place["securityContext"][field]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    pub fn user(&self) -> User {
        let mut user = User::Root;
        for container in self.writers() {
            let statuses = self.running.iter().flat_map(|pod| pod.items("status.containerStatuses"));
            let observed =
                statuses.filter(|it| it["name"] == container["name"]).find_map(|it| it.int("user.linux.uid"));
            let is_never_root = *self.security(container, "runAsNonRoot") == true;
            user = match (self.security(container, "runAsUser").as_i64().or(observed.filter(|_| is_never_root)), user) {
                (Some(0), _) => return User::Root,
                (None, _) if !is_never_root => return User::Root,
                (_, User::Numbered(first)) | (Some(first), _) => User::Numbered(first),
                (None, _) => User::OfImage,
            };
        }
        user
    }

    /// For a namespace whose limits refuse the pod's own modest ones.
    pub fn resources_of_workload(&self) -> Value {
        self.writers().last().map_or(json!({}), |container| {
            json!({
                "requests": container.at("resources.requests"), "limits": container.at("resources.limits"),
            })
        })
    }

    pub fn pod(&self, id: &ObjectId, target: &ObjectId, job: &PodJob<'_>) -> Object {
        let mut pod = Object::stub(id);
        // A mesh's sidecar would never end.
        pod.set_label("sidecar.istio.io/inject", "false");
        pod.set_annotation("linkerd.io/inject", "disabled");
        let (container, volumes) = self.container(target, job);
        let spec = json!({
            "restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "automountServiceAccountToken": false,
            "enableServiceLinks": false, "containers": [container], "volumes": volumes,
        });
        pod.set(&["spec"], spec);
        for field in ["tolerations", "nodeSelector", "imagePullSecrets", "priorityClassName", "hostUsers"] {
            pod.set(&["spec", field], self.spec()[field].clone());
        }
        let first = self.writers().first().copied().unwrap_or(&Value::Null);
        for field in ["fsGroup", "supplementalGroups", "seLinuxOptions"] {
            pod.set(&["spec", "securityContext", field], self.security(first, field).clone());
        }
        pod.set(&["spec", "affinity", "nodeAffinity"], self.node_affinity(job));
        crate::manifest::apply::drop_nulls_at(pod.edit(), "", &|_| true);
        pod
    }

    /// A volume that is in use can be mounted only on its node. A new one should be made where the old one is.
    fn node_affinity(&self, job: &PodJob<'_>) -> Value {
        const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
        let own = &self.spec().at("affinity.nodeAffinity")[REQUIRED];
        let Some(node) = self.running.and_then(|pod| pod.filled("spec.nodeName")) else {
            return json!({REQUIRED: own});
        };
        let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
        match job {
            PodJob::Probe { .. } => json!({REQUIRED: {"nodeSelectorTerms": [term]}}),
            _ => {
                json!({REQUIRED: own, "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]})
            }
        }
    }

    fn container(&self, target: &ObjectId, job: &PodJob<'_>) -> (Value, Vec<Value>) {
        let (mode, source, room) = match *job {
            PodJob::Bind { .. } => ("probe", None, None),
            PodJob::Copy { source, room } => ("copy", Some(source), room),
            PodJob::Probe { source, room } => ("probe", source, room),
        };
        let (mut volumes, mut mounts) =
            (vec![json!({"name": "work", "emptyDir": {}})], vec![json!({"name": "work", "mountPath": "/work"})]);
        let mut devices = Vec::new();
        if let Some(source) = source {
            volumes
                .push(json!({"name": "source", "persistentVolumeClaim": {"claimName": source.name, "readOnly": true}}));
            mounts.push(json!({"name": "source", "mountPath": "/source", "readOnly": true}));
        }
        volumes.push(json!({"name": "target", "persistentVolumeClaim": {"claimName": target.name}}));
        match job {
            PodJob::Bind { shape } if shape.is_block => {
                devices.push(json!({"name": "target", "devicePath": "/dev/target"}))
            }
            _ => mounts.push(json!({"name": "target", "mountPath": "/target"})),
        }
        let room = room.map_or(0, |room| room.0 / 1024).to_string();
        let container = json!({
            "name": "copy", "image": self.image, "command": ["sh", "-c", SCRIPT],
            "env": [{"name": "MODE", "value": mode}, {"name": "ROOM_KIB", "value": room}],
            "volumeMounts": mounts, "volumeDevices": devices,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}},
            "securityContext": self.container_security(),
        });
        (container, volumes)
    }

    /// Root keeps the runtime's usual capabilities, which it needs to give files their owners.
    fn container_security(&self) -> Value {
        let (user, first) = (self.user(), self.writers().first().copied().unwrap_or(&Value::Null));
        let mut context = json!({
            "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "seccompProfile": {"type": "RuntimeDefault"},
        });
        if user != User::Root {
            context["runAsNonRoot"] = true.into();
            context["capabilities"] = json!({"drop": ["ALL"]});
            context["runAsGroup"] = self.security(first, "runAsGroup").clone();
        }
        if let User::Numbered(number) = user {
            context["runAsUser"] = number.into();
        }
        context
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::{Kind, fixture};

    fn user(pod: &str, init: &str, main: &str) -> User {
        let container =
            |name, context| format!("{{name: {name}, securityContext: {context}, volumeMounts: [{{name: d}}]}}");
        let (init, main) = (container("init", init), container("main", main));
        let set = fixture(&format!(
            "{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db}}, spec: {{volumeClaimTemplates: [{{metadata: {{name: d}}}}],
              template: {{spec: {{securityContext: {pod}, initContainers: [{init}], containers: [{main}, {{name: exporter}}]}}}}}}}}"
        ));
        let pvc = Kind::PersistentVolumeClaim.named("ns", "d-db-0");
        PodSetting { image: "", workload: Some(&set), pvc: &pvc, running: None }.user()
    }

    #[test]
    fn the_pod_runs_as_whoever_wrote_the_files() {
        assert_eq!(user("{}", "{}", "{}"), User::Root);
        assert_eq!(user("{runAsUser: 999}", "{}", "{}"), User::Numbered(999));
        assert_eq!(user("{}", "{runAsUser: 7}", "{runAsUser: 7}"), User::Numbered(7));
        assert_eq!(user("{runAsUser: 999}", "{runAsUser: 0}", "{}"), User::Root);
        assert_eq!(user("{runAsNonRoot: true}", "{}", "{}"), User::OfImage);
    }
}
