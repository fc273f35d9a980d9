//! A version with its secret values hidden, for showing.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::ReleaseVersion;
use crate::manifest::{self, Fields, HIDDEN, Kind, Mask, Object, is_password_key, without_objects, yaml};
use crate::plan::values;
use crate::report::Location;

const SECRET_WORDS: [&str; 5] = ["pass", "secret", "token", "key", "credential"];
/// Where a record lists the values that SOPS decrypted: a key of Helm's JSON, or a hidden file of a stored plan.
const ENCRYPTED: &str = ".encrypted-values";

impl crate::plan::file::StoredPlan {
    pub fn note_encrypted(&mut self, paths: &[Vec<String>]) {
        self.files.extend((!paths.is_empty()).then(|| (ENCRYPTED.to_owned(), json!(paths).to_string())));
    }
}

impl ReleaseVersion {
    /// For a version that Helm rendered.
    pub fn note_encrypted(&mut self, paths: &[Vec<String>]) {
        if let Some(fields) = Arc::make_mut(&mut self.helm_fields).as_object_mut().filter(|_| !paths.is_empty()) {
            fields.insert(ENCRYPTED.to_owned(), json!(paths));
        }
    }

    /// The keys of the values that came from an encrypted file.
    pub fn encrypted_paths(&self) -> Vec<Vec<String>> {
        let noted = match &self.spec.plan {
            Some(plan) => plan.files.get(ENCRYPTED).and_then(|text| serde_json::from_str(text).ok()),
            None => self.helm_fields.get(ENCRYPTED).and_then(|paths| serde_json::from_value(paths.clone()).ok()),
        };
        noted.unwrap_or_default()
    }

    pub fn masked_notes(&self) -> String {
        if self.status.notes.is_empty() {
            String::new()
        } else {
            self.mask(&self.secrets()).applied(&self.status.notes)
        }
    }

    /// Helm's description of a failure can quote a whole Secret, with values that this version does not have.
    pub fn masked_details(&self) -> String {
        let details = &self.status.details;
        if details.contains(':') {
            self.mask(&self.secrets()).applied(without_objects(details))
        } else {
            details.clone()
        }
    }

    /// Hides the data of its Secrets wherever that appears, and values that are named like secrets.
    /// Templates may hold anything, so the chart's and the plan's files are only named.
    pub fn masked(&self) -> Self {
        let (mut version, secrets) = (self.clone(), self.secrets());
        let mask = self.mask(&secrets);
        let whole: HashSet<_> = secrets.iter().flat_map(Object::secret_texts).map(|(_, value)| value).collect();
        mask.apply(&mut version.status.notes);
        version.status.details = self.masked_details();
        let spec = Arc::make_mut(&mut version.spec);
        spec.manifest = masked_manifest(&spec.manifest, &mask);
        spec.hooks.iter_mut().for_each(|hook| hook.manifest = masked_manifest(&hook.manifest, &mask));
        spec.values.iter_mut().for_each(|(name, value)| mask_value(name, value, &mask, &whole));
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

    /// A password among the values may be in no Secret of this version.
    fn mask(&self, secrets: &[Object]) -> Mask {
        let (mut mask, mut values) = (Mask::of_all(secrets), Vec::from_iter(&self.spec.values));
        while let Some((name, value)) = values.pop() {
            match value {
                Value::Object(inner) => values.extend(inner),
                Value::String(text) if is_password_key(name) => mask.add_password(text),
                _ => {}
            }
        }
        let paths = self.encrypted_paths();
        mask.add_decrypted(
            paths.iter().filter_map(|path| Some((path.last()?.as_str(), values::at(&self.spec.values, path)?))),
        );
        mask
    }

    fn secrets(&self) -> Vec<Object> {
        let hooks = self.hooks().unwrap_or_default().into_iter().map(|hook| hook.object);
        let objects = self.objects().unwrap_or_default().into_iter().chain(hooks);
        objects.filter(|object| object.kind() == Kind::Secret).collect()
    }
}

fn masked_manifest(text: &str, mask: &Mask) -> String {
    let Ok(mut read) = manifest::read(text, &Location::file("manifest")) else { return HIDDEN.to_owned() };
    for secret in read.objects.iter_mut().filter(|object| object.kind() == Kind::Secret) {
        for field in ["data", "stringData"] {
            let entries = secret.edit().get_mut(field).and_then(Value::as_object_mut);
            entries.into_iter().flatten().for_each(|(_, value)| *value = HIDDEN.into());
        }
    }
    mask.applied(yaml::to_stream(read.objects.iter().map(Object::json)))
}

/// `whole` has every value of the Secrets, since one that is too short for the mask still tells when it stands alone.
fn mask_value(name: &str, value: &mut Value, mask: &Mask, whole: &HashSet<String>) {
    let is_named_secret = SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word));
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| mask_value(name, value, mask, whole)),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_value(name, item, mask, whole)),
        Value::String(text) if is_named_secret || whole.contains(text) => *value = HIDDEN.into(),
        Value::String(text) => mask.apply(text),
        Value::Number(number) if is_named_secret || whole.contains(&number.to_string()) => *value = HIDDEN.into(),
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
