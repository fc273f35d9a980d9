//! A stack's variables: its own, then its environment's, then those of `--var`. One may be made from others.

use std::str::FromStr;

use itertools::Itertools;
use minijinja::value::Serde;
use serde_json::Value;

use super::jinja::{Jinja, OURS, Pass};
use super::templates::{ReleaseNames, Scope, Templates, is_template};
use super::{Layer, Member};
use crate::plan::values::{self, Reading, Values};
use crate::report::{Failure, Location, Result};

/// One `--var NAME=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GivenVariable {
    /// With dots between its keys.
    name: String,
    text: String,
}

#[derive(Default)]
pub struct Variables {
    all: minijinja::Value,
    /// Those that could not be rendered, as `variables.NAME`. Each fails only the templates that name it.
    failed: Vec<(String, Failure)>,
}

/// A variable that has an expression, and is yet to be rendered.
#[derive(Clone)]
struct Pending {
    layer: usize,
    keys: Vec<String>,
    /// In the stack file.
    path: String,
    written: Value,
    uses: Vec<String>,
}

impl FromStr for GivenVariable {
    type Err = &'static str;

    fn from_str(argument: &str) -> Result<Self, Self::Err> {
        let (name, text) = argument.split_once('=').ok_or("write NAME=VALUE")?;
        if name.split('.').any(str::is_empty) || name.split('.').count() > 30 {
            return Err("write a name such as tag or image.tag before the =");
        }
        Ok(Self { name: name.to_owned(), text: text.to_owned() })
    }
}

impl std::fmt::Display for GivenVariable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.name, self.text)
    }
}

impl GivenVariable {
    fn keys(&self) -> Vec<String> {
        self.name.split('.').map(str::to_owned).collect()
    }

    /// It takes the type of the value that it replaces. A guess would make a number of the tag `1.10` or `1234567`.
    fn typed(&self, replaced: Option<&Value>) -> Result<Value> {
        let (text, switch) = (&self.text, self.text.parse::<bool>().map(Value::from));
        let mismatch = |wanted: &str| {
            Failure::usage(format!("--var {} replaces {wanted}, and is not one", self.name))
                .hint("write true or false for a boolean, and JSON for a list or a mapping")
        };
        Ok(match replaced {
            Some(Value::String(_)) => text.as_str().into(),
            Some(Value::Bool(_)) => switch.map_err(|_| mismatch("a boolean"))?,
            Some(Value::Number(_)) => {
                let number = text.parse::<serde_json::Number>().ok().filter(|number| number.to_string() == *text);
                number.map_or_else(|| text.as_str().into(), Value::from)
            }
            Some(Value::Array(_)) => {
                serde_json::from_str(text).ok().filter(Value::is_array).ok_or_else(|| mismatch("a list"))?
            }
            Some(Value::Object(_)) => {
                serde_json::from_str(text).ok().filter(Value::is_object).ok_or_else(|| mismatch("a mapping"))?
            }
            Some(Value::Null) | None => switch.unwrap_or_else(|_| text.as_str().into()),
        })
    }

    fn is_named_in(&self, text: &str) -> bool {
        let (name, is_of_name) = (&self.name, |c: char| c.is_alphanumeric() || c == '_');
        text.split(&format!("variables.{name}")).skip(1).any(|rest| !rest.starts_with(is_of_name))
            || ['\'', '"'].iter().any(|quote| text.contains(&format!("[{quote}{name}{quote}]")))
    }
}

impl Pending {
    fn name(&self) -> String {
        format!("variables.{}", self.keys.join("."))
    }
}

/// Whether two dotted names are the same, or one is within the other.
fn overlap(one: &str, other: &str) -> bool {
    one.split('.').zip(other.split('.')).all(|(one, other)| one == other)
}

fn nested(keys: &[String], value: Value) -> Values {
    let whole = keys.iter().rfold(value, |inner, key| Value::Object(Values::from_iter([(key.clone(), inner)])));
    if let Value::Object(values) = whole { values } else { Values::new() }
}

fn merged(layers: &[Values]) -> Values {
    let mut all = Values::new();
    for layer in layers {
        values::merge(&mut all, layer.clone());
    }
    all
}

impl Variables {
    fn new(layers: &[Values], failed: Vec<(String, Failure)>) -> Self {
        Self { all: Serde(&merged(layers)).into(), failed }
    }

    pub(super) fn for_template(&self, jinja: &Jinja, source: &str) -> Result<minijinja::Value> {
        if !self.failed.is_empty() {
            let used = jinja.names_in(source);
            if let Some((_, failure)) = self.failed.iter().find(|(name, _)| used.iter().any(|it| overlap(it, name))) {
                return Err(failure.clone());
            }
        }
        Ok(self.all.clone())
    }
}

impl Templates {
    pub(super) fn variables(&self, pass: Pass) -> Result<&Variables> {
        let cell = if pass == Pass::Real { &self.real } else { &self.altered };
        cell.get_or_init(|| self.read_variables(pass)).as_ref().map_err(Failure::clone)
    }

    /// Fails if a file of variables cannot be read, even if no template names one.
    pub fn check_variables(&self) -> Result<()> {
        self.variables(Pass::Real).map(drop)
    }

