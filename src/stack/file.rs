//! Reads a stack file, and lays one environment over it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use super::format::{EnvironmentFormat, ReleaseFormat, StackFormat, ValuesFormat};
use super::{Layer, Member, MemberNeed, Origin, Stack};
use crate::manifest::yaml::{self, YamlOutline};
use crate::plan::file::typed;
use crate::plan::{ReleaseId, values};
use crate::report::{Failure, Location, Result};

/// Whether the text has `releases` at its top, as far as it parses.
pub fn is_stack(text: &str) -> bool {
    // A large file of manifests is not worth parsing twice.
    let is_candidate = text.contains("releases") && !text.lines().any(|line| line.starts_with("apiVersion:"));
    is_candidate && Some(YamlOutline::of(text)).is_some_and(|outline| outline.has("releases") && !outline.has("kind"))
}

struct Reader<'a> {
    file: Location,
    folder: &'a Path,
    outline: YamlOutline,
    /// The document as Helm would read it, for the values in it.
    as_helm_reads: Value,
}

/// One release's entry under `releases`, or in an environment.
struct ReleaseEntry<'a> {
    keys: Vec<&'a str>,
    format: ReleaseFormat,
}

impl Stack {
    /// The names in `needs` are checked later, by [`Self::order`]. `unnamed` is the name of a stack that has none.
    pub fn read(text: &str, path: &Path, unnamed: &str, environment: Option<&str>) -> Result<Self> {
        let file = Location::file(path.display().to_string());
        let (outline, document) = (YamlOutline::of(text), values::document(text, &file)?);
        let as_helm_reads = yaml::load(text, &file)?.documents.into_iter().next().map(|first| first.value);
        let folder = path.parent().unwrap_or(Path::new(""));
        let reader = Reader { file, folder, outline, as_helm_reads: as_helm_reads.unwrap_or_default() };
        reader.check_shape(&document)?;
        let format: StackFormat = typed(document, "", |path| reader.at(path))?;
        reader.check_names(&format)?;

        let environments: Vec<_> = format.environments.iter().flatten().map(|(name, _)| name.clone()).collect();
        let chosen = reader.environment(&format, environment, &environments)?;
        let member = |(name, own): (&String, &Option<ReleaseFormat>)| {
            let own = ReleaseEntry { keys: vec!["releases", name], format: own.clone().unwrap_or_default() };
            let over = chosen.releases.as_ref().and_then(|all| all.get(name)?.clone()).unwrap_or_default();
            let keys = vec!["environments", environment.unwrap_or_default(), "releases", name];
            reader.member(name, &own, &ReleaseEntry { keys, format: over })
        };
        let members: Vec<_> = format.releases.iter().map(member).try_collect()?;
        let name = format.name.clone().unwrap_or_else(|| ReleaseId::name_from(unnamed));
        reader.check_label(&name, "name", "stack")?;
        Ok(Self {
            name,
            is_named: format.name.is_some(),
            environment: environment.map(str::to_owned),
            environments,
            context: chosen.context.or(format.context),
            names_namespace: chosen.namespace.is_some() || format.namespace.is_some(),
            namespace: chosen.namespace.or(format.namespace),
            indexes: HashMap::from_iter(members.iter().enumerate().map(|(index, one)| (one.name.clone(), index))),
            members,
            file: reader.file,
            secrets: Default::default(),
        })
    }
}

impl ReleaseEntry<'_> {
    fn path(&self, key: &str) -> String {
        format!("{}.{key}", self.keys.join(".")).trim_end_matches('.').to_owned()
    }
}

