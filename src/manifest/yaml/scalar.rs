//! What an unquoted scalar means to kubectl.

use serde_json::{Number, Value};

/// The value of a plain scalar that is not a string.
pub fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(Value::Bool(true)),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(Value::Bool(false))
        }
        _ if text.starts_with('.') => float(text).map(Value::Number),
        _ if text.starts_with(|first: char| first.is_ascii_digit() || first == '+' || first == '-') => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits)).map(Value::Number)
        }
        _ => None,
    }
}

/// Infinity and not-a-number, which JSON cannot carry.
pub fn is_unsendable(text: &str) -> bool {
    matches!(text, ".nan" | ".NaN" | ".NAN")
        || matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF")
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let prefixed = |prefix, radix| unsigned.strip_prefix(prefix).map(|digits| (digits, radix));
    let (digits, radix) = prefixed("0x", 16)
        .or_else(|| prefixed("0o", 8))
        .or_else(|| prefixed("0b", 2))
        .unwrap_or((&unsigned, if unsigned.starts_with('0') { 8 } else { 10 }));
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Number::from_i128(if text.starts_with('-') { -magnitude } else { magnitude })
}

fn float(text: &str) -> Option<Number> {
    if !text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte)) {
        return None;
    }
    let value: f64 = text.parse().ok()?;
    // Go writes a whole float without a fraction, so the server sees an integer.
    if value.fract() == 0.0 && value.abs() < 9e18 { Some(Number::from(value as i64)) } else { Number::from_f64(value) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_and_booleans_follow_yaml_1_1() {
        let cases = [
            ("0644", json!(420)),
            ("0o17", json!(15)),
            ("089", json!(89)),
            ("1_000", json!(1000)),
            ("0x1F", json!(31)),
            ("-0b11", json!(-3)),
            ("1e3", json!(1000)),
            (".5", json!(0.5)),
            ("0", json!(0)),
            ("y", json!(true)),
            ("Off", json!(false)),
        ];
        for (text, value) in cases {
            assert_eq!(resolve(text), Some(value), "{text}");
        }
    }

    #[test]
    fn lookalikes_stay_strings() {
        for text in ["oN", "=", "1:30", "2024-01-01", "12e03456", "0x", "-", "1.2.3", "+inf", "0x+1", "."] {
            assert_eq!(resolve(text), None, "{text}");
        }
    }
}
