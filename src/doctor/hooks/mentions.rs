//! The names that an object holds in fields whose meaning is not known here.

use serde_json::Value;

use crate::manifest::{Fields, Kind, Object};

/// The kinds of hook that are used by being named.
pub const NAMEABLE: [Kind; 3] = [Kind::Secret, Kind::ConfigMap, Kind::ServiceAccount];

/// An Ingress or an operator's resource may name one in any field, an account in its lists of Secrets, and a
/// program that reads it through the API in its arguments or variables.
pub fn mentions(user: &Object) -> Vec<&str> {
    let mut values = match user.kind() {
        Kind::Other if user.kind_name() == "Ingress" => vec![user.at("spec"), user.at("metadata.annotations")],
        Kind::Other => vec![user.at("spec")],
        Kind::ServiceAccount => vec![user.at("imagePullSecrets"), user.at("secrets")],
        _ => user.containers().flat_map(|container| [&container["args"], &container["env"]]).collect(),
    };
    let mut names = Vec::new();
    while let Some(value) = values.pop() {
        match value {
            Value::Object(fields) => values.extend(fields.values()),
            Value::Array(items) => values.extend(items),
            // `--tls-secret=prod/cert`
            Value::String(text) => names.extend(text.rsplit(['=', '/']).next()),
            _ => {}
        }
    }
    names
}
