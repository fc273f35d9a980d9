//! Seeded pairs of manifests over the common kinds. Any two differ in ways that an update must carry out.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Map, Value, json};

pub struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    fn pick<const N: usize>(&mut self, choices: [Value; N]) -> Value {
        choices[self.0.random_range(0..N)].clone()
    }

    fn maybe(&mut self, value: Value) -> Value {
        self.pick([Value::Null, value])
    }

    fn some<const N: usize>(&mut self, items: [Value; N]) -> Value {
        let items: Vec<_> = items.into_iter().filter(|_| self.0.random()).collect();
        if items.is_empty() { Value::Null } else { items.into() }
    }

    /// One key that is always there, and two that may be.
    fn entries(&mut self) -> Value {
        let mut value = || self.pick([json!("one"), json!("two"), Value::Null]);
        json!({"fixed": "zero", "a": value(), "b": value()})
    }

    fn object(&mut self, api_version: &str, kind: &str, mut body: Value) -> Value {
        (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
        body["metadata"] = json!({"name": "app", "labels": self.entries(), "annotations": self.entries()});
        without_nulls(body)
    }

    fn pod(&mut self) -> Value {
        let port = self.pick([json!(80), json!(8080)]);
        let probe = self.pick([
            Value::Null,
            json!({"httpGet": {"port": port}}),
            json!({"tcpSocket": {"port": port}}),
            json!({"exec": {"command": ["true"]}}),
        ]);
        let source = self.pick([
            json!({"name": "A", "value": "a"}),
            json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}),
        ]);
        let volume = self.pick([
            json!({"name": "v", "emptyDir": {}}),
            json!({"name": "v", "configMap": {"name": "app"}}),
            json!({"name": "v", "secret": {"secretName": "app"}}),
        ]);
        let main = json!({
            "name": self.pick([json!("main"), json!("main"), json!("renamed")]),
            "image": self.pick([json!("localhost/tools:1"), json!("localhost/tools:2"), json!("localhost/tools")]),
            "args": self.some([json!("-a"), json!("-b")]),
            "env": self.some([source, json!({"name": "B", "value": "b"})]),
            "ports": self.some([json!({"name": "http", "containerPort": port}), json!({"name": "dns", "containerPort": 53, "protocol": "UDP"})]),
            "readinessProbe": probe,
            "resources": self.pick([Value::Null, json!({"limits": {"memory": "1Gi"}}), json!({"requests": {"cpu": "0.1"}})]),
            "volumeMounts": [{"name": "v", "mountPath": self.pick([json!("/a"), json!("/b")])}],
        });
        let mut spec = json!({
            "containers": [main, self.maybe(json!({"name": "side", "image": "localhost/tools:1"}))],
            "volumes": [volume],
            "tolerations": self.some([json!({"key": "a", "operator": "Exists"}), json!({"key": "b", "value": "b"})]),
            "securityContext": self.maybe(json!({"runAsUser": 1})),
            "nodeSelector": {"never": "scheduled"},
        });
        let field = self.pick([json!("serviceAccountName"), json!("serviceAccount")]);
        spec[field.as_str().unwrap()] = self.pick([Value::Null, json!("app"), json!("other")]);
        let annotations = self.entries();
        json!({"metadata": {"labels": {"app": "app"}, "annotations": self.maybe(annotations)}, "spec": spec})
    }

    pub fn manifests(&mut self) -> Vec<Value> {
        let selector = json!({"matchLabels": {"app": "app"}});
        let port = self.pick([json!(80), json!(81)]);
        let surge = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}});
        let secret = if self.0.random() {
            json!({"stringData": self.entries()})
        } else {
            json!({"data": {"a": self.pick([json!("YQ=="), json!("Yg==")])}})
        };
        let backend = self.pick([json!({"number": port}), json!({"name": "http"})]);
        let bodies = [
            ("v1", "ConfigMap", json!({"data": self.entries()})),
            ("v1", "Secret", secret),
            (
                "v1",
                "ServiceAccount",
                json!({"imagePullSecrets": self.some([json!({"name": "a"}), json!({"name": "b"})])}),
            ),
            (
                "v1",
                "Service",
                json!({"spec": {
                    "type": self.pick([Value::Null, json!("NodePort")]),
                    "sessionAffinity": self.maybe(json!("ClientIP")),
                    "selector": self.entries(),
                    "ports": [{"name": "http", "port": port, "targetPort": self.maybe(json!("http"))}, self.maybe(json!({"name": "dns", "port": 53, "protocol": "UDP"}))],
                }}),
            ),
            (
                "apps/v1",
                "Deployment",
                json!({"spec": {
                    "replicas": 0, "selector": selector, "template": self.pod(),
                    "strategy": self.pick([Value::Null, json!({"type": "Recreate"}), surge]),
                }}),
            ),
            (
                "apps/v1",
                "StatefulSet",
                json!({"spec": {
                    "replicas": 0, "selector": selector, "serviceName": "app", "template": self.pod(),
                    "updateStrategy": self.maybe(json!({"type": "OnDelete"})),
                }}),
            ),
            (
                "apps/v1",
                "DaemonSet",
                json!({"spec": {"selector": selector, "template": self.pod(), "updateStrategy": self.maybe(json!({"type": "OnDelete"}))}}),
            ),
            (
                "batch/v1",
                "CronJob",
                json!({"spec": {"schedule": self.pick([json!("@daily"), json!("@weekly")]), "suspend": true, "jobTemplate": {"spec": {"template": self.job_pod()}}}}),
            ),
            (
                "networking.k8s.io/v1",
                "Ingress",
                json!({"spec": {"defaultBackend": {"service": {"name": "app", "port": backend}}}}),
            ),
            (
                "policy/v1",
                "PodDisruptionBudget",
                json!({"spec": self.pick([json!({"selector": selector, "minAvailable": 1}), json!({"selector": selector, "maxUnavailable": "50%"})])}),
            ),
            (
                "rbac.authorization.k8s.io/v1",
                "Role",
                json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": self.pick([json!(["get"]), json!(["get", "list"])])}]}),
            ),
        ];
        let mut objects: Vec<_> =
            bodies.into_iter().map(|(api_version, kind, body)| self.object(api_version, kind, body)).collect();
        // What the pods name is always there, since a prune keeps an object that is in use.
        objects.retain(|object| {
            ["ConfigMap", "Secret", "ServiceAccount"].iter().any(|kind| object["kind"] == *kind)
                || self.0.random_range(0..8) > 0
        });
        objects
    }

    fn job_pod(&mut self) -> Value {
        let mut pod = self.pod();
        pod["spec"]["restartPolicy"] = "Never".into();
        pod
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().filter(|item| !item.is_null()).map(without_nulls).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect::<Map<_, _>>()
            .into(),
        other => other,
    }
}
