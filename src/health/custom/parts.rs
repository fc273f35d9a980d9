//! The status, and the parts within it that report on themselves: a listener, a shard, a member.

use serde_json::Value;

use super::words::Words;
use crate::manifest::{Fields, Object};

/// Deeper than this, a status describes other things than the object.
const DEPTH: usize = 2;

pub struct StatusPart<'a> {
    /// Below `status`, with a dot at its end unless it is empty.
    pub path: String,
    pub fields: &'a Value,
}

impl StatusPart<'_> {
    pub fn is_top(&self) -> bool {
        self.path.is_empty()
    }
}

/// Whether a field tells of the past, of what is wanted, or of another system's copy.
pub fn is_aside(key: &Words) -> bool {
    key.starts_with("last previous prior old desired target initial")
        || key.has("history spec template config")
        || key.is("atprovider conditions")
}

/// Whether the object itself runs on a schedule, and not merely some part of it, such as a database's backups.
pub fn has_schedule(object: &Object) -> bool {
    let is_set = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    ["spec.schedule", "spec.schedule.cron", "spec.cron"].iter().any(|path| is_set(object.at(path)))
}

/// The status itself comes first.
pub fn of(object: &Object) -> Vec<StatusPart<'_>> {
    let mut parts = Vec::new();
    collect(object, object.at("status"), String::new(), 0, &mut parts);
    parts
}

fn collect<'a>(object: &Object, value: &'a Value, path: String, depth: usize, parts: &mut Vec<StatusPart<'a>>) {
    match value {
        _ if depth > DEPTH => {}
        Value::Object(fields) => {
            let path = if path.is_empty() { path } else { path + "." };
            parts.push(StatusPart { path: path.clone(), fields: value });
            let inner = fields.iter().filter(|(_, inner)| inner.is_object() || inner.is_array());
            for (key, inner) in inner.filter(|(key, _)| !is_aside(&Words::of(key))) {
                collect(object, inner, format!("{path}{key}"), depth + 1, parts);
            }
        }
        Value::Array(items) => {
            let has_current = items.iter().any(|item| !is_outdated(object, item));
            let is_left_over = |item: &Value| has_current && is_outdated(object, item) && is_detached(object, item);
            for (index, item) in items.iter().enumerate().filter(|(_, item)| !is_left_over(item)) {
                collect(object, item, format!("{path}[{index}]"), depth + 1, parts);
            }
        }
        _ => {}
    }
}

/// Zero is what Go writes for a field that the controller never sets.
pub fn is_stale(object: &Object, report: &Value) -> bool {
    let observed = &report["observedGeneration"];
    let observed = observed.as_i64().or_else(|| observed.as_str()?.parse().ok());
    observed.is_some_and(|seen| seen != 0 && Some(seen) < object.int("metadata.generation"))
}

fn is_outdated(object: &Object, part: &Value) -> bool {
    part.items("conditions").iter().any(|condition| is_stale(object, condition))
}

/// A route's status keeps the entry of a parent that its spec no longer names.
fn is_detached(object: &Object, part: &Value) -> bool {
    let parent = &part["parentRef"];
    let is_it = |named: &Value| ["name", "sectionName"].iter().all(|key| named[key] == parent[key]);
    parent.is_object() && !object.items("spec.parentRefs").iter().any(is_it)
}
