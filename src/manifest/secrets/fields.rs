//! The fields of objects that are made from secrets. A second rendering, with the secrets altered, shows which they are.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::manifest::{Fields, Kind, Object};

/// Output names each object, so these are never masked.
const IDENTITY: [&str; 5] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/generateName", "/metadata/namespace"];

/// No kind has this name.
const PROSE: &str = "(text)";

/// A record stores this in its serialized form.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SecretField {
    /// `Kind/name`.
    pub object: String,
    /// As [`Leaf::path`]. Empty for all the fields of the object.
    pub path: String,
    /// The parts of its text that change with the secrets.
    pub pieces: BTreeSet<String>,
}

/// A text or a number in a document.
pub struct Leaf<'a> {
    /// `/spec/containers/main/args/`. An item of a list goes by its name, or else is not told from its siblings.
    pub path: &'a str,
    /// What it is the value of: a key, a variable, or the flag before it.
    pub key: &'a str,
    pub value: &'a mut Value,
}

pub fn visit(value: &mut Value, key: &str, on_leaf: &mut impl FnMut(Leaf<'_>)) {
    walk(value, &mut String::new(), key, on_leaf);
}

/// Like [`visit`], without the object's identity.
pub fn visit_object(object: &mut Object, on_leaf: &mut impl FnMut(Leaf<'_>)) {
    visit(object.edit(), "", &mut |leaf| {
        if !IDENTITY.contains(&leaf.path) {
            on_leaf(leaf);
        }
    });
}

fn walk(value: &mut Value, path: &mut String, key: &str, on_leaf: &mut impl FnMut(Leaf<'_>)) {
    let length = path.len();
    match value {
        Value::Object(entries) => {
            let variable = entries.get("value").and(entries.get("name")).and_then(Value::as_str).map(str::to_owned);
            for (name, inner) in entries {
                path.extend(["/", name]);
                walk(inner, path, variable.as_ref().filter(|_| name == "value").unwrap_or(name), on_leaf);
                path.truncate(length);
            }
        }
        Value::Array(items) => {
            let mut flag = None::<String>;
            for item in items {
                let next = item.as_str().filter(|text| text.starts_with('-') && !text.contains('=')).map(str::to_owned);
                path.extend(["/", item.text("name")]);
                walk(item, path, flag.as_deref().filter(|_| next.is_none()).unwrap_or(key), on_leaf);
                path.truncate(length);
                flag = next;
            }
        }
        Value::String(_) | Value::Number(_) => on_leaf(Leaf { path, key, value }),
        Value::Bool(_) | Value::Null => {}
    }
}

pub fn title(object: &Object) -> String {
    format!("{}/{}", object.kind_name(), object.name())
}

/// The lines of each field.
pub fn lines_of(object: &Object) -> BTreeMap<String, Vec<String>> {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    visit_object(&mut object.clone(), &mut |leaf| {
        lines.entry(leaf.path.to_owned()).or_default().extend(leaf.value.unquoted().split('\n').map(str::to_owned));
    });
    lines
}

/// Whether the path is that of a Secret's value, or of a misspelling of one. Those are always masked.
pub fn is_stored_secret(kind: Kind, path: &str) -> bool {
    kind == Kind::Secret && !path.starts_with("/metadata/") && path != "/type"
}

/// The maps whose keys are users' text.
pub const USERS_MAPS: [&[&str]; 5] =
    [&["data"], &["stringData"], &["binaryData"], &["metadata", "labels"], &["metadata", "annotations"]];

fn users_key(path: &str) -> Option<&str> {
    USERS_MAPS.iter().find_map(|map| path.strip_prefix(&format!("/{}/", map.join("/"))))
}

/// Stands for the texts that a source renders besides its objects, such as notes, so that they are compared alike.
pub fn prose(lines: impl IntoIterator<Item = String>) -> Object {
    json!({"kind": PROSE, "metadata": {"name": PROSE}, "text": Vec::from_iter(lines)}).into()
}

impl SecretField {
    pub fn is_prose(&self) -> bool {
        self.object.split('/').next() == Some(PROSE)
    }

    /// What differs between two renderings. An object that the `altered` one lacks is secret as a whole.
    pub fn between<'a>(real: impl IntoIterator<Item = &'a Object>, altered: &[Object]) -> Vec<Self> {
        let altered: HashMap<_, _> = altered.iter().map(|object| (object.id(), object)).collect();
        let mut found = Vec::new();
        for object in real {
            let Some(other) = altered.get(&object.id()) else {
                found.push(Self { object: title(object), path: String::new(), pieces: BTreeSet::new() });
                continue;
            };
            if object == *other {
                continue;
            }
            let theirs = lines_of(other);
            for (path, lines) in lines_of(object) {
                let mut pieces = pieces(&lines, theirs.get(&path).map_or(&[], Vec::as_slice));
                if is_stored_secret(object.kind(), &path) {
                    pieces.clear();
                }
                if !theirs.contains_key(&path) {
                    pieces.extend(users_key(&path).map(str::to_owned));
                }
                if !pieces.is_empty() {
                    found.push(Self { object: title(object), path, pieces });
                }
            }
        }
        found
    }

    pub fn is_whole_object(&self) -> bool {
        self.path.is_empty()
    }
}

/// The words that differ, or the whole line if it has no counterpart of as many words.
fn pieces(ours: &[String], theirs: &[String]) -> BTreeSet<String> {
    let (mut pieces, harmless) = (BTreeSet::new(), theirs.iter().collect::<HashSet<_>>());
    for (index, line) in ours.iter().enumerate().filter(|(_, line)| !harmless.contains(line)) {
        let other = theirs.get(index).filter(|_| ours.len() == theirs.len());
        let [words, others] = [Some(line), other].map(|it| Vec::from_iter(it.iter().flat_map(|it| it.split(' '))));
        if words.len() == others.len() {
            pieces.extend(words.iter().zip(others).filter(|(word, other)| **word != *other).map(|it| it.0.to_string()));
        } else {
            pieces.insert(line.trim().to_owned());
        }
    }
    pieces.remove("");
    pieces
}
