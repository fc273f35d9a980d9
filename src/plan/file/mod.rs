//! The plan file and its folder, compiled to a [`Bundle`].

mod chart;
mod compile;
mod folder;
mod format;
mod home;
mod inherit;
pub mod inline;
mod library;
mod params;
mod schema;
mod steps;
mod stranger;
pub mod template;
#[cfg(test)]
mod tests;
mod written;

use std::collections::BTreeSet;

pub use folder::{Folder, FolderListing, Program, StoredPlan};
pub use format::{Span, parse_duration, typed};
pub use home::Home;
use indexmap::IndexMap;
use itertools::Itertools;
pub use params::OneOrMany;
pub use schema::schema;
pub use steps::{STEPS, StepKind};

use self::compile::Compiler;
use self::format::PlanFormat;
use self::library::Library;
use self::template::{Renderer, Strictness};
use super::values::{self, Reading, Values};
use super::{Bundle, Parameter, Phase, ReleaseId, RunInput, Source, SourceKind, Step, Until, Written};
use crate::manifest::yaml::{self, YamlOutline};
use crate::manifest::{Object, keys};
use crate::report::{Failure, Location, Result};

/// The names that a plan file may have, in the order they are looked for.
pub const FILE_NAMES: [&str; 5] =
    ["manifest_plan.json", "manifest_plan.yaml", "manifest_plan.yml", "lifecycle.yaml", "lifecycle.yml"];

/// A plan file that has been read, but whose manifests have not.
pub struct PlanFile<'a> {
    folder: &'a dyn Folder,
    path: String,
    text: String,
    format: PlanFormat,
    /// Its `values` as Helm would read them. Those of `format` have the former reading.
    defaults: Values,
    file: Location,
    outline: YamlOutline,
    /// The chart's own phases that a stranger's plan wrote, and that were left out.
    ignored: Vec<String>,
}

impl<'a> PlanFile<'a> {
    pub fn open(folder: &'a dyn Folder, path: &str) -> Result<Self> {
        let file = folder.locate(path);
        let text = folder.read(path)?.ok_or_else(|| {
            Failure::input(&file, "there is no such plan file")
                .hint("check the path given to -f, or write a first plan with `kubectl lifecycle new DIR`")
        })?;
        let outline = YamlOutline::of(&text);
        let format = format::typed(values::document(&text, &file)?, "", |path| outline.locate(&file, path))?;
        let document = yaml::load(&text, &file)?.documents.into_iter().next();
        let defaults = document.and_then(|document| document.value.get("values")?.as_object().cloned());
        let defaults = defaults.unwrap_or_default();
        let mut plan =
            Self { folder, path: path.to_owned(), text, format, defaults, file, outline, ignored: Vec::new() };
        plan.check_chart()?;
        Ok(plan)
    }

