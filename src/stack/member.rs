//! One release of a stack file: its `defaults`, its own entry and its environment's, laid over each other key by key.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde_yaml::{Mapping, Value};

use super::file::{Reader, has_expressions};
use super::format::ReleaseFormat;
use super::templates::ReleaseNames;
use super::{Member, MemberNeed, Origin, PostRendering};
use crate::manifest::{Selector, keys};
use crate::plan::ChartReference;
use crate::plan::file::{OneOrMany, typed};
use crate::report::{Failure, Location, Result};

const MAX_LABEL: usize = 63;

/// The keys that one part of the file gives a release.
pub(super) struct Entry<'a> {
    /// The way to it from the top of the file.
    pub keys: Vec<&'a str>,
    /// Without the keys that have an expression.
    pub format: Option<&'a ReleaseFormat>,
}

/// What all the releases of the chosen environment share.
pub(super) struct Shared<'a> {
    pub namespace: Option<&'a str>,
    pub repositories: &'a BTreeMap<String, String>,
}

/// The entries as one.
#[derive(Default)]
struct Merged {
    fields: Mapping,
    /// For each key, the path of the entry that gave it.
    givers: HashMap<String, String>,
    own: String,
}

impl Merged {
    /// A `path` replaces an earlier `chart` with its `version`, and a `chart` replaces a `path`.
    fn add(&mut self, entry: &Mapping, path: &str) {
        let has = |key: &str| entry.get(key).is_some_and(|value| !value.is_null());
        for (key, replaced) in [("path", "chart"), ("path", "version"), ("path", "repo"), ("chart", "path")] {
            if has(key) {
                self.fields.remove(replaced);
            }
        }
        for (key, value) in entry.iter().filter(|(_, value)| !value.is_null()) {
            let Some(key) = key.as_str().filter(|key| *key != "values") else { continue };
            match (self.fields.get_mut(key), value) {
                (Some(Value::Mapping(earlier)), Value::Mapping(more)) => earlier.extend(more.clone()),
                _ => _ = self.fields.insert(key.into(), value.clone()),
            }
            self.givers.insert(key.to_owned(), path.to_owned());
        }
    }

    /// Where the file has a key, or a part of one such as `needs[1]`.
    fn path(&self, part: &str) -> String {
        let giver = self.givers.get(part.split(['.', '[']).next().unwrap_or_default()).unwrap_or(&self.own);
        format!("{giver}.{part}").trim_end_matches('.').to_owned()
    }

    fn is_default(&self, key: &str) -> bool {
        self.givers.get(key).is_some_and(|giver| giver == "defaults")
    }
}

