//! The arguments of one run. They are never stored.

use indexmap::IndexMap;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde_json::Value;

use super::Phase;
use super::values::Values;
use crate::manifest::{Fields, Secrets};
use crate::report::{Failure, Result};

/// An argument that a phase declares.
#[derive(Clone, Debug, Serialize)]
pub struct Parameter {
    pub name: String,
    pub description: Option<String>,
    /// One with none is required.
    #[serde(skip)]
    pub default: Option<Value>,
    #[serde(rename = "secret")]
    pub is_secret: bool,
}

/// What `--arg` gave.
#[derive(Clone, Debug, Default)]
pub struct Arguments(IndexMap<String, SecretString>);

/// What a plan's templates know of the run that they are rendered for.
pub struct RunInput<'a> {
    pub phase: &'a str,
    /// Checked, and with the defaults filled in.
    pub arguments: Values,
    pub revision: u32,
    pub id: &'a str,
    pub time: Timestamp,
    /// Whether the phase `test` runs too.
    pub is_tested: bool,
}

impl Parameter {
    /// An argument is text, unless its default is a number or a boolean.
    pub(super) fn read(&self, text: &str) -> Result<Value, String> {
        let parsed = serde_json::from_str::<Value>(text).ok();
        match &self.default {
            Some(Value::Bool(_)) => parsed
                .filter(Value::is_boolean)
                .ok_or_else(|| format!("the argument `{}` must be true or false", self.name)),
            Some(Value::Number(_)) => {
                parsed.filter(Value::is_number).ok_or_else(|| format!("the argument `{}` must be a number", self.name))
            }
            _ => Ok(text.into()),
        }
    }
}

impl Arguments {
    /// Reads each as `NAME=VALUE`. An error never repeats one, since it may be a password.
    pub fn parse(given: &[String]) -> Result<Self> {
        let pair = |text: &String| {
            let (name, value) = text
                .split_once('=')
                .ok_or_else(|| Failure::usage("an --arg has no `=`").hint("write it as --arg NAME=VALUE"))?;
            Ok((name.to_owned(), value.into()))
        };
        given.iter().map(pair).collect::<Result<_>>().map(Self)
    }

    pub fn give(&mut self, name: &str, value: SecretString) {
        self.0.insert(name.to_owned(), value);
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Those that the phase declares.
    #[must_use]
    pub fn of(&self, phase: &Phase) -> Self {
        let mut declared = self.clone();
        declared.0.retain(|name, _| phase.parameters.iter().any(|one| one.name == *name));
        declared
    }

    pub fn missing<'a>(&self, phase: &'a Phase) -> Vec<&'a Parameter> {
        phase.parameters.iter().filter(|one| one.default.is_none() && !self.0.contains_key(&one.name)).collect()
    }

    /// The value of each of the phase's arguments.
    pub fn resolve(&self, phase: &Phase) -> Result<Values> {
        self.resolve_with(phase, false)
    }

    /// Stand-ins need not be of the right type.
    pub(super) fn resolve_with(&self, phase: &Phase, are_stand_ins: bool) -> Result<Values> {
        let known = || phase.parameters.iter().map(|one| one.name.as_str());
        if let Some(unknown) = self.0.keys().find(|name| known().all(|known| known != *name)) {
            return Err(Failure::usage(format!("the phase `{}` has no argument `{unknown}`", phase.name))
                .suggest(unknown, known())
                .hint("a plan declares a phase's arguments under `phases`, and `kubectl lifecycle plan` lists them"));
        }
        let value = |one: &Parameter| match (self.0.get(&one.name), &one.default) {
            (Some(text), Some(default)) if are_stand_ins => {
                Ok(one.read(text.expose_secret()).unwrap_or_else(|_| default.clone()))
            }
            (Some(text), _) => one.read(text.expose_secret()).map_err(Failure::usage),
            (None, Some(default)) => Ok(default.clone()),
            (None, None) => {
                Err(Failure::usage(format!("the phase `{}` needs the argument `{}`", phase.name, one.name))
                    .details(one.description.clone())
                    .hint(format!("add --arg {}=VALUE", one.name)))
            }
        };
        phase.parameters.iter().map(|one| Ok((one.name.clone(), value(one)?))).collect()
    }
}

pub fn add_secret_arguments(secrets: &Secrets, parameters: &[Parameter], arguments: &Values) {
    for value in parameters.iter().filter(|one| one.is_secret).filter_map(|one| arguments.get(&one.name)) {
        secrets.add(&value.unquoted());
    }
}
