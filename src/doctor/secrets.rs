//! What to hide when the fields of objects are shown.

use serde_json::Value;

use crate::manifest::{Fields, Mask, Object, is_password_key};
use crate::plan::values::Values;

/// The values of the Secrets among the objects, and the variables and `values` that are named like credentials.
pub fn mask_of<'a>(objects: impl Iterator<Item = &'a Object> + Clone, values: &[&Values]) -> Mask {
    let mut mask = Mask::of_all(objects.clone());
    let variables = objects.clone().flat_map(Object::containers).flat_map(|container| container.items("env"));
    let mut named: Vec<_> = variables.map(|variable| (variable.text("name"), &variable["value"])).collect();
    let settings = objects.flat_map(|object| [object.at("data"), object.at("spec")]).filter_map(Value::as_object);
    named.extend(values.iter().copied().chain(settings).flatten().map(|(name, value)| (name.as_str(), value)));
    while let Some((name, value)) = named.pop() {
        match value {
            Value::Object(inner) => named.extend(inner.iter().map(|(name, value)| (name.as_str(), value))),
            Value::Array(items) => named.extend(items.iter().map(|item| (name, item))),
            Value::String(text) if is_credential(name) => mask.add_password(text),
            Value::Number(number) if is_credential(name) => mask.add_password(&number.to_string()),
            _ => {}
        }
    }
    mask
}

/// `existingSecret` and `secretName` only name one.
fn is_credential(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    let endings = ["token", "secret", "apikey", "secretkey", "accesskey", "privatekey"];
    let is_reference = name.starts_with("existing") || name.ends_with("name");
    !is_reference && (is_password_key(&name) || endings.iter().any(|ending| name.ends_with(ending)))
}
