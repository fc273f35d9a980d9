//! A file of `KEY=value` lines.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::disk::{Input, location};
use super::sops::SopsFormat;
use crate::manifest::{Fields, Secrets};
use crate::plan::values::{self, Reading, Values};
use crate::report::{Failure, Location, Result};

/// A noncharacter, which stands in for `$` in a reading that expands nothing.
const DOLLAR: char = '\u{fdd0}';

/// One that SOPS encrypted as YAML, JSON or INI gives each of its keys, at whatever depth.
pub fn read_env_file(path: &Path, secrets: &Secrets) -> Result<BTreeMap<String, String>> {
    let (Input { text, encryption }, file) = (Input::read(path, secrets)?, location(path));
    let variables = match encryption {
        Some(SopsFormat::Yaml | SopsFormat::Json | SopsFormat::Ini) => values::from_file(&text, &file, Reading::Helm)?,
        _ => parse(&text, &file)?,
    };
    let entry = |(mut keys, value): (Vec<String>, &Value)| {
        Some((keys.pop()?, if value.is_null() { String::new() } else { value.unquoted() }))
    };
    Ok(values::leaves(&variables).into_iter().filter_map(entry).collect())
}

/// A shell expands `$` and drops quotes within a value. Docker does neither, so a value in which that matters is refused.
pub fn parse(text: &str, file: &Location) -> Result<Values> {
    let literal = text.replace('$', &DOLLAR.to_string()).replace(&format!("\\{DOLLAR}"), "\\$");
    let mut variables = Values::new();
    for (entry, expanded) in dotenvy::from_read_iter(literal.as_bytes()).zip(dotenvy::from_read_iter(text.as_bytes())) {
        // The parser's own message quotes the line.
        let (name, value) = entry.map_err(|error| {
            let start = if let dotenvy::Error::LineParse(line, _) = &error { line.lines().next() } else { None };
            let index = start.and_then(|start| literal.lines().position(|line| line.contains(start)));
            Failure::input(&index.map_or_else(|| file.clone(), |index| file.at(index + 1)), "expected KEY=value")
                .hint("write one KEY=value a line, with single quotes around a value that has spaces or signs")
        })?;
        let value = value.replace(DOLLAR, "$");
        if !expanded.is_ok_and(|(_, expanded)| expanded == value) {
            return Err(Failure::input(file, format!("the value of {name} has a `$`, which a shell would expand"))
                .hint("put single quotes around it"));
        }
        if !is_quoted_or_literal(text, &name, &value) {
            return Err(Failure::input(
                file,
                format!("the value of {name} has a quote or a `\\`, which a shell would drop"),
            )
            .hint("put double quotes around it, and a `\\` before each `\"`, `$` and `\\` in it"));
        }
        variables.insert(name, value.into());
    }
    Ok(variables)
}

fn is_quoted_or_literal(text: &str, name: &str, value: &str) -> bool {
    let written = text.split(name).skip(1).filter_map(|rest| rest.trim_start().strip_prefix('='));
    written.map(str::trim_start).any(|rest| rest.starts_with(['"', '\'']) || rest.starts_with(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_what_a_shell_reads_or_is_refused_unquoted() {
        for (line, expected) in [
            ("export\tA=tiger#42 # for staging", Ok("tiger#42")),
            (r#"A="tiger\"4\$2" # for staging"#, Ok("tiger\"4$2")),
            ("A='tiger$42'", Ok("tiger$42")),
            ("A=\"tiger\n42\"", Ok("tiger\n42")),
            ("A=tiger$x42", Err("db.env: the value of A has a `$`, which a shell would expand")),
            ("A=it's\nB=bob's", Err("db.env: the value of A has a quote or a `\\`, which a shell would drop")),
            ("\nA=tiger 42", Err("db.env:2: expected KEY=value")),
        ] {
            let read = parse(line, &Location::file("db.env")).map(|read| read["A"].clone());
            assert_eq!(read.map_err(|it| it.message), expected.map(Value::from).map_err(str::to_owned), "{line}");
        }
    }
}
