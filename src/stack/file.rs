//! Reads a stack file, and lays one environment over it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_yaml::{Mapping, Value};

use super::format::{EnvironmentFormat, StackFormat, ValuesFormat, VariablesFormat};
use super::jinja::{Inputs, Jinja, OURS};
use super::member::{Entry, Shared};
use super::templates::{ReleaseNames, Scope, Templates};
use super::variables::{GivenVariable, Variables};
use super::{Layer, Stack};
use crate::manifest::yaml::{self, YamlOutline};
use crate::manifest::{Fields, Secrets};
use crate::plan::file::typed;
use crate::plan::{ReleaseId, values};
use crate::report::{Failure, Location, Result};

/// How many anchors may be merged into one another.
const MAX_MERGES: usize = 16;

/// Whether the text has `releases` at its top, as far as it parses.
pub fn is_stack(text: &str) -> bool {
    // A large file of manifests is not worth parsing twice.
    let is_candidate = text.contains("releases") && !text.lines().any(|line| line.starts_with("apiVersion:"));
    is_candidate && Some(YamlOutline::of(text)).is_some_and(|outline| outline.has("releases") && !outline.has("kind"))
}

/// A stack file, and what the command says of it.
pub struct StackInput<'a> {
    pub text: &'a str,
    pub was_encrypted: bool,
    pub path: &'a Path,
    /// The name of a stack that has none.
    pub unnamed: &'a str,
    pub environment: Option<&'a str>,
    pub variables: &'a [GivenVariable],
    pub inputs: Arc<dyn Inputs>,
    pub secrets: &'a Secrets,
}

pub(super) struct Reader<'a> {
    folder: &'a Path,
    pub document: Value,
    /// The document as Helm would read it, for the values in it.
    as_helm_reads: serde_json::Value,
    pub templates: Templates,
}

impl Stack {
    /// The names in `needs` are checked later, by [`Self::order`].
    pub fn read(input: &StackInput<'_>) -> Result<Self> {
        let mut reader = Reader::new(input)?;
        reader.check_shape()?;
        let format: StackFormat = typed(reader.without_expressions(), "", |path| reader.at(path))?;
        reader.check_names(&format)?;

        let environments: Vec<_> = format.environments.iter().flatten().map(|(name, _)| name.clone()).collect();
        let chosen = reader.environment(&format, input.environment, &environments)?;
        let within = ["environments", input.environment.unwrap_or_default()];
        reader.templates.variable_layers =
            [reader.variables(&[], format.variables.as_ref())?, reader.variables(&within, chosen.variables.as_ref())?]
                .concat();

        let nearest = |key: &str, over: &Option<String>, own: &Option<String>| match over {
            Some(_) => reader.text(&format!("{}.{key}", within.join(".")), over.as_deref()),
            None => reader.text(key, own.as_deref()),
        };
        let context = nearest("context", &chosen.context, &format.context)?;
        let namespace = nearest("namespace", &chosen.namespace, &format.namespace)?;
        let mut repositories = BTreeMap::new();
        for (alias, url) in format.repositories.iter().flatten() {
            let url = reader.text(&format!("repositories.{alias}"), Some(url))?.unwrap_or_default();
            if !url.contains("://") {
                return Err(Failure::input(
                    &reader.at(&format!("repositories.{alias}")),
                    format!("`{alias}` is not a URL"),
                )
                .hint("start it with https://, or with oci:// for a registry"));
            }
            repositories.insert(alias.clone(), url);
        }
        let (shared, mut members) =
            (Shared { namespace: namespace.as_deref(), repositories: &repositories }, Vec::new());
        for (name, own) in &format.releases {
            let over = chosen.releases.as_ref().and_then(|all| all.get(name)?.as_ref());
            let entries = [
                Entry { keys: vec!["defaults"], format: format.defaults.as_ref() },
                Entry { keys: vec!["releases", name], format: own.as_ref() },
                Entry { keys: [&within[..], &["releases", name]].concat(), format: over },
            ];
            members.push(reader.member(name, &entries, &shared)?);
        }
        let name = reader.text("name", format.name.as_deref())?.unwrap_or_else(|| ReleaseId::name_from(input.unnamed));
        reader.check_label(&name, "name", "stack")?;
        reader.templates.check_given(input.text, &members)?;
        Ok(Self {
            name,
            is_named: format.name.is_some(),
            environment: input.environment.map(str::to_owned),
            environments,
            context,
            names_namespace: namespace.is_some(),
            namespace,
            indexes: HashMap::from_iter(members.iter().enumerate().map(|(index, one)| (one.name.clone(), index))),
            members,
            file: reader.templates.file.clone(),
            folder: reader.folder.to_owned(),
            templates: reader.templates,
            secrets: input.secrets.clone(),
        })
    }
}

