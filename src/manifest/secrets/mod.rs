//! The one owner of a command's secrets. Whatever reads a secret tells it, and whatever is shown passes through it.

mod ciphertext;
mod fields;
mod forms;
mod guesses;
mod index;
mod known;
mod masking;
#[cfg(test)]
mod tests;

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub use ciphertext::{CIPHERTEXT, has_ciphertext};
pub use fields::{SecretField, prose};
pub use forms::altered as stand_in;
pub use guesses::{is_password_key, is_secret_key, without_objects};
pub use masking::without_marks;
use serde_json::{Map, Value};

use self::fields::{lines_of, title, visit, visit_object};
use self::known::{Confidence, Known};
use super::{Fields, Kind, Object, keys};

/// What stands in for a secret.
pub const HIDDEN: &str = "***";

/// Clones share what they know.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Known>>);

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secrets")
    }
}

impl Secrets {
    fn known(&self) -> RwLockReadGuard<'_, Known> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn edit(&self) -> RwLockWriteGuard<'_, Known> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// A text that is surely a secret, however short.
    pub fn add(&self, text: &str) {
        self.edit().insert(text, Confidence::Sure);
    }

    /// A name that output has to show, even if a secret is part of it.
    pub fn add_name(&self, name: &str) {
        self.edit().names.insert(name);
    }

    /// What SOPS decrypted under `key`. Renderings are searched for all that is made from it.
    pub fn add_decrypted(&self, key: &str, value: &Value) {
        let mut known = self.edit();
        visit(&mut value.clone(), key, &mut |leaf| {
            let text = leaf.value.unquoted();
            let is_sure = is_secret_key(leaf.key) || !known::is_word(&text);
            known.add(leaf.key, &text, if is_sure { Confidence::Sure } else { Confidence::Likely });
            known.decrypted.insert((leaf.key.to_owned(), text));
        });
    }

    /// Takes as decrypted whatever is in the `real` rendering of some values and not in the `altered` one, if there is
    /// one. Returns whether there was any.
    pub fn add_derived(&self, real: &Value, altered: Option<&Value>) -> bool {
        let (mut harmless, mut has_any) = (std::collections::HashSet::new(), false);
        visit(&mut altered.cloned().unwrap_or_default(), "", &mut |leaf| {
            harmless.insert((leaf.path.to_owned(), leaf.value.unquoted()));
        });
        visit(&mut real.clone(), "", &mut |leaf| {
            if !harmless.contains(&(leaf.path.to_owned(), leaf.value.unquoted())) {
                self.add_decrypted(leaf.key, leaf.value);
                has_any = true;
            }
        });
        has_any
    }

    /// The values that are named like secrets.
    pub fn add_values(&self, values: &Map<String, Value>) {
        let mut known = self.edit();
        visit(&mut values.clone().into(), "", &mut |leaf| known.guess(leaf.key, &leaf.value.unquoted()));
    }

    /// Every text among the values, for the messages of a program that may quote any.
    pub fn add_all_values(&self, values: &Map<String, Value>) {
        let mut known = self.edit();
        visit(&mut values.clone().into(), "", &mut |leaf| {
            if leaf.value.is_string() || is_secret_key(leaf.key) {
                known.add(leaf.key, &leaf.value.unquoted(), Confidence::Likely);
            }
        });
    }

    /// The values of the Secrets, the variables and settings that are named like secrets, and the objects' names.
    pub fn add_objects<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) {
        let mut known = self.edit();
        for object in objects {
            known.names.insert(object.name());
            known.names.insert(&title(object));
            for (key, text) in object.secret_texts() {
                known.add_stored(key, &text, object.label(keys::CREDENTIALS).is_some());
            }
            for variable in object.containers().flat_map(|container| container.items("env")) {
                known.guess(variable.text("name"), variable.text("value"));
            }
            let settings = object.at("data").as_object().filter(|_| object.kind() == Kind::ConfigMap);
            for (key, text) in settings.into_iter().flatten() {
                known.guess(key, text.as_str().unwrap_or_default());
            }
        }
    }

    /// From now on these fields show only the lines that `objects`, which they were found in, have there.
    pub fn add_fields<'a>(&self, fields: &[SecretField], objects: impl IntoIterator<Item = &'a Object>) {
        let mut known = self.edit();
        for noted @ SecretField { object, path, pieces } in fields {
            for piece in pieces {
                // A step's name stands in our own sentences.
                let is_sure = noted.is_prose() && !known::is_word(piece);
                known.add("", piece, if is_sure { Confidence::Sure } else { Confidence::Likely });
            }
            let field = known.fields.entry(object.clone()).or_default().entry(path.clone()).or_default();
            field.pieces.extend(pieces.iter().cloned());
        }
        let noted: std::collections::HashSet<_> = fields.iter().map(|it| (&*it.object, &*it.path)).collect();
        for object in objects {
            let title = title(object);
            let Some(of_object) = known.fields.get_mut(&title) else { continue };
            for (path, lines) in lines_of(object).into_iter().filter(|(path, _)| noted.contains(&(&title, path))) {
                of_object.entry(path).or_default().lines.extend(lines);
            }
        }
    }

    /// `value` with another in place of each decrypted one. `None` if it has none.
    pub fn altered(&self, key: &str, value: &Value) -> Option<Value> {
        let known = Some(self.known()).filter(|known| !known.decrypted.is_empty())?;
        let (mut altered, mut has_any) = (value.clone(), false);
        visit(&mut altered, key, &mut |leaf| has_any |= known.alter(leaf));
        has_any.then_some(altered)
    }

    /// Like [`Self::altered`]. The object keeps its identity.
    pub fn altered_object(&self, object: &Object) -> Object {
        let mut altered = object.clone();
        let known = self.known();
        visit_object(&mut altered, &mut |leaf| _ = known.alter(leaf));
        altered
    }

    pub fn has_decrypted(&self) -> bool {
        !self.known().decrypted.is_empty()
    }
}
