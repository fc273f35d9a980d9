//! Hides the values of Secrets wherever else they turn up.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use base64::prelude::*;
use serde_json::{Map, Value};

use super::{Object, keys};

/// What stands in for a hidden value.
pub const HIDDEN: &str = "***";

/// A shorter value could be part of any word.
const SHORTEST: usize = 6;
/// For a value whose key says that it is a secret.
const SHORTEST_NAMED: usize = 4;
/// In a log, a user's name such as `postgres` would blank out half the lines.
const SHORTEST_IN_LOGS: usize = 10;
/// The short lines of a configuration file turn up in any manifest or log.
const SHORTEST_LINE_IN_LOGS: usize = 20;

/// The texts to hide, longest first, so that one that holds another leaves nothing of itself behind.
#[derive(Clone, Default)]
pub struct Mask(BTreeSet<(Reverse<usize>, String)>);

impl Mask {
    /// Hides every value of the Secrets among `objects`.
    pub fn of_all<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut mask = Self::default();
        for (_, value) in objects.into_iter().flat_map(Object::secret_texts) {
            mask.add_password(&value);
        }
        mask
    }

    /// Like [`Self::of_all`], and spares the short values that are not surely passwords.
    pub fn for_logs<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut mask = Self::default();
        for secret in objects {
            for (key, value) in secret.secret_texts() {
                let is_password = secret.label(keys::CREDENTIALS).is_some() || is_password_key(key);
                mask.add_with_lines(
                    &value,
                    if is_password { SHORTEST } else { SHORTEST_IN_LOGS },
                    SHORTEST_LINE_IN_LOGS,
                );
            }
        }
        mask
    }

    /// Hides `text`, however short.
    pub fn add(&mut self, text: &str) {
        self.0.extend((!text.is_empty()).then(|| (Reverse(text.len()), text.to_owned())));
    }

    pub fn add_password(&mut self, password: &str) {
        self.add_with_lines(password, SHORTEST, SHORTEST);
    }

    /// Hides the text among a chart's values, and the numbers that are named like secrets.
    pub fn add_values(&mut self, values: &Map<String, Value>) {
        values.iter().for_each(|(key, value)| self.add_value(key, value, false));
    }

    /// Hides these values, each after its key, whatever their type.
    pub fn add_decrypted<'a>(&mut self, values: impl IntoIterator<Item = (&'a str, &'a Value)>) {
        values.into_iter().for_each(|(key, value)| self.add_value(key, value, true));
    }

    /// Also in the forms that a template or a message gives it.
    fn add_value(&mut self, key: &str, value: &Value, has_secret_numbers: bool) {
        let text = match value {
            Value::Object(fields) => {
                return fields.iter().for_each(|(key, it)| self.add_value(key, it, has_secret_numbers));
            }
            Value::Array(items) => return items.iter().for_each(|item| self.add_value(key, item, has_secret_numbers)),
            Value::String(text) => text.clone(),
            Value::Number(number) if has_secret_numbers || is_secret_key(key) => number.to_string(),
            _ => return,
        };
        let shortest = if is_secret_key(key) { SHORTEST_NAMED } else { SHORTEST };
        if text.len() >= shortest {
            self.add_with_lines(&text, shortest, SHORTEST);
            self.add(Value::from(text.as_str()).to_string().trim_matches('"'));
            self.add(&BASE64_STANDARD.encode(&text));
        }
    }

    /// Leaves `text` in the clear.
    pub fn spare(&mut self, text: &str) {
        self.0.remove(&(Reverse(text.len()), text.to_owned()));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Like [`Self::applied`], for a parser's message, which may quote a piece of a value and not all of it.
    pub fn applied_to_pieces(&self, message: &str) -> String {
        let is_piece = |quoted: &str| {
            let piece = quoted.trim_end_matches("...");
            piece.len() >= SHORTEST_NAMED && self.0.iter().any(|(_, secret)| secret.contains(piece))
        };
        ["'", "`", "\""].into_iter().fold(self.applied(message), |message, quote| {
            let parts: Vec<_> = message.split(quote).collect();
            let is_inside = |index| index > 0 && index + 1 < parts.len();
            let shown =
                parts.iter().enumerate().map(|(at, part)| if is_inside(at) && is_piece(part) { HIDDEN } else { part });
            shown.collect::<Vec<_>>().join(quote)
        })
    }

    /// A log arrives a line at a time, so a value of several lines is hidden line by line too.
    fn add_with_lines(&mut self, value: &str, shortest: usize, shortest_line: usize) {
        let whole = Some(value.trim()).filter(|whole| whole.len() >= shortest);
        let lines = value.lines().map(str::trim).filter(|line| line.len() >= shortest_line);
        whole.into_iter().chain(lines).for_each(|text| self.add(text));
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn apply(&self, text: &mut String) {
        for (_, secret) in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, HIDDEN);
            }
        }
    }

    pub fn applied(&self, text: impl Into<String>) -> String {
        let mut text = text.into();
        self.apply(&mut text);
        text
    }
}