impl Reader<'_> {
    fn at(&self, path: &str) -> Location {
        self.outline.locate(&self.file, path)
    }

    /// The two slips for which serde's words would not help.
    fn check_shape(&self, document: &serde_yaml::Value) -> Result<()> {
        if document.get("manifest_plan").is_some() {
            return Err(Failure::input(&self.at("releases"), "a file has `releases` or `manifest_plan`, and not both")
                .hint("move the plan to a folder of its own, and name that in a release's `path`"));
        }
        match document.get("releases") {
            Some(serde_yaml::Value::Mapping(releases)) if !releases.is_empty() => Ok(()),
            Some(serde_yaml::Value::Mapping(_) | serde_yaml::Value::Null) => {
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
            let Some(EnvironmentFormat { context, namespace, releases }) = environment else { continue };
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
        self.check_filled(&format!("{prefix}context"), context)?;
        let checked = namespace.map(ReleaseId::check_namespace).transpose();
        checked.map(drop).map_err(|failure| failure.context(self.at(&format!("{prefix}namespace"))))
    }

    fn check_filled(&self, path: &str, text: Option<&str>) -> Result<()> {
        let key = path.rsplit('.').next().unwrap_or_default();
        match text.map(str::trim) {
            Some("") => {
                Err(Failure::input(&self.at(path), format!("`{key}` is empty")).hint("fill it in, or remove it"))
            }
            Some(text) if text.contains("{{") => Err(Failure::input(&self.at(path), "a stack file is not a template")
                .hint("put what differs under `environments`")),
            _ => Ok(()),
        }
    }

    fn environment(&self, format: &StackFormat, name: Option<&str>, known: &[String]) -> Result<EnvironmentFormat> {
        let Some(name) = name else {
            let failure = Failure::usage(format!("{} has environments, so one must be chosen", self.file));
            let hint = format!("add -e or --environment, with one of: {}", known.join(", "));
            return if known.is_empty() { Ok(EnvironmentFormat::default()) } else { Err(failure.hint(hint)) };
        };
        let found = format.environments.as_ref().and_then(|all| all.get(name)).ok_or_else(|| {
            let failure = Failure::usage(format!("{} has no environment `{name}`", self.file));
            match known {
                [] => failure.hint("it has none at all, so leave out --environment"),
                _ => failure.suggest(name, known.iter().map(String::as_str)),
            }
        });
        Ok(found?.clone().unwrap_or_default())
    }

    fn member(&self, name: &str, own: &ReleaseEntry<'_>, over: &ReleaseEntry<'_>) -> Result<Member> {
        let mut values = Vec::new();
        for entry in [own, over] {
            let ReleaseFormat { path, chart, version, repo, context, namespace, .. } = &entry.format;
            for (key, text) in [("path", path), ("chart", chart), ("version", version), ("repo", repo)] {
                self.check_filled(&entry.path(key), text.as_deref())?;
            }
            self.check_place(&format!("{}.", entry.path("")), context.as_deref(), namespace.as_deref())?;
            for (index, layer) in entry.format.values.iter().flatten().enumerate() {
                values.push(self.layer(entry, index, layer)?);
            }
        }
        let listing = if over.format.needs.is_some() { over } else { own };
        let need = |(index, name): (usize, &String)| MemberNeed {
            name: name.clone(),
            location: self.at(&listing.path(&format!("needs[{index}]"))),
        };
        let needs = listing.format.needs.iter().flatten().enumerate().map(need);
        let (below, above) = (own.format.clone(), over.format.clone());
        let timeout = above.timeout.or(below.timeout).map(|span| span.0);
        Ok(Member {
            name: name.to_owned(),
            origin: self.origin(name, own, over)?,
            context: above.context.or(below.context),
            namespace: above.namespace.or(below.namespace),
            creates_namespace: above.create_namespace.or(below.create_namespace).unwrap_or(false),
            needs: needs.unique_by(|need| need.name.clone()).collect(),
            values,
            is_enabled: above.enabled.or(below.enabled).unwrap_or(true),
            crds: above.crds.or(below.crds),
            is_tested: above.test.or(below.test).unwrap_or(false),
            prunes: above.prune.or(below.prune).unwrap_or(false),
            takes_checkpoint: above.checkpoint.or(below.checkpoint).unwrap_or(false),
            wait: above.wait.or(below.wait),
            timeout: timeout.filter(|timeout| !timeout.is_zero()),
            location: self.at(&own.path("")),
            needs_location: self.at(&listing.path("needs")),
        })
    }

    /// An environment's `path` replaces a `chart` with its `version`, and its `chart` replaces a `path`.
    fn origin(&self, name: &str, own: &ReleaseEntry<'_>, over: &ReleaseEntry<'_>) -> Result<Origin> {
        let has_origin = |entry: &ReleaseEntry<'_>| entry.format.path.is_some() || entry.format.chart.is_some();
        let entry = if has_origin(over) { over } else { own };
        let fault = |key, message: &str| Failure::input(&self.at(&entry.path(key)), format!("{name} {message}"));
        match (&entry.format.path, &entry.format.chart) {
            (None, None) => Err(fault("", "has neither `path` nor `chart`").hint("add one of them")),
            (Some(_), Some(_)) => Err(fault("chart", "has both `path` and `chart`").hint("keep one of them")),
            (Some(path), None) if path == "-" => Err(fault("path", "cannot be read from a pipe").hint("name a file")),
            (Some(_), None)
                if [entry, over].iter().any(|it| it.format.version.is_some() || it.format.repo.is_some()) =>
            {
                Err(fault("version", "has a `path`, and `version` and `repo` are for a `chart`").hint("remove them"))
            }
            (Some(path), None) => Ok(Origin::Path(self.beside(path))),
            (None, Some(chart)) => Ok(Origin::Chart {
                reference: chart.clone(),
                local: self.beside(chart),
                version: over.format.version.clone().or(own.format.version.clone()),
                repo: over.format.repo.clone().or(own.format.repo.clone()),
            }),
        }
    }

    fn layer(&self, entry: &ReleaseEntry<'_>, index: usize, layer: &ValuesFormat) -> Result<Layer> {
        let path = entry.path(&format!("values[{index}]"));
        match layer {
            ValuesFormat::File(file) if file.contains("://") => Ok(Layer::File(file.into())),
            ValuesFormat::File(file) => self.check_filled(&path, Some(file)).map(|()| Layer::File(self.beside(file))),
            ValuesFormat::Mapping(mapping) => {
                // Helm reads a name such as `no` as a boolean, and then the entry is not found under it.
                let found = entry.keys.iter().fold(&self.as_helm_reads, |value, key| &value[key]);
                let values = match &found["values"][index] {
                    Value::Null => serde_json::to_value(mapping).map_err(|it| Failure::input(&self.at(&path), it))?,
                    values => values.clone(),
                };
                Ok(Layer::Inline { name: format!("{} ({path})", self.at(&path)), text: yaml::to_string(&values) })
            }
        }
    }

    fn beside(&self, path: &str) -> PathBuf {
        let joined =
            self.folder.join(if self.folder.as_os_str().is_empty() { path } else { path.trim_start_matches("./") });
        // A bare dash would mean the standard input.
        if joined == Path::new("-") { Path::new(".").join(joined) } else { joined }
    }
}