    /// The plan's own `values`.
    pub fn defaults(&self, reading: Reading) -> Values {
        match reading {
            Reading::Helm => self.defaults.clone(),
            Reading::Former => self.format.values.clone().unwrap_or_default(),
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.format.name.as_deref()
    }

    /// Each phase with its description and its arguments, and without its steps.
    pub fn outline(&self) -> Vec<Phase> {
        self.phase_names().map(|name| self.phase(name, Vec::new())).collect()
    }

    /// A phase of these steps, with the description and the arguments that the plan gives its name.
    fn phase(&self, name: &str, steps: Vec<Step>) -> Phase {
        let description = self.format.phases.as_ref().and_then(|all| all.get(name)?.description.clone());
        Phase { description, parameters: self.parameters(name), ..Phase::new(name, steps) }
    }

    pub fn phase_names(&self) -> impl Iterator<Item = &str> {
        let charts = Phase::DERIVED.into_iter().filter(|_| self.chart().is_some());
        charts.chain(self.format.manifest_plan.keys().map(String::as_str)).unique()
    }

    /// The namespace that the plan insists on: its own, or else the one that all its manifests name.
    ///
    /// This compiles the plan, so it also finds every fault that does not depend on the values. Those
    /// kept from earlier runs can be read only once the namespace is known.
    pub fn pinned_namespace(&self, release: &str, given: &Values) -> Result<Option<String>> {
        /// Stands for "whichever namespace the release is in".
        const UNPINNED: &str = "unpinned-namespace";
        if self.chart().is_some() {
            return Ok(self.format.namespace.clone());
        }
        let draft = ReleaseId { name: release.to_owned(), namespace: UNPINNED.to_owned() };
        let bundle = self.compile(draft, given, None, Strictness::Draft)?;
        // A custom resource that names no namespace may be of a kind that has none. Kubernetes's own are known.
        let has_known_scope = |object: &Object| !object.is_custom() || object.group().ends_with(".k8s.io");
        let has_a_say = |object: &&Object| object.namespace() != Some(UNPINNED) || has_known_scope(object);
        let named: BTreeSet<_> = bundle.all_objects().filter(has_a_say).filter_map(Object::namespace).collect();
        let shared = named.first().filter(|only| named.len() == 1 && **only != UNPINNED);
        Ok(self.format.namespace.clone().or(shared.map(|namespace| (*namespace).to_owned())))
    }

    pub fn bundle(&self, release: ReleaseId, given: &Values) -> Result<Bundle> {
        self.compile(release, given, None, Strictness::Final)
    }

    fn compile(
        &self,
        release: ReleaseId,
        given: &Values,
        run: Option<&RunInput<'_>>,
        strictness: Strictness,
    ) -> Result<Bundle> {
        let mut merged = self.defaults(self.folder.reading());
        let is_read_differently = merged != self.defaults(Reading::Former);
        values::merge(&mut merged, given.clone());
        let context = Renderer::new(merged, &release, run, strictness);
        let mut library = Library::new(self.folder, &self.path, &self.text, &context, &release.namespace);
        library.readiness = self.readiness()?;
        let (phases, mut warnings) = Compiler::new(self, &mut library, run).phases()?;
        let notes =
            context.render(self.format.notes.as_deref().unwrap_or_default(), None, &self.at("notes"), false)??;
        let unrendered = library.applied_lack.take();
        let mut found = library.finish()?;
        found.stored.files.extend(is_read_differently.then(|| (folder::HELM_READING.to_owned(), String::new())));

        let source =
            Source { kind: SourceKind::Plan, name: self.name().unwrap_or(&release.name).into(), version: None };
        let mut bundle = Bundle::new(release, source, found.objects);
        warnings.extend(found.warnings);
        let is_unread = |name: &&String| !found.stored.files.values().any(|text| text.contains(name.as_str()));
        warnings
            .extend(given.keys().filter(is_unread).map(|name| format!("the plan never mentions the value `{name}`")));
        bundle.warnings.splice(0..0, warnings);
        bundle.skip(found.skipped);
        let written = Written { unused: found.unused, unrendered, ..self.written(phases, found.stored) };
        Ok(Bundle { values: given.clone(), notes, written: Some(written), ..bundle })
    }

    fn written(&self, phases: IndexMap<String, Phase>, stored: StoredPlan) -> Written {
        Written {
            phases,
            timeout: self.format.timeout.map(|timeout| timeout.0).filter(|timeout| !timeout.is_zero()),
            clusters: self.format.clusters.clone().unwrap_or_default(),
            home: Home::of(self.folder, &stored),
            stored,
            prunes: self.format.prune.unwrap_or(false),
            ..Written::default()
        }
    }

    /// The arguments that the plan declares for a phase.
    pub fn parameters(&self, phase: &str) -> Vec<Parameter> {
        let declared = self.format.phases.iter().filter_map(|all| all.get(phase)?.args.as_ref()).flatten();
        let parameter = |(name, argument): (&String, &Option<format::ArgumentFormat>)| {
            let format::ArgumentFormat { description, default, secret } = argument.clone().unwrap_or_default();
            Parameter { name: name.clone(), description, default, is_secret: secret.unwrap_or(false) }
        };
        declared.map(parameter).collect()
    }

    /// Each kind, with an annotation that its objects get.
    fn readiness(&self) -> Result<Vec<(String, &'static str, String)>> {
        let mut annotations = Vec::new();
        for (kind, rules) in self.format.readiness.iter().flatten() {
            for (field, key, rule) in [
                ("ready_when", keys::READY_WHEN, &rules.ready_when),
                ("failed_when", keys::FAILED_WHEN, &rules.failed_when),
            ] {
                let Some(rule) = rule else { continue };
                rule.parse::<Until>().map_err(|reason| {
                    Failure::input(&self.at(&format!("readiness.{kind}.{field}")), reason)
                        .hint("write it as `kubectl wait --for` takes it: condition=Ready")
                })?;
                annotations.push((kind.clone(), key, rule.clone()));
            }
        }
        Ok(annotations)
    }

    fn at(&self, path: &str) -> Location {
        self.outline.locate(&self.file, path)
    }
}

impl Bundle {
    /// The same plan file, rendered for one run of one phase. `None` for any other source.
    pub fn for_run(&self, run: &RunInput<'_>) -> Result<Option<Self>> {
        let Some(written @ Written { stored, home, .. }) = &self.written else { return Ok(None) };
        let reopened = home.as_ref().map(|home| home::Reopened(stored, home));
        let folder = reopened.as_ref().map_or(stored as &dyn Folder, |reopened| reopened);
        let plan = PlanFile::open(folder, &stored.path)?;
        let mut bundle = match self.is_plan() {
            true => plan.compile(self.release.clone(), &self.values, Some(run), Strictness::Final)?,
            false => plan.compile_for_chart(self, &written.chart_defaults, Some(run))?,
        };
        bundle.warnings.clone_from(&self.warnings);
        bundle.skipped.clone_from(&self.skipped);
        bundle.provenance.clone_from(&self.provenance);
        if let Some(again) = &mut bundle.written {
            again.unused.clone_from(&written.unused);
            // Compiling keeps only the files that it reads, and not the note of which values were encrypted.
            again.stored.files.extend(stored.files.clone());
        }
        Ok(Some(bundle))
    }
}
