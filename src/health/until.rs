//! A condition of the user's own, in the syntax of `kubectl wait --for`.

use std::fmt;
use std::str::FromStr;

use jsonpath_rust::JsonPath;
use serde_json::Value;

use crate::manifest::{Fields, Object};

/// The path parser recurses, so the length bounds its depth.
const MAX_PATH: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Until {
    Condition {
        kind: String,
        status: String,
    },
    /// With no value, the path only has to exist.
    JsonPath {
        path: String,
        value: Option<String>,
    },
}

impl Until {
    /// `Ok` once it holds; until then, what stands there.
    pub fn check(&self, object: &Object) -> Result<(), String> {
        let is_stale =
            |observed: Option<i64>| observed.is_some_and(|seen| Some(seen) < object.int("metadata.generation"));
        if is_stale(object.int("status.observedGeneration")) {
            return Err("its controller has not seen the latest change".into());
        }
        match self {
            Self::Condition { kind, status } => match object.condition(kind) {
                None => Err(format!("it has no condition {kind} yet")),
                Some(found) if is_stale(found.observed_generation()) => {
                    Err(format!("{kind} predates the latest change"))
                }
                Some(found) if found.status().eq_ignore_ascii_case(status) => Ok(()),
                Some(found) => Err(format!("{kind} is {}: {}", found.status(), found.explanation())),
            },
            Self::JsonPath { path, value } => {
                let text = |found: &Value| found.as_str().map_or_else(|| found.to_string(), str::to_owned);
                let found = object.json().query(&standard_path(path)).unwrap_or_default();
                match found.into_iter().filter(|found| !found.is_null()).map(text).collect::<Vec<_>>().as_slice() {
                    [] => Err(format!("{path} is not set")),
                    all if value.as_ref().is_none_or(|value| all.iter().all(|found| found == value)) => Ok(()),
                    _ if object.kind() == crate::manifest::Kind::Secret => Err(format!("{path} has another value")),
                    all => Err(format!("{path} is {}", all.join(" "))),
                }
            }
        }
    }
}

/// kubectl's `.a.b-c\.d[0]` as the standard's `$['a']['b-c.d'][0]`.
fn standard_path(path: &str) -> String {
    let (mut standard, mut name, mut brackets) = (String::from("$"), String::new(), 0_usize);
    let mut chars = path.trim_start_matches('$').chars().chain(['.']);
    while let Some(c) = chars.next() {
        if brackets == 0 && matches!(c, '.' | '[') && !name.is_empty() {
            standard.push_str(&format!("[{}]", Value::from(std::mem::take(&mut name))));
        }
        brackets += usize::from(c == '[');
        match c {
            _ if brackets > 0 => standard.push(c),
            '.' => {}
            '\\' => name.extend(chars.next()),
            _ => name.push(c),
        }
        brackets = brackets.saturating_sub(usize::from(c == ']'));
    }
    standard
}

impl FromStr for Until {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unquote = |text: &str| text.trim().trim_matches(['\'', '"']).to_owned();
        if let Some(condition) = text.trim().strip_prefix("condition=").filter(|rest| !rest.is_empty()) {
            let (kind, status) = condition.split_once('=').unwrap_or((condition, "True"));
            return Ok(Self::Condition { kind: unquote(kind), status: unquote(status) });
        }
        let malformed = || format!("`{text}` is neither `condition=TYPE[=STATUS]` nor `jsonpath={{.PATH}}[=VALUE]`");
        let expression = text.trim().strip_prefix("jsonpath=").ok_or_else(malformed)?.trim_start_matches(['\'', '"']);
        let (path, rest) = expression.strip_prefix('{').and_then(|rest| rest.split_once('}')).ok_or_else(malformed)?;
        let value = match rest.trim_start_matches(['\'', '"']) {
            "" => None,
            rest => Some(unquote(rest.strip_prefix('=').ok_or_else(malformed)?)),
        };
        let is_simple = path.len() <= MAX_PATH && path.matches(['(', '[']).count() <= 12;
        if path.is_empty() || !is_simple || Value::Null.query(&standard_path(path)).is_err() {
            return Err(format!("`{path}` is not a JSONPath"));
        }
        Ok(Self::JsonPath { path: path.to_owned(), value })
    }
}

impl fmt::Display for Until {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Condition { kind, status } => write!(f, "{kind}={status}"),
            Self::JsonPath { path, value: Some(value) } => write!(f, "{path}={value}"),
            Self::JsonPath { path, value: None } => f.write_str(path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(until: &str, status: &str) -> Result<(), String> {
        let text = format!("{{apiVersion: a/v1, kind: B, metadata: {{name: c, generation: 2}}, status: {status}}}");
        until.parse::<Until>().unwrap().check(&crate::manifest::fixture(&text))
    }

    #[test]
    fn conditions_must_be_current() {
        assert!(check("condition=ready", "{conditions: [{type: Ready, status: 'True'}]}").is_ok());
        assert!(check("condition=Ready=false", "{conditions: [{type: Ready, status: 'False'}]}").is_ok());
        assert!(
            check("condition=Ready", "{conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}").is_err()
        );
    }

    #[test]
    fn paths_follow_kubectl() {
        assert!(check("jsonpath='{.status.a-b\\.c[0]}'=3", "{a-b.c: [3]}").is_ok());
        assert!(check(r#"jsonpath={.status.l[?(@.type=="X")].v}=on"#, "{l: [{type: X, v: 'on'}]}").is_ok());
        assert_eq!(check("jsonpath={.status.phase}=Up", "{phase: Down}"), Err(".status.phase is Down".into()));
        assert!("jsonpath={.a[}".parse::<Until>().is_err());
    }
}