impl Reader<'_> {
    /// The `entries` are the defaults, the release's own, and the environment's.
    pub(super) fn member(&self, name: &str, entries: &[Entry<'_>; 3], shared: &Shared<'_>) -> Result<Member> {
        let mut merged = Merged { own: format!("releases.{name}"), ..Merged::default() };
        for entry in entries {
            if let Some(fields) = entry.keys.iter().fold(&self.document, |value, key| &value[*key]).as_mapping() {
                merged.add(fields, &entry.keys.join("."));
            }
        }
        let format = self.rendered(name, &merged, shared)?;
        let (at, is_enabled) = (|part: &str| self.at(&merged.path(part)), format.enabled.unwrap_or(true));
        for (key, text) in
            [("path", &format.path), ("chart", &format.chart), ("version", &format.version), ("repo", &format.repo)]
        {
            self.check_filled(&merged.path(key), text.as_deref())?;
        }
        self.check_filled(&merged.path("context"), format.context.as_deref())?;
        self.check_namespace(&merged.path("namespace"), format.namespace.as_deref())?;

        let release = ReleaseNames { name: Some(name), namespace: format.namespace.as_deref().or(shared.namespace) };
        let layers = |entry: &Entry<'_>| {
            let listed = entry.format.and_then(|format| format.values.as_deref()).unwrap_or_default();
            let keys = [&entry.keys[..], &["values"]].concat();
            let layers =
                listed.iter().enumerate().map(|(index, one)| self.layer(&keys, Some(index), one, Some(release)));
            layers.filter(|layer| is_enabled || layer.is_ok()).collect::<Result<Vec<_>>>()
        };
        let [defaults, own, over] = entries;
        let (default_values, values) = (layers(defaults)?, [layers(own)?, layers(over)?].concat());
        // What all the releases need does not need itself.
        let needs =
            format.needs.iter().flatten().enumerate().filter(|(_, need)| *need != name || !merged.is_default("needs"));
        let needs =
            needs.map(|(index, need)| MemberNeed { name: need.clone(), location: at(&format!("needs[{index}]")) });
        Ok(Member {
            name: name.to_owned(),
            origin: self.origin(name, &format, &merged, shared)?,
            post_renderer: self.post_renderer(&format, &merged)?,
            labels: labels(&format, at)?,
            needs: needs.unique_by(|need| need.name.clone()).collect(),
            context: format.context,
            namespace: format.namespace,
            creates_namespace: format.create_namespace.unwrap_or(false),
            default_values,
            values,
            is_enabled,
            crds: format.crds,
            prunes: format.prune.unwrap_or(false),
            is_tested: format.test.unwrap_or(false),
            takes_checkpoint: format.checkpoint.unwrap_or(false),
            rolls_back: format.rollback_on_failure.unwrap_or(false),
            wait: format.wait,
            timeout: format.timeout.map(|span| span.0).filter(|timeout| !timeout.is_zero()),
            location: at(""),
            needs_location: at("needs"),
        })
    }

    fn rendered(&self, name: &str, merged: &Merged, shared: &Shared<'_>) -> Result<ReleaseFormat> {
        let (mut fields, mut release) = (merged.fields.clone(), ReleaseNames { name: Some(name), namespace: None });
        let namespace =
            fields.get("namespace").map(|it| self.public(&merged.path("namespace"), it, release)).transpose()?;
        release.namespace = namespace.as_ref().and_then(Value::as_str).or(shared.namespace);
        if let Some(Value::String(condition)) = fields.get("enabled") {
            let path = merged.path("enabled");
            let holds =
                self.templates.public(&path, |scope| self.templates.expression(&path, condition, scope), release)?;
            let holds = holds.as_bool().or_else(|| holds.as_str()?.parse().ok()).ok_or_else(|| {
                Failure::input(&self.at(&path), "`enabled` must come to true or false")
                    .hint("write a comparison, such as \"{{ environment.name == 'prod' }}\"")
            })?;
            fields.insert("enabled".into(), holds.into());
        }
        let is_disabled = fields.get("enabled") == Some(&Value::Bool(false));
        for (key, value) in fields.iter_mut().filter(|(_, value)| has_expressions(value)) {
            let key = key.as_str().unwrap_or_default();
            *value = match self.public(&merged.path(key), value, release) {
                Ok(rendered) => rendered,
                // An environment need not have the variables of a release that it disables.
                Err(_) if is_disabled && ["path", "chart"].contains(&key) => "unknown".into(),
                Err(_) if is_disabled && key != "context" => Value::Null,
                Err(failure) => return Err(failure),
            };
        }
        typed(Value::Mapping(fields), "", |part| self.at(&merged.path(part)))
    }

    fn origin(&self, name: &str, format: &ReleaseFormat, merged: &Merged, shared: &Shared<'_>) -> Result<Origin> {
        let fault = |key, message: &str| Failure::input(&self.at(&merged.path(key)), format!("{name} {message}"));
        match (&format.path, &format.chart) {
            (None, None) => Err(fault("", "has neither `path` nor `chart`").hint("add one of them")),
            (Some(_), Some(_)) => Err(fault("chart", "has both `path` and `chart`").hint("keep one of them")),
            (Some(path), None) if path == "-" => Err(fault("path", "cannot be read from a pipe").hint("name a file")),
            (Some(_), None) if format.version.is_some() || format.repo.is_some() => {
                Err(fault("version", "has a `path`, and `version` and `repo` are for a `chart`").hint("remove them"))
            }
            (Some(path), None) => Ok(Origin::Path(self.beside(path))),
            (None, Some(chart)) => {
                let listed =
                    chart.split_once('/').and_then(|(alias, rest)| Some((shared.repositories.get(alias)?, rest)));
                let (url, rest) = listed.unzip();
                let (version, repo) = (format.version.clone(), format.repo.as_ref().or(url).cloned());
                let reference = ChartReference { chart: rest.unwrap_or(chart).to_owned(), version, repo };
                Ok(Origin::Chart { reference, local: self.beside(chart) })
            }
        }
    }

    fn post_renderer(&self, format: &ReleaseFormat, merged: &Merged) -> Result<Option<PostRendering>> {
        let mut words = OneOrMany::list(format.post_renderer.clone()).into_iter();
        let Some(mut program) = words.next() else { return Ok(None) };
        self.check_filled(&merged.path("post_renderer"), Some(&program))?;
        // A bare name is one on PATH, or a plugin of Helm 4.
        if program.contains(std::path::is_separator) {
            program = std::path::Path::new(".").join(self.beside(&program)).display().to_string();
        }
        Ok(Some(PostRendering { program, arguments: words.collect(), is_default: merged.is_default("post_renderer") }))
    }
}

/// As `--labels` gives them, where `null` removes one.
fn labels(format: &ReleaseFormat, at: impl Fn(&str) -> Location) -> Result<BTreeMap<String, String>> {
    let mut labels = BTreeMap::new();
    for (key, value) in format.labels.iter().flatten() {
        let (value, (prefix, last)) = (value.as_deref().unwrap_or("null"), key.rsplit_once('/').unwrap_or(("", key)));
        let fault = |message: String| Failure::input(&at(&format!("labels.{key}")), message);
        if prefix.ends_with("kubectl-lifecycle.dev") || keys::HELM_RECORD_LABELS.contains(&key.as_str()) {
            return Err(
                fault(format!("the label `{key}` is one that the record has already")).hint("choose another key")
            );
        }
        let is_sound = |text: &str| text.len() <= MAX_LABEL && text.trim_matches(['-', '_', '.']) == text;
        if Selector::equal(key, value).validated().is_err() || !is_sound(last) || !is_sound(value) {
            return Err(fault(format!("`{key}: {value}` is not a valid label"))
                .hint("use at most 63 letters, digits, `-`, `_` and `.`, with a letter or a digit at each end"));
        }
        labels.insert(key.clone(), value.to_owned());
    }
    Ok(labels)
}
