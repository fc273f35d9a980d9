//! Working with an object's fields around an apply. Pure.

use base64::alphabet;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::*;
use serde_json::{Map, Value};

use super::{Fields, Kind, Object, keys};
use crate::report::{Failure, Result};

/// Maps whose values are the user's own, where `null` means an empty string.
const FREE_MAPS: [&str; 6] = ["data", "stringData", "labels", "annotations", "matchLabels", "nodeSelector"];

/// The manifest as the server should get it.
pub fn sendable(manifest: &Object) -> Result<Object> {
    let mut object = manifest.clone();
    for field in ["resourceVersion", "uid", "managedFields", "creationTimestamp", "generation", "selfLink"] {
        object.remove(&["metadata", field]);
    }
    if object.kind() == Kind::CustomResourceDefinition {
        // A schema's `default: null` means something, so only the top is tidied.
        object.remove(&["status"]);
    } else if object.is_custom() {
        // Within a custom resource a null may be a value. Where the schema refuses one, it is dropped then.
        object.edit().as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        object.edit().get_mut("metadata").into_iter().for_each(drop_nulls);
    } else {
        drop_nulls(object.edit());
    }
    if let Some(weight) =
        object.at("metadata.annotations").get(keys::HELM_HOOK_WEIGHT).filter(|weight| !weight.is_string())
    {
        object.set_annotation(keys::HELM_HOOK_WEIGHT, &weight.to_string());
    }
    match object.kind() {
        Kind::Secret => encode_string_data(&mut object)?,
        // The aggregation controller owns the rules.
        Kind::ClusterRole if object.at("aggregationRule").is_object() => _ = object.remove(&["rules"]),
        _ => {}
    }
    Ok(object)
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            for (name, value) in fields {
                match value.as_object_mut().filter(|_| FREE_MAPS.contains(&name.as_str())) {
                    Some(entries) => {
                        entries.values_mut().filter(|entry| entry.is_null()).for_each(|entry| *entry = "".into())
                    }
                    None => drop_nulls(value),
                }
            }
        }
        _ => {}
    }
}

/// Removes the null fields whose paths, written as in `spec.items[0].size`, are `is_meant`.
pub fn drop_nulls_at(value: &mut Value, path: &str, is_meant: &dyn Fn(&str) -> bool) {
    let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match value {
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .for_each(|(index, item)| drop_nulls_at(item, &format!("{path}[{index}]"), is_meant)),
        Value::Object(fields) => {
            fields.retain(|name, value| !value.is_null() || !is_meant(&below(name)));
            fields.iter_mut().for_each(|(name, value)| drop_nulls_at(value, &below(name), is_meant));
        }
        _ => {}
    }
}

/// The server never records who owns a `stringData` key, so one that is dropped later would stay.
fn encode_string_data(secret: &mut Object) -> Result<()> {
    let entries = |field| secret.at(field).as_object().cloned().unwrap_or_default();
    let refuse = |subject: String, what: &str| {
        let place = secret.origin.as_ref().map(|origin| format!("{origin}: ")).unwrap_or_default();
        Failure::usage(format!("{place}{subject} of {} is not {what}", secret.id().short()))
    };
    let fault = |key: &str, what: &str| refuse(format!("the key `{key}`"), what);
    if let Some(field) =
        ["data", "stringData"].into_iter().find(|field| !secret.at(field).is_null() && !secret.at(field).is_object())
    {
        return Err(refuse(format!("`{field}`"), "a mapping")
            .hint("write each entry as `key: value`, with a space after the colon"));
    }
    if let Some((key, _)) = entries("data").iter().chain(&entries("stringData")).find(|(_, value)| !value.is_string()) {
        return Err(fault(key, "text").hint("put quotes around its value"));
    }
    // Like Go's, which skips line ends and minds no stray bits.
    let lenient =
        GeneralPurpose::new(&alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));
    let is_encoded =
        |value: &Value| lenient.decode(value.as_str().unwrap_or_default().replace(['\r', '\n'], "")).is_ok();
    if let Some((key, _)) = entries("data").iter().find(|(_, value)| !is_encoded(value)) {
        return Err(fault(key, "base64").hint("encode it, or put it under `stringData`"));
    }
    for (key, value) in entries("stringData") {
        secret.set(&["data", &key], BASE64_STANDARD.encode(value.as_str().unwrap_or_default()));
    }
    secret.remove(&["stringData"]);
    Ok(())
}

/// The key by which the server would most likely match the items of a list.
fn item_key(item: &Value) -> Option<(&Value, &str)> {
    let key = ["mountPath", "containerPort", "port", "name"].into_iter().find_map(|key| item.get(key))?;
    Some((key, item.filled("protocol").unwrap_or("TCP")))
}

