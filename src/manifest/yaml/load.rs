//! Builds JSON values from parser events, within limits on depth and memory.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use base64::prelude::*;
use granit_parser::{ErrorKind, Event, ScalarStyle, ScanError, Tag};
use serde_json::{Map, Value};

use super::scalar;
use crate::report::{Failure, Location, Result};

const MAX_DEPTH: usize = 100;
/// Estimated memory for the values of one file, and for the part of it that aliases copy.
pub const MAX_COST: usize = 256 << 20;
const MAX_ALIAS_COST: usize = 64 << 20;
/// The bytes that may be parsed again after mending a comment.
const MAX_REREAD: usize = 16 << 20;
const VALUE_COST: usize = 32;
const MAPPING_COST: usize = 640;

#[derive(Debug)]
pub struct Document {
    pub value: Value,
    pub line: usize,
}

#[derive(Debug, Default)]
pub struct Loaded {
    /// Without the empty ones.
    pub documents: Vec<Document>,
    pub warnings: Vec<String>,
}

/// Text copied from a web page brings faults that cannot be seen, and the parser notices them lines later.
fn syntax_hint(text: &str, line: usize) -> String {
    let has_false_space = |text: &str| {
        let text = text.trim_start_matches([' ', '-']);
        text.starts_with('\u{a0}') || text.contains(":\u{a0}")
    };
    match text.lines().take(line).position(has_false_space) {
        Some(index) => format!("line {} has a no-break space (U+00A0): replace it with an ordinary one", index + 1),
        None if text.trim_start().starts_with("```") => "remove the ``` lines around the text".into(),
        None => "check the indentation, brackets and quotes on this line and the one before".into(),
    }
}

/// Reads a stream of YAML documents, or of JSON objects.
pub fn load(text: &str, file: &Location) -> Result<Loaded> {
    if let Some(documents) = json_stream(text) {
        return Ok(Loaded { documents, warnings: Vec::new() });
    }
    let (mut text, mut reread) = (Cow::Borrowed(text), 0);
    loop {
        let error = match build(&text, file)? {
            Ok(loaded) => return Ok(loaded),
            Err(error) => error,
        };
        let (line, at) = (error.marker().line(), error.marker().index());
        // Go takes a comment with no space before it, which a template that trims its spaces often leaves.
        let comment = text.char_indices().skip(at).find(|(_, c)| *c == '#').map(|(byte, _)| byte);
        match (error.kind(), comment) {
            (ErrorKind::CommentNotSeparated, Some(byte)) if reread < MAX_REREAD => {
                reread += byte;
                text.to_mut().insert(byte, ' ');
            }
            // The scanner reads ahead, and so can meet its own limit before the builder meets ours.
            (ErrorKind::RecursionLimitExceeded, _) => return Err(Failure::input(&file.at(line), too_deep())),
            _ => {
                let failure = Failure::input(&file.at(line), format!("invalid YAML: {}", error.info()));
                return Err(failure.hint(syntax_hint(&text, line)));
            }
        }
    }
}

/// The inner error is one of syntax.
fn build(text: &str, file: &Location) -> Result<Result<Loaded, ScanError>> {
    let mut builder = Builder::new(file);
    for parsed in super::parser(text) {
        let (event, line) = match parsed {
            Ok((event, span)) => (event, span.start.line()),
            Err(error) => return Ok(Err(error)),
        };
        builder.accept(event, line).map_err(|reason| Failure::input(&file.at(line), reason))?;
    }
    Ok(Ok(builder.loaded))
}

/// Refuses a text that is malformed, too deep or too large, before a serde reader expands it.
/// Returns the warnings about it.
pub fn check_limits(text: &str, file: &Location) -> Result<Vec<String>> {
    load(text, file).map(|loaded| loaded.warnings)
}

/// Whether parsing this JSON would take more memory than one file may.
pub fn has_too_many_values(json: &[u8]) -> bool {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let cost = |byte: &u8| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            b'{' if !is_quoted => return MAPPING_COST,
            b',' | b'[' if !is_quoted => return VALUE_COST,
            _ => {}
        }
        0
    };
    json.len() > MAX_COST / MAPPING_COST && json.iter().map(cost).fold(0, usize::saturating_add) > MAX_COST
}

/// `None` leaves the text to the YAML parser, which also reads most JSON and explains what is wrong.
fn json_stream(text: &str) -> Option<Vec<Document>> {
    if !text.trim_start().starts_with('{') || has_too_many_values(text.as_bytes()) {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut documents, mut start, mut line) = (Vec::new(), 0, 1);
    while let Some(value) = stream.next() {
        let source = text.get(start..stream.byte_offset())?;
        let blank_lines = source.chars().take_while(|c| c.is_whitespace()).filter(|c| *c == '\n').count();
        documents.push(Document { value: value.ok()?, line: line + blank_lines });
        line += source.matches('\n').count();
        start = stream.byte_offset();
    }
    Some(documents)
}

#[derive(Clone)]
struct Node {
    value: Value,
    cost: usize,
    depth: usize,
}

enum Key {
    Merge,
    Named(String),
}

/// A collection whose end has not been read.
struct Open {
    node: Node,
    anchor: usize,
    line: usize,
    key: Option<Key>,
    /// Keys that a merge brought, which may be overridden without a warning.
    merged: BTreeSet<String>,
}

