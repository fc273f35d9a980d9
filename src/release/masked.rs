//! The secrets of a revision: what its record notes of them, and the revision as it may be shown.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{History, ReleaseVersion};
use crate::manifest::{self, Fields, HIDDEN, Object, SecretField, Secrets, without_objects, yaml};
use crate::plan::Provenance;
use crate::plan::file::{PlanFile, StoredPlan};
use crate::plan::values::{self, Reading, Values};
use crate::report::Location;

/// Where a record lists the values that SOPS decrypted: a key of Helm's JSON, or a hidden file of a stored plan.
const ENCRYPTED: &str = ".encrypted-values";
/// An old pod may still have the password of one of this many revisions.
const RECENT: usize = 3;

/// The keys of those among the values that came from SOPS.
fn encrypted_among(values: &Values, secrets: &Secrets) -> Option<Value> {
    let mut paths = Vec::new();
    for (path, value) in values::leaves(values).into_iter().filter(|_| secrets.has_decrypted()) {
        if path.last().is_some_and(|key| secrets.altered(key, value).is_some()) {
            paths.push(path);
        }
    }
    (!paths.is_empty()).then(|| json!(paths))
}

/// Where the decrypted values went, for the revisions from which Helm has dropped that note. A journal stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encrypted {
    values: Vec<Vec<String>>,
    fields: Vec<SecretField>,
    /// The first revision that has been recorded without decrypted values since.
    until: Option<u32>,
}

impl Encrypted {
    pub(super) fn after(earlier: Option<&Self>, version: &ReleaseVersion) -> Option<Self> {
        let values = version.encrypted_paths();
        if values.is_empty() {
            return earlier.map(|it| Self { until: it.until.or(Some(version.revision())), ..it.clone() });
        }
        let fields = version.spec.provenance.secret_fields.iter();
        let fields = fields.map(|field| SecretField { pieces: Default::default(), ..field.clone() });
        let (known_values, known_fields) = earlier.map(|it| (it.values.clone(), it.fields.clone())).unwrap_or_default();
        Some(Self {
            values: known_values.into_iter().chain(values).unique().collect(),
            fields: known_fields.into_iter().chain(fields).unique().collect(),
            until: None,
        })
    }

    pub(super) fn tell_of(&self, version: &ReleaseVersion) {
        if version.encrypted_paths().is_empty() && self.until.is_none_or(|until| version.revision() < until) {
            version.tell_values_at(&self.values);
            version.secrets.add_fields(&self.fields, []);
        }
    }
}

impl StoredPlan {
    /// The plan's own values, and `given` over them. A plan that does not open is reported by whatever runs it.
    pub fn values_with(&self, given: &Values) -> Values {
        let mut all = PlanFile::open(self, &self.path).map(|plan| plan.defaults(Reading::Helm)).unwrap_or_default();
        values::merge(&mut all, given.clone());
        all
    }

    pub fn note_encrypted(&mut self, values: &Values, secrets: &Secrets) {
        if let Some(paths) = encrypted_among(values, secrets) {
            self.files.insert(ENCRYPTED.to_owned(), paths.to_string());
        }
    }
}

impl History {
    /// Tells the command's secrets of all that the release's pods may print.
    pub fn tell_secrets(&self) {
        for record in self.records.iter().rev().take(RECENT).chain(self.deployed()) {
            if let Ok(version) = record.open() {
                version.tell_secrets();
            }
        }
    }
}

impl ReleaseVersion {
    /// For a version that Helm rendered.
    pub fn note_encrypted(&mut self, secrets: &Secrets) {
        let paths = encrypted_among(&self.spec.values, secrets);
        if let Some((fields, paths)) = Arc::make_mut(&mut self.helm_fields).as_object_mut().zip(paths) {
            fields.insert(ENCRYPTED.to_owned(), paths);
        }
    }

