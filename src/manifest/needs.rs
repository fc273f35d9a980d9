//! The ServiceAccounts, Secrets, ConfigMaps and PVCs that an object's pods cannot start without.

use serde_json::Value;

use super::{Fields, Kind, Object, ObjectId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub id: ObjectId,
    /// The key that a variable reads, for `secretKeyRef` and `configMapKeyRef`.
    pub key: Option<String>,
    /// The pod starts without it, though it uses it when it is there.
    pub optional: bool,
}

/// Everything that the object's pods refer to, optional references included.
pub fn references(object: &Object) -> Vec<Need> {
    let Some(pod) = object.pod_template().map(|template| &template["spec"]) else { return Vec::new() };
    let namespace = object.namespace().unwrap_or_default();
    let mut found = Vec::new();
    let mut add = |kind: Kind, reference: &Value, name_field: &str, optional: bool| {
        found.extend(reference.filled(name_field).map(|name| Need {
            id: kind.named(namespace, name),
            key: reference.filled("key").map(str::to_owned),
            optional: optional || reference.flag("optional"),
        }));
    };
    add(Kind::ServiceAccount, pod, service_account_field(pod), false);
    for secret in pod.items("imagePullSecrets") {
        add(Kind::Secret, secret, "name", true);
    }
    for container in object.containers().chain(pod.items("ephemeralContainers")) {
        for variable in container.items("env") {
            add(Kind::Secret, variable.at("valueFrom.secretKeyRef"), "name", false);
            add(Kind::ConfigMap, variable.at("valueFrom.configMapKeyRef"), "name", false);
        }
        for source in container.items("envFrom") {
            add(Kind::Secret, &source["secretRef"], "name", false);
            add(Kind::ConfigMap, &source["configMapRef"], "name", false);
        }
    }
    let mounted: Vec<_> = object.containers().flat_map(|container| container.items("volumeMounts")).collect();
    for volume in pod.items("volumes") {
        // The kubelet skips a volume that no container mounts. The scheduler still wants its PVC.
        let is_idle = !mounted.iter().any(|mount| mount["name"] == volume["name"]);
        // Each type of volume that logs in somewhere names its Secret in one of these ways.
        for source in volume.as_object().into_iter().flat_map(|sources| sources.values()) {
            add(Kind::Secret, source, "secretName", is_idle);
            add(Kind::Secret, &source["secretRef"], "name", is_idle);
            add(Kind::Secret, &source["nodePublishSecretRef"], "name", is_idle);
        }
        add(Kind::ConfigMap, &volume["configMap"], "name", is_idle);
        add(Kind::PersistentVolumeClaim, &volume["persistentVolumeClaim"], "claimName", false);
        for source in volume.items("projected.sources") {
            add(Kind::Secret, &source["secret"], "name", is_idle);
            add(Kind::ConfigMap, &source["configMap"], "name", is_idle);
        }
    }
    found.sort();
    found.dedup();
    found
}

fn service_account_field(pod: &Value) -> &'static str {
    if pod.filled("serviceAccountName").is_some() { "serviceAccountName" } else { "serviceAccount" }
}

/// The ServiceAccount that the object's pods run as.
pub fn service_account_of(object: &Object) -> ObjectId {
    let pod = object.pod_template().map(|template| &template["spec"]);
    let name = pod.and_then(|pod| pod.filled(service_account_field(pod)));
    Kind::ServiceAccount.named(object.namespace().unwrap_or_default(), name.unwrap_or("default"))
}

/// The references that are not optional.
pub fn required(object: &Object) -> impl Iterator<Item = Need> {
    references(object).into_iter().filter(|need| !need.optional)
}

/// The PVCs that the object's pods mount by name.
pub fn mounted_pvcs(object: &Object) -> impl Iterator<Item = ObjectId> {
    required(object).map(|need| need.id).filter(|id| id.known_kind() == Kind::PersistentVolumeClaim)
}

/// Whether the object's pods mount any PVC, by name or through a template.
pub fn has_pvcs(workload: &Object) -> bool {
    let volumes = workload.pod_template().map_or(&[][..], |template| template.items("spec.volumes"));
    !workload.items("spec.volumeClaimTemplates").is_empty()
        || volumes.iter().any(|volume| volume.filled("persistentVolumeClaim.claimName").is_some())
}

/// The Secrets that pods with a PVC read. One of them may hold the key to its data.
pub fn secrets_beside_pvc(workload: &Object) -> Vec<ObjectId> {
    if !has_pvcs(workload) {
        return Vec::new();
    }
    references(workload).into_iter().map(|need| need.id).filter(|id| id.known_kind() == Kind::Secret).collect()
}

/// Whether the workload's pods mount the PVC, by name or through a template.
pub fn mounts(workload: &Object, pvc: &ObjectId) -> bool {
    workload.namespace() == pvc.namespace.as_deref()
        && (workload.pvc_ordinal(&pvc.name).is_some() || mounted_pvcs(workload).any(|id| id == *pvc))
}

/// Whether its containers keep the value that the Secret's key has when they start: as a variable, or through a `subPath`.
pub fn reads_at_start(workload: &Object, secret: &ObjectId, key: &str) -> bool {
    let is_it = |reference: &Value| reference.filled("name").or(reference.filled("secretName")) == Some(&secret.name);
    let has_it =
        |volume: &Value| volume.items("projected.sources").iter().chain([volume]).any(|it| is_it(&it["secret"]));
    let volumes = workload.pod_template().map_or(&[][..], |pod| pod.items("spec.volumes"));
    let reads = |container: &Value| {
        let mut variables = container.items("env").iter().map(|variable| variable.at("valueFrom.secretKeyRef"));
        let mut fixed = container.items("volumeMounts").iter().filter(|mount| mount.filled("subPath").is_some());
        variables.any(|reference| is_it(reference) && reference["key"] == key)
            || container.items("envFrom").iter().any(|source| is_it(&source["secretRef"]))
            || fixed.any(|mount| volumes.iter().any(|volume| volume["name"] == mount["name"] && has_it(volume)))
    };
    workload.namespace() == secret.namespace.as_deref() && workload.containers().any(reads)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_required_references_and_leaves_optional_ones() {
        let job = crate::manifest::fixture(
            "apiVersion: batch/v1
kind: Job
metadata: {name: j}
spec:
  template:
    spec:
      serviceAccountName: runner
      containers:
        - env: [{name: P, valueFrom: {secretKeyRef: {name: db, key: password}}}]
          envFrom: [{configMapRef: {name: extra, optional: true}}]
      volumes: [{persistentVolumeClaim: {claimName: data}}, {name: unmounted, secret: {secretName: idle}}]",
        );
        let found: Vec<_> = required(&job).map(|need| (need.id.to_string(), need.key)).collect();
        let expected =
            [("PersistentVolumeClaim/data", None), ("Secret/db", Some("password")), ("ServiceAccount/runner", None)];
        assert_eq!(found, expected.map(|(id, key)| (id.to_owned(), key.map(str::to_owned))));
    }
}
