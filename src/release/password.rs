//! Where a chart's revision has one password, and that revision with another.

use std::sync::Arc;

use base64::prelude::*;
use serde_json::Value;

use super::ReleaseVersion;
use crate::manifest::{Fields, Kind, Object, ObjectId, is_secret_key};
use crate::plan::values::{self, Values};
use crate::report::{Failure, Result};

/// A shorter text, or an ordinary word, may stand elsewhere by chance.
const SHORTEST_DISTINCT: usize = 8;

#[derive(Clone)]
pub struct Password {
    secret: ObjectId,
    key: String,
    pub text: String,
    /// The other keys of Secrets that hold it, as a URL does.
    pub copies: Vec<(ObjectId, String)>,
    /// The other objects that hold it.
    pub holders: Vec<ObjectId>,
    /// The value that gave it.
    pub value: Option<String>,
}

impl Password {
    /// `text`, which is the value of `key`, with `new` in place of the password. `None` if it does not hold that.
    fn replaced(&self, key: &str, text: &str, new: &str) -> Option<String> {
        let old = self.text.as_str();
        let is_distinct = old.len() >= SHORTEST_DISTINCT && !old.chars().all(|c| c.is_ascii_lowercase());
        let escaped: String = form_urlencoded::byte_serialize(old.as_bytes()).collect();
        let replaced = if text == old && is_secret_key(key) {
            new.to_owned()
        } else if text == BASE64_STANDARD.encode(old) {
            BASE64_STANDARD.encode(new)
        } else if is_distinct && text.contains(old) {
            text.replace(old, new)
        } else {
            [old, &escaped]
                .iter()
                .fold(text.to_owned(), |text, old| text.replace(&format!(":{old}@"), &format!(":{new}@")))
        };
        (replaced != text).then_some(replaced)
    }

    /// Whether it changed anything.
    fn replace_in(&self, key: &str, value: &mut Value, new: &str) -> bool {
        let mut has_changed = false;
        match value {
            Value::Object(fields) => {
                let variable = fields.get("name").and_then(Value::as_str).unwrap_or(key).to_owned();
                for (name, inner) in fields {
                    has_changed |= self.replace_in(if name == "value" { &variable } else { name }, inner, new);
                }
            }
            Value::Array(items) => {
                for item in items {
                    has_changed |= self.replace_in(key, item, new);
                }
            }
            leaf => {
                if let Some(replaced) = self.replaced(key, &leaf.unquoted(), new) {
                    (*leaf, has_changed) = (replaced.into(), true);
                }
            }
        }
        has_changed
    }

    /// The keys of the Secret that change, each with its new text.
    fn changes_of(&self, secret: &Object, new: &str) -> Vec<(String, String)> {
        let is_it = |key: &str| key == self.key && secret.kind() == Kind::Secret && secret.name() == self.secret.name;
        let changed = |(key, text): (&str, String)| {
            Some((key.to_owned(), if is_it(key) { new.to_owned() } else { self.replaced(key, &text, new)? }))
        };
        secret.secret_texts().filter_map(changed).collect()
    }

    /// The values that change, each with its keys.
    fn changes_among(&self, values: &Values, new: &str) -> Vec<(Vec<String>, Value)> {
        let mut changes = Vec::new();
        for (path, value) in values::leaves(values) {
            let mut value = value.clone();
            if self.replace_in(path.last().map_or("", String::as_str), &mut value, new) {
                changes.push((path, value));
            }
        }
        changes
    }
}

impl ReleaseVersion {
    fn objects_and_hooks(&self) -> Result<Vec<Object>> {
        Ok(self.objects()?.into_iter().chain(self.hooks()?.into_iter().map(|hook| hook.object)).collect())
    }

    pub fn secret_text(&self, secret: &ObjectId, key: &str) -> Result<Option<String>> {
        let manifest = self.objects_and_hooks()?.into_iter().find(|object| object.id() == *secret);
        Ok(manifest.and_then(|manifest| Some(manifest.secret_texts().filter(|(name, _)| *name == key).last()?.1)))
    }

    /// The chart's values, and the given ones over them.
    fn all_values(&self) -> Values {
        let mut all = self.chart_defaults();
        values::merge(&mut all, self.spec.values.clone());
        all
    }