pub(super) fn has_expressions(value: &Value) -> bool {
    serde_json::to_value(value).is_ok_and(|value| OURS.has_expressions(&value))
}

/// Visits the top of the file and each environment, and with `true` each mapping that has the keys of a release.
fn each_mapping(document: &mut Value, visit: &impl Fn(&mut Mapping, bool)) {
    fn entries<'v>(parent: &'v mut Mapping, key: &str) -> impl Iterator<Item = &'v mut Value> + use<'v> {
        parent.get_mut(key).and_then(Value::as_mapping_mut).into_iter().flat_map(Mapping::values_mut)
    }
    let of_level = |level: &mut Mapping| {
        visit(level, false);
        for release in entries(level, "releases").filter_map(Value::as_mapping_mut) {
            visit(release, true);
        }
    };
    let Some(top) = document.as_mapping_mut() else { return };
    of_level(top);
    for environment in entries(top, "environments").filter_map(Value::as_mapping_mut) {
        of_level(environment);
    }
    if let Some(defaults) = top.get_mut("defaults").and_then(Value::as_mapping_mut) {
        visit(defaults, true);
    }
}

/// YAML takes a value that starts with `{` for a mapping.
fn with_quoting_hint(failure: Failure, text: &str) -> Failure {
    let is_bare = |start: usize| text[..start].ends_with(": ") || text[..start].ends_with("- ");
    match OURS.expressions(text).any(|expression| is_bare(expression.start)) {
        true => failure.hint("put quotes around a value that starts with {{, as in tag: \"{{ variables.tag }}\""),
        false => failure,
    }
}

impl<'a> Reader<'a> {
    fn new(input: &StackInput<'a>) -> Result<Self> {
        let (text, file) = (input.text, Location::file(input.path.display().to_string()));
        let mut document = values::document(text, &file).map_err(|failure| with_quoting_hint(failure, text))?;
        // Each round follows one more anchor that has a `<<` of its own.
        for _ in 0..text.matches("<<").count().min(MAX_MERGES) {
            document.apply_merge().map_err(|error| Failure::input(&file, error))?;
        }
        each_mapping(&mut document, &|keys, _| {
            keys.retain(|key, _| !key.as_str().is_some_and(|it| it.starts_with("x-")))
        });
        let as_helm_reads = yaml::load(text, &file)?.documents.into_iter().next().map(|first| first.value);
        let (variable_layers, real, altered) = Default::default();
        let templates = Templates {
            jinja: Jinja::new(input.inputs.clone(), input.secrets),
            file,
            outline: YamlOutline::of(text),
            is_encrypted: input.was_encrypted,
            environment: input.environment.map(str::to_owned),
            given: input.variables.to_vec(),
            variable_layers,
            real,
            altered,
        };
        let folder = input.path.parent().unwrap_or(Path::new(""));
        Ok(Self { folder, document, as_helm_reads: as_helm_reads.unwrap_or_default(), templates })
    }

    pub fn at(&self, path: &str) -> Location {
        self.templates.at(path)
    }

    /// The type of an expression is known only for the chosen environment. All the rest can be checked for every one.
    fn without_expressions(&self) -> Value {
        let mut document = self.document.clone();
        each_mapping(&mut document, &|keys, is_release| {
            for (key, value) in keys.iter_mut().filter(|(key, _)| is_release && *key != "values") {
                if has_expressions(value) || key == "enabled" && value.is_string() {
                    *value = Value::Null;
                }
            }
        });
        document
    }

