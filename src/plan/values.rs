//! Values for templates: files, Helm's `--set` syntax, and how layers merge.

use serde_json::{Map, Value};

use crate::manifest::yaml;
use crate::report::{Failure, Location, Result};

pub type Values = Map<String, Value>;

/// Helm's limits on `--set` keys.
const MAX_INDEX: usize = 65_536;
const MAX_NESTING: usize = 31;
/// An index past a list's end pads the list, so a few characters can ask for megabytes.
const MAX_PADDING: usize = 2 * MAX_INDEX;
/// Helm takes minutes and gigabytes for many more, and no record could hold them.
const MAX_ENTRIES: usize = 400_000;

/// Lays `over` on `base`. Mappings merge, and anything else replaces.
pub fn merge(base: &mut Values, over: Values) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Object(inner)), Value::Object(value)) => merge(inner, value),
            (_, value) => _ = base.insert(key, value),
        }
    }
}

/// The dotted path of every value that is not a mapping.
pub fn paths(values: &Values) -> Vec<String> {
    leaves(values).iter().map(|(path, _)| path.join(".")).collect()
}

/// The value at a path of keys.
pub fn at<'a>(values: &'a Values, path: &[String]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(values.get(first)?, |value, key| value.get(key))
}

/// Removes the value at a path of keys, and the mappings that this leaves empty.
pub fn remove(values: &mut Values, path: &[String]) {
    let Some((first, rest)) = path.split_first() else { return };
    let is_left_empty = |inner: &mut Values| {
        let had_any = !inner.is_empty();
        remove(inner, rest);
        had_any && inner.is_empty()
    };
    if rest.is_empty() || values.get_mut(first).and_then(Value::as_object_mut).is_some_and(is_left_empty) {
        values.remove(first);
    }
}

/// Every value that is not a mapping with entries, after its path of keys.
pub fn leaves(values: &Values) -> Vec<(Vec<String>, &Value)> {
    let mut found = Vec::new();
    for (key, value) in values {
        match value {
            Value::Object(inner) if !inner.is_empty() => {
                found.extend(leaves(inner).into_iter().map(|(path, leaf)| ([vec![key.clone()], path].concat(), leaf)));
            }
            _ => found.push((vec![key.clone()], value)),
        }
    }
    found
}

/// How unquoted scalars such as `no` and `0644` are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// As Helm reads a chart's values, and kubectl a manifest.
    Helm,
    /// As YAML 1.2, where both are text. Older revisions of plans were deployed with it.
    Former,
}

pub fn check_entries(text: &str, file: &Location) -> Result<()> {
    if yaml::has_more_entries(text, MAX_ENTRIES) {
        return Err(Failure::input(file, format!("the file has more than {MAX_ENTRIES} keys and values"))
            .hint("check that it is the right file; bulk data belongs in a volume, or in --set-file"));
    }
    Ok(())
}

fn check_json(text: &str, file: &Location) -> Result<()> {
    if file.file.ends_with(".json") && !text.trim().is_empty() {
        serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(|error| {
            Failure::input(&file.at(error.line()), format!("invalid JSON: {}", without_position(&error)))
                .hint("JSON takes no comments and no comma before a closing bracket")
        })?;
    }
    Ok(())
}

/// Reads a YAML or JSON document of one of our own formats.
pub fn document(text: &str, file: &Location) -> Result<serde_yaml::Value> {
    let located = |line: Option<usize>| line.map_or_else(|| file.clone(), |line| file.at(line));
    check_entries(text, file)?;
    check_json(text, file)?;
    // This refuses a text that is malformed, too deep or too large, before serde expands it.
    yaml::load(text, file)?;
    let mut value = serde_json::from_str(text)
        .or_else(|_| serde_yaml::from_str::<serde_yaml::Value>(text))
        .map_err(|error| Failure::input(&located(error.location().map(|at| at.line())), without_position(&error)))?;
    value.apply_merge().map_err(|error| Failure::input(file, error))?;
    Ok(value)
}

fn without_position(error: &impl ToString) -> String {
    error.to_string().split(" at line ").next().unwrap_or_default().to_owned()
}

/// Of several documents the later ones win, as in Helm 4.
pub fn from_file(text: &str, file: &Location, reading: Reading) -> Result<Values> {
    check_json(text, file)?;
    let documents = match reading {
        Reading::Helm => yaml::load(text, file)?.documents.into_iter().map(|document| document.value).collect(),
        Reading::Former => {
            vec![serde_json::to_value(document(text, file)?).map_err(|error| Failure::input(file, error))?]
        }
    };
    let mut values = Values::new();
    for document in documents {
        match document {
            Value::Object(more) => merge(&mut values, more),
            Value::Null => {}
            _ => {
                return Err(Failure::input(file, "values must be a mapping of names to values")
                    .hint("write one `name: value` a line"));
            }
        }
    }
    Ok(values)
}

