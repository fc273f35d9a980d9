//! Standard output, and the failure that a command owes at its end if writing there went wrong.

use std::io::{ErrorKind, Write};
use std::sync::Mutex;

use serde::Serialize;
use serde_json::Value;

use super::style::is_unsafe;
use crate::cluster::locked;
use crate::report::{Failure, Result};
use crate::source::{has_decrypted, hide_decrypted};

static OWED: Mutex<Option<Failure>> = Mutex::new(None);

/// Makes the command fail once it has ended. Stopping a run halfway would do more harm. The first failure counts.
pub fn fail_at_end(failure: Failure) {
    locked(&OWED).get_or_insert(failure);
}

pub fn owed_failure() -> Result<()> {
    locked(&OWED).take().map_or(Ok(()), Err)
}

/// A reader that has gone away, as `head` does, has all that it wants.
pub fn write(text: &str) {
    let mut stdout = std::io::stdout().lock();
    let written = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
    if let Some(error) = written.err().filter(|error| error.kind() != ErrorKind::BrokenPipe) {
        fail_at_end(
            Failure::failed(format!("cannot write the result: {error}"))
                .hint("the output is incomplete; check the disk or pipe that it goes to, then run again"),
        );
    }
}

/// With no decrypted value in it.
pub fn to_value(result: &impl Serialize) -> Value {
    let mut value = serde_json::to_value(result).unwrap_or_else(|error| unwritable(&error));
    hide_in(&mut value);
    value
}

/// With a line end. JSON lets some characters that a terminal obeys stand unescaped, and here none does.
pub fn to_json(result: &impl Serialize, is_pretty: bool) -> String {
    let text = if has_decrypted() { serialized(&to_value(result), is_pretty) } else { serialized(result, is_pretty) };
    let mut safe = String::with_capacity(text.len() + 1);
    for c in text.chars().chain(['\n']) {
        match c != '\n' && is_unsafe(c) {
            true => safe.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => safe.push(c),
        }
    }
    safe
}

fn serialized(result: &impl Serialize, is_pretty: bool) -> String {
    let text = if is_pretty { serde_json::to_string_pretty(result) } else { serde_json::to_string(result) };
    text.unwrap_or_else(|error| unwritable(&error))
}

fn unwritable<T: Default>(error: &serde_json::Error) -> T {
    fail_at_end(Failure::failed(format!("cannot write the result: {error}")));
    T::default()
}

fn hide_in(value: &mut Value) {
    match value {
        Value::String(text) => hide_decrypted(text),
        Value::Array(items) => items.iter_mut().for_each(hide_in),
        Value::Object(fields) => fields.values_mut().for_each(hide_in),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn json_has_no_control_character_and_reads_back_the_same(text in "[\\x00-\\xa0\u{202e}\u{2066}é]{0,20}") {
            let json = to_json(&text, false);
            prop_assert!(!json.trim_end_matches('\n').contains(is_unsafe));
            prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        }
    }
}
