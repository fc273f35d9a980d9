//! A Kubernetes object of any kind, from a file or from the cluster.

use std::sync::{Arc, OnceLock};

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Fields, Kind, ObjectId, Selector, keys};
use crate::report::Location;

/// Cheap to clone: the body is shared until someone edits it.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct Object {
    body: Arc<Body>,
    pub origin: Option<Location>,
    /// It had a field manager that people edit with, before a list dropped its managed fields.
    pub was_edited_by_hand: bool,
}

#[derive(Clone, Debug)]
struct Body {
    json: Value,
    /// Asked for far more often than anything else, so it is worked out once.
    identity: OnceLock<ObjectId>,
}

/// One entry of `status.conditions`.
#[derive(Clone, Copy, Debug)]
pub struct Condition<'a>(&'a Value);

impl<'a> Condition<'a> {
    pub fn holds(self) -> bool {
        self.0.text("status") == "True"
    }

    pub fn status(self) -> &'a str {
        self.0.text("status")
    }

    pub fn reason(self) -> &'a str {
        self.0.text("reason")
    }

    pub fn observed_generation(self) -> Option<i64> {
        self.0.int("observedGeneration")
    }

    /// The message, else the reason, else the type and status.
    pub fn explanation(self) -> String {
        let given = self.0.filled("message").or(self.0.filled("reason"));
        given.map_or_else(|| format!("{}={}", self.0.text("type"), self.status()), str::to_owned)
    }
}

impl Fields for Object {
    fn json(&self) -> &Value {
        &self.body.json
    }
}

impl From<Value> for Object {
    fn from(body: Value) -> Self {
        Self { body: Arc::new(Body { json: body, identity: OnceLock::new() }), origin: None, was_edited_by_hand: false }
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}

impl Object {
    /// An object with nothing but an identity. Its API version is a guess, so it is only for looking one up.
    pub fn stub(id: &ObjectId) -> Self {
        let api_version = format!("{}/v1", id.group).trim_start_matches('/').to_owned();
        let metadata = serde_json::json!({"name": id.name, "namespace": id.namespace});
        serde_json::json!({"apiVersion": api_version, "kind": id.kind, "metadata": metadata}).into()
    }

    pub fn api_version(&self) -> &str {
        self.text("apiVersion")
    }

    pub fn group(&self) -> &str {
        self.known_identity()
            .map_or_else(|| self.api_version().split_once('/').map_or("", |(group, _)| group), |id| &id.group)
    }

    pub fn kind_name(&self) -> &str {
        self.known_identity().map_or_else(|| self.text("kind"), |id| &id.kind)
    }

    pub fn kind(&self) -> Kind {
        self.identity().known_kind()
    }

    /// Whether it is of a kind that Kubernetes itself does not define, and so an operator may act on it.
    pub fn is_custom(&self) -> bool {
        super::data::is_extension(self.group())
    }

    /// The name, or the prefix of one that the server will generate.
    pub fn name(&self) -> &str {
        self.filled("metadata.name").unwrap_or_else(|| self.text("metadata.generateName"))
    }

    pub fn has_generated_name(&self) -> bool {
        self.filled("metadata.name").is_none()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.known_identity().map_or_else(|| self.filled("metadata.namespace"), |id| id.namespace.as_deref())
    }

    pub fn id(&self) -> ObjectId {
        self.identity().clone()
    }

    /// The identity of the manifest that a live object was made from, which for a generated name is its prefix.
    pub fn manifest_id(&self) -> ObjectId {
        match self.filled("metadata.generateName") {
            Some(prefix) => ObjectId::new(self.group(), self.kind_name(), self.namespace(), prefix),
            None => self.id(),
        }
    }

    /// Reading it spares a walk through the body, and making it only to edit the object would be wasted.
    fn known_identity(&self) -> Option<&ObjectId> {
        self.body.identity.get()
    }

    fn identity(&self) -> &ObjectId {
        self.body.identity.get_or_init(|| ObjectId::new(self.group(), self.kind_name(), self.namespace(), self.name()))
    }

    pub fn uid(&self) -> &str {
        self.text("metadata.uid")
    }

    pub fn resource_version(&self) -> &str {
        self.text("metadata.resourceVersion")
    }

    pub fn is_terminating(&self) -> bool {
        self.filled("metadata.deletionTimestamp").is_some()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.at("metadata.labels")[key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.at("metadata.annotations")[key].as_str()
    }

    /// The entries of an annotation that is a comma list, without the empty ones.
    pub fn listed(&self, key: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.annotation(key).unwrap_or_default().split(',').map(str::trim).filter(|entry| !entry.is_empty())
    }

    /// Whether it has `helm.sh/resource-policy`. Helm's uninstall leaves the object whatever the value is.
    pub fn is_kept(&self) -> bool {
        self.annotation(keys::HELM_RESOURCE_POLICY).is_some()
    }

    /// Whether the user has left it out of readiness waits.
    pub fn skips_wait(&self) -> bool {
        self.annotation(keys::SKIP_WAIT) == Some("true")
    }

    /// The owner reference of the controller that manages this object.
    pub fn controller(&self) -> Option<&Value> {
        self.items("metadata.ownerReferences").iter().find(|owner| owner.flag("controller"))
    }

    pub fn is_owned_by(&self, uid: &str) -> bool {
        self.items("metadata.ownerReferences").iter().any(|owner| owner.text("uid") == uid)
    }

    /// Matches the type in any case, as `kubectl wait` does.
    pub fn condition(&self, kind: &str) -> Option<Condition<'_>> {
        self.items("status.conditions").iter().find(|item| item.text("type").eq_ignore_ascii_case(kind)).map(Condition)
    }

