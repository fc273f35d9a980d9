//! The values on the command line.

use std::path::{Component, Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use super::disk::{Input, is_lasting, location, read_bytes};
use super::env_file;
use super::sops::SopsFormat;
use crate::manifest::{Secrets, yaml};
use crate::plan::values::{self, Assignment, Reading, Typing, Values};
use crate::report::{Failure, Result};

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

    /// Reads the files, for a source whose folder is `home`.
    pub(super) fn read(&self, home: &Path, secrets: &Secrets) -> Result<Given> {
        let layer = |path: &PathBuf| {
            let text = values_text(path, secrets)?;
            let values = values::from_file(&text, &location(path), Reading::Helm)?;
            Ok(Layer { name: relative_name(path, home), values })
        };
        let layers = self.files.iter().map(layer).collect::<Result<_>>()?;
        Ok(Given { layers, assignments: self.assignments(exact_text).collect::<Result<Vec<_>>>()?.concat() })
    }

    /// Those of each argument, in Helm's order. `contents` gives the value for a file of `--set-file`.
    pub(super) fn assignments(
        &self,
        contents: fn(&Path) -> Result<Value>,
    ) -> impl Iterator<Item = Result<Vec<Assignment>>> {
        let read = move |Assignment { path, value }| Ok(Assignment { path, value: each_file(value, &contents)? });
        let json = self.set_json.iter().map(|text| values::json_assignments(text));
        let guessed = self.set.iter().map(|text| values::assignments(text, Typing::Guess));
        let texts = self.set_string.iter().map(|text| values::assignments(text, Typing::Text));
        let files =
            self.set_file.iter().map(move |it| values::assignments(it, Typing::Text)?.into_iter().map(read).collect());
        let literals = self.set_literal.iter().map(|text| Ok(vec![values::literal_assignment(text)?]));
        json.chain(guessed).chain(texts).chain(files).chain(literals)
    }
}

/// What the flags come to.
pub struct Given {
    pub layers: Vec<Layer>,
    pub assignments: Vec<Assignment>,
}

/// A file of values.
pub struct Layer {
    /// By which a later run knows it again. A pipe has none.
    pub name: Option<String>,
    pub values: Values,
}

impl Given {
    pub fn over(&self, base: Values) -> Result<Values> {
        self.over_from(0, base)
    }

    /// Without the files before the `first`.
    pub fn over_from(&self, first: usize, mut base: Values) -> Result<Values> {
        for layer in self.layers.iter().skip(first) {
            values::merge(&mut base, layer.values.clone());
        }
        values::assign(base, &self.assignments)
    }
}

/// As YAML, and in the clear.
pub fn values_text(path: &Path, secrets: &Secrets) -> Result<String> {
    values_input(path, secrets).map(|input| input.text)
}

pub fn values_input(path: &Path, secrets: &Secrets) -> Result<Input> {
    let (mut input, file) = (Input::read(path, secrets)?, location(path));
    values::check_entries(&input.text, &file)?;
    if input.encryption == Some(SopsFormat::Dotenv) {
        input.text = yaml::to_string(&env_file::parse(&input.text, &file)?.into());
    }
    Ok(input)
}

/// The same wherever the two are checked out, and from whichever folder the command is run.
pub fn relative_name(file: &Path, home: &Path) -> Option<String> {
    relative_path(file, home).filter(|_| is_lasting(file))
}

pub fn relative_path(file: &Path, home: &Path) -> Option<String> {
    let parts = |path: &Path| {
        let mut parts = Vec::new();
        for part in std::path::absolute(path).ok()?.components() {
            match part {
                Component::ParentDir => _ = parts.pop(),
                part => parts.push(part.as_os_str().to_string_lossy().into_owned()),
            }
        }
        Some(parts)
    };
    let (file, home) = (parts(file)?, parts(&Path::new(".").join(home))?);
    let shared = file.iter().zip(&home).take_while(|(ours, theirs)| ours == theirs).count();
    Some(std::iter::repeat_n("..".to_owned(), home.len() - shared).chain(file.into_iter().skip(shared)).join("/"))
}

/// `names` is the name of a file, or a list of them.
pub fn each_file(names: Value, contents: &impl Fn(&Path) -> Result<Value>) -> Result<Value> {
    match names {
        Value::Array(names) => names.into_iter().map(|name| each_file(name, contents)).collect(),
        name => contents(Path::new(name.as_str().unwrap_or_default())),
    }
}

fn exact_text(path: &Path) -> Result<Value> {
    String::from_utf8(read_bytes(path)?).map(Value::from).map_err(|_| {
        Failure::input(&location(path), "this is not UTF-8").hint("save the file as UTF-8, or encode it in base64")
    })
}
