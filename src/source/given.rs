//! The values on the command line, and how they stand to those of earlier runs.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::disk::{read_input, read_verbatim};
use crate::plan::values::{self, Assignment, Reading, Typing, Values};
use crate::report::{Location, Result};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Values")]
pub struct GivenValues {
    /// A file of values; may be repeated
    #[arg(id = "values", long, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Values in Helm's syntax; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Like --set, and every value is text
    #[arg(long, value_name = "KEY=VALUE")]
    pub set_string: Vec<String>,
    /// Like --set, and every value is the text of a file
    #[arg(long, value_name = "KEY=PATH")]
    pub set_file: Vec<String>,
    /// Like --set, and every value is JSON
    #[arg(long, value_name = "KEY=JSON")]
    pub set_json: Vec<String>,
    /// One value, which is all the text after the first =
    #[arg(long, value_name = "KEY=TEXT")]
    pub set_literal: Vec<String>,
    /// Forget the values of earlier runs
    #[arg(long = "reset-values")]
    pub reset: bool,
}

impl GivenValues {
    pub fn is_empty(&self) -> bool {
        let sets = [&self.set, &self.set_string, &self.set_file, &self.set_json, &self.set_literal];
        self.files.is_empty() && sets.iter().all(|set| set.is_empty())
    }

    /// Lays these values over `base`, in Helm's order.
    pub(super) fn over(&self, mut base: Values) -> Result<Values> {
        for path in &self.files {
            let file = Location::file(path.display().to_string());
            values::merge(&mut base, values::from_file(&read_input(path)?, &file, Reading::Helm)?);
        }
        values::assign(base, &[self.json_assignments()?, self.assignments()?].concat())
    }

    pub(super) fn json_assignments(&self) -> Result<Vec<Assignment>> {
        Ok(self.set_json.iter().map(|text| values::json_assignments(text)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Those that follow `--set-json`.
    pub(super) fn assignments(&self) -> Result<Vec<Assignment>> {
        let guessed = self.set.iter().map(|text| values::assignments(text, Typing::Guess));
        let texts = self.set_string.iter().map(|text| values::assignments(text, Typing::Text));
        let read = |Assignment { path, value }| Ok(Assignment { path, value: contents(value)? });
        let files =
            self.set_file.iter().map(|text| values::assignments(text, Typing::Text)?.into_iter().map(read).collect());
        let literals = self.set_literal.iter().map(|text| Ok(vec![values::literal_assignment(text)?]));
        Ok(guessed.chain(texts).chain(files).chain(literals).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// The text of the file that `names` names, or a list of them.
fn contents(names: Value) -> Result<Value> {
    match names {
        Value::Array(names) => names.into_iter().map(contents).collect(),
        name => read_verbatim(Path::new(name.as_str().unwrap_or_default())).map(Value::from),
    }
}

/// The paths of the `earlier` values that nothing in `given` replaces.
pub(super) fn kept(earlier: &Values, given: &Values) -> Vec<String> {
    let is_kept = |(path, value): &(Vec<String>, &Value)| !value.is_object() && !is_replaced(path, given);
    values::leaves(earlier).into_iter().filter(is_kept).map(|(path, _)| path.join(".")).collect()
}

/// Whether laying `over` on a value at `path` replaces it, or a mapping that holds it.
pub(super) fn is_replaced(path: &[String], over: &Values) -> bool {
    let mut above = (1..path.len()).filter_map(|length| values::at(over, &path[..length]));
    values::at(over, path).is_some() || above.any(|above| !above.is_object())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn mapping(value: Value) -> Values {
        value.as_object().cloned().unwrap()
    }

    #[test]
    fn only_what_is_not_given_again_is_kept() {
        let earlier = mapping(json!({"same": 1, "left": 1, "db": {"a": 1, "b": [1]}, "tls": {"on": true}}));
        let given = mapping(json!({"same": 1, "db": {"a": 2}, "tls": null}));
        assert_eq!(kept(&earlier, &given), ["db.b", "left"]);
    }
}
