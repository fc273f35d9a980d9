//! One rendering of a stack's expression or template, with the engine that plans use.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;
use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Value};

use crate::manifest::{MAX_FILE_BYTES, Secrets, stand_in};
use crate::plan::file::inline::Starts;
use crate::plan::file::template::{self, Strictness};
use crate::report::{Failure, Location, Result, closest};

/// What a `{{ }}` of the stack file has to start with. Any other is a chart's or a dashboard's.
pub const OURS: Starts =
    Starts(&["variables.", "environment.name", "release.name", "release.namespace", "env(", "file("]);

const MAX_DEPTH: usize = 100;
/// About what one item of a list or a mapping takes in memory.
const ITEM_BYTES: usize = 64;

/// What a stack reads beside its own file.
pub trait Inputs: Send + Sync {
    /// `None` if it is unset or empty.
    fn env(&self, name: &str) -> Option<String>;

    /// A file below the stack's folder, for `file()`.
    fn file(&self, path: &str) -> Result<Text>;

    /// A file of values or of variables.
    fn values(&self, path: &Path) -> Result<Text>;
}

/// A file in the clear.
pub struct Text {
    pub text: String,
    pub was_encrypted: bool,
}

/// What differs between the two passes is made from a secret, whichever filters it went through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Real,
    /// With a stand-in for each secret.
    Altered,
}

/// What a template can name.
#[derive(Clone)]
pub struct Names {
    pub variables: Value,
    pub environment: Value,
    pub release: Value,
    pub pass: Pass,
    pub has_env: bool,
}

pub struct Jinja {
    engine: Environment<'static>,
    pub inputs: Arc<dyn Inputs>,
    pub secrets: Secrets,
    calls: Arc<Mutex<Calls>>,
}

/// What `env()` and `file()` have met.
#[derive(Default)]
struct Calls {
    has_secret: bool,
    unset: HashSet<String>,
}