struct Builder<'a> {
    file: &'a Location,
    stack: Vec<Open>,
    anchors: HashMap<usize, Node>,
    cost: usize,
    alias_cost: usize,
    loaded: Loaded,
}

impl<'a> Builder<'a> {
    fn new(file: &'a Location) -> Self {
        Self { file, stack: Vec::new(), anchors: HashMap::new(), cost: 0, alias_cost: 0, loaded: Loaded::default() }
    }

    fn accept(&mut self, event: Event<'_>, line: usize) -> Result<(), String> {
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                if let Some(open) = self.stack.last_mut().filter(|open| open.wants_key())
                    && (text.as_ref(), style) == ("<<", ScalarStyle::Plain)
                {
                    open.key = Some(Key::Merge);
                    return Ok(());
                }
                let cost = self.spend(VALUE_COST + text.len())?;
                let value = scalar_value(text.into_owned(), style, tag.as_deref())?;
                self.finish(Node { value, cost, depth: 0 }, anchor, line)
            }
            Event::Alias(anchor) => {
                let cost = self.anchors.get(&anchor).ok_or("an alias refers to the value that holds it")?.cost;
                self.alias_cost += self.spend(cost)?;
                if self.alias_cost > MAX_ALIAS_COST {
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
        if self.cost > MAX_COST {
            return Err(format!("the file holds too many values: they would take over {} MiB", MAX_COST >> 20));
        }
        Ok(cost)
    }

    fn open(&mut self, value: Value, cost: usize, anchor: usize, line: usize) -> Result<(), String> {
        let node = Node { value, cost: self.spend(cost)?, depth: 1 };
        self.check_depth(&node)?;
        self.stack.push(Open { node, anchor, line, key: None, merged: BTreeSet::new() });
        Ok(())
    }

    fn check_depth(&self, node: &Node) -> Result<(), String> {
        if self.stack.len() + node.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        Ok(())
    }

    fn finish(&mut self, node: Node, anchor: usize, line: usize) -> Result<(), String> {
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
    fn add(&mut self, child: Node) -> Result<Option<String>, String> {
        self.node.cost += child.cost;
        self.node.depth = self.node.depth.max(child.depth + 1);
        match (&mut self.node.value, self.key.take()) {
            (Value::Array(items), _) => items.push(child.value),
            (Value::Object(entries), Some(Key::Named(key))) => {
                let repeated = (entries.contains_key(&key) && !self.merged.remove(&key)).then(|| key.clone());
                entries.insert(key, child.value);
                return Ok(repeated);
            }
            (Value::Object(entries), Some(Key::Merge)) => {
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
            _ => self.key = Some(Key::Named(key_text(child.value)?)),
        }
        Ok(None)
    }
}

fn too_deep() -> String {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn loaded(text: &str) -> Result<Loaded> {
        load(text, &Location::file("f"))
    }

    fn value(text: &str) -> Value {
        loaded(text).unwrap().documents.remove(0).value
    }

    #[test]
    fn quoted_and_tagged_scalars_stay_strings_and_keys_become_them() {
        assert_eq!(
            value("{a: '0644', b: !!str no, on: 0644, 0x10: ~}"),
            json!({"a":"0644","b":"no","true":420,"16":null})
        );
    }

    #[test]
    fn comments_may_touch_a_value_and_be_as_many_as_they_like() {
        assert_eq!(value("é: 'a#'#c\nb: [1]#c\n"), json!({"é": "a#", "b": [1]}));
        assert_eq!(value(&format!("a:\n{}  - 1", "  # c\n".repeat(500))), json!({"a": [1]}));
    }

    #[test]
    fn a_repeated_key_takes_its_last_value_and_warns() {
        let loaded = loaded("a: 1\na: 2\n").unwrap();
        assert_eq!(loaded.documents[0].value, json!({"a": 2}));
        assert_eq!(loaded.warnings, ["f:2: the key `a` is repeated; its last value counts"]);
    }

    #[test]
    fn a_merge_beats_earlier_keys_and_loses_to_later_ones() {
        let text = "b: &b {p: 1}\nc: &c {p: 3, q: 3}\nx: {p: 2, <<: *b}\nw: {<<: *b, p: 2}\nz: {<<: [*b, *c]}";
        let merged = value(text);
        assert_eq!(
            [&merged["x"], &merged["w"], &merged["z"]],
            [&json!({"p":1}), &json!({"p":2}), &json!({"p":1,"q":3})]
        );
        assert!(loaded(text).unwrap().warnings.is_empty());
    }

    #[test]
    fn documents_know_their_lines_and_empty_ones_vanish() {
        let lines = |text| loaded(text).unwrap().documents.iter().map(|document| document.line).collect::<Vec<_>>();
        assert_eq!(lines("---\n# nothing\n---\na: |\n  ---\n---\nb: 1\n"), [4, 7]);
        assert_eq!(lines("{\n\"a\": 1}\n\n{\"b\": 2}"), [1, 4]);
    }

    #[test]
    fn alias_bombs_and_deep_nesting_are_refused() {
        let level = |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(10));
        let bomb = format!("a0: &a0 x\n{}", (0..12).map(level).collect::<String>());
        assert!(loaded(&bomb).unwrap_err().message.contains("aliases expand"));
        let deep = format!("{}{}", "[".repeat(150), "]".repeat(150));
        assert!(loaded(&deep).unwrap_err().message.contains("nested more than"));
    }
}