    /// `None` if no manifest sets the key.
    pub fn password(&self, secret: &ObjectId, key: &str) -> Result<Option<Password>> {
        const OTHER: &str = "\0";
        let Some(text) = self.secret_text(secret, key)?.filter(|text| !text.is_empty()) else { return Ok(None) };
        let (copies, holders) = Default::default();
        let mut password = Password { secret: secret.clone(), key: key.to_owned(), text, copies, holders, value: None };
        for object in self.objects_and_hooks()? {
            let (id, changes) = (object.id(), password.changes_of(&object, OTHER));
            let copies = changes.into_iter().map(|(name, _)| (id.clone(), name));
            password.copies.extend(copies.filter(|(id, name)| (id, name.as_str()) != (secret, key)));
            if object.kind() != Kind::Secret && password.replace_in("", &mut object.json().clone(), OTHER) {
                password.holders.push(id);
            }
        }
        let mut giving = password.changes_among(&self.all_values(), OTHER);
        // A URL among the values only repeats it.
        giving.retain(|(_, value)| value.as_str().is_none_or(|it| it == OTHER || it == BASE64_STANDARD.encode(OTHER)));
        let mut names: Vec<_> = giving.into_iter().map(|(path, _)| path.join(".")).collect();
        if names.len() > 1 {
            return Err(Failure::refused(format!(
                "cannot tell which value gives `{key}` of {}: {} are the same",
                secret.short(),
                names.join(" and ")
            ))
            .hint("first give the others passwords of their own"));
        }
        password.value = names.pop();
        Ok(Some(password))
    }

    /// With `new` in its Secrets, its values and its notes.
    #[must_use]
    pub fn with_password(&self, password: &Password, new: &str) -> Self {
        let mut version = self.with_objects(&|object| {
            let (changes, mut secret) = (password.changes_of(object, new), object.clone());
            for (key, text) in &changes {
                match object.at("stringData").get(key) {
                    Some(_) => secret.set(&["stringData", key], text.as_str()),
                    None => secret.set(&["data", key], BASE64_STANDARD.encode(text)),
                }
            }
            (!changes.is_empty()).then_some(Some(secret))
        });
        for (path, value) in password.changes_among(&self.all_values(), new) {
            let nested = path.into_iter().rev().fold(value, |inner, key| Value::from_iter([(key, inner)]));
            values::merge(
                &mut Arc::make_mut(&mut version.spec).values,
                nested.as_object().cloned().unwrap_or_default(),
            );
        }
        if let Some(notes) = password.replaced("", &version.status.notes, new) {
            version.status.notes = notes;
        }
        version
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::Bundle;

    fn version(password: &str, values: &Value) -> ReleaseVersion {
        let mut bundle = Bundle::fixture(&format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: db}},
              stringData: {{user: postgres, password: {password}, url: 'postgres://postgres:{password}@db'}}}}"
        ));
        bundle.values = values.as_object().cloned().unwrap();
        ReleaseVersion::draft(&bundle)
    }

    #[test]
    fn a_password_that_is_an_ordinary_word_changes_only_where_it_is_one() {
        let values = |password| json!({"auth": {"user": "postgres", "password": password}, "image": "postgres"});
        let (old, secret) = (version("postgres", &values("postgres")), Kind::Secret.named("ns", "db"));
        let password = old.password(&secret, "password").unwrap().unwrap();
        assert_eq!(
            (password.value.as_deref(), &password.copies[..]),
            (Some("auth.password"), &[(secret, "url".into())][..])
        );
        let (new, expected) = (old.with_password(&password, "Fresh42"), version("Fresh42", &values("Fresh42")));
        assert_eq!((new.objects().unwrap(), &new.spec.values), (expected.objects().unwrap(), &expected.spec.values));
    }

    #[test]
    fn two_values_that_may_have_given_it_are_refused() {
        let old = version("same", &json!({"password": "same", "adminPassword": "same"}));
        let refusal = old.password(&Kind::Secret.named("ns", "db"), "password").err().unwrap();
        assert!(refusal.message.contains("adminPassword and password"), "{refusal}");
    }
}
