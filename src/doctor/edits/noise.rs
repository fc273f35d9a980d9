//! The differences between a manifest and its live object that are nobody's edit.

use serde_json::Value;

use crate::doctor::fields::{Difference, Segment};
use crate::manifest::Object;
use crate::manifest::keys::RESTARTED_AT;
use crate::manifest::managers::is_edited_by_hand;
use crate::manifest::quantity;

/// Maps whose keys are the user's own.
const MAPS: &str = "data binaryData labels annotations selector nodeSelector limits requests";
/// By their parent, the fields that the server never drops. Any other that is gone may be a misplaced field that the
/// server ignored.
const PLAIN: [(&str, &str); 4] = [
    ("", "data binaryData rules subjects"),
    (
        "containers initContainers",
        "args command env envFrom livenessProbe ports readinessProbe startupProbe volumeMounts",
    ),
    ("resources", "limits requests"),
    ("spec", "affinity egress ingress initContainers nodeSelector paused rules tls tolerations volumes"),
];

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub fn is_noise(difference: &Difference<'_>, live: &Object) -> bool {
    let keys = difference.keys();
    let is_marking =
        matches!(keys[..], [.., "metadata", "labels" | "annotations"] | [.., "metadata", "labels" | "annotations", _]);
    match (difference.old, difference.new) {
        _ if matches!(keys[..], ["status" | "apiVersion", ..])
            || keys[..].starts_with(&["metadata"]) && !is_marking =>
        {
            true
        }
        // An injector keeps it up to date.
        _ if keys.last() == Some(&"caBundle") => true,
        // A placeholder that a controller fills, or that the server defaults.
        (Some(old), Some(_)) if is_blank(old) => true,
        (Some(old), Some(new)) => is_same_quantity(&keys, old, new),
        // The server leaves out zero values.
        (Some(old), None) if is_blank(old) || *old == false || *old == 0 => true,
        // An operator's schema may prune anything, and so only `metadata` is sure.
        (Some(_), None) => !(is_plain(difference, &keys) && (is_marking || !live.is_custom())),
        (None, Some(new)) if matches!(keys[..], ["spec", "suspend"]) => *new != true,
        // A count that the manifest leaves out is meant to be set by others.
        (None, Some(_)) if matches!(keys[..], ["spec", "replicas"]) => true,
        // Controllers and people mark objects all the time, and that changes nothing. A pod template's marks do.
        (None, Some(_)) if keys.first() == Some(&"metadata") || is_a_restart(difference, &keys) => true,
        (None, Some(new)) => is_blank(new) || !is_edited_by_hand(live),
        (None, None) => true,
    }
}

/// Whether all that was added is the annotation of `kubectl rollout restart`.
fn is_a_restart(difference: &Difference<'_>, keys: &[&str]) -> bool {
    let is_alone = |marks: &serde_json::Map<_, _>| marks.keys().all(|key| key == RESTARTED_AT);
    match keys.last() {
        Some(&"annotations") => difference.new.and_then(Value::as_object).is_some_and(is_alone),
        key => key == Some(&RESTARTED_AT),
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}

fn is_plain(difference: &Difference<'_>, keys: &[&str]) -> bool {
    let (parent, key) = match keys {
        [.., parent, key] => (*parent, *key),
        [key] => ("", *key),
        [] => return false,
    };
    matches!(difference.path.last(), Some(Segment::Item(..)))
        || is_among(parent, MAPS)
        || parent == "metadata"
        || PLAIN.iter().any(|(parents, fields)| is_among(parent, parents) && is_among(key, fields))
}

/// The server writes `0.5` as `500m`, and `1024Mi` as `1Gi`.
fn is_same_quantity(keys: &[&str], old: &Value, new: &Value) -> bool {
    let is_quantity = keys.iter().any(|key| is_among(key, "limits requests hard capacity sizeLimit averageValue"));
    is_quantity && quantity(old).zip(quantity(new)).is_some_and(|(old, new)| (old - new).abs() <= old.abs() * 1e-9)
}
