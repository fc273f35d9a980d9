//! Builds JSON values from parser events, within limits on depth and memory.

use std::collections::{BTreeSet, HashMap};

use base64::prelude::*;
use granit_parser::{Event, ScalarStyle, ScanError, Tag};
use serde_json::{Map, Value};

use super::load::{Document, YamlStream};
use super::scalar;
use crate::report::{Failure, Location, Result};

const MAX_DEPTH: usize = 100;
/// Estimated memory for the values of one file, and for the part of it that aliases copy.
pub const MAX_COST: usize = 256 << 20;
const MAX_ALIAS_COST: usize = 64 << 20;
pub const VALUE_COST: usize = 32;
pub const MAPPING_COST: usize = 640;

/// Which part of a file a text is.
#[derive(Clone, Copy)]
pub struct FilePart {
    pub lines_before: usize,
    /// How many parts there are.
    pub of: usize,
}

impl FilePart {
    pub const WHOLE: Self = Self { lines_before: 0, of: 1 };
}

/// The inner error is one of syntax.
pub fn build(text: &str, file: &Location, part: FilePart) -> Result<Result<YamlStream, ScanError>> {
    let (stack, anchors, loaded) = Default::default();
    let mut builder = Builder { file, sharers: part.of, stack, anchors, cost: 0, alias_cost: 0, loaded };
    for parsed in super::parser(text) {
        let (event, line) = match parsed {
            Ok((event, span)) => (event, part.lines_before + span.start.line()),
            Err(error) => return Ok(Err(error)),
        };
        builder.accept(event, line).map_err(|reason| Failure::input(&file.at(line), reason))?;
    }
    Ok(Ok(builder.loaded))
}

#[derive(Clone)]
struct SizedValue {
    value: Value,
    cost: usize,
    depth: usize,
}

enum MappingKey {
    Merge,
    Named(String),
}

/// A collection whose end has not been read.
struct Open {
    node: SizedValue,
    anchor: usize,
    line: usize,
    key: Option<MappingKey>,
    /// Keys that a merge brought, which may be overridden without a warning.
    merged: BTreeSet<String>,
}

struct Builder<'a> {
    file: &'a Location,
    /// How many builders share the limits on memory.
    sharers: usize,
    stack: Vec<Open>,
    anchors: HashMap<usize, SizedValue>,
    cost: usize,
    alias_cost: usize,
    loaded: YamlStream,
}

impl Builder<'_> {
    fn accept(&mut self, event: Event<'_>, line: usize) -> Result<(), String> {
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                if let Some(open) = self.stack.last_mut().filter(|open| open.wants_key())
                    && (text.as_ref(), style) == ("<<", ScalarStyle::Plain)
                {
                    open.key = Some(MappingKey::Merge);
                    return Ok(());
                }
                let cost = self.spend(VALUE_COST + text.len())?;
                let value = scalar_value(text.into_owned(), style, tag.as_deref())?;
                self.finish(SizedValue { value, cost, depth: 0 }, anchor, line)
            }
            Event::Alias(anchor) => {
                let cost = self.anchors.get(&anchor).ok_or("an alias refers to the value that holds it")?.cost;
                self.alias_cost += self.spend(cost)?;
                if self.alias_cost > MAX_ALIAS_COST / self.sharers {
                    return Err(format!("aliases expand to more than {} MiB", MAX_ALIAS_COST >> 20));
                }
                self.anchors.get(&anchor).cloned().map_or(Ok(()), |node| self.finish(node, 0, line))
            }
            Event::SequenceStart(_, anchor, _) => self.open(Value::Array(Vec::new()), VALUE_COST, anchor, line),
            Event::MappingStart(_, anchor, _) => self.open(Value::Object(Map::new()), MAPPING_COST, anchor, line),
            Event::SequenceEnd | Event::MappingEnd => {
                self.stack.pop().map_or(Ok(()), |open| self.finish(open.node, open.anchor, open.line))
            }
            Event::DocumentEnd => {
                self.anchors.clear();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn spend(&mut self, cost: usize) -> Result<usize, String> {
        self.cost += cost;
        if self.cost > MAX_COST / self.sharers {
            return Err(format!("the file holds too many values: they would take over {} MiB", MAX_COST >> 20));
        }
        Ok(cost)
    }

    fn open(&mut self, value: Value, cost: usize, anchor: usize, line: usize) -> Result<(), String> {
        let node = SizedValue { value, cost: self.spend(cost)?, depth: 1 };
        self.check_depth(&node)?;
        self.stack.push(Open { node, anchor, line, key: None, merged: BTreeSet::new() });
        Ok(())
    }

    fn check_depth(&self, node: &SizedValue) -> Result<(), String> {
        if self.stack.len() + node.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        Ok(())
    }

    fn finish(&mut self, node: SizedValue, anchor: usize, line: usize) -> Result<(), String> {
        self.check_depth(&node)?;
        if anchor != 0 {
            self.spend(node.cost)?;
            self.anchors.insert(anchor, node.clone());
        }
        let Some(parent) = self.stack.last_mut() else {
            if !node.value.is_null() {
                self.loaded.documents.push(Document { value: node.value, line });
            }
            return Ok(());
        };
        if let Some(key) = parent.add(node)? {
            let location = self.file.at(line);
            self.loaded.warnings.push(format!("{location}: the key `{key}` is repeated; its last value counts"));
        }
        Ok(())
    }
}

impl Open {
    fn wants_key(&self) -> bool {
        self.node.value.is_object() && self.key.is_none()
    }

    /// Returns the key if it was there already.
    fn add(&mut self, child: SizedValue) -> Result<Option<String>, String> {
        self.node.cost += child.cost;
        self.node.depth = self.node.depth.max(child.depth + 1);
        match (&mut self.node.value, self.key.take()) {
            (Value::Array(items), _) => items.push(child.value),
            (Value::Object(entries), Some(MappingKey::Named(key))) => {
                let repeated = (entries.contains_key(&key) && !self.merged.remove(&key)).then(|| key.clone());
                entries.insert(key, child.value);
                return Ok(repeated);
            }
            (Value::Object(entries), Some(MappingKey::Merge)) => {
                let sources = match child.value {
                    Value::Array(sources) => sources,
                    source => vec![source],
                };
                // Of several sources the first wins, and any of them beats a key written before it.
                for source in sources.into_iter().rev() {
                    let Value::Object(source) = source else { return Err("`<<` can only merge mappings".into()) };
                    self.merged.extend(source.keys().cloned());
                    entries.extend(source);
                }
            }
            _ => self.key = Some(MappingKey::Named(key_text(child.value)?)),
        }
        Ok(None)
    }
}

pub fn too_deep() -> String {
    format!("values are nested more than {MAX_DEPTH} deep")
}

fn key_text(key: Value) -> Result<String, String> {
    match key {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        _ => Err("a key must be text, a number or a boolean".into()),
    }
}

fn scalar_value(text: String, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
    let resolves = match tag.map(Tag::suffix) {
        Some("binary") => {
            let compact: String = text.split_whitespace().collect();
            let bytes = BASE64_STANDARD.decode(compact).map_err(|_| "a !!binary value is not base64")?;
            return Ok(String::from_utf8_lossy(&bytes).into());
        }
        Some(tag) => matches!(tag, "int" | "float" | "bool" | "null"),
        None => style == ScalarStyle::Plain,
    };
    if resolves && scalar::is_unsendable(&text) {
        return Err(format!("`{text}` is not a number that Kubernetes takes; quote it if it is text"));
    }
    Ok(resolves.then(|| scalar::resolve(&text)).flatten().unwrap_or(Value::String(text)))
}