    fn read_variables(&self, pass: Pass) -> Result<Variables> {
        let (mut layers, mut pending) = (Vec::new(), Vec::new());
        for layer in &self.variable_layers {
            let (values, is_encrypted) = match layer {
                Layer::File(path) if is_template(path)? => {
                    let earlier = self.resolve(layers.clone(), pending.clone(), pass)?;
                    let name = format!("{} (rendered)", path.display());
                    (self.template(path, &name, scope(&earlier, pass))?, false)
                }
                Layer::File(path) => {
                    let (read, file) = (self.jinja.inputs.values(path)?, Location::file(path.display().to_string()));
                    (values::from_file(&read.text, &file, Reading::Helm)?, read.was_encrypted)
                }
                Layer::Inline { path, values } => {
                    let mut plain = values.clone();
                    for (keys, written) in values::leaves(values).into_iter().filter(|it| OURS.has_expressions(it.1)) {
                        values::remove(&mut plain, &keys);
                        let (path, uses) = (format!("{path}.{}", keys.join(".")), self.names_in(written));
                        pending.push(Pending { layer: layers.len(), keys, path, written: written.clone(), uses });
                    }
                    (plain, self.is_encrypted)
                }
            };
            if is_encrypted {
                self.jinja.note_secret();
            }
            let altered =
                (is_encrypted && pass == Pass::Altered).then(|| self.jinja.secrets.altered("", &values.clone().into()));
            layers.push(if let Some(Some(Value::Object(altered))) = altered { altered } else { values });
        }
        self.resolve(layers, pending, pass)
    }

    fn names_in(&self, written: &Value) -> Vec<String> {
        match written {
            Value::String(text) => self
                .jinja
                .names_in(&OURS.expressions(text).filter_map(|it| text.get(it)).join(""))
                .into_iter()
                .collect(),
            Value::Array(items) => items.iter().flat_map(|item| self.names_in(item)).collect(),
            Value::Object(fields) => fields.values().flat_map(|field| self.names_in(field)).collect(),
            _ => Vec::new(),
        }
    }

    /// Renders each pending variable after those that it names, so that it sees what a later layer has made of them.
    fn resolve(&self, mut layers: Vec<Values>, all: Vec<Pending>, pass: Pass) -> Result<Variables> {
        let declared = merged(&layers);
        for given in &self.given {
            layers.push(nested(&given.keys(), given.typed(values::at(&declared, &given.keys()))?));
        }
        // One that a later layer replaces is never rendered, so its `env()` need not be set.
        let is_replaced = |one: &Pending| {
            let is_set = |layer: &Values| {
                (1..=one.keys.len())
                    .filter_map(|length| values::at(layer, &one.keys[..length]))
                    .any(|it| !it.is_object())
            };
            let is_over = |later: &Pending| later.layer > one.layer && one.keys.starts_with(&later.keys);
            layers.iter().skip(one.layer + 1).any(is_set) || all.iter().any(is_over)
        };
        let mut pending: Vec<_> = all.iter().filter(|one| !is_replaced(one)).collect();
        let mut known = Variables::new(&layers, Vec::new());
        while !pending.is_empty() {
            let names: Vec<_> = pending.iter().map(|one| one.name()).collect();
            let waits = |one: &&Pending| {
                let own = one.name();
                names.iter().any(|name| *name != own && one.uses.iter().any(|used| overlap(used, name)))
            };
            let (waiting, ready): (Vec<_>, Vec<_>) = pending.into_iter().partition(waits);
            if let Some(first) = waiting.first().filter(|_| ready.is_empty()) {
                let message = format!("these variables are made from each other: {}", names.join(", "));
                return Err(Failure::input(&self.at(&first.path), message).hint("give one of them a plain value"));
            }
            let mut failed = known.failed.clone();
            for one in ready {
                match self.inline(&one.path, &one.written, scope(&known, pass)) {
                    Ok(value) => values::merge(&mut layers[one.layer], nested(&one.keys, value)),
                    Err(failure) => failed.push((one.name(), failure)),
                }
            }
            (known, pending) = (Variables::new(&layers, failed), waiting);
        }
        Ok(known)
    }

    /// Refuses a `--var` that nothing declares or names, since the run would quietly deploy the default.
    pub(super) fn check_given(&self, text: &str, members: &[Member]) -> Result<()> {
        for given in self.given.iter().filter(|given| !given.is_named_in(text)) {
            let is_user = |layer: &Layer| match layer {
                Layer::File(path) if is_template(path).unwrap_or(false) => {
                    self.jinja.inputs.values(path).is_ok_and(|read| given.is_named_in(&read.text))
                }
                _ => false,
            };
            if members.iter().flat_map(Member::layers).chain(&self.variable_layers).any(is_user) {
                continue;
            }
            let mut declared = Vec::new();
            for layer in &self.variable_layers {
                declared.extend(match layer {
                    Layer::Inline { values, .. } => values::paths(values),
                    Layer::File(path) if is_template(path)? => {
                        let known = scope(self.variables(Pass::Real)?, Pass::Real);
                        values::paths(&self.template(path, &path.display().to_string(), known)?)
                    }
                    Layer::File(path) => values::paths(&values::from_file(
                        &self.jinja.inputs.values(path)?.text,
                        &self.file,
                        Reading::Helm,
                    )?),
                });
            }
            if !declared.iter().any(|name| overlap(name, &given.name)) {
                let message =
                    format!("--var sets `{}`, and the stack neither declares nor uses that variable", given.name);
                return Err(Failure::usage(message).suggest(&given.name, declared.iter().unique().map(String::as_str)));
            }
        }
        Ok(())
    }
}

fn scope(known: &Variables, pass: Pass) -> Scope<'_> {
    Scope { release: ReleaseNames::default(), pass, has_env: true, partial: Some(known) }
}