/// Whether `--set` guesses types, or `--set-string` keeps text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typing {
    Guess,
    Text,
}

/// One step on the way to a value.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
pub enum ValueSegment {
    Key(String),
    Index(usize),
}

/// One `KEY=VALUE` of a `--set` argument.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub path: Vec<ValueSegment>,
    pub value: Value,
}

/// Reads assignments in Helm's syntax: `a.b=1,list[0].c=x,d={e,f},dotted\.key=g\,h`.
pub fn assignments(text: &str, typing: Typing) -> Result<Vec<Assignment>> {
    let (mut scanner, mut found) = (Scanner(text.chars().peekable()), Vec::new());
    while scanner.0.peek().is_some() {
        let path = scanner.path().map_err(unreadable)?;
        found.push(Assignment { path, value: scanner.value(typing).map_err(unreadable)? });
    }
    Ok(found)
}

/// Reads `a.b=[1,2],c={"d":3}`, or one JSON object.
pub fn json_assignments(text: &str) -> Result<Vec<Assignment>> {
    let invalid = |error: serde_json::Error| {
        Failure::usage(format!("cannot read a --set-json argument: the JSON is invalid at column {}", error.column()))
            .hint("write KEY=JSON and quote it for the shell, as in --set-json 'ports=[80,443]'")
    };
    if text.trim_start().starts_with('{') {
        let assignment = |(keys, value): (Vec<String>, &Value)| Assignment {
            path: keys.into_iter().map(ValueSegment::Key).collect(),
            value: value.clone(),
        };
        return Ok(leaves(&serde_json::from_str(text).map_err(invalid)?).into_iter().map(assignment).collect());
    }
    let (mut rest, mut found) = (text.to_owned(), Vec::new());
    while !rest.trim().is_empty() {
        let (path, json) = key_and_rest(&rest)?;
        let (value, length) = match json.trim_start().chars().next() {
            None | Some(',') => (Value::Null, 0),
            _ => first_json(&json).map_err(invalid)?,
        };
        found.push(Assignment { path, value });
        let after = json.get(length..).unwrap_or_default().trim_start();
        rest = after.strip_prefix(',').unwrap_or(after).to_owned();
    }
    Ok(found)
}

/// The value at the start of `text`, and its length.
fn first_json(text: &str) -> serde_json::Result<(Value, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().transpose()?.unwrap_or_default();
    Ok((value, values.byte_offset()))
}

pub fn literal_assignment(text: &str) -> Result<Assignment> {
    key_and_rest(text).map(|(path, rest)| Assignment { path, value: rest.into() })
}

fn key_and_rest(text: &str) -> Result<(Vec<ValueSegment>, String)> {
    let mut scanner = Scanner(text.chars().peekable());
    Ok((scanner.path().map_err(unreadable)?, scanner.0.collect()))
}

/// The text may hold a password, so the message does not repeat it.
fn unreadable(reason: &str) -> Failure {
    Failure::usage(format!("cannot read a --set argument: {reason}"))
        .hint(r"write KEY=VALUE, and a comma inside a value as `\,`")
}

/// Applies the assignments in order.
pub fn assign(values: Values, assignments: &[Assignment]) -> Result<Values> {
    let mut root = Value::Object(values);
    let mut padding = nulls(&root);
    for Assignment { path, value } in assignments {
        let slot = path.iter().try_fold(&mut root, |slot, segment| enter(slot, segment, &mut padding))?;
        *slot = value.clone();
    }
    Ok(if let Value::Object(values) = root { values } else { Values::new() })
}

fn enter<'v>(slot: &'v mut Value, segment: &ValueSegment, padding: &mut usize) -> Result<&'v mut Value> {
    match segment {
        ValueSegment::Key(key) => {
            if !slot.is_object() {
                *slot = Value::Object(Map::new());
            }
            Ok(&mut slot[key])
        }
        &ValueSegment::Index(index) => {
            let mut items = if let Value::Array(items) = slot.take() { items } else { Vec::new() };
            *padding += index.saturating_sub(items.len());
            if index > items.len() && *padding > MAX_PADDING {
                return Err(unreadable("its list indexes would leave more than 131072 empty items"));
            }
            items.resize(items.len().max(index + 1), Value::Null);
            *slot = Value::Array(items);
            Ok(&mut slot[index])
        }
    }
}

