//! A version with its secret values hidden, for showing.

use std::sync::Arc;

use serde_json::{Value, json};

use super::ReleaseVersion;
use crate::manifest::{self, Fields, Kind, Object, yaml};
use crate::report::Location;

const MASK: &str = "***";
/// A shorter value is hidden only where it stands alone, as it could be part of any word.
const SHORTEST_WITHIN_TEXT: usize = 6;
const SECRET_WORDS: [&str; 5] = ["pass", "secret", "token", "key", "credential"];

impl ReleaseVersion {
    pub fn masked_notes(&self) -> String {
        if self.status.notes.is_empty() { String::new() } else { hide_within(&self.status.notes, &self.secrets()) }
    }

    /// Hides the data of its Secrets wherever that appears, and values that are named like secrets.
    /// Templates may hold anything, so the chart's and the plan's files are only named.
    pub fn masked(&self) -> Self {
        let (mut version, secrets) = (self.clone(), self.secrets());
        version.status.notes = hide_within(&self.status.notes, &secrets);
        let spec = Arc::make_mut(&mut version.spec);
        spec.manifest = masked_manifest(&spec.manifest, &secrets);
        spec.hooks.iter_mut().for_each(|hook| hook.manifest = masked_manifest(&hook.manifest, &secrets));
        spec.values.iter_mut().for_each(|(name, value)| mask_value(name, value, &secrets));
        spec.plan
            .iter_mut()
            .flat_map(|plan| plan.files.values_mut())
            .for_each(|text| *text = format!("({} bytes)", text.len()));
        if let Some(chart) = &mut spec.source.chart {
            let names = |list| chart.items(list).iter().map(|file| json!({"name": file["name"]})).collect::<Vec<_>>();
            *chart = Arc::new(
                json!({"metadata": chart["metadata"], "templates": names("templates"), "files": names("files")}),
            );
        }
        version
    }

    fn secrets(&self) -> Vec<String> {
        let hooks = self.hooks().unwrap_or_default().into_iter().map(|hook| hook.object);
        let objects = self.objects().unwrap_or_default().into_iter().chain(hooks);
        objects.flat_map(|object| object.secret_values()).filter_map(|value| String::from_utf8(value).ok()).collect()
    }
}

fn hide_within(text: &str, secrets: &[String]) -> String {
    let long = secrets.iter().map(|secret| secret.trim()).filter(|secret| secret.len() >= SHORTEST_WITHIN_TEXT);
    long.fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
}

fn masked_manifest(text: &str, secrets: &[String]) -> String {
    let Ok(mut read) = manifest::read(text, &Location::file("manifest")) else { return MASK.to_owned() };
    for secret in read.objects.iter_mut().filter(|object| object.kind() == Kind::Secret) {
        for field in ["data", "stringData"] {
            let entries = secret.edit().get_mut(field).and_then(Value::as_object_mut);
            entries.into_iter().flatten().for_each(|(_, value)| *value = MASK.into());
        }
    }
    hide_within(&yaml::to_stream(read.objects.iter().map(Object::json)), secrets)
}

fn mask_value(name: &str, value: &mut Value, secrets: &[String]) {
    let is_named_secret = SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word));
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| mask_value(name, value, secrets)),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_value(name, item, secrets)),
        Value::String(text) if is_named_secret || secrets.contains(text) => *value = MASK.into(),
        Value::String(text) => *text = hide_within(text, secrets),
        Value::Number(number) if is_named_secret || secrets.contains(&number.to_string()) => *value = MASK.into(),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Bundle;

    #[test]
    fn a_secret_is_hidden_in_the_manifest_the_values_and_the_notes() {
        let mut bundle =
            Bundle::fixture("{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: aHVudGVyMjI=}}");
        bundle.values =
            json!({"db": {"login": "hunter22", "apiToken": "abc", "size": 3}}).as_object().cloned().unwrap();
        bundle.notes = "Log in with hunter22.".into();
        let masked = ReleaseVersion::draft(&bundle).masked();
        assert_eq!(masked.status.notes, "Log in with ***.");
        assert_eq!(masked.spec.values["db"], json!({"login": "***", "apiToken": "***", "size": 3}));
        assert!(masked.spec.manifest.contains("a: \"***\""));
    }
}
