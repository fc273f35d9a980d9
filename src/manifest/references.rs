//! Every way in which one object names another that it needs.

use serde_json::Value;

use super::data::is_extension;
use super::uses::{mentions, role_of};
use super::{Fields, Kind, Object, ObjectId, needs};

/// Ordered from the weaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The name turns up in a command line, or in a field whose meaning is not known.
    Possible,
    Definite,
}

pub fn of(user: &Object) -> Vec<(ObjectId, Certainty)> {
    let mut named: Vec<_> = needs::references(user).into_iter().map(|need| need.id).collect();
    if let Some(pod) = user.pod_template().map(|template| &template["spec"]) {
        named.extend(pod.filled("priorityClassName").map(priority_class));
        named.extend(
            pod.filled("runtimeClassName").map(|name| ObjectId::new("node.k8s.io", "RuntimeClass", None, name)),
        );
        named.extend(user.namespace().map(|_| needs::service_account_of(user)));
    }
    let mut by_field = |field, path| by_field_name(user, ["", field], user.at(path), user.namespace(), &mut named);
    match user.kind() {
        Kind::StatefulSet => by_field("", "spec.volumeClaimTemplates"),
        Kind::PersistentVolume => {
            let namespace = user.filled("spec.claimRef.namespace");
            by_field_name(user, ["", ""], user.at("spec"), namespace, &mut named);
        }
        Kind::PersistentVolumeClaim => {
            by_field("storageClassName", "spec.storageClassName");
            named.extend(user.filled("spec.volumeName").map(|name| Kind::PersistentVolume.global(name)));
        }
        Kind::StorageClass => named.extend(secrets_of_class(user)),
        Kind::ServiceAccount => by_field("imagePullSecrets", "imagePullSecrets"),
        Kind::RoleBinding | Kind::ClusterRoleBinding => named.push(role_of(user)),
        Kind::Other => by_field("", "spec"),
        _ => {}
    }
    named.sort();
    named.dedup();
    let possible = mentions(user).into_iter().filter(|id| named.binary_search(id).is_err());
    let possible: Vec<_> = possible.map(|id| (id, Certainty::Possible)).collect();
    named.into_iter().map(|id| (id, Certainty::Definite)).chain(possible).collect()
}

/// A custom resource names a cluster-scoped one of its group without the kind, and a StorageClass may name a Secret
/// without the namespace. This is the identity that [`of`] gives such a target.
pub fn alias_of(target: &ObjectId) -> Option<ObjectId> {
    match target.known_kind() {
        Kind::Secret => Some(Kind::Secret.global(&target.name)),
        _ if target.namespace.is_none() && is_extension(&target.group) => {
            Some(ObjectId::new(&target.group, "", None, &target.name))
        }
        _ => None,
    }
}

pub(super) fn priority_class(name: &str) -> ObjectId {
    ObjectId::new("scheduling.k8s.io", "PriorityClass", None, name)
}

/// Goes by the API's conventions: `secretName: a`, `passwordSecretRef: {name: a}`, `{kind: Secret, name: a}`.
/// `keys` are those of the parent and of `value` itself.
fn by_field_name(user: &Object, keys: [&str; 2], value: &Value, namespace: Option<&str>, named: &mut Vec<ObjectId>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| by_field_name(user, keys, item, namespace, named)),
        Value::Object(fields) => {
            let namespace = value.filled("namespace").or(value.filled("secretNamespace")).or(namespace);
            let parent = value.filled("kind").filter(|kind| ["Secret", "ConfigMap"].contains(kind)).unwrap_or(keys[1]);
            fields.iter().for_each(|(key, inner)| by_field_name(user, [parent, key], inner, namespace, named));
        }
        Value::String(name) if !name.is_empty() => {
            let field = if keys[1] == "name" { keys[0] } else { keys[1] }.to_lowercase();
            let here = |kind: Kind| ObjectId::new(kind.group(), kind.name(), namespace, name);
            named.extend(match field.as_str() {
                _ if field.ends_with("namespace") => None,
                _ if field.contains("secret") && !field.contains("store") => Some(here(Kind::Secret)),
                _ if field.contains("configmap") => Some(here(Kind::ConfigMap)),
                _ if field.contains("serviceaccount") => Some(here(Kind::ServiceAccount)),
                "claimname" => Some(here(Kind::PersistentVolumeClaim)),
                "storageclassname" | "storageclass" => Some(Kind::StorageClass.global(name)),
                "priorityclassname" => Some(priority_class(name)),
                "ingressclassname" => Some(ObjectId::new("networking.k8s.io", "IngressClass", None, name)),
                _ if field.ends_with("ref") || field.ends_with("classname") => {
                    Some(ObjectId::new(user.group(), "", None, name))
                }
                _ => None,
            });
        }
        _ => {}
    }
}

