//! The fields in which two documents differ.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use crate::manifest::HIDDEN;

const LONGEST_VALUE: usize = 120;
/// What may tell the items of a list apart, as the API server would.
const ITEM_KEYS: [&str; 4] = ["mountPath", "containerPort", "name", "port"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Segment<'a> {
    Key(&'a str),
    /// The item of a list whose field has this value.
    Item(&'static str, &'a Value),
    Index(usize),
}

#[derive(Clone, Debug)]
pub struct Difference<'a> {
    pub path: Vec<Segment<'a>>,
    pub old: Option<&'a Value>,
    pub new: Option<&'a Value>,
}

/// A difference in words, with no secret value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FieldChange {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

pub fn differences<'a>(old: &'a Value, new: &'a Value) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    compare(Some(old), Some(new), &mut Vec::new(), &mut found);
    found
}

fn compare<'a>(
    old: Option<&'a Value>,
    new: Option<&'a Value>,
    path: &mut Vec<Segment<'a>>,
    found: &mut Vec<Difference<'a>>,
) {
    let inner: Vec<_> = match (old, new) {
        _ if old == new => return,
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
            keys.map(|key| (Segment::Key(key), old.get(key), new.get(key))).collect()
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) => match items(before, after) {
            Some(items) => items,
            None => return found.push(Difference { path: path.clone(), old, new }),
        },
        _ => return found.push(Difference { path: path.clone(), old, new }),
    };
    for (segment, old, new) in inner {
        path.push(segment);
        compare(old, new, path, found);
        path.pop();
    }
}

type Pair<'a> = (Segment<'a>, Option<&'a Value>, Option<&'a Value>);

/// `None` if the lists can only be compared whole.
fn items<'a>(old: &'a [Value], new: &'a [Value]) -> Option<Vec<Pair<'a>>> {
    let identifies = |key: &str, list: &[Value]| {
        list.iter().all(|item| item.get(key).is_some()) && list.iter().map(|item| &item[key]).all_unique()
    };
    if let Some(key) = ITEM_KEYS.into_iter().find(|key| identifies(key, old) && identifies(key, new)) {
        let mut added: indexmap::IndexMap<_, _> = new.iter().map(|item| (&item[key], item)).collect();
        let mut pairs: Vec<_> = old
            .iter()
            .map(|item| (Segment::Item(key, &item[key]), Some(item), added.swap_remove(&item[key])))
            .collect();
        pairs.extend(added.into_iter().map(|(name, item)| (Segment::Item(key, name), None, Some(item))));
        return Some(pairs);
    }
    let by_index =
        old.iter().zip(new).enumerate().map(|(index, (old, new))| (Segment::Index(index), Some(old), Some(new)));
    (old.len() == new.len() && old.iter().all(Value::is_object)).then(|| by_index.collect())
}

impl<'a> Difference<'a> {
    /// The keys of the path, without the items.
    pub fn keys(&self) -> Vec<&'a str> {
        self.path.iter().filter_map(|segment| if let Segment::Key(key) = segment { Some(*key) } else { None }).collect()
    }

    /// `spec.template.spec.containers[main].image`.
    pub fn place(&self) -> String {
        let part = |segment: &Segment<'_>| match segment {
            Segment::Key(key) => format!(".{key}"),
            Segment::Item(_, Value::String(name)) => format!("[{name}]"),
            Segment::Item(_, name) => format!("[{name}]"),
            Segment::Index(index) => format!("[{index}]"),
        };
        self.path.iter().map(part).join("").trim_start_matches('.').to_owned()
    }

    /// With the values that the two documents have there once they are masked.
    pub fn shown(&self, [old, new]: [&Value; 2]) -> FieldChange {
        let text = |masked| self.follow(masked).map_or_else(|| HIDDEN.to_owned(), abridged);
        FieldChange { path: self.place(), before: self.old.map(|_| text(old)), after: self.new.map(|_| text(new)) }
    }

    fn follow<'v>(&self, root: &'v Value) -> Option<&'v Value> {
        self.path.iter().try_fold(root, |value, segment| match segment {
            Segment::Key(key) => value.get(key),
            Segment::Index(index) => value.get(index),
            Segment::Item(key, name) => value.as_array()?.iter().find(|item| item[key] == **name),
        })
    }
}

fn abridged(value: &Value) -> String {
    let mut text = if value == HIDDEN { HIDDEN.to_owned() } else { value.to_string() };
    if let Some((end, _)) = text.char_indices().nth(LONGEST_VALUE) {
        text.replace_range(end.., "…");
    }
    text
}

impl fmt::Display for FieldChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        match (&self.before, &self.after) {
            (Some(before), Some(after)) if before == after => write!(f, "{path} changed"),
            (Some(before), Some(after)) => write!(f, "{path} changed from {before} to {after}"),
            (None, Some(after)) => write!(f, "{path} was added as {after}"),
            (Some(before), None) => write!(f, "{path} was removed; it was {before}"),
            (None, None) => f.write_str(path),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn items_are_matched_by_name_and_other_lists_are_compared_whole() {
        let old = json!({"env": [{"name": "A", "value": "1"}, {"name": "B"}], "args": ["a"]});
        let new = json!({"env": [{"name": "C"}, {"name": "A", "value": "2"}], "args": ["b"]});
        let mut lines: Vec<_> = differences(&old, &new).iter().map(|one| one.shown([&old, &new]).to_string()).collect();
        lines.sort();
        let expected = [
            r#"args changed from ["a"] to ["b"]"#,
            r#"env[A].value changed from "1" to "2""#,
            r#"env[B] was removed; it was {"name":"B"}"#,
            r#"env[C] was added as {"name":"C"}"#,
        ];
        assert_eq!(lines, expected);
    }
}