/// Lays `over` on `base` much as an apply would, and removes nothing but the items of a list.
pub fn overlay(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(over)) => {
            let earlier = std::mem::replace(base, Vec::with_capacity(over.len()));
            for (index, item) in over.iter().enumerate() {
                let by_key = item_key(item).map(|key| earlier.iter().find(|other| item_key(other) == Some(key)));
                // The server's defaults stay in an item that is only a part of the live one.
                let twin = by_key.unwrap_or_else(|| earlier.get(index).filter(|other| is_within(item, other)));
                let mut merged = twin.cloned().unwrap_or_default();
                overlay(&mut merged, item);
                base.push(merged);
            }
        }
        (base, over) => *base = over.clone(),
    }
}

/// `live` as the `new` manifest wants it: without what only the `old` one had, and with what others have added.
pub fn three_way(live: &Value, old: &Value, new: &Value) -> Value {
    match (live, new) {
        (Value::Object(fields), Value::Object(wanted)) => {
            let remains = |(name, value): (&String, &Value)| match old.get(name) {
                None => Some((name.clone(), value.clone())),
                Some(old) if FREE_MAPS.contains(&name.as_str()) => {
                    Some((name.clone(), three_way(value, old, &Value::Object(Map::new()))))
                }
                Some(_) => None,
            };
            let unnamed = fields.iter().filter(|(name, _)| !wanted.contains_key(*name)).filter_map(remains);
            unnamed
                .chain(wanted.iter().map(|(name, new)| (name.clone(), three_way(&live[name], &old[name], new))))
                .collect::<Map<_, _>>()
                .into()
        }
        (Value::Array(items), Value::Array(wanted)) => {
            let twin = |list: &'_ Value, item: &Value| {
                let key = item_key(item)?;
                list.as_array()?.iter().find(|other| item_key(other) == Some(key)).cloned()
            };
            let merged = wanted.iter().enumerate().map(|(index, item)| match twin(live, item) {
                Some(now) => three_way(&now, &twin(old, item).unwrap_or_default(), item),
                // The server's defaults stay in an item that has not changed.
                None => items
                    .get(index)
                    .filter(|now| is_within(item, now) && old.get(index).is_none_or(|old| old == item))
                    .unwrap_or(item)
                    .clone(),
            });
            let is_anothers =
                |item: &&Value| item_key(item).is_some() && twin(old, item).is_none() && twin(new, item).is_none();
            merged.chain(items.iter().filter(is_anothers).cloned()).collect()
        }
        _ => new.clone(),
    }
}

/// The merge patch that turns the `old` manifest into the `new` one.
pub fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let kept = new.iter().map(|(key, value)| (key.clone(), merge_patch(old.get(key).unwrap_or(&Value::Null), value)));
    removed.chain(kept).collect::<Map<_, _>>().into()
}

/// Whether `whole` has everything that `part` has.
pub fn is_within(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), _) => part.iter().all(|(key, value)| is_within(value, &whole[key])),
        (Value::Array(part), Value::Array(whole)) => {
            part.len() == whole.len() && part.iter().zip(whole).all(|(a, b)| is_within(a, b))
        }
        _ => part == whole,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::fixture;

    #[test]
    fn null_fields_go_and_null_map_values_become_empty() {
        let sent =
            sendable(&fixture("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: ~}, data: {a: ~}}"))
                .unwrap();
        assert_eq!((sent.at("data"), sent.at("metadata").get("labels")), (&json!({"a": ""}), None));
        let custom =
            sendable(&fixture("{apiVersion: a.io/v1, kind: B, metadata: {name: a}, spec: {data: {a: ~}}}")).unwrap();
        assert_eq!(custom.at("spec"), &json!({"data": {"a": null}}));
    }

    #[test]
    fn string_data_is_sent_as_data_and_a_bad_value_is_not_echoed() {
        let secret = |data| {
            sendable(&fixture(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, stringData: {data}}}")))
        };
        assert_eq!(secret("{a: b}").unwrap().json().get("data"), Some(&json!({"a": "Yg=="})));
        assert_eq!(secret("{pin: 4711}").unwrap_err().message, "test.yaml:1: the key `pin` of secret/a is not text");
    }

    #[test]
    fn a_forecast_keeps_defaults_and_drops_what_the_manifest_dropped() {
        let live = json!({"env": [{"name": "A", "value": "1"}, {"name": "B"}], "ports": [{"port": 80, "protocol": "TCP"}], "x": 1});
        let (old, new) = (
            json!({"env": [{"name": "A"}, {"name": "B"}], "x": 1}),
            json!({"env": [{"name": "A", "value": "2"}], "ports": [{"port": 80}]}),
        );
        assert_eq!(
            three_way(&live, &old, &new),
            json!({"env": [{"name": "A", "value": "2"}], "ports": [{"port": 80, "protocol": "TCP"}]})
        );
    }
}
