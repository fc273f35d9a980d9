//! Notes which fields of a source are made from decrypted values.

use std::collections::HashSet;
use std::sync::Arc;

use super::LoadedSource;
use crate::manifest::{Object, ObjectId, SecretField, Secrets, prose};
use crate::plan::{Provenance, ValueFiles};
use crate::report::{Failure, Result, abridge};

/// A second rendering, with the decrypted values altered.
pub enum Altered {
    /// None of the source's values is a decrypted one.
    NotNeeded,
    Rendered(Vec<Object>),
    Failed,
}

/// An object whose name may be made from a secret.
#[derive(Clone, Debug)]
pub struct Renamed {
    id: ObjectId,
    /// Whether the secret can be read in it.
    shows_secret: bool,
}

/// An object that `altered` lacks may also be one that a template left out. Then none of its kind has taken its place.
fn renamed(real: &[Object], altered: &[Object], secrets: &Secrets) -> Vec<Renamed> {
    let [ours, theirs] = [real, altered].map(|objects| objects.iter().map(Object::id).collect::<HashSet<_>>());
    let mut found = Vec::new();
    for id in real.iter().map(Object::id).filter(|id| !theirs.contains(id)) {
        let shows_secret = secrets.hide(&id.name) != id.name;
        if shows_secret || theirs.difference(&ours).any(|other| other.kind == id.kind) {
            found.push(Renamed { id, shows_secret });
        }
    }
    found
}

impl LoadedSource {
    /// Output never masks a name. One that differs in a rendering made `again` from the same values is only random.
    pub(super) fn check_names(&self, again: &Self) -> Result<()> {
        let stable: HashSet<_> = again.bundle.manifests().iter().map(Object::id).collect();
        let Some(named) = self.renamed.iter().find(|it| it.shows_secret || stable.contains(&it.id)) else {
            return Ok(());
        };
        let kind = &named.id.kind;
        Err(Failure::refused(format!("a secret reaches the name of a {kind}, where every preview would show it; nothing was changed"))
            .hint("what env() gives or SOPS decrypts is a secret: pass a public input with --var, or as a variable in the clear"))
    }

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
            self.renamed = renamed(&real, &altered, secrets);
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
