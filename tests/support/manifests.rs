//! Small manifests that start and stop quickly. Each is one YAML document, ending in a newline.

use serde_json::{Value, json};

/// Has busybox, bash and kubectl. `LIFECYCLE_TEST_IMAGE` replaces it wherever a test writes it.
pub const IMAGE: &str = "localhost/tools:1";

/// A well-formed name that no pull can satisfy: the test cluster has no registry.
pub const MISSING_IMAGE: &str = "localhost/missing:1";

/// A script that runs until it is told to stop.
pub const SERVE: &str = "trap exit TERM; sleep 86400 & wait";

/// A manifest to adjust. It prints as a document, so several can be joined with `format!`.
#[derive(Clone)]
pub struct Manifest(Value);

impl Manifest {
    /// Sets the field at a dotted path, in which a number is an index, to a value given as YAML.
    #[must_use]
    pub fn set(mut self, path: &str, yaml: &str) -> Self {
        let slot = path.split('.').fold(&mut self.0, |parent, key| match key.parse::<usize>() {
            Ok(index) => &mut parent[index],
            Err(_) => &mut parent[key],
        });
        *slot = serde_yaml::from_str(yaml).unwrap();
        self
    }

    /// Like [`Self::set`], within the pod's spec.
    #[must_use]
    pub fn pod(self, path: &str, yaml: &str) -> Self {
        let spec = if self.0["kind"] == "Pod" { "spec" } else { "spec.template.spec" };
        self.set(&format!("{spec}.{path}"), yaml)
    }

    /// Like [`Self::set`], within the first container.
    #[must_use]
    pub fn container(self, path: &str, yaml: &str) -> Self {
        self.pod(&format!("containers.0.{path}"), yaml)
    }

    #[must_use]
    pub fn script(self, script: &str) -> Self {
        self.container("command", &json!(["sh", "-c", script]).to_string())
    }

    /// Runs a script that fails. Without a probe, the pod would be ready for a moment after each restart.
    #[must_use]
    pub fn crashing(self, script: &str) -> Self {
        self.script(script).container("readinessProbe.tcpSocket.port", "1")
    }

    #[must_use]
    pub fn annotate(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["annotations"][key] = value.into();
        self
    }

    /// Mounts a PVC at `/data`.
    #[must_use]
    pub fn mounting(self, pvc: &str) -> Self {
        self.pod("volumes", &format!("[{{name: data, persistentVolumeClaim: {{claimName: {pvc}}}}}]"))
            .container("volumeMounts", "[{name: data, mountPath: /data}]")
    }
}

impl std::fmt::Display for Manifest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "---\n{:#}", self.0)
    }
}

/// Any object, labelled `app: NAME`.
pub fn object(api_version: &str, kind: &str, name: &str) -> Manifest {
    Manifest(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": {"app": name}}}))
}

pub fn config_map(name: &str) -> Manifest {
    object("v1", "ConfigMap", name).set("data.key", "value")
}

pub fn service(name: &str) -> Manifest {
    object("v1", "Service", name).set("spec", &format!("{{selector: {{app: {name}}}, ports: [{{port: 80}}]}}"))
}

pub fn pvc(name: &str) -> Manifest {
    object("v1", "PersistentVolumeClaim", name)
        .set("spec", "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}")
}

pub fn pod(name: &str) -> Manifest {
    serving(object("v1", "Pod", name))
}

pub fn deployment(name: &str) -> Manifest {
    workload("Deployment", name)
}

pub fn stateful_set(name: &str) -> Manifest {
    workload("StatefulSet", name).set("spec.serviceName", name)
}

/// A kind of the `apps` group, whose pods are labelled `app: NAME`.
pub fn workload(kind: &str, name: &str) -> Manifest {
    serving(object("apps/v1", kind, name))
        .set("spec.selector.matchLabels.app", name)
        .set("spec.template.metadata.labels.app", name)
}

/// Runs the script once, with no retries.
pub fn job(name: &str, script: &str) -> Manifest {
    serving(object("batch/v1", "Job", name)).script(script).pod("restartPolicy", "Never").set("spec.backoffLimit", "0")
}

/// Defines [`widget`], in a group of the test's own. Have it deleted with `Cluster::on_cleanup`.
pub fn widget_crd() -> Manifest {
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.$NS.example.com").set(
        "spec",
        "{group: $NS.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
          versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
            schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}",
    )
}

/// kubectl knows it as `widgets.$NS.example.com/NAME`.
pub fn widget(name: &str) -> Manifest {
    object("$NS.example.com/v1", "Widget", name)
}

fn serving(manifest: Manifest) -> Manifest {
    manifest
        .pod("containers", &format!("[{{name: main, image: '{IMAGE}'}}]"))
        .pod("terminationGracePeriodSeconds", "1")
        .script(SERVE)
}
