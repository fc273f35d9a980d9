//! Renders the parts of a stack file when they are needed, so that `status` takes no token and no SOPS key.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use minijinja::value::Serde;
use serde::Serialize;
use serde_json::{Value, json};

use super::jinja::{Jinja, Names, OURS, PORTING, Pass};
use super::variables::{GivenVariable, Variables};
use super::{Layer, Member};
use crate::manifest::stand_in;
use crate::manifest::yaml::{self, YamlOutline};
use crate::plan::values::{self, Reading, Values};
use crate::report::{Failure, Location, Result};

pub struct Templates {
    pub(super) jinja: Jinja,
    pub(super) file: Location,
    pub(super) outline: YamlOutline,
    /// Whether SOPS has encrypted the stack file itself.
    pub(super) is_encrypted: bool,
    pub(super) environment: Option<String>,
    pub(super) variable_layers: Vec<Layer>,
    pub(super) given: Vec<GivenVariable>,
    pub(super) real: OnceCell<Result<Variables>>,
    pub(super) altered: OnceCell<Result<Variables>>,
}

/// As much as is known of the release that a key is of.
#[derive(Clone, Copy, Default, Serialize)]
pub struct ReleaseNames<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<&'a str>,
}

/// Where a rendering takes place.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub release: ReleaseNames<'a>,
    pub pass: Pass,
    pub has_env: bool,
    /// While the variables are being worked out, those that are known so far.
    pub partial: Option<&'a Variables>,
}

/// One item of a release's `values`, ready to be handed on.
pub enum RenderedLayer {
    File(PathBuf),
    Text {
        /// No other layer of the stack has it.
        name: String,
        text: String,
        /// Whether `env()`, `file()` or a variable has put a secret in it.
        has_secrets: bool,
    },
}

impl std::fmt::Debug for Templates {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Templates")
    }
}

impl<'a> Scope<'a> {
    pub fn public(release: ReleaseNames<'a>) -> Self {
        Self { release, pass: Pass::Real, has_env: false, partial: None }
    }
}

impl Templates {
    /// The place of a path such as `releases.app.values[0]`.
    pub fn at(&self, path: &str) -> Location {
        self.outline.locate(&self.file, path)
    }

