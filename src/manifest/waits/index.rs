//! Finds objects by name and by label, without scanning them all.

use foldhash::HashMap;
use serde_json::Value;

use crate::manifest::{Fields, Kind, Object, ObjectId, Resources, Selector};

#[derive(Debug)]
pub struct Index<'a> {
    pub resources: Resources,
    by_id: HashMap<ObjectId, &'a Object>,
    by_labels: Labelled<'a>,
    by_pod_labels: Labelled<'a>,
}

impl<'a> Index<'a> {
    /// Of several objects with one identity, the first counts.
    pub fn of(objects: &[&'a Object]) -> Self {
        let (by_id, by_labels, by_pod_labels) = Default::default();
        let mut index = Self { resources: Resources::of(objects), by_id, by_labels, by_pod_labels };
        for object in objects {
            index.by_id.entry(object.id()).or_insert(object);
            index.by_labels.add(object.kind_name(), object, object.at("metadata.labels"));
            if let Some(template) = object.pod_template().filter(|_| object.kind() != Kind::CronJob) {
                index.by_pod_labels.add("Pod", object, template.at("metadata.labels"));
            }
        }
        index
    }

    pub fn get(&self, id: &ObjectId) -> Option<&'a Object> {
        self.by_id.get(id).copied()
    }

    /// The objects of a kind that match. For `Pod`, the objects whose pods do.
    pub fn select(&self, kind: &str, namespace: &str, selector: &Selector) -> Vec<&'a Object> {
        if kind == "Pod" { &self.by_pod_labels } else { &self.by_labels }.select(kind, namespace, selector)
    }

    /// The Pod of this name, or the StatefulSet that it would belong to.
    pub fn pod_owner(&self, namespace: &str, pod: &str) -> Option<&'a Object> {
        self.get(&Kind::Pod.named(namespace, pod)).or_else(|| {
            let (name, _) = pod.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok())?;
            self.get(&Kind::StatefulSet.named(namespace, name))
        })
    }
}

/// Keyed by kind, namespace and `key=value`. The empty label lists every object.
#[derive(Debug, Default)]
struct Labelled<'a>(HashMap<[String; 3], Vec<(&'a Object, &'a Value)>>);

impl<'a> Labelled<'a> {
    fn add(&mut self, kind: &str, object: &'a Object, labels: &'a Value) {
        let pairs = labels.as_object().into_iter().flatten();
        let pairs = pairs.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()));
        for label in pairs.chain([String::new()]) {
            let key = [kind.to_owned(), object.namespace().unwrap_or_default().to_owned(), label];
            self.0.entry(key).or_default().push((object, labels));
        }
    }

    /// Looks only among the holders of the selector's rarest label.
    fn select(&self, kind: &str, namespace: &str, selector: &Selector) -> Vec<&'a Object> {
        let written = selector.to_string();
        let equalities = written.split(',').filter(|clause| clause.contains('=') && !clause.contains('!'));
        let holders = |label| self.0.get(&[kind, namespace, label].map(str::to_owned)).map_or(&[][..], Vec::as_slice);
        let rarest = equalities.chain([""]).map(holders).min_by_key(|holders| holders.len()).unwrap_or_default();
        rarest.iter().filter(|(_, labels)| selector.matches_labels(labels)).map(|(object, _)| *object).collect()
    }
}
