//! Reads a stream of YAML or JSON documents, and explains what is wrong with one.

use std::borrow::Cow;

use granit_parser::ErrorKind;
use serde_json::Value;

use super::build::{FilePart, MAPPING_COST, MAX_COST, VALUE_COST, build, too_deep};
use crate::report::{Failure, Location, Result};

/// The bytes that may be parsed again after repairing a comment.
const MAX_REREAD: usize = 16 << 20;
/// From this many bytes on, a second thread pays for itself.
const LARGE: usize = 512 << 10;

#[derive(Debug)]
pub struct Document {
    pub value: Value,
    pub line: usize,
}

#[derive(Debug, Default)]
pub struct YamlStream {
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
pub fn load(text: &str, file: &Location) -> Result<YamlStream> {
    if let Some(documents) = json_stream(text) {
        return Ok(YamlStream { documents, warnings: Vec::new() });
    }
    if let Some(loaded) = in_halves(text, file) {
        return Ok(loaded);
    }
    let (mut text, mut reread) = (Cow::Borrowed(text), 0);
    loop {
        let error = match build(&text, file, FilePart::WHOLE)? {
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

/// Parsing is half of the work on a large rendering, and its documents do not depend on each other. `None` on any
/// trouble, which a pass over the whole then explains.
fn in_halves(text: &str, file: &Location) -> Option<YamlStream> {
    let middle = Some(text.floor_char_boundary(text.len() / 2)).filter(|_| text.len() > LARGE)?;
    let (first, second) = text.split_at_checked(middle + text.get(middle..)?.find("\n---\n")? + 1)?;
    let half = |text, lines_before| build(text, file, FilePart { lines_before, of: 2 }).ok()?.ok();
    std::thread::scope(|scope| {
        let second =
            std::thread::Builder::new().spawn_scoped(scope, || half(second, first.matches('\n').count())).ok()?;
        let (first, second) = (half(first, 0), second.join());
        let (mut loaded, rest) = (first?, second.ok()??);
        loaded.documents.extend(rest.documents);
        loaded.warnings.extend(rest.warnings);
        Some(loaded)
    })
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn loaded(text: &str) -> Result<YamlStream> {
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
    fn a_large_stream_reads_the_same_in_halves() {
        let text = format!("{}a: 1\na: 2\n", format!("a: {}\n---\n", "x".repeat(1000)).repeat(600));
        let (halves, whole) =
            (in_halves(&text, &Location::file("f")), build(&text, &Location::file("f"), FilePart::WHOLE));
        assert_eq!(format!("{:?}", halves.unwrap()), format!("{:?}", whole.unwrap().unwrap()));
        assert!(loaded(&format!("{text} b: 1")).unwrap_err().message.starts_with("f:1203: invalid YAML"));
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
