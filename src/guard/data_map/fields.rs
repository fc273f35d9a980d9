//! The fields of custom resources that a CRD's schema has a place for. The server drops all others.

use serde_json::Value;

use crate::manifest::{Fields, Object};

const KEEPS_ALL: &str = "x-kubernetes-preserve-unknown-fields";

/// That of the named version, or else of the one that objects are stored in.
fn version_of<'c>(crd: &'c Object, name: &str) -> &'c Value {
    let versions = crd.items("spec.versions");
    let named = versions.iter().find(|version| version.text("name") == name);
    named.or(versions.iter().find(|version| version.flag("storage"))).unwrap_or(&Value::Null)
}

/// Whether the `new` CRD lacks a place that the `old` one has.
pub fn narrows(old: &Object, new: &Object) -> bool {
    let schema = |crd: &'_ Object, name: &str| version_of(crd, name).at("schema.openAPIV3Schema").clone();
    old.items("spec.versions")
        .iter()
        .any(|it| is_narrower(&schema(old, it.text("name")), &schema(new, it.text("name"))))
}

fn is_narrower(old: &Value, new: &Value) -> bool {
    let mut properties = old["properties"].as_object().into_iter().flatten();
    let lacks = |(name, old): (&String, &Value)| match new["properties"].get(name) {
        Some(new) => is_narrower(old, new),
        None => true,
    };
    let lacks_inner =
        |field: &str| old.get(field).is_some() && (new.get(field).is_none() || is_narrower(&old[field], &new[field]));
    old[KEEPS_ALL] == true && old != new
        || properties.any(lacks)
        || lacks_inner("items")
        || lacks_inner("additionalProperties")
}

/// The paths in `instance` that the `new` CRD has no place for.
pub fn dropped_fields(instance: &Object, old: &Object, new: &Object) -> Vec<String> {
    let name = instance.api_version().rsplit('/').next().unwrap_or_default();
    let (mut stored, mut found) = (instance.clone(), Vec::new());
    // A controller writes its status again.
    if version_of(old, name).at("subresources.status").is_object() {
        stored.remove(&["status"]);
    }
    let schemas = [old, new].map(|crd| version_of(crd, name).at("schema.openAPIV3Schema"));
    add_dropped(stored.json(), schemas, "", &mut found);
    found
}

fn add_dropped(value: &Value, [old, new]: [&Value; 2], path: &str, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            let is_resource = path.is_empty() || new["x-kubernetes-embedded-resource"] == true;
            for (name, field) in fields {
                if is_resource && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) {
                    continue;
                }
                let [earlier, place] =
                    [old, new].map(|it| it["properties"].get(name).or(it.get("additionalProperties")));
                let (earlier, path) = (earlier.unwrap_or(&Value::Null), format!("{path}.{name}"));
                match place {
                    Some(Value::Bool(true)) => {}
                    Some(place) => add_dropped(field, [earlier, place], &path, found),
                    // No one has set a field that only has its default.
                    None if new[KEEPS_ALL] == true || earlier["default"] == *field => {}
                    None => found.push(path),
                }
            }
        }
        Value::Array(items) if new["items"].is_object() => {
            for item in items {
                add_dropped(item, [&old["items"], &new["items"]], &format!("{path}[]"), found);
            }
        }
        _ => {}
    }
}