fn note<T>(calls: &Mutex<Calls>, edit: impl FnOnce(&mut Calls) -> T) -> T {
    edit(&mut calls.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Jinja {
    pub fn new(inputs: Arc<dyn Inputs>, secrets: &Secrets) -> Self {
        let mut engine = template::engine(Strictness::Final, check_defined);
        // The stock filter writes what is undefined as `null`.
        engine.add_filter("tojson", |value: &Value, indent: Option<Value>, options: Kwargs| {
            check_defined(value)?;
            minijinja::filters::tojson(value, indent, options)
        });
        Self { engine, inputs, secrets: secrets.clone(), calls: Arc::default() }
    }

    /// Until then the altered pass would give the same as the real one.
    pub fn has_met_secret(&self) -> bool {
        note(&self.calls, |calls| calls.has_secret)
    }

    pub fn note_secret(&self) {
        note(&self.calls, |calls| calls.has_secret = true);
    }

    /// Such as `variables.db.host`. A template that does not parse has none, and fails when it is rendered.
    pub fn names_in(&self, source: &str) -> HashSet<String> {
        self.engine.template_from_str(source).map(|it| it.undeclared_variables(true)).unwrap_or_default()
    }

    /// With no line in `at`, the source is that whole file.
    pub fn text(&self, source: &str, names: &Names, at: &Location) -> Result<String> {
        template::render_text(&self.engine, source, self.context(names))
            .map_err(|error| self.explain(&error, source, names, at))
    }

    /// The value of one `{{ }}`, with its type.
    pub fn value(&self, source: &str, names: &Names, at: &Location) -> Result<serde_json::Value> {
        let inside = source.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).unwrap_or(source);
        let as_json = format!("{{{{ ({}) | tojson }}}}", inside.trim_matches(['-', '+']));
        serde_json::from_str(&self.text(&as_json, names, at)?).map_err(|_| {
            Failure::input(at, "the expression gives nothing that YAML can hold")
                .hint("make it give text, a number, a boolean, a list or a mapping")
        })
    }

    fn context(&self, names: &Names) -> Value {
        let Names { variables, environment, release, pass, has_env } = names.clone();
        let (secrets, calls) = (self.secrets.clone(), self.calls.clone());
        let secret = move |text: String| {
            secrets.add(&text);
            note(&calls, |calls| calls.has_secret = true);
            match pass {
                Pass::Real => Value::from(text),
                Pass::Altered => Value::from(stand_in(&text.into()).as_str().unwrap_or_default().to_owned()),
            }
        };
        let (inputs, calls, secret_of_env) = (self.inputs.clone(), self.calls.clone(), secret.clone());
        let env = Value::from_function(move |name: String, default: Option<Value>| -> Result<Value, Error> {
            if !has_env {
                let failure = Failure::usage("`env` gives a secret, so it works only in `values` and `variables`");
                return Err(carrying(failure.hint("pass a public input with --var NAME=VALUE")));
            }
            let Some(text) = inputs.env(&name) else {
                note(&calls, |calls| calls.unset.insert(name));
                return Ok(default.unwrap_or(Value::UNDEFINED));
            };
            Ok(secret_of_env(text))
        });
        let inputs = self.inputs.clone();
        let file = Value::from_function(move |path: String| -> Result<Value, Error> {
            let Text { text, was_encrypted } = inputs.file(&path).map_err(carrying)?;
            Ok(if was_encrypted { secret(text) } else { Value::from(text) })
        });
        minijinja::context! {variables, environment, release, env, file}
    }

    fn explain(&self, error: &Error, source: &str, names: &Names, at: &Location) -> Failure {
        let at = error.line().filter(|_| at.line.is_none()).map_or_else(|| at.clone(), |line| at.at(line));
        if let Some(failure) = std::error::Error::source(error).and_then(|it| it.downcast_ref::<Failure>()) {
            return failure.clone().context(at);
        }
        if error.kind() == ErrorKind::SyntaxError && template::is_go(source) {
            return Failure::input(&at, "this is a Go template, not a Jinja one").hint(PORTING);
        }
        // The error points at the filter or the operator that met what is undefined, so the tag around it is searched.
        let range = error.range().unwrap_or(0..source.len());
        let start = source.get(..range.start).and_then(|before| before.rfind("{{").max(before.rfind("{%")));
        let tag = source.get(start.unwrap_or(0)..range.end).unwrap_or(source);
        let missing =
            [source.get(range).unwrap_or(tag), tag].into_iter().find_map(|text| self.missing(text, source, names));
        match missing.filter(|_| error.kind() == ErrorKind::UndefinedError || error.to_string().contains("undefined")) {
            Some(failure) => failure.context(at),
            None if error.kind() == ErrorKind::UndefinedError => {
                let tag = tag.trim_start_matches(['{', '%', '-', ' ']);
                Failure::input(&at, format!("something in `{tag}` is undefined"))
                    .hint("define it, or add `| default(…)`")
            }
            None => {
                // A filter may quote its input.
                let failure = template::explain(error, source, &at);
                Failure { message: self.secrets.hide_with_pieces(&failure.message), ..failure }
            }
        }
    }

    /// The last name in `text`, a part of `source`, that has no value.
    fn missing(&self, text: &str, source: &str, names: &Names) -> Option<Failure> {
        let is_called = |name: &&String| text.contains(&format!("'{name}'")) || text.contains(&format!("\"{name}\""));
        if let Some(name) = note(&self.calls, |calls| calls.unset.iter().filter(is_called).min().cloned()) {
            return Some(
                Failure::usage(format!("the environment variable {name} is not set, or is empty"))
                    .hint(format!("export it, or give it a default with env('{name}', 'VALUE')")),
            );
        }
        let (context, used) = (self.context(names), self.names_in(source));
        let placed = used.iter().filter_map(|name| Some((text.rfind(name.as_str())?, name)));
        for (_, name) in placed.sorted().rev() {
            if self.engine.globals().any(|(global, _)| global == name) {
                continue;
            }
            let mut parent = context.clone();
            for key in name.split('.') {
                match parent.get_attr(key) {
                    Ok(value) if !value.is_undefined() => parent = value,
                    _ => return Some(undefined(name, key, &parent)),
                }
            }
        }
        None
    }
}

pub const PORTING: &str = "write it in Jinja, in a file that ends in .j2: {{ variables.x }} for {{ .Values.x }}, \
                           {{ env('X') }} for requiredEnv, {{ file('x') }} for readFile, and {% if %} and {% for %}";

/// `key` is the part of `name` that `parent` lacks.
fn undefined(name: &str, key: &str, parent: &Value) -> Failure {
    let mut failure = Failure::usage(format!("`{name}` is undefined"));
    let keys = parent.try_iter().ok().filter(|_| parent.kind() == ValueKind::Map);
    let keys: Vec<_> = keys.into_iter().flatten().map(|key| key.to_string()).collect();
    if let Some(like) = closest(key, keys.iter().map(String::as_str)) {
        failure = failure.hint(format!("did you mean `{like}`?"));
    }
    failure.hint(match name.split_once('.') {
        Some(("variables", rest)) => format!("give it under `variables`, or with --var {rest}=VALUE"),
        Some(("environment", "name")) => "the stack has no `environments`".to_owned(),
        Some(("release", "name" | "namespace")) => {
            "only a release's keys know it, and outside `values` only a namespace that the file names".to_owned()
        }
        _ => "a stack's templates see `variables`, `environment.name`, `release.name` and `release.namespace`".into(),
    })
}

fn carrying(failure: Failure) -> Error {
    Error::from(ErrorKind::InvalidOperation).with_source(failure)
}

fn check_defined(value: &Value) -> Result<(), Error> {
    let (mut due, mut bytes) = (vec![(value.clone(), 0)], 0);
    while let Some((value, depth)) = due.pop() {
        bytes += value.as_str().map_or(0, str::len);
        match value.kind() {
            _ if bytes > MAX_FILE_BYTES || depth > MAX_DEPTH => return Err(ErrorKind::OutOfFuel.into()),
            ValueKind::Undefined => return Err(ErrorKind::UndefinedError.into()),
            kind @ (ValueKind::Map | ValueKind::Seq | ValueKind::Iterable) => {
                for item in value.try_iter()?.take(MAX_FILE_BYTES / ITEM_BYTES + 1) {
                    bytes += ITEM_BYTES;
                    due.push((if kind == ValueKind::Map { value.get_item(&item)? } else { item }, depth + 1));
                }
            }
            _ => {}
        }
    }
    Ok(())
}
