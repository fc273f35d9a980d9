//! Everything that a source holds, in one shape for all sources.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::file::StoredPlan;
use super::values::Values;
use super::{Effect, Hook, HookEvent, Phase, Provenance, Sorted, in_run_order};
use crate::manifest::{Object, ObjectId, SkippedFile, place_all};
use crate::report::{Failure, Location, Result};

/// A release's name and the namespace that holds its records.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ReleaseId {
    pub namespace: String,
    pub name: String,
}

impl ReleaseId {
    /// Helm's limit, which leaves room for suffixes in a 63-character label.
    const MAX_NAME: usize = 53;

    pub fn new(name: &str, namespace: &str) -> Result<Self> {
        if name.len() > Self::MAX_NAME || !is_object_name(name) {
            return Err(Failure::usage(format!("`{name}` is not a valid release name"))
                .hint("use at most 53 lower-case letters, digits, `-` and `.`, with a letter or digit at each end"));
        }
        Self::check_namespace(namespace)?;
        Ok(Self { name: name.to_owned(), namespace: namespace.to_owned() })
    }

    pub fn check_namespace(namespace: &str) -> Result<()> {
        if namespace.len() > 63 || !is_label(namespace) {
            return Err(Failure::usage(format!("`{namespace}` is not a valid namespace"))
                .hint("use at most 63 lower-case letters, digits and `-`"));
        }
        Ok(())
    }

    /// A command on this release, for hints: `kubectl lifecycle history db -n data`.
    pub fn command(&self, words: &str) -> String {
        format!("kubectl lifecycle {words} {} -n {}", self.name, self.namespace)
    }

    /// A valid release name made from a folder's.
    pub fn name_from(folder: &str) -> String {
        let lower = folder.to_lowercase();
        let words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        words.join("-").chars().take(Self::MAX_NAME).collect::<String>().trim_end_matches('-').to_owned()
    }
}

pub(super) fn is_object_name(name: &str) -> bool {
    name.split('.').all(is_label)
}

fn is_label(part: &str) -> bool {
    !part.is_empty()
        && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
        && !part.starts_with('-')
        && !part.ends_with('-')
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SourceKind {
    Plan,
    Chart,
    Manifests,
    Kustomization,
}

/// Where a bundle came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub kind: SourceKind,
    /// The chart's name, or the file's or folder's.
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)?;
        self.version.iter().try_for_each(|version| write!(f, "-{version}"))
    }
}

#[derive(Clone, Debug)]
pub struct Bundle {
    pub release: ReleaseId,
    pub source: Source,
    /// What the user gave, now or earlier, without the source's defaults.
    pub values: Values,
    /// The objects that are not hooks. For a plan file, those that its steps name.
    pub objects: Vec<Object>,
    pub hooks: Vec<Hook>,
    /// Objects with an unknown hook event, which are neither hooks nor ordinary objects.
    pub ignored: Vec<Object>,
    /// A chart's `crds/`: installed when missing, and no part of the release.
    pub crds: Vec<Object>,
    pub notes: String,
    /// Helm made its objects from templates, and might make others for another cluster.
    pub is_rendering: bool,
    pub written: Option<Written>,
    /// The keys of its Secrets that the chart draws at random, if the release has data that may depend on them.
    pub generated: Vec<GeneratedKey>,
    pub provenance: Provenance,
    pub warnings: Vec<String>,
    /// The files among its manifests that hold objects and were not read.
    pub skipped: Vec<SkippedFile>,
}

/// A key of a Secret that differs between two renderings of a chart with the same inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GeneratedKey {
    pub secret: ObjectId,
    pub key: String,
    pub fate: GeneratedFate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GeneratedFate {
    /// The earlier value takes the place of the one just drawn.
    Kept,
    /// There is an earlier value, but the generated part cannot be found in it.
    Replaced,
    /// Neither the cluster nor the record has the key.
    New,
}

/// What only a plan file says.
#[derive(Clone, Debug, Default)]
pub struct Written {
    pub phases: IndexMap<String, Phase>,
    pub timeout: Option<Duration>,
    /// The contexts or server URLs that it may run against. Empty allows all.
    pub clusters: Vec<String>,
    /// Manifests in the plan's folders that no step names.
    pub unused: Vec<Location>,
    pub stored: StoredPlan,
    pub prunes: bool,
    /// Why a template that some step applies could not be rendered.
    pub unrendered: Option<Failure>,
    /// The plan's folder, unless the plan was read from a record.
    pub home: Option<super::file::Home>,
    /// For a plan that names a chart, that chart's own values.
    pub chart_defaults: Values,
}

