//! The pods that there are or will be, by label: pods themselves, and whatever has a template for them.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::manifest::{Fields, Kind, Object, Selector};

/// Controllers put these on pods, so no template has them.
const ADDED_LABELS: [&str; 8] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "controller-revision-hash",
    "pod-template-hash",
    "rollouts-pod-template-hash",
    "job-name",
    "batch.kubernetes.io/job-name",
    "controller-uid",
];

#[derive(Default)]
pub struct Pods<'a> {
    by_namespace: HashMap<&'a str, Vec<&'a Object>>,
    by_label: HashMap<[&'a str; 3], Vec<&'a Object>>,
    /// The namespaces in which there may be others.
    unknown: HashSet<&'a str>,
}

pub fn labels_of(source: &Object) -> &Value {
    source.pod_template().map_or(&Value::Null, |template| template.at("metadata.labels"))
}

/// The entries of a map of labels.
pub(super) fn pairs(labels: &Value) -> impl Iterator<Item = (&str, &str)> {
    labels.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default()))
}

/// Whether the pods of `source` have the label, or will be given it.
pub(super) fn has_label(source: &Object, key: &str, value: &str) -> bool {
    match labels_of(source).get(key) {
        Some(found) => found.as_str().unwrap_or_default() == value,
        None if key == ADDED_LABELS[0] => {
            source.kind() != Kind::Pod && value.rsplit_once('-').is_some_and(|(set, _)| set == source.name())
        }
        None => source.kind() != Kind::Pod && ADDED_LABELS.contains(&key),
    }
}

impl<'a> Pods<'a> {
    pub fn of(objects: impl IntoIterator<Item = &'a Object>, unknown: impl IntoIterator<Item = &'a str>) -> Self {
        let has_ended = |object: &Object| crate::health::has_succeeded(object).is_some();
        let mut pods = Self { unknown: unknown.into_iter().collect(), ..Self::default() };
        for source in objects.into_iter().filter(|object| object.pod_template().is_some() && !has_ended(object)) {
            let namespace = source.namespace().unwrap_or_default();
            pods.by_namespace.entry(namespace).or_default().push(source);
            for (key, value) in pairs(labels_of(source)) {
                pods.by_label.entry([namespace, key, value]).or_default().push(source);
            }
        }
        pods
    }

    pub(super) fn is_known(&self, namespace: &str) -> bool {
        !self.unknown.contains(namespace)
    }

    pub(super) fn all_in(&self, namespace: &str) -> &[&'a Object] {
        self.by_namespace.get(namespace).map_or(&[], Vec::as_slice)
    }

    /// Those that have the rarest of the labels, among which are all that have every one.
    fn candidates<'s>(&'s self, namespace: &'s str, labels: &'s Value) -> &'s [&'s Object] {
        let by_label: &'s HashMap<[&'s str; 3], Vec<&'s Object>> = &self.by_label;
        let written = pairs(labels).filter(|(key, _)| !ADDED_LABELS.contains(key));
        let holders = written.map(|(key, value)| by_label.get(&[namespace, key, value]).map_or(&[][..], Vec::as_slice));
        holders.min_by_key(|holders| holders.len()).unwrap_or(self.all_in(namespace))
    }

    pub fn selected_by<'s>(&'s self, service: &'s Object) -> Vec<&'s Object> {
        let selector = service.at("spec.selector");
        let candidates = self.candidates(service.namespace().unwrap_or_default(), selector).iter().copied();
        candidates.filter(|source| pairs(selector).all(|(key, value)| has_label(source, key, value))).collect()
    }

    /// By the `matchLabels` and `matchExpressions` of the object's selector.
    pub(super) fn matched_by<'s>(&'s self, object: &'s Object) -> Vec<&'s Object> {
        let Some(selector) = Selector::from_spec(object.at("spec.selector")) else { return Vec::new() };
        let candidates =
            self.candidates(object.namespace().unwrap_or_default(), object.at("spec.selector.matchLabels"));
        candidates.iter().copied().filter(|source| selector.matches_labels(labels_of(source))).collect()
    }
}
