//! `.j2` templates.

use std::io;

use base64::prelude::*;
use jiff::Timestamp;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};
use serde_json::json;

use crate::manifest::{MAX_FILE_BYTES, Secrets};
use crate::plan::values::Values;
use crate::plan::{ReleaseId, RunInput};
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

pub struct Renderer {
    environment: Environment<'static>,
    names: Value,
    run: Value,
    pub strictness: Strictness,
}

/// The arguments of the phase that a step is in.
#[derive(Clone, Default)]
pub struct ArgumentScope {
    pub arguments: Values,
    /// The secret ones, those of a calling phase too. They stay out of a step's title, which the journal stores.
    pub secrets: Secrets,
    /// The phase is not about to run, so the arguments and `run` are only stand-ins.
    pub is_rehearsal: bool,
}

/// For plans and for stacks. Every value passes `check` before it is written.
pub fn engine(strictness: Strictness, check: fn(&Value) -> Result<(), Error>) -> Environment<'static> {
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
        check(value)?;
        let yaml = match value.kind() {
            ValueKind::Undefined if strictness == Strictness::Draft => Some("undefined".to_owned()),
            ValueKind::None | ValueKind::Bool | ValueKind::Seq | ValueKind::Map => serde_json::to_string(value).ok(),
            _ => None,
        };
        minijinja::escape_formatter(out, state, yaml.map(Value::from).as_ref().unwrap_or(value))
    });
    environment.add_filter("b64encode", |text: String| BASE64_STANDARD.encode(text));
    environment
}

pub fn render_text(engine: &Environment<'_>, source: &str, names: Value) -> Result<String, Error> {
    let mut output = Bounded(Vec::new());
    engine.template_from_str(source)?.render_captured_to(names, &mut output)?;
    Ok(String::from_utf8_lossy(&output.0).into_owned())
}

impl Renderer {
    pub fn new(values: Values, release: &ReleaseId, run: Option<&RunInput<'_>>, strictness: Strictness) -> Self {
        let environment = engine(strictness, |_| Ok(()));
        let (revision, id, time) =
            run.map_or((1, "000000000000", Timestamp::UNIX_EPOCH), |run| (run.revision, run.id, run.time));
        let names = json!({"values": values, "release": {"name": release.name, "namespace": release.namespace, "revision": revision}});
        let run = json!({"id": id, "time": format!("{time:.0}")});
        Self { environment, names: Value::from(Serde(&names)), run: Value::from(Serde(&run)), strictness }
    }

    /// Whether the template uses `args` or `run`, and so renders differently for each run.
    pub fn is_per_run(&self, source: &str) -> bool {
        let names = |template: minijinja::Template<'_, '_>| template.undeclared_variables(false);
        let may_be = source.contains("args") || source.contains("run");
        may_be
            && self
                .environment
                .template_from_str(source)
                .map(names)
                .is_ok_and(|names| names.contains("args") || names.contains("run"))
    }

    /// Whether a step's `when` holds, or which value it lacks. In a rehearsal, one that depends on the run does.
    pub fn holds(&self, condition: &str, scope: &ArgumentScope, location: &Location) -> Result<Result<bool>> {
        let bare = condition.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).unwrap_or(condition);
        if let Err(error) = self.environment.compile_expression(bare) {
            return Err(Failure::input(
                location,
                format!("`when` is not an expression: {}", error.detail().unwrap_or_default()),
            )
            .hint("write one such as values.replicas > 1"));
        }
        let source = format!("{{% if {bare} %}}yes{{% else %}}no{{% endif %}}");
        let is_open = self.strictness == Strictness::Draft || scope.is_rehearsal && self.is_per_run(&source);
        Ok(self.render(&source, Some(scope), location, false)?.map(|answer| is_open || answer == "yes"))
    }

    /// With no `scope`, the template knows nothing of the run. `is_whole_file` says whether its lines are those of the
    /// file at `location`.
    pub fn render(
        &self,
        source: &str,
        scope: Option<&ArgumentScope>,
        location: &Location,
        is_whole_file: bool,
    ) -> Result<Rendered> {
        let names = match scope {
            Some(scope) => {
                minijinja::context! {args => Value::from(Serde(&scope.arguments)), run => self.run.clone(), ..self.names.clone()}
            }
            None => self.names.clone(),
        };
        let is_stand_in = || scope.is_some_and(|scope| scope.is_rehearsal) && self.is_per_run(source);
        match render_text(&self.environment, source, names) {
            Ok(text) => Ok(Ok(text)),
            Err(error) if error.kind() == ErrorKind::WriteFailure => Err(explain(&error, source, location)),
            Err(error) if self.strictness == Strictness::Draft && error.kind() != ErrorKind::SyntaxError => {
                Ok(Ok(String::new()))
            }
            Err(error)
                if !matches!(error.kind(), ErrorKind::SyntaxError | ErrorKind::UndefinedError) && is_stand_in() =>
            {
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

pub fn is_go(source: &str) -> bool {
    ["{{ .", "{{- ."].iter().any(|go_syntax| source.contains(go_syntax))
}

pub fn explain(error: &Error, source: &str, location: &Location) -> Failure {
    if error.kind() == ErrorKind::WriteFailure {
        return Failure::input(location, format!("the rendering is larger than {} MiB", MAX_FILE_BYTES >> 20))
            .hint("look for a loop that runs away, or split the template");
    }
    if is_go(source) && error.kind() == ErrorKind::SyntaxError {
        return Failure::input(location, "this is a Helm template, not a Jinja one")
            .hint("write {{ values.name }} for {{ .Values.name }}, or pass the chart's folder to -f");
    }
    if error.kind() == ErrorKind::UndefinedError {
        let name = error.range().and_then(|range| source.get(range)).unwrap_or("a name");
        let hint = match name.starts_with("args") {
            true => "declare it in the phase's `args`, under the plan's `phases`",
            false => "give it in the plan's `values`, or with --set or --values; templates see `values` and `release`",
        };
        return Failure::input(location, format!("`{name}` is undefined")).hint(hint);
    }
    if error.kind() == ErrorKind::OutOfFuel {
        return Failure::input(location, "the template takes too many steps or too much memory")
            .hint("look for a loop that runs away, or split the template");
    }
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    Failure::input(location, format!("cannot render the template: {}{detail}", error.kind()))
        .hint("correct the Jinja expression there; `kubectl lifecycle lint` checks it with no cluster")
}