    /// Renders a key that output shows, such as `chart` or `namespace`, and refuses it if a secret reaches it.
    pub(super) fn public(
        &self,
        path: &str,
        render: impl Fn(Scope<'_>) -> Result<Value>,
        release: ReleaseNames<'_>,
    ) -> Result<Value> {
        let scope = Scope::public(release);
        let real = render(scope)?;
        if self.jinja.has_met_secret() && render(Scope { pass: Pass::Altered, ..scope }).ok().as_ref() != Some(&real) {
            let key = path.rsplit('.').next().unwrap_or_default();
            let message = format!("{}: `{key}` is made from a secret, and every preview would show it", self.at(path));
            return Err(Failure::refused(message).hint("take it from a variable that is in the clear, or from --var"));
        }
        Ok(real)
    }

    /// Renders a layer of a release's values, and tells the command's secrets which of them are made from one.
    pub fn layer(&self, layer: &Layer, member: &Member, namespace: &str) -> Result<RenderedLayer> {
        let release = ReleaseNames { name: Some(&member.name), namespace: Some(namespace) };
        let scope = Scope { has_env: true, ..Scope::public(release) };
        let name = match layer {
            Layer::File(path) if !is_template(path)? => return Ok(RenderedLayer::File(path.clone())),
            Layer::File(path) => format!("{} (rendered for {})", path.display(), member.name),
            Layer::Inline { path, .. } if path.starts_with("defaults.") => {
                format!("{} ({path}, for {})", self.at(path), member.name)
            }
            Layer::Inline { path, .. } => format!("{} ({path})", self.at(path)),
        };
        let render = |scope| match layer {
            Layer::File(path) => self.template(path, &name, scope).map(Value::from),
            Layer::Inline { path, values } => self.inline(path, &values.clone().into(), scope),
        };
        let real = render(scope)?;
        // If that pass fails, nothing has been shown to be harmless.
        let altered = self.jinja.has_met_secret().then(|| render(Scope { pass: Pass::Altered, ..scope }).ok());
        let has_secrets = altered.is_some_and(|altered| self.jinja.secrets.add_derived(&real, altered.as_ref()));
        Ok(RenderedLayer::Text { text: yaml::to_string(&real), name, has_secrets })
    }

    /// The values of a `.j2` file. Faults in its YAML are placed in `name`, as its lines are not the file's.
    pub(super) fn template(&self, path: &Path, name: &str, scope: Scope<'_>) -> Result<Values> {
        let source = self.jinja.inputs.values(path)?.text;
        let text =
            self.jinja.text(&source, &self.names(&source, scope)?, &Location::file(path.display().to_string()))?;
        let rendering = Location::file(name);
        values::check_entries(&text, &rendering)?;
        values::from_file(&text, &rendering, Reading::Helm)
            .map_err(|failure| failure.hint("`| tojson` quotes a value so that any text stays valid YAML"))
    }

    /// Renders our expressions in the part of the stack file at `path`.
    pub(super) fn inline(&self, path: &str, written: &Value, scope: Scope<'_>) -> Result<Value> {
        let text = match written {
            Value::String(text) if OURS.has_expressions(written) => text,
            Value::Array(items) => {
                let item = |(index, item): (usize, &Value)| self.inline(&format!("{path}[{index}]"), item, scope);
                return items.iter().enumerate().map(item).collect();
            }
            Value::Object(fields) => {
                let field = |(key, value): (&String, &Value)| -> Result<_> {
                    Ok((key.clone(), self.inline(&format!("{path}.{key}"), value, scope)?))
                };
                return fields.iter().map(field).collect();
            }
            _ => return Ok(written.clone()),
        };
        let at = self.at(path);
        let rendered = match OURS.is_one_expression(written) {
            true => self.expression(path, text, scope)?,
            false => OURS.text(text, &|source| self.jinja.text(source, &self.names(source, scope)?, &at))?.into(),
        };
        // In an encrypted stack file, the text around an expression is a secret too.
        if self.is_encrypted && scope.has_env {
            self.jinja.note_secret();
            if scope.pass == Pass::Altered {
                return Ok(stand_in(&rendered));
            }
        }
        Ok(rendered)
    }

    /// One expression, with or without its braces.
    pub(super) fn expression(&self, path: &str, source: &str, scope: Scope<'_>) -> Result<Value> {
        let source = if source.contains("{{") { source.trim().to_owned() } else { format!("{{{{ {source} }}}}") };
        self.jinja.value(&source, &self.names(&source, scope)?, &self.at(path))
    }

    fn names(&self, source: &str, scope: Scope<'_>) -> Result<Names> {
        let variables = match scope.partial {
            _ if !source.contains("variables") => minijinja::Value::UNDEFINED,
            Some(partial) => partial.for_template(&self.jinja, source)?,
            None => self.variables(scope.pass)?.for_template(&self.jinja, source)?,
        };
        let environment = self.environment.as_ref().map_or(json!({}), |name| json!({"name": name}));
        let (environment, release) = (Serde(&environment).into(), Serde(&scope.release).into());
        Ok(Names { variables, environment, release, pass: scope.pass, has_env: scope.has_env })
    }
}

/// Whether a file of values or variables is rendered. One that only helmfile could render is refused.
pub(super) fn is_template(path: &Path) -> Result<bool> {
    let name = path.to_string_lossy();
    let at = Location::file(name.as_ref());
    match path.extension().and_then(|suffix| suffix.to_str()) {
        Some("gotmpl") => {
            Err(Failure::input(&at, "this is a template of helmfile's, and would be deployed unrendered").hint(PORTING))
        }
        Some("j2") if name.contains("://") => {
            Err(Failure::input(&at, "only a local file can be a template").hint("download it, and name its path"))
        }
        suffix => Ok(suffix == Some("j2")),
    }
}