/// Parameters come in pairs, such as `csi.storage.k8s.io/node-stage-secret-name` and `…-namespace`. A namespace
/// that is a template, or missing, may be any.
fn secrets_of_class(class: &Object) -> impl Iterator<Item = ObjectId> {
    let parameters = class.at("parameters");
    parameters.as_object().into_iter().flatten().filter_map(|(key, name)| {
        let is_name = key.ends_with("secret-name") || key.to_lowercase().ends_with("secretname");
        let namespace = parameters[format!("{key}space")].as_str().filter(|namespace| !namespace.contains('$'));
        Some(ObjectId::new("", Kind::Secret.name(), namespace, name.as_str().filter(|_| is_name)?))
    })
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1 as core;
    use serde_json::json;

    use super::*;
    use crate::manifest::fixture;

    fn definite(user: &Object) -> Vec<String> {
        let named = of(user).into_iter().filter(|(_, certainty)| *certainty == Certainty::Definite);
        named.map(|(id, _)| id.seen_from("ns")).collect()
    }

    /// Built from the API's own types, so that a misspelt field shows.
    #[test]
    fn every_kind_of_volume_that_names_a_secret_counts() {
        let named = || Some(core::LocalObjectReference { name: "key".into() });
        macro_rules! volumes {
            ($($field:ident: $source:ident { $($inner:tt)* }),*) => {
                [$(core::Volume { $field: Some(core::$source { $($inner)*, ..Default::default() }), ..Default::default() }),*]
            };
        }
        let volumes = volumes![
            secret: SecretVolumeSource { secret_name: Some("key".into()) },
            csi: CSIVolumeSource { node_publish_secret_ref: named() },
            azure_file: AzureFileVolumeSource { secret_name: "key".into() },
            cephfs: CephFSVolumeSource { secret_ref: named() },
            cinder: CinderVolumeSource { secret_ref: named() },
            flex_volume: FlexVolumeSource { secret_ref: named() },
            iscsi: ISCSIVolumeSource { secret_ref: named() },
            rbd: RBDVolumeSource { secret_ref: named() },
            storageos: StorageOSVolumeSource { secret_ref: named() }
        ];
        for volume in volumes {
            let spec = json!({"containers": [], "volumes": [volume]});
            let pod =
                json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": "ns"}, "spec": spec});
            assert_eq!(definite(&pod.into()), ["secret/key", "serviceaccount/default"], "{volume:?}");
        }
    }

    #[test]
    fn pvs_storage_classes_and_custom_resources_name_what_they_need() {
        let cases = [
            ("v1", "PersistentVolume", "spec: {csi: {nodeStageSecretRef: {name: a, namespace: b}}}", "secret/a (in b)"),
            (
                "v1",
                "PersistentVolume",
                "spec: {azureFile: {secretName: a}, claimRef: {namespace: b}}",
                "secret/a (in b)",
            ),
            (
                "storage.k8s.io/v1",
                "StorageClass",
                "parameters: {x/a-secret-name: a, x/a-secret-namespace: b}",
                "secret/a (in b)",
            ),
            ("v1", "PersistentVolumeClaim", "spec: {storageClassName: fast}", "storageclass/fast"),
            ("a.io/v1", "Cluster", "spec: {secretsName: a}", "secret/a"),
            ("a.io/v1", "Cluster", "spec: {users: [{passwordSecretRef: {name: a, key: b}}]}", "secret/a"),
            ("a.io/v1", "Cluster", "spec: {valuesFrom: [{kind: ConfigMap, name: a}]}", "configmap/a"),
            ("a.io/v1", "Cluster", "spec: {serviceAccountName: a}", "serviceaccount/a"),
        ];
        for (api, kind, body, expected) in cases {
            let user = fixture(&format!("{{apiVersion: {api}, kind: {kind}, metadata: {{name: u}}, {body}}}"));
            assert_eq!(definite(&user), [expected], "{body}");
        }
    }
}