    /// The keys of the values that came from an encrypted file.
    pub fn encrypted_paths(&self) -> Vec<Vec<String>> {
        let noted = match self.spec.own_plan() {
            Some(plan) => plan.files.get(ENCRYPTED).and_then(|text| serde_json::from_str(text).ok()),
            None => self.helm_fields.get(ENCRYPTED).and_then(|paths| serde_json::from_value(paths.clone()).ok()),
        };
        noted.unwrap_or_default()
    }

    /// Joins the command's `secrets`, and tells them what the record notes. Every record that is opened does.
    #[must_use]
    pub fn sharing(mut self, secrets: &Secrets) -> Self {
        self.secrets = secrets.clone();
        for name in [&self.id.name, &self.id.namespace, &self.spec.source.identity.name] {
            secrets.add_name(name);
        }
        self.tell_values_at(&self.encrypted_paths());
        if !self.spec.provenance.secret_fields.is_empty() {
            let objects = self.manifests();
            secrets.add_objects(&objects);
            secrets.add_fields(&self.spec.provenance.secret_fields, &objects);
        }
        self
    }

    /// Its values under keys that are encrypted, in this revision or in one that it is compared with.
    pub fn tell_values_at(&self, paths: &[Vec<String>]) {
        if paths.is_empty() {
            return;
        }
        let given = &self.spec.values;
        let all = self.spec.own_plan().map_or_else(|| given.clone(), |plan| plan.values_with(given));
        for path in paths {
            if let Some((key, value)) = path.last().zip(values::at(&all, path)) {
                self.secrets.add_decrypted(key, value);
            }
        }
    }

    /// Also those that take a reading of the manifest to find.
    pub fn tell_secrets(&self) {
        self.secrets.add_objects(&self.manifests());
        self.secrets.add_values(&self.spec.values);
    }

    /// A manifest that cannot be read is not shown either.
    fn manifests(&self) -> Vec<Object> {
        let hooks = self.hooks().unwrap_or_default().into_iter().map(|hook| hook.object);
        self.objects().unwrap_or_default().into_iter().chain(hooks).collect()
    }

    pub fn masked_notes(&self) -> String {
        if !self.status.notes.is_empty() {
            self.tell_secrets();
        }
        self.secrets.hide(&self.status.notes)
    }

    /// Helm's description of a failure can quote a whole Secret, with values that this version does not have.
    pub fn masked_details(&self) -> String {
        let Some((own, cause)) = self.status.details.split_once(':') else { return self.status.details.clone() };
        self.tell_secrets();
        format!("{own}:{}", self.secrets.hide(&without_objects(cause)))
    }

    /// Templates may hold anything, so the chart's and the plan's files are only named.
    pub fn masked(&self) -> Self {
        self.tell_secrets();
        let (mut version, secrets) = (self.clone(), &self.secrets);
        version.status.notes = secrets.hide(&self.status.notes);
        version.status.details = self.masked_details();
        let spec = Arc::make_mut(&mut version.spec);
        for manifest in spec.hooks.iter_mut().map(|hook| &mut hook.manifest).chain([&mut spec.manifest]) {
            *manifest = masked_manifest(manifest, secrets);
        }
        spec.values = secrets.shown_values(&spec.values);
        spec.provenance = Provenance::default();
        for text in spec.plan.iter_mut().flat_map(|plan| plan.files.values_mut()) {
            *text = format!("({} bytes)", text.len());
        }
        if let Some(chart) = &mut spec.source.chart {
            let names = |list| chart.items(list).iter().map(|file| json!({"name": file["name"]})).collect::<Vec<_>>();
            *chart = Arc::new(
                json!({"metadata": chart["metadata"], "templates": names("templates"), "files": names("files")}),
            );
        }
        version
    }
}

fn masked_manifest(text: &str, secrets: &Secrets) -> String {
    let Ok(read) = manifest::read(text, &Location::file("manifest")) else { return HIDDEN.to_owned() };
    let objects: Vec<_> = read.objects.iter().map(|object| secrets.shown(object)).collect();
    yaml::to_stream(objects.iter().map(Object::json))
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
