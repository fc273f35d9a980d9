//! Tells a chart's generated values from given ones with no second rendering, for a release that has only its record.

use std::collections::HashSet;

use base64::prelude::*;
use serde_json::Value;

use super::ReleaseVersion;
use crate::manifest::{Fields, Object};

/// A shorter run of letters and digits may be anyone's.
const SHORTEST: usize = 4;

/// The words of a revision's chart, values and names. A record lacks subcharts, so what they spell out looks generated.
#[derive(Default)]
pub struct GivenWords(HashSet<String>);

impl GivenWords {
    pub fn of(version: &ReleaseVersion) -> Self {
        let mut given = Self::default();
        given.add(&Value::from_iter([&*version.id.name, &version.id.namespace]));
        given.add(&Value::Object(version.spec.values.clone()));
        for source in version.chart_files().map(|(_, text)| Value::from(text)).chain(version.chart_values().cloned()) {
            given.add(&source);
        }
        given
    }

    fn add(&mut self, value: &Value) {
        match value {
            Value::Object(fields) => {
                for (key, inner) in fields {
                    self.0.extend(words(key).map(str::to_owned));
                    self.add(inner);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            other => self.0.extend(words(&other.unquoted()).map(str::to_owned)),
        }
    }

    /// Whether they account for every value of the Secret. A certificate can be issued again.
    pub fn spell(&self, secret: &Object) -> bool {
        let is_given = |text: &str| words(text).all(|word| self.0.contains(word));
        let keys = secret.at("data").as_object().into_iter().flat_map(|data| data.keys());
        let values: Vec<_> = keys.filter_map(|key| secret.secret_value(key)).collect();
        let has_certificate = values.iter().any(|value| value.starts_with(b"-----BEGIN CERTIFICATE"));
        values.iter().all(|value| {
            has_certificate && value.starts_with(b"-----BEGIN ")
                || std::str::from_utf8(value).is_ok_and(is_given)
                || is_given(&BASE64_STANDARD.encode(value))
        })
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() >= SHORTEST)
}
