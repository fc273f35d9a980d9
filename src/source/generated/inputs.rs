//! Whether a value that is random as a whole was made from something that has changed, as a salted hash may be.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::manifest::{Object, is_secret_key};
use crate::release::ReleaseVersion;

const BCRYPT_LENGTH: usize = 60;

/// The texts among a chart's values, by their path.
pub struct Inputs<'a> {
    draft: &'a ReleaseVersion,
    now: BTreeMap<Vec<&'a str>, &'a str>,
    before: BTreeMap<Vec<&'a str>, &'a str>,
    pub are_unchanged: bool,
}

impl<'a> Inputs<'a> {
    pub fn of(draft: &'a ReleaseVersion, earlier: Option<&'a ReleaseVersion>) -> Self {
        let are_unchanged = earlier.is_some_and(|earlier| earlier.spec.fingerprint() == draft.spec.fingerprint());
        let now = texts(draft);
        Self { draft, before: earlier.map_or_else(|| now.clone(), texts), now, are_unchanged }
    }

    /// Whether the key is made from a value that has a new text.
    pub fn have_changed_for(&self, secret: &Object, key: &str) -> bool {
        let lines = self.lines_of(secret, key).join("\n");
        let mut changed = self.now.iter().filter(|(path, text)| self.before.get(*path) != Some(text));
        changed.any(|(path, _)| names(&lines).any(|name| name.ends_with(&format!(".{}", path.join(".")))))
    }

    /// The lines that set the random variables from which the key is made.
    pub fn draws_of(&self, secret: &Object, key: &str) -> Vec<String> {
        let is_draw = |line: &String| line.contains(":=") && (line.contains("rand") || line.contains("uuid"));
        let file = secret.origin.as_ref().map(|origin| origin.file.to_string()).unwrap_or_default();
        self.lines_of(secret, key).into_iter().filter(is_draw).map(|line| format!("{file}:{line}")).collect()
    }

    /// The template's line for the key, and those that set its variables. A record lacks the templates of subcharts.
    fn lines_of(&self, secret: &Object, key: &str) -> Vec<String> {
        let file = secret.origin.as_ref().map(|origin| origin.file.to_string()).unwrap_or_default();
        let template = self.draft.chart_files().find(|(path, _)| file.ends_with(path) && !file.contains("/charts/"));
        let (label, mut reached) = (format!("{key}:"), Vec::<String>::new());
        // A variable is set above its use, so one pass from the end follows a chain of them.
        for line in template.iter().flat_map(|(_, text)| text.lines().rev()) {
            let variable = line.split_once(":=").and_then(|(left, _)| left.split_whitespace().next_back());
            let is_used = |name| reached.iter().any(|line| names(line).any(|used| used == name));
            if line.contains(&label) || variable.is_some_and(is_used) {
                reached.push(line.to_owned());
            }
        }
        reached
    }

    /// The values that are named like a secret.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.now.iter().filter(|(path, _)| path.last().is_some_and(|key| is_secret_key(key))).map(|(_, text)| *text)
    }
}

/// The first bcrypt hash in a text, as the template functions `bcrypt` and `htpasswd` write it.
pub fn bcrypt_in(text: &str) -> Option<&str> {
    let start = ["$2a$", "$2b$", "$2y$"].iter().find_map(|mark| text.find(mark))?;
    text.get(start..start + BCRYPT_LENGTH)
}

pub fn is_hash_of(hash: &str, password: &str) -> bool {
    bcrypt::verify(password, hash).is_ok_and(|matches| matches)
}

fn names(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && !"$._".contains(c))
}

fn texts(version: &ReleaseVersion) -> BTreeMap<Vec<&str>, &str> {
    let defaults = version.chart_values().and_then(Value::as_object);
    let mut texts = BTreeMap::new();
    // A stack, so the defaults come first and the user's values overwrite them.
    let mut pending: Vec<_> =
        [Some(&version.spec.values), defaults].into_iter().flatten().map(|map| (Vec::new(), map)).collect();
    while let Some((parent, map)) = pending.pop() {
        for (key, value) in map {
            let path = [&parent[..], &[key.as_str()]].concat();
            match value {
                Value::Object(inner) => pending.push((path, inner)),
                Value::String(text) if !text.is_empty() => drop(texts.insert(path, text.as_str())),
                _ => {}
            }
        }
    }
    texts
}