    /// Renders a key other than `values` and `variables`.
    pub fn public(&self, path: &str, written: &Value, release: ReleaseNames<'_>) -> Result<Value> {
        if !has_expressions(written) {
            return Ok(written.clone());
        }
        let written = serde_json::to_value(written).map_err(|error| Failure::input(&self.at(path), error))?;
        let rendered = self.templates.public(path, |scope| self.templates.inline(path, &written, scope), release)?;
        serde_yaml::to_value(rendered).map_err(|error| Failure::input(&self.at(path), error))
    }

    /// Renders and checks a text that is of no release.
    fn text(&self, path: &str, written: Option<&str>) -> Result<Option<String>> {
        let Some(written) = written else { return Ok(None) };
        let text: String = typed(self.public(path, &written.into(), ReleaseNames::default())?, path, |it| self.at(it))?;
        self.check_filled(path, Some(&text))?;
        self.check_namespace(path, Some(text.as_str()).filter(|_| path.rsplit('.').next() == Some("namespace")))?;
        Ok(Some(text))
    }

    /// The two slips for which serde's words would not help.
    fn check_shape(&self) -> Result<()> {
        if self.document.get("manifest_plan").is_some() {
            return Err(Failure::input(&self.at("releases"), "a file has `releases` or `manifest_plan`, and not both")
                .hint("move the plan to a folder of its own, and name that in a release's `path`"));
        }
        match self.document.get("releases") {
            Some(Value::Mapping(releases)) if !releases.is_empty() => Ok(()),
            Some(Value::Mapping(_) | Value::Null) => {
                Err(Failure::input(&self.at("releases"), "the stack has no releases")
                    .hint("add one, such as `app: {path: ./app}`; `run delete` removes the last one"))
            }
            _ => Err(Failure::input(&self.at("releases"), "`releases` must be a mapping of names to releases")
                .hint("write each as `app: {path: ./app}`")),
        }
    }

    /// Those of every environment, so that a slip does not wait for the day when it is used.
    fn check_names(&self, format: &StackFormat) -> Result<()> {
        self.check_place("", format.context.as_deref(), format.namespace.as_deref())?;
        for name in format.releases.keys() {
            ReleaseId::new(name, "default").map_err(|failure| failure.context(self.at(&format!("releases.{name}"))))?;
        }
        for (name, environment) in format.environments.iter().flatten() {
            let path = format!("environments.{name}");
            self.check_label(name, &path, "environment")?;
            let Some(EnvironmentFormat { context, namespace, releases, .. }) = environment else { continue };
            self.check_place(&format!("{path}."), context.as_deref(), namespace.as_deref())?;
            let mut named = releases.iter().flatten().map(|(release, _)| release);
            if let Some(unknown) = named.find(|release| !format.releases.contains_key(*release)) {
                let message = format!("the environment {name} changes `{unknown}`, and the stack has no such release");
                return Err(Failure::input(&self.at(&format!("{path}.releases.{unknown}")), message)
                    .suggest(unknown, format.releases.keys().map(String::as_str)));
            }
        }
        Ok(())
    }

    /// The names of a stack and an environment become the values of labels.
    fn check_label(&self, name: &str, path: &str, what: &str) -> Result<()> {
        let is_plain = |c: char| c.is_ascii_alphanumeric();
        let has_plain_ends = name.starts_with(is_plain) && name.ends_with(is_plain);
        if has_plain_ends && name.len() <= 63 && name.chars().all(|c| is_plain(c) || "-_.".contains(c)) {
            return Ok(());
        }
        Err(Failure::input(&self.at(path), format!("`{name}` is not a valid {what} name"))
            .hint("use at most 63 letters, digits, `-`, `_` and `.`, with a letter or a digit at each end"))
    }

    fn check_place(&self, prefix: &str, context: Option<&str>, namespace: Option<&str>) -> Result<()> {
        let is_plain = |text: &&str| !has_expressions(&(*text).into());
        self.check_filled(&format!("{prefix}context"), context.filter(is_plain))?;
        self.check_namespace(&format!("{prefix}namespace"), namespace.filter(is_plain))
    }

    pub fn check_namespace(&self, path: &str, namespace: Option<&str>) -> Result<()> {
        self.check_filled(path, namespace.filter(|text| text.contains("{{")))?;
        namespace.map_or(Ok(()), ReleaseId::check_namespace).map_err(|failure| failure.context(self.at(path)))
    }

