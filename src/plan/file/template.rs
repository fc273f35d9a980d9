//! `.j2` templates.

use std::io;

use base64::prelude::*;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};
use serde_json::json;

use crate::manifest::MAX_FILE_BYTES;
use crate::plan::ReleaseId;
use crate::plan::values::Values;
use crate::report::{Failure, Location, Result};

/// Instructions that one template may run, with 64 bytes of memory counting as one: enough for thousands of objects.
const FUEL: u64 = 5_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    /// Some values may still be missing, so a template that fails is no fault yet.
    Draft,
    Final,
}

/// The text, or which value it lacks.
pub type Rendered = Result<String>;

pub struct Context {
    environment: Environment<'static>,
    names: Value,
    pub strictness: Strictness,
}

impl Context {
    pub fn new(values: Values, release: &ReleaseId, strictness: Strictness) -> Self {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(match strictness {
            Strictness::Draft => UndefinedBehavior::Chainable,
            Strictness::Final => UndefinedBehavior::Strict,
        });
        environment.set_fuel(Some(FUEL));
        // Debug mode tells where an error is in the source; its dump of the values is never shown.
        environment.set_debug(true);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        if let Ok(syntax) = SyntaxConfig::builder().keep_trailing_newline(true).build() {
            environment.set_syntax(syntax);
        }
        environment.set_formatter(move |out, state, value| {
            let yaml = match value.kind() {
                ValueKind::Undefined if strictness == Strictness::Draft => Some("undefined".to_owned()),
                ValueKind::None | ValueKind::Bool | ValueKind::Seq | ValueKind::Map => {
                    serde_json::to_string(value).ok()
                }
                _ => None,
            };
            minijinja::escape_formatter(out, state, yaml.map(Value::from).as_ref().unwrap_or(value))
        });
        environment.add_filter("b64encode", |text: String| BASE64_STANDARD.encode(text));
        let names = json!({"values": values, "release": {"name": release.name, "namespace": release.namespace}});
        Self { environment, names: Value::from(Serde(&names)), strictness }
    }

    /// `is_whole_file` says whether the template's lines are those of the file at `location`.
    pub fn render(&self, source: &str, location: &Location, is_whole_file: bool) -> Result<Rendered> {
        let mut output = Bounded(Vec::new());
        let template = self.environment.template_from_str(source);
        match template.and_then(|template| template.render_captured_to(self.names.clone(), &mut output).map(drop)) {
            Ok(()) => Ok(Ok(String::from_utf8_lossy(&output.0).into_owned())),
            Err(error) if error.kind() == ErrorKind::WriteFailure => {
                Err(Failure::input(location, format!("the rendering is larger than {} MiB", MAX_FILE_BYTES >> 20))
                    .hint("look for a loop that runs away, or split the template"))
            }
            Err(error) if self.strictness == Strictness::Draft && error.kind() != ErrorKind::SyntaxError => {
                Ok(Ok(String::new()))
            }
            Err(error) => {
                let line = error.line().filter(|_| is_whole_file);
                let failure = explain(&error, source, &line.map_or_else(|| location.clone(), |line| location.at(line)));
                if error.kind() == ErrorKind::UndefinedError { Ok(Err(failure)) } else { Err(failure) }
            }
        }
    }
}

/// Fails as soon as it would hold more than a file may.
struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_FILE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn explain(error: &Error, source: &str, location: &Location) -> Failure {
    if ["{{ .", "{{- ."].iter().any(|go_syntax| source.contains(go_syntax)) && error.kind() == ErrorKind::SyntaxError {
        return Failure::input(location, "this is a Helm template, not a Jinja one")
            .hint("write {{ values.name }} for {{ .Values.name }}, or pass the chart's folder to -f");
    }
    if error.kind() == ErrorKind::UndefinedError {
        let name = error.range().and_then(|range| source.get(range)).unwrap_or("a name");
        return Failure::input(location, format!("`{name}` is undefined"))
            .hint("give it in the plan's `values`, or with --set or --values; templates see `values` and `release`");
    }
    if error.kind() == ErrorKind::OutOfFuel {
        return Failure::input(location, "the template takes too many steps or too much memory")
            .hint("look for a loop that runs away, or split the template");
    }
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    Failure::input(location, format!("cannot render the template: {}{detail}", error.kind()))
}