fn nulls(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(nulls).sum(),
        Value::Object(entries) => entries.values().map(nulls).sum(),
        scalar => usize::from(scalar.is_null()),
    }
}

struct Scanner<'a>(std::iter::Peekable<std::str::Chars<'a>>);

impl Scanner<'_> {
    /// The text up to an unescaped stop, and that stop.
    fn until(&mut self, stops: &[char]) -> (String, Option<char>) {
        let mut text = String::new();
        while let Some(c) = self.0.next() {
            match c {
                '\\' => text.extend(self.0.next()),
                c if stops.contains(&c) => return (text, Some(c)),
                c => text.push(c),
            }
        }
        (text, None)
    }

    fn path(&mut self) -> Result<Vec<ValueSegment>, &'static str> {
        let (mut path, mut opener) = (Vec::new(), Some('.'));
        for _ in 0..=MAX_NESTING {
            match opener {
                Some('=') => return Ok(path),
                Some('.') => {
                    let key;
                    (key, opener) = self.until(&['=', '.', '[', ',']);
                    if key.is_empty() {
                        return Err("a key is empty");
                    }
                    path.push(ValueSegment::Key(key));
                }
                Some('[') => {
                    let index = self.until(&[']']).0.parse().ok().filter(|index| *index < MAX_INDEX);
                    path.push(ValueSegment::Index(index.ok_or("a list index is not a number below 65536")?));
                    opener = self.0.next();
                }
                _ => return Err("a key has no value"),
            }
        }
        Err("a key is nested too deep")
    }

    fn value(&mut self, typing: Typing) -> Result<Value, &'static str> {
        if self.0.next_if_eq(&'{').is_none() {
            return Ok(typed(self.until(&[',']).0, typing));
        }
        let mut items = Vec::new();
        loop {
            let (item, stop) = self.until(&[',', '}']);
            let is_last = stop.ok_or("a list has no closing `}`")? == '}';
            if !(is_last && item.is_empty() && items.is_empty()) {
                items.push(typed(item, typing));
            }
            if is_last {
                self.0.next_if_eq(&',');
                return Ok(Value::Array(items));
            }
        }
    }
}

fn typed(text: String, typing: Typing) -> Value {
    match text.to_lowercase().as_str() {
        _ if typing == Typing::Text => Value::String(text),
        "true" => Value::Bool(true),
        "false" => Value::Bool(false),
        "null" => Value::Null,
        digits if digits.len() > 1 && digits.starts_with('0') => Value::String(text),
        digits => digits.parse::<i64>().map_or(Value::String(text), Value::from),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(text: &str, typing: Typing) -> Result<Value> {
        assign(Values::new(), &assignments(text, typing)?).map(Value::from)
    }

    #[test]
    fn set_follows_helm() {
        let text = r"a.b=1,l[1].c=true,d={x,2},e\.f=g\,h,zip=007,v=1.10,eq=a=b";
        let expected = json!({"a": {"b": 1}, "l": [null, {"c": true}], "d": ["x", 2], "e.f": "g,h",
            "zip": "007", "v": "1.10", "eq": "a=b"});
        assert_eq!(parsed(text, Typing::Guess).unwrap(), expected);
        assert_eq!(parsed("a=1", Typing::Text).unwrap(), json!({"a": "1"}));
    }

    #[test]
    fn a_malformed_assignment_is_not_echoed() {
        for text in ["password=a,hunter2", "hunter2[x]=1", "a={hunter2", "=hunter2"] {
            assert!(!parsed(text, Typing::Guess).unwrap_err().message.contains("hunter2"));
        }
    }

    #[test]
    fn a_file_is_read_as_helm_reads_it() {
        let read = |text, reading| Value::from(from_file(text, &Location::file("v.yaml"), reading).unwrap());
        let text = "{a: no, b: 'no', mode: 0644}";
        assert_eq!(read(text, Reading::Helm), json!({"a": false, "b": "no", "mode": 420}));
        assert_eq!(read(text, Reading::Former), json!({"a": "no", "b": "no", "mode": "0644"}));
        assert_eq!(read("a: 1\na: 2\nb: 1\n---\nb: 2\n", Reading::Helm), json!({"a": 2, "b": 2}));
    }

    #[test]
    fn mappings_merge_and_lists_replace() {
        let file = Location::file("values.yaml");
        let mut base = from_file("a: {b: 1, c: [1, 2]}", &file, Reading::Helm).unwrap();
        merge(&mut base, from_file("a: {c: [3]}", &file, Reading::Helm).unwrap());
        assert_eq!(paths(&base), ["a.b", "a.c"]);
        assert_eq!(Value::from(base), json!({"a": {"b": 1, "c": [3]}}));
    }
}
