//! The `waits-for` annotation, for waits that the manifests do not show.

use crate::manifest::waits::{Index, Via, WaitEdge, WaitGoal};
use crate::manifest::{Object, ObjectId, keys};

pub fn detect(object: &Object, index: &Index<'_>) -> Vec<WaitEdge> {
    let targets = object.listed(keys::WAITS_FOR).filter_map(|entry| target(entry, object, index));
    targets.map(|target| WaitEdge::on(target, WaitGoal::Ready, Via::Annotation)).collect()
}

/// The entries of the object's annotation that are not a known `Kind/name`.
pub fn unreadable<'a>(object: &'a Object, index: &Index<'_>) -> Vec<&'a str> {
    object.listed(keys::WAITS_FOR).filter(|entry| target(entry, object, index).is_none()).collect()
}

fn target(entry: &str, object: &Object, index: &Index<'_>) -> Option<ObjectId> {
    let (kind, name) = entry.split_once('/').filter(|(_, name)| !name.is_empty() && !name.contains(['/', ' ']))?;
    Some(index.resources.named(kind)?.id(Some(object.namespace().unwrap_or_default()), name))
}