impl Bundle {
    /// Places `objects` in the release's namespace and tells the hooks from the rest.
    pub fn new(release: ReleaseId, source: Source, mut objects: Vec<Object>) -> Self {
        place_all(&mut objects, &release.namespace);
        let sort = if source.kind.follows_argo() { super::argo::sort } else { Sorted::of };
        let Sorted { objects, hooks, ignored, warnings } = sort(objects);
        let (values, crds, notes, written, skipped, generated, provenance) = Default::default();
        let is_rendering = source.kind == SourceKind::Chart;
        Self {
            release,
            source,
            values,
            objects,
            hooks,
            ignored,
            crds,
            notes,
            is_rendering,
            written,
            warnings,
            skipped,
            generated,
            provenance,
        }
    }

    /// Whether steps apply its objects one file at a time. A chart with phases is still a chart.
    pub fn is_plan(&self) -> bool {
        self.source.kind == SourceKind::Plan
    }

    /// Notes the files, and warns of each.
    pub fn skip(&mut self, files: Vec<SkippedFile>) {
        self.warnings.extend(files.iter().map(SkippedFile::to_string).unique());
        self.skipped.extend(files);
    }

    /// The hooks of `event`, in the order they run.
    pub fn hooks_of(&self, event: HookEvent) -> Vec<Hook> {
        in_run_order(self.hooks.iter().filter(|hook| hook.events.contains(&event)))
    }

    /// What the plan's `run-job` steps and custom actions run as hooks.
    pub fn jobs_of_steps(&self) -> Vec<Object> {
        let runs = self.written_effects().filter(|effect| matches!(effect, Effect::RunHooks(_)));
        runs.flat_map(Effect::manifests).cloned().unique_by(Object::id).collect()
    }

    /// The Secrets that the plan's `create-credentials` steps fill.
    pub fn credentials(&self) -> impl Iterator<Item = &ObjectId> {
        let filled = self.written_effects().filter_map(|effect| match effect {
            Effect::FillCredentials(filled) => Some(filled),
            _ => None,
        });
        filled.flat_map(|filled| filled.secrets.keys())
    }

    /// What a plan file applies in its steps with `skip_if_exists`, or else in those without.
    pub fn applied_by_steps(&self, skip_if_exists: bool) -> HashSet<ObjectId> {
        let steps =
            self.written_phases().flat_map(Phase::in_order).filter(|step| step.skip_if_exists == skip_if_exists);
        let applies = steps.flat_map(|step| &step.action.effects).filter(|effect| matches!(effect, Effect::Apply(_)));
        applies.flat_map(Effect::manifests).map(Object::id).collect()
    }

    fn written_phases(&self) -> impl Iterator<Item = &Phase> {
        self.written.iter().flat_map(|written| written.phases.values())
    }

    fn written_effects(&self) -> impl Iterator<Item = &Effect> {
        self.written_phases().flat_map(Phase::possible_effects)
    }

    /// Ordinary objects, then hooks.
    pub fn all_objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().chain(self.hooks.iter().map(|hook| &hook.object))
    }

    /// All that it may send: its objects, its hooks, and the Jobs of its steps.
    pub fn manifests(&self) -> Vec<Object> {
        self.all_objects().cloned().chain(self.jobs_of_steps()).collect()
    }

    /// All that its templates give: the manifests, and the notes with what its steps are called and ask.
    pub fn rendered(&self) -> Vec<Object> {
        let steps = self.written.iter().flat_map(|written| written.phases.values()).flat_map(Phase::in_order);
        let texts = steps.flat_map(|step| [&step.name, &step.confirm]).flatten().chain([&self.notes]);
        self.manifests().into_iter().chain([crate::manifest::prose(texts.cloned())]).collect()
    }

    /// A bundle of inline test manifests: release `app` in the namespace `ns`.
    #[cfg(test)]
    pub fn fixture(text: &str) -> Self {
        let source = Source { kind: SourceKind::Manifests, name: "test.yaml".into(), version: None };
        Self::new(ReleaseId::new("app", "ns").unwrap(), source, crate::manifest::fixtures(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_name_gives_a_valid_release_name() {
        assert_eq!(ReleaseId::name_from("My App_v2.1 (copy)"), "my-app-v2-1-copy");
        assert!(ReleaseId::new(&ReleaseId::name_from(&"ab-".repeat(40)), "ns").is_ok());
    }

    #[test]
    fn names_that_could_alter_a_selector_or_path_are_refused() {
        for name in ["", "a,b=c", "A", "../x", "a-"] {
            assert!(ReleaseId::new(name, "ns").is_err(), "{name}");
        }
    }
}