/// The server's message, less the JSON objects that it quotes.
pub fn without_objects(message: &str) -> String {
    let Some(start) = ["{\"", "{\\\"", "{\\\\"].iter().filter_map(|opening| message.find(opening)).min() else {
        return message.to_owned();
    };
    let (before, quoted) = message.split_at(start);
    format!("{before}{{{HIDDEN}}}{}", quoted.rsplit_once('}').map_or("", |(_, after)| after))
}

/// Whether a Secret's key is named like a password.
pub fn is_password_key(key: &str) -> bool {
    key.to_lowercase().contains("pass")
}

/// Whether the value of a key is itself a secret, unlike that of `passwordLength` or `tokenTtl`.
pub fn is_secret_key(key: &str) -> bool {
    const ENDINGS: [&str; 11] =
        ["password", "passwd", "pass", "passphrase", "passcode", "pwd", "pw", "pin", "secret", "token", "key"];
    let key = key.to_lowercase();
    ENDINGS.iter().any(|ending| key.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;

    fn secret(entries: &str) -> Object {
        fixture(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{{entries}}}}}"))
    }

    #[test]
    fn a_value_that_holds_another_is_hidden_whole() {
        let mask = Mask::for_logs([&secret("password: abc123, adminPassword: abc123-and-the-rest")]);
        assert_eq!(mask.applied("abc123-and-the-rest, abc123"), "***, ***");
    }

    #[test]
    fn a_value_of_several_lines_is_hidden_a_line_at_a_time() {
        let mask = Mask::for_logs([&secret(r#"key: "[keys]\nMIIEvQIBADANBgkqhkiG9w0B\n""#)]);
        assert_eq!(["[keys]", "MIIEvQIBADANBgkqhkiG9w0B"].map(|line| mask.applied(line)), ["[keys]", "***"]);
    }

    #[test]
    fn a_quoted_object_is_left_out_of_a_message_even_if_it_is_cut_short() {
        assert_eq!(without_objects(r#"bad: "{\"data\":{\"a\":\"b\"}}": a number"#), r#"bad: "{***}": a number"#);
        assert_eq!(without_objects(r#"bad: {"data":{"a":"b"#), "bad: {***}");
        assert_eq!(without_objects("jsonpath={.status} failed"), "jsonpath={.status} failed");
    }

    #[test]
    fn a_value_is_hidden_when_it_is_encoded_escaped_or_quoted_in_part() {
        let mut mask = Mask::default();
        mask.add_values(serde_json::json!({"a": ["*hun\"ter22"], "pin": 4711, "port": 808_080}).as_object().unwrap());
        let message = r#"Kmh1biJ0ZXIyMg== *hun\"ter22 'ter22' `*hun"te...` 4711 808080 'other'"#;
        assert_eq!(mask.applied_to_pieces(message), "*** *** '***' `***` *** 808080 'other'");
    }

    #[test]
    fn logs_keep_a_users_name() {
        let secret = secret("user: postgres, password: hunter22");
        assert_eq!(Mask::for_logs([&secret]).applied("postgres:hunter22"), "postgres:***");
        assert_eq!(Mask::of_all([&secret]).applied("postgres:hunter22"), "***:***");
    }
}
