//! Standard output, and the failure that a command owes at its end if writing there went wrong.

use std::io::{ErrorKind, Write};
use std::sync::Mutex;

use serde::Serialize;
use serde_json::Value;

use super::Format;
use super::style::is_unsafe;
use crate::cluster::locked;
use crate::manifest::{Secrets, yaml};
use crate::report::{Failure, Result};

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

pub fn formatted(format: Format, result: &impl Serialize, secrets: Option<&Secrets>) -> String {
    match format {
        Format::Json => to_json(result, true, secrets),
        Format::Yaml => yaml::to_string(&to_value(result, secrets)),
    }
}

/// One of a stream of results.
pub fn entry(format: Format, result: &impl Serialize, secrets: &Secrets) -> String {
    match format {
        Format::Json => to_json(result, false, Some(secrets)),
        Format::Yaml => yaml::to_stream([&to_value(result, Some(secrets))]),
    }
}

pub fn to_value(result: &impl Serialize, secrets: Option<&Secrets>) -> Value {
    let mut value = serde_json::to_value(result).unwrap_or_else(|error| unwritable(&error));
    if let Some(secrets) = secrets {
        secrets.hide_in_data(&mut value);
    }
    value
}

/// With a line end. JSON lets some characters that a terminal obeys stand unescaped, and here none does.
fn to_json(result: &impl Serialize, is_pretty: bool, secrets: Option<&Secrets>) -> String {
    let mut text = serialized(result, is_pretty);
    if secrets.is_some_and(|secrets| secrets.may_be_in(&text)) {
        text = serialized(&to_value(result, secrets), is_pretty);
    }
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
