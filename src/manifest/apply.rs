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
    let is_built_in = !object.group().contains('.') || object.kind() != Kind::Other;
    for field in ["resourceVersion", "uid", "managedFields", "creationTimestamp", "generation", "selfLink"] {
        object.remove(&["metadata", field]);
    }
    if object.kind() == Kind::CustomResourceDefinition {
        // A schema's `default: null` means something, so only the top is tidied.
        object.remove(&["status"]);
    } else {
        drop_nulls(object.edit(), is_built_in, false);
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

fn drop_nulls(value: &mut Value, is_built_in: bool, is_metadata: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| drop_nulls(item, is_built_in, false)),
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            for (name, value) in fields {
                match value
                    .as_object_mut()
                    .filter(|_| (is_built_in || is_metadata) && FREE_MAPS.contains(&name.as_str()))
                {
                    Some(entries) => {
                        entries.values_mut().filter(|entry| entry.is_null()).for_each(|entry| *entry = "".into())
                    }
                    None => drop_nulls(value, is_built_in, name == "metadata"),
                }
            }
        }
        _ => {}
    }
}

/// The server never records who owns a `stringData` key, so one that is dropped later would stay.
fn encode_string_data(secret: &mut Object) -> Result<()> {
    let entries = |field| secret.at(field).as_object().cloned().unwrap_or_default();
    let fault = |key: &str, what: &str| {
        let place = secret.origin.as_ref().map(|origin| format!("{origin}: ")).unwrap_or_default();
        Failure::usage(format!("{place}the key `{key}` of {} is not {what}", secret.id().short()))
    };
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

/// The fields that `manager` owns through `operation` (`Apply` or `Update`).
pub fn owned<'a>(object: &'a Object, manager: &'a str, operation: &'a str) -> impl Iterator<Item = &'a Value> {
    let entries = object.items("metadata.managedFields").iter();
    entries
        .filter(move |entry| is_entry_of(entry, manager) && entry.text("operation") == operation)
        .map(|entry| &entry["fieldsV1"])
}

fn is_entry_of(entry: &Value, manager: &str) -> bool {
    entry.text("manager") == manager && entry.filled("subresource").is_none()
}

/// The managed fields with all of `manager`'s entries made one Apply entry. `None` if they are already.
pub fn merged_managers(live: &Object, manager: &str) -> Option<Value> {
    owned(live, manager, "Update").next()?;
    let (own, mut others): (Vec<_>, Vec<_>) =
        live.items("metadata.managedFields").iter().cloned().partition(|entry| is_entry_of(entry, manager));
    let mut merged = own.into_iter().reduce(|mut merged, entry| {
        overlay(&mut merged, &entry);
        merged
    })?;
    merged["operation"] = "Apply".into();
    others.push(merged);
    Some(others.into())
}

/// The key by which the server would most likely match the items of a list.
fn item_key(item: &Value) -> Option<&Value> {
    ["mountPath", "containerPort", "port", "name"].into_iter().find_map(|key| item.get(key))
}

/// Lays `over` on `base` much as an apply would, for a diff made without the server.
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

/// Removes from `result` what the `old` manifest had and the `new` one has not.
pub fn drop_removed(result: &mut Value, old: &Value, new: &Value) {
    match (result, old) {
        (Value::Object(result), Value::Object(old)) => {
            for (key, old) in old {
                match (result.get_mut(key), new.get(key)) {
                    (Some(inner), Some(new)) => drop_removed(inner, old, new),
                    (Some(inner), None) if FREE_MAPS.contains(&key.as_str()) => drop_removed(inner, old, &Value::Null),
                    (Some(_), None) => _ = result.remove(key),
                    (None, _) => {}
                }
            }
        }
        (Value::Array(result), Value::Array(old)) => {
            for (key, old) in old.iter().filter_map(|old| Some((item_key(old)?, old))) {
                let is_twin = |item: &Value| item_key(item) == Some(key);
                match new.as_array().into_iter().flatten().find(|item| is_twin(item)) {
                    Some(new) => {
                        result.iter_mut().filter(|item| is_twin(item)).for_each(|item| drop_removed(item, old, new))
                    }
                    None => result.retain(|item| !is_twin(item)),
                }
            }
        }
        _ => {}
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
        assert_eq!(custom.at("spec"), &json!({"data": {}}));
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
    fn helm_3s_fields_join_the_apply_entry_and_others_stay() {
        let entry = |manager, operation, field: &str| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:data": {field: {}}}});
        let entries = [entry("helm", "Apply", "f:a"), entry("edit", "Update", "f:c"), entry("helm", "Update", "f:b")];
        let merged = merged_managers(&json!({"metadata": {"managedFields": entries}}).into(), "helm").unwrap();
        let own = json!({"manager": "helm", "operation": "Apply", "fieldsV1": {"f:data": {"f:a": {}, "f:b": {}}}});
        assert_eq!(merged, json!([entries[1], own]));
    }

    #[test]
    fn a_forecast_keeps_defaults_and_drops_what_the_manifest_dropped() {
        let mut live = json!({"env": [{"name": "A", "value": "1"}, {"name": "B"}], "ports": [{"port": 80, "protocol": "TCP"}], "x": 1});
        let (old, new) = (
            json!({"env": [{"name": "A"}, {"name": "B"}], "x": 1}),
            json!({"env": [{"name": "A", "value": "2"}], "ports": [{"port": 80}]}),
        );
        overlay(&mut live, &new);
        drop_removed(&mut live, &old, &new);
        assert_eq!(live, json!({"env": [{"name": "A", "value": "2"}], "ports": [{"port": 80, "protocol": "TCP"}]}));
    }
}