    /// The condition, if it is `True`.
    pub fn holding(&self, kind: &str) -> Option<Condition<'_>> {
        self.condition(kind).filter(|condition| condition.holds())
    }

    /// The pod template (`metadata` and `spec`) of anything that makes pods; a Pod is its own.
    pub fn pod_template(&self) -> Option<&Value> {
        let template = match self.kind() {
            Kind::Pod => self.json(),
            Kind::CronJob => self.at("spec.jobTemplate.spec.template"),
            kind if kind.has_pods() || kind == Kind::Other => self.at("spec.template"),
            _ => return None,
        };
        template.at("spec.containers").is_array().then_some(template)
    }

    /// Init containers, then the others.
    pub fn containers(&self) -> impl Iterator<Item = &Value> {
        let template = self.pod_template();
        template.into_iter().flat_map(|pod| pod.items("spec.initContainers").iter().chain(pod.items("spec.containers")))
    }

    /// The selector of the pods that this object manages or serves.
    pub fn pod_selector(&self) -> Option<Selector> {
        match self.kind() {
            Kind::Service | Kind::ReplicationController => Selector::from_labels(self.at("spec.selector")),
            _ => Selector::from_spec(self.at("spec.selector")),
        }
    }

    /// Whether this live object is `pod` or controls it, through a ReplicaSet if it is a Deployment.
    pub fn has_pod(&self, pod: &Self) -> bool {
        match self.kind() {
            Kind::Pod => pod.uid() == self.uid(),
            Kind::Deployment => {
                let replica_set = format!("{}-{}", self.name(), pod.label("pod-template-hash").unwrap_or_default());
                pod.namespace() == self.namespace()
                    && pod.controller().is_some_and(|owner| owner.text("name") == replica_set)
            }
            _ => pod.is_owned_by(self.uid()),
        }
    }

    /// For a StatefulSet, the ordinal of the pod whose PVC is named `pvc`.
    pub fn pvc_ordinal(&self, pvc: &str) -> Option<i64> {
        self.items("spec.volumeClaimTemplates").iter().find_map(|template| {
            let ordinal = pvc.strip_prefix(&format!("{}-{}-", template.text("metadata.name"), self.name()))?;
            ordinal.parse::<u32>().ok().map(i64::from)
        })
    }

    /// Whether it is a StatefulSet whose retention policy for `when` (`whenDeleted` or `whenScaled`) is Delete.
    pub fn deletes_pvcs(&self, when: &str) -> bool {
        self.kind() == Kind::StatefulSet && self.at("spec.persistentVolumeClaimRetentionPolicy")[when] == "Delete"
    }

    /// Whether this is the CRD of `instance`'s kind.
    pub fn defines(&self, instance: &Self) -> bool {
        self.kind() == Kind::CustomResourceDefinition
            && (self.text("spec.group"), self.text("spec.names.kind")) == (instance.group(), instance.kind_name())
    }

    /// The decoded value of a Secret's key.
    pub fn secret_value(&self, key: &str) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.at("data")[key].as_str()?).ok()
    }

    /// Each key of a Secret whose value is text, with that text. Any other object has none.
    pub fn secret_texts(&self) -> impl Iterator<Item = (&str, String)> {
        let entries = |field| self.at(field).as_object().filter(|_| self.kind() == Kind::Secret).into_iter().flatten();
        let plain = entries("stringData").filter_map(|(key, text)| Some((key.as_str(), text.as_str()?.to_owned())));
        let decoded = |key| String::from_utf8(self.secret_value(key)?).ok();
        entries("data").filter_map(move |(key, _)| Some((key.as_str(), decoded(key)?))).chain(plain)
    }

    /// The object without what the server keeps up by itself.
    #[must_use]
    pub fn essence(&self) -> Self {
        let mut object = self.clone();
        object.remove(&["status"]);
        for field in ["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"] {
            object.remove(&["metadata", field]);
        }
        object.remove(&["metadata", "annotations", keys::LAST_APPLIED]);
        object
    }

    pub fn edit(&mut self) -> &mut Value {
        let body = Arc::make_mut(&mut self.body);
        body.identity.take();
        &mut body.json
    }

    /// Sets a field, replacing whatever on the way is not a mapping.
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        let slot = path.iter().fold(self.edit(), |parent, key| {
            if !parent.is_object() {
                *parent = Value::Object(Map::new());
            }
            &mut parent[*key]
        });
        *slot = value.into();
    }

    pub fn remove(&mut self, path: &[&str]) -> Option<Value> {
        let (last, parents) = path.split_last()?;
        // Look first: editing copies a shared body.
        path.iter().try_fold(self.json(), |value, key| value.get(key))?;
        parents.iter().try_fold(self.edit(), |value, key| value.get_mut(key))?.as_object_mut()?.remove(*last)
    }

    pub fn set_label(&mut self, key: &str, value: &str) {
        self.set(&["metadata", "labels", key], value);
    }

    pub fn set_annotation(&mut self, key: &str, value: &str) {
        self.set(&["metadata", "annotations", key], value);
    }
}
