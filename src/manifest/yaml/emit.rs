//! Writes YAML that kubectl reads back as the same values.

use std::fmt::Write;

use serde_json::Value;

use super::scalar;

pub fn to_string(value: &Value) -> String {
    let mut out = String::new();
    block(&mut out, value, 0);
    out
}

/// One document a value, each after `---`.
pub fn to_stream<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let mut out = String::new();
    for value in values {
        out.push_str("---\n");
        block(&mut out, value, 0);
    }
    out
}

/// JSON for a reader that takes it as YAML, and would refuse or alter some characters that JSON leaves unescaped.
pub fn json_as_yaml(value: &Value) -> String {
    let json = value.to_string();
    if json.bytes().all(|byte| byte < 0x7f) {
        return json;
    }
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        if needs_escape(c) { _ = write!(out, "\\u{:04x}", u32::from(c)) } else { out.push(c) }
    }
    out
}

/// Writes `value` from the current column; its further lines start at `indent`.
fn block(out: &mut String, value: &Value, indent: usize) {
    let next_entry = |out: &mut String, index: usize| pad(out, if index == 0 { 0 } else { indent });
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            for (index, (key, value)) in entries.iter().enumerate() {
                next_entry(out, index);
                inline(out, key);
                out.push(':');
                field(out, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                next_entry(out, index);
                out.push_str("- ");
                block(out, item, indent + 2);
            }
        }
        Value::String(text) if indent > 0 && fits_literal(text) => literal(out, text, indent),
        Value::String(text) => {
            inline(out, text);
            out.push('\n');
        }
        other => _ = writeln!(out, "{other}"),
    }
}

fn field(out: &mut String, value: &Value, indent: usize) {
    let own_lines = match value {
        Value::Object(entries) if !entries.is_empty() => Some(indent + 2),
        Value::Array(items) if !items.is_empty() => Some(indent),
        _ => None,
    };
    out.push(if own_lines.is_some() { '\n' } else { ' ' });
    pad(out, own_lines.unwrap_or(0));
    block(out, value, own_lines.unwrap_or(indent + 2));
}

fn pad(out: &mut String, columns: usize) {
    out.extend(std::iter::repeat_n(' ', columns));
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn fits_literal(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !body.ends_with(char::is_whitespace)
        && !text.chars().any(|c| c != '\n' && needs_escape(c))
}

fn literal(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        pad(out, if line.is_empty() { 0 } else { indent });
        out.push_str(line);
        out.push('\n');
    }
}

fn inline(out: &mut String, text: &str) {
    // Other YAML 1.1 readers take `1:30` for a number and `2024-01-01` for a date.
    let looks_numeric = text.starts_with(|c: char| c.is_ascii_digit()) && text.contains([':', '-']);
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/' || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " -_./:=@+,()".contains(c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !looks_numeric
        && scalar::resolve(text).is_none();
    if is_plain {
        return out.push_str(text);
    }
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            c if needs_escape(c) => _ = write!(out, "\\u{:04x}", u32::from(c)),
            c => out.push(c),
        }
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::report::Location;

    #[test]
    fn quotes_what_kubectl_would_read_otherwise() {
        let value = json!({"env": [{"name": "A", "value": "no"}], "mode": "0644", "on": {}, "script": "a\nb\n"});
        let text = "env:\n- name: A\n  value: \"no\"\nmode: \"0644\"\n\"on\": {}\nscript: |\n  a\n  b\n";
        assert_eq!(to_string(&value), text);
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let text = || prop_oneof![any::<String>(), "[ a0-9yn:#<\n.x-]{0,8}"];
        let leaf = prop_oneof![Just(Value::Null), any::<i64>().prop_map(Value::from), text().prop_map(Value::from)];
        leaf.prop_recursive(4, 32, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #[test]
        fn what_is_written_reads_back_the_same(value in any_json()) {
            let value = json!({"root": value});
            let loaded = super::super::load(&to_stream([&value]), &Location::file("f")).unwrap();
            prop_assert_eq!(&loaded.documents[0].value, &value);
        }
    }
}
