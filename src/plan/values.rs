//! Values for templates: files, Helm's `--set` syntax, and how layers merge.

use serde_json::{Map, Value};

use crate::manifest::yaml;
use crate::report::{Failure, Location, Result};

pub type Values = Map<String, Value>;

/// Helm's limits on `--set` keys.
const MAX_INDEX: usize = 65_536;
const MAX_NESTING: usize = 30;
/// An index past a list's end pads the list, so a few characters can ask for megabytes.
const MAX_PADDING: usize = 2 * MAX_INDEX;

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
    let below = |(key, value): (&String, &Value)| match value {
        Value::Object(inner) if !inner.is_empty() => paths(inner).iter().map(|path| format!("{key}.{path}")).collect(),
        _ => vec![key.clone()],
    };
    values.iter().flat_map(below).collect()
}

/// Reads a YAML or JSON document of one of our own formats.
pub(super) fn document(text: &str, file: &Location) -> Result<serde_yaml::Value> {
    let located = |line: Option<usize>| line.map_or_else(|| file.clone(), |line| file.at(line));
    if file.file.ends_with(".json") && !text.trim().is_empty() {
        serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(|error| {
            Failure::input(&file.at(error.line()), format!("invalid JSON: {}", without_position(&error)))
                .hint("JSON takes no comments and no comma before a closing bracket")
        })?;
    }
    yaml::check_limits(text, file)?;
    let mut value = serde_json::from_str(text)
        .or_else(|_| serde_yaml::from_str::<serde_yaml::Value>(text))
        .map_err(|error| Failure::input(&located(error.location().map(|at| at.line())), without_position(&error)))?;
    value.apply_merge().map_err(|error| Failure::input(file, error))?;
    Ok(value)
}

fn without_position(error: &impl ToString) -> String {
    error.to_string().split(" at line ").next().unwrap_or_default().to_owned()
}

pub fn from_file(text: &str, file: &Location) -> Result<Values> {
    match serde_json::to_value(document(text, file)?).map_err(|error| Failure::input(file, error))? {
        Value::Object(values) => Ok(values),
        Value::Null => Ok(Values::new()),
        _ => {
            Err(Failure::input(file, "values must be a mapping of names to values")
                .hint("write one `name: value` a line"))
        }
    }
}

/// Whether `--set` guesses types, or `--set-string` keeps text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typing {
    Guess,
    Text,
}

/// Applies assignments in Helm's syntax: `a.b=1,list[0].c=x,d={e,f},dotted\.key=g\,h`.
pub fn set(values: &mut Values, assignments: &str, typing: Typing) -> Result<()> {
    let mut root = Value::Object(std::mem::take(values));
    let mut scanner = Scanner(assignments.chars().peekable());
    let mut padding = nulls(&root);
    let mut assign_all = || {
        while scanner.0.peek().is_some() {
            let slot = scanner.slot(&mut root, &mut padding)?;
            *slot = scanner.value(typing)?;
        }
        Ok(())
    };
    // The text may hold a password, so the message does not repeat it.
    let outcome = assign_all().map_err(|reason: &str| {
        Failure::usage(format!("cannot read a --set argument: {reason}"))
            .hint(r"write KEY=VALUE, and a comma inside a value as `\,`")
    });
    if let Value::Object(root) = root {
        *values = root;
    }
    outcome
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

    fn slot<'v>(&mut self, mut slot: &'v mut Value, padding: &mut usize) -> Result<&'v mut Value, &'static str> {
        let mut opener = Some('.');
        for _ in 0..MAX_NESTING {
            match opener {
                Some('=') => return Ok(slot),
                Some('.') => {
                    let key;
                    (key, opener) = self.until(&['=', '.', '[', ',']);
                    if key.is_empty() {
                        return Err("a key is empty");
                    }
                    if !slot.is_object() {
                        *slot = Value::Object(Map::new());
                    }
                    slot = &mut slot[key];
                }
                Some('[') => {
                    let index = self.until(&[']']).0.parse().ok().filter(|index| *index < MAX_INDEX);
                    let index: usize = index.ok_or("a list index is not a number below 65536")?;
                    let mut items = if let Value::Array(items) = slot.take() { items } else { Vec::new() };
                    *padding += index.saturating_sub(items.len());
                    if index > items.len() && *padding > MAX_PADDING {
                        return Err("its list indexes would leave more than 131072 empty items");
                    }
                    items.resize(items.len().max(index + 1), Value::Null);
                    *slot = Value::Array(items);
                    slot = &mut slot[index];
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
        let mut values = Values::new();
        set(&mut values, text, typing).map(|()| values.into())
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
    fn mappings_merge_and_lists_replace() {
        let file = Location::file("values.yaml");
        let mut base = from_file("a: {b: 1, c: [1, 2]}", &file).unwrap();
        merge(&mut base, from_file("a: {c: [3]}", &file).unwrap());
        assert_eq!(paths(&base), ["a.b", "a.c"]);
        assert_eq!(Value::from(base), json!({"a": {"b": 1, "c": [3]}}));
    }
}
