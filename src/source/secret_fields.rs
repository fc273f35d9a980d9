//! Notes which fields of a source are made from decrypted values.

use std::sync::Arc;

use super::LoadedSource;
use crate::manifest::{Object, SecretField, Secrets, prose};
use crate::plan::{Provenance, ValueFiles};
use crate::report::abridge;

/// A second rendering, with the decrypted values altered.
pub enum Altered {
    /// None of the source's values is a decrypted one.
    NotNeeded,
    Rendered(Vec<Object>),
    Failed,
}

impl LoadedSource {
    /// Notes where its values and its secret fields came from, for this command and for later ones.
    pub(super) fn note_provenance(&mut self, value_files: ValueFiles, altered: Altered, secrets: &Secrets) {
        let has_failed = matches!(altered, Altered::Failed);
        let mut secret_fields = Vec::new();
        if secrets.has_decrypted() {
            let real = self.bundle.rendered();
            let mut altered = match altered {
                Altered::NotNeeded => real.clone(),
                Altered::Rendered(objects) => objects,
                Altered::Failed => vec![prose([])],
            };
            // A manifest may itself have been encrypted.
            if self.version.is_none() {
                altered = altered.iter().map(|object| secrets.altered_object(object)).collect();
            }
            secret_fields = SecretField::between(&real, &altered);
            secrets.add_objects(&real);
            secrets.add_fields(&secret_fields, &real);
        }
        let whole: Vec<_> = secret_fields.iter().filter(|it| it.is_whole_object()).map(|it| &it.object).collect();
        if !whole.is_empty() {
            let outcome = if has_failed { "failed" } else { "lacks them" };
            self.bundle.warnings.push(format!(
                "all the fields of {} are masked: a rendering with other secret values, which tells where those go, {outcome}",
                abridge(&whole, 5)
            ));
        }
        self.bundle.provenance = Provenance { secret_fields, value_files };
        if let Some(version) = &mut self.version {
            version.note_encrypted(secrets);
            Arc::make_mut(&mut version.spec).provenance = self.bundle.provenance.clone();
        }
    }
}
