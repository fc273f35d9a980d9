//! The forms that a secret takes in a template or a log, and a stand-in that tells where it went.

use std::ops::RangeInclusive;

use base64::prelude::*;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Less of an encoding could be part of any text.
const SHORTEST_ENCODED: usize = 6;

/// `text` as quoting, JSON, a URL, base64 and a digest give it.
pub fn encodings(text: &str) -> Vec<String> {
    let json = Value::from(text).to_string();
    let json = json.get(1..json.len() - 1).unwrap_or_default();
    let query: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
    let mut forms = vec![
        json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"),
        json.to_owned(),
        text.replace('\'', "''"),
        query.replace('+', "%20"),
        query,
        BASE64_STANDARD.encode(text),
        base16ct::lower::encode_string(&Sha256::digest(text)),
    ];
    forms.extend(within_base64(text));
    forms.retain(|form| form != text && form.len() >= SHORTEST_ENCODED);
    forms
}

/// What base64 makes of `text` alone, at each of the three offsets that it can have in a longer text.
pub fn within_base64(text: &str) -> [String; 3] {
    [0, 1, 2].map(|offset: usize| {
        let encoded = BASE64_STANDARD.encode([&[0; 2][..offset], text.as_bytes()].concat());
        encoded.get((offset * 8).div_ceil(6)..(offset + text.len()) * 8 / 6).unwrap_or_default().to_owned()
    })
}

/// Another value of the same type, length and pattern, so that a template treats it alike.
pub fn altered(value: &Value) -> Value {
    match value {
        Value::String(text) => {
            let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            match decoded.filter(|plain| !plain.contains(|c: char| c.is_control() && !c.is_whitespace())) {
                Some(plain) => BASE64_STANDARD.encode(shifted(&plain)).into(),
                None => shifted(text).into(),
            }
        }
        // To a template, zero is false.
        Value::Number(number) => {
            let digits: String = number.to_string().chars().map(|c| next_in('1'..='9', c).unwrap_or(c)).collect();
            serde_json::from_str(&digits).unwrap_or_else(|_| value.clone())
        }
        other => other.clone(),
    }
}

fn shifted(text: &str) -> String {
    // A hexadecimal text stays one.
    let classes = ['0'..='9', 'a'..='f', 'g'..='z', 'A'..='F', 'G'..='Z'];
    let shift = |c: char| match classes.iter().find_map(|class| next_in(class.clone(), c)) {
        Some(next) => next,
        None if c.is_ascii() => c,
        None => 'x',
    };
    text.chars().map(shift).collect()
}

fn next_in(class: RangeInclusive<char>, c: char) -> Option<char> {
    class.contains(&c).then(|| (c..=*class.end()).nth(1).unwrap_or(*class.start()))
}