    pub fn check_filled(&self, path: &str, text: Option<&str>) -> Result<()> {
        let key = path.rsplit('.').next().unwrap_or_default();
        match text.map(str::trim) {
            Some("") => {
                Err(Failure::input(&self.at(path), format!("`{key}` is empty")).hint("fill it in, or remove it"))
            }
            Some(text) if text.contains("{{") => {
                Err(Failure::input(&self.at(path), format!("`{key}` has a `{{{{ }}}}` that is not rendered"))
                    .hint(format!("an expression has to start with one of: {}", OURS.0.join(" "))))
            }
            _ => Ok(()),
        }
    }

    fn environment(&self, format: &StackFormat, name: Option<&str>, known: &[String]) -> Result<EnvironmentFormat> {
        let Some(name) = name else {
            let failure = Failure::usage(format!("{} has environments, so one must be chosen", self.templates.file));
            let hint = format!("add -e or --environment, with one of: {}", known.join(", "));
            return if known.is_empty() { Ok(EnvironmentFormat::default()) } else { Err(failure.hint(hint)) };
        };
        let found = format.environments.as_ref().and_then(|all| all.get(name)).ok_or_else(|| {
            let failure = Failure::usage(format!("{} has no environment `{name}`", self.templates.file));
            match known {
                [] => failure.hint("it has none at all, so leave out --environment"),
                _ => failure.suggest(name, known.iter().map(String::as_str)),
            }
        });
        Ok(found?.clone().unwrap_or_default())
    }

    /// Those of the stack, or of the environment that `within` leads to.
    fn variables(&self, within: &[&str], written: Option<&VariablesFormat>) -> Result<Vec<Layer>> {
        let keys = [within, &["variables"]].concat();
        match written {
            None => Ok(Vec::new()),
            Some(VariablesFormat::One(layer)) => Ok(vec![self.layer(&keys, None, layer, None)?]),
            Some(VariablesFormat::Many(all)) => {
                all.iter().enumerate().map(|(index, layer)| self.layer(&keys, Some(index), layer, None)).collect()
            }
        }
    }

    /// An item of the `values` of a `release`, or else of the `variables`, that `keys` lead to.
    pub fn layer(
        &self,
        keys: &[&str],
        index: Option<usize>,
        layer: &ValuesFormat,
        release: Option<ReleaseNames<'_>>,
    ) -> Result<Layer> {
        let path = keys.join(".") + &index.map(|index| format!("[{index}]")).unwrap_or_default();
        match layer {
            ValuesFormat::File(written) => {
                // The name of a file of variables cannot depend on them.
                let none = Variables::default();
                let render = |scope: Scope<'_>| {
                    let partial = release.is_none().then_some(&none);
                    self.templates.inline(&path, &written.as_str().into(), Scope { partial, ..scope })
                };
                let file = match has_expressions(&written.as_str().into()) {
                    true => self.templates.public(&path, render, release.unwrap_or_default())?.unquoted(),
                    false => written.clone(),
                };
                if file.contains("://") {
                    return Ok(Layer::File(file.into()));
                }
                self.check_filled(&path, Some(&file)).map(|()| Layer::File(self.beside(&file)))
            }
            ValuesFormat::Mapping(mapping) => {
                // Helm reads a name such as `no` as a boolean, and then the entry is not found under it.
                let found = keys.iter().fold(&self.as_helm_reads, |value, key| &value[key]);
                let values = match index.map_or(found, |index| &found[index]) {
                    serde_json::Value::Object(values) => Ok(values.clone()),
                    _ => serde_json::to_value(mapping).and_then(serde_json::from_value),
                };
                Ok(Layer::Inline { values: values.map_err(|error| Failure::input(&self.at(&path), error))?, path })
            }
        }
    }

    pub fn beside(&self, path: &str) -> PathBuf {
        let joined =
            self.folder.join(if self.folder.as_os_str().is_empty() { path } else { path.trim_start_matches("./") });
        // A bare dash would mean the standard input.
        if joined == Path::new("-") { Path::new(".").join(joined) } else { joined }
    }
}
