//! Finds what the user pointed at, and yields a [`Bundle`] with the version that would record it.

mod chart;
mod chart_lock;
mod chart_plan;
mod chart_values;
mod charts;
mod disk;
mod earlier;
mod env_file;
mod flags;
mod generated;
mod given;
mod helm;
pub mod helm_variables;
mod input;
mod integers;
mod listing;
pub mod pins;
mod post_renderer;
mod scratch;
mod secret_fields;
mod sops;
pub mod stack;
mod tool;

use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

pub use chart_values::Reuse;
pub use env_file::read_env_file;
pub use flags::{HelmArguments, SourceFlags};
pub use given::{GivenValues, relative_path};
pub use input::{SourceInput, written_phases};
pub use post_renderer::PostRenderer;
pub use scratch::Scratch;
pub use tool::Tool;

use self::earlier::Earlier;
use self::secret_fields::{Altered, Renamed};
use crate::cluster::Cluster;
use crate::manifest::{Fields, Object, Secrets, place_all};
use crate::plan::file::PlanFile;
use crate::plan::values::Values;
use crate::plan::{Bundle, Phase, ReleaseId, Source, SourceKind};
use crate::release::{History, ReleaseVersion};
use crate::report::{Failure, Result, abridge};

const MAX_KEYS_SHOWN: usize = 50;

#[derive(Clone, Debug)]
pub struct LoadedSource {
    pub bundle: Bundle,
    /// The version that the bundle was read from, if it is a record's or one that Helm rendered.
    pub version: Option<ReleaseVersion>,
    /// The names of the earlier values that still hold, unless a warning names them.
    pub kept_values: Vec<String>,
    /// The objects that had another name in the rendering with altered secrets.
    pub renamed: Vec<Renamed>,
}

impl LoadedSource {
    pub fn of(bundle: Bundle) -> Self {
        Self { bundle, version: None, kept_values: Vec::new(), renamed: Vec::new() }
    }

    pub fn stored(version: ReleaseVersion) -> Result<Self> {
        let bundle = version.bundle()?;
        Ok(Self { version: Some(version), ..Self::of(bundle) })
    }

    /// What a run would store, not yet numbered.
    pub fn draft(&self) -> ReleaseVersion {
        self.version.clone().unwrap_or_else(|| ReleaseVersion::draft(&self.bundle))
    }
}

/// What becomes of the values that a chart draws at random, in a release that has data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generated {
    Kept,
    Anew,
}

/// A source whose release is known.
pub struct Located {
    pub release: ReleaseId,
    input: SourceInput,
    given: GivenValues,
    helm: HelmArguments,
    secrets: Secrets,
}

impl Located {
    /// Reads and checks all that can be without a cluster. `flag_namespace` is `-n`.
    pub async fn find(
        flags: &SourceFlags,
        flag_namespace: Option<&str>,
        default_namespace: &str,
        secrets: &Secrets,
    ) -> Result<Self> {
        Self::of(SourceInput::find(flags, secrets).await?, flags, flag_namespace, default_namespace, secrets)
    }

    fn of(
        mut input: SourceInput,
        flags: &SourceFlags,
        flag_namespace: Option<&str>,
        default_namespace: &str,
        secrets: &Secrets,
    ) -> Result<Self> {
        if flags.post_renderer.is_some() && !matches!(input, SourceInput::Chart(_) | SourceInput::ChartPlan(_)) {
            return Err(Failure::usage("--post-renderer works only on a chart").hint("point at one with -f or --chart"));
        }
        let given = flags.values.clone();
        let named = |default: Option<String>| {
            flags.release.clone().or(default).ok_or_else(|| match input {
                SourceInput::Stored => Failure::usage("there is no plan file or Chart.yaml in this folder")
                    .hint("point at one with -f PATH, or name a stored release with --release NAME")
                    .hint("`kubectl lifecycle new DIR` writes a plan to start from"),
                _ => Failure::usage("manifests and kustomizations have no name of their own, so the release needs one")
                    .hint("add --release NAME"),
            })
        };
        let (name, pinned) = match &input {
            SourceInput::Plan { folder, file } => {
                let plan = PlanFile::open(folder, file)?;
                let name =
                    named(plan.name().map(str::to_owned).or_else(|| Some(ReleaseId::name_from(&folder.name()))))?;
                let pinned = plan.pinned_namespace(&name, &given.read(&folder.root, secrets)?.over(Values::new())?)?;
                (name, pinned)
            }
            SourceInput::ChartPlan(source) => {
                let plan = source.open()?;
                let name = named(Some(plan.name().map_or_else(|| source.default_name(), |name| Ok(name.to_owned()))?))?;
                let pinned = plan.pinned_namespace(&name, &Values::new())?;
                (name, pinned)
            }
            SourceInput::Chart(chart) => (named(Some(chart.name.to_lowercase()))?, None),
            SourceInput::Objects { source, .. } if !given.is_empty() => {
                return Err(Failure::usage(format!("values have no effect on {source}"))
                    .hint("leave out --set and --values, which only plans and charts take"));
            }
            _ => (named(None)?, None),
        };
        if let Some((pinned, flag)) = pinned.as_deref().zip(flag_namespace).filter(|(pinned, flag)| pinned != flag) {
            return Err(Failure::usage(format!("the plan runs in the namespace {pinned}, but -n says {flag}"))
                .hint("drop -n, or change the namespace in the plan and its manifests"));
        }
        let namespace = pinned.as_deref().or(flag_namespace).unwrap_or(default_namespace);
        if let SourceInput::Objects { manifest, .. } = &mut input {
            // Done while nothing shares them, as an edit would otherwise copy each.
            place_all(&mut manifest.objects, namespace);
        }
        secrets.add_name(&name);
        secrets.add_name(namespace);
        let (release, secrets) = (ReleaseId::new(&name, namespace)?, secrets.clone());
        Ok(Self { release, input, given, helm: flags.helm_arguments(), secrets })
    }

    /// Whether there are no files, so that only a cluster can say what the release is.
    pub fn is_stored(&self) -> bool {
        matches!(self.input, SourceInput::Stored)
    }

    /// The name and the version of its chart, which are known before it is rendered.
    pub fn chart_source(&self) -> Option<Source> {
        let chart = self.input.chart()?;
        Some(Source { kind: SourceKind::Chart, name: chart.name.clone(), version: Some(chart.version.clone()) })
    }

    /// Its chart, if that takes whichever version is the newest.
    pub fn floating_chart(&self) -> Option<&crate::plan::ChartReference> {
        self.input.chart()?.floating.as_ref().map(|floating| &floating.reference)
    }

    /// A release that only its record tells of.
    pub fn stored(release: ReleaseId) -> Self {
        let (given, helm, secrets) = Default::default();
        Self { release, input: SourceInput::Stored, given, helm, secrets }
    }

    /// A stored plan may have others.
    pub fn phase_names(&self) -> Result<Vec<String>> {
        let names = |plan: PlanFile<'_>| plan.phase_names().map(str::to_owned).collect();
        Ok(match &self.input {
            SourceInput::Plan { folder, file } => names(PlanFile::open(folder, file)?),
            SourceInput::ChartPlan(source) => names(source.open()?),
            SourceInput::Chart(chart) if let Some(plan) = chart.packaged_plan()? => {
                names(PlanFile::open(&plan, &plan.path)?)
            }
            _ => Phase::DERIVED.map(str::to_owned).into(),
        })
    }

    /// Refuses a phase that the files do not have, before any cluster is contacted.
    pub fn check_phase(&self, phase: &str) -> Result<()> {
        if matches!(self.input, SourceInput::Chart(_)) && Phase::DERIVED.contains(&phase) {
            return Ok(());
        }
        let known = self.phase_names()?;
        if self.is_stored() || known.iter().any(|name| name == phase) {
            return Ok(());
        }
        Err(Phase::unknown(phase, known.iter().map(String::as_str)))
    }

    /// The source as a first install would see it, with no cluster.
    pub async fn load_offline(&self) -> Result<LoadedSource> {
        self.load_files(None, &History::empty(self.release.clone()), Phase::INIT, Generated::Anew).await
    }

    /// The source for running `phase`, given the release's history.
    pub async fn load(
        &self,
        cluster: &Cluster,
        history: &History,
        phase: &str,
        generated: Generated,
    ) -> Result<LoadedSource> {
        let current = history.current_with_plan()?;
        let deploys = [Phase::INIT, Phase::UPDATE].contains(&phase);
        if let (Some(given), Some(current)) = (self.input.source(), &current) {
            check_same(&given, current, deploys || matches!(self.input, SourceInput::ChartPlan(_)))?;
        }
        match (&self.input, current) {
            (input, _) if matches!(input, SourceInput::Plan { .. }) || deploys && !self.is_stored() => {
                self.load_files(Some(cluster), history, phase, generated).await
            }
            // What is deleted, restarted or tested is what was installed, whatever the files say now.
            (SourceInput::Stored, Some(current)) if current.spec.own_plan().is_some() => {
                self.with_values(history, phase, Path::new("."), cluster.secrets(), |values| {
                    current.bundle_with(values)
                })
            }
            (SourceInput::Stored, Some(_)) if deploys && (self.given.reset || !self.given.is_empty()) => {
                Err(Failure::usage("a stored chart cannot be rendered with other values")
                    .hint("point at the chart with -f or --chart"))
            }
            (_, Some(current)) => {
                let mut loaded = self.installed(current)?;
                let unused = format!("the values given have no effect: `{phase}` acts on what is installed");
                loaded.bundle.warnings.extend((!self.given.is_empty()).then_some(unused));
                Ok(loaded)
            }
            (_, None) if deploys || !Phase::is_built_in(phase) && !self.is_stored() => Err(history.absent()),
            (input, None) => {
                let source = Source { kind: SourceKind::Manifests, name: self.release.name.clone(), version: None };
                Ok(LoadedSource::of(Bundle::new(self.release.clone(), input.source().unwrap_or(source), Vec::new())))
            }
        }
    }

    async fn load_files(
        &self,
        cluster: Option<&Cluster>,
        history: &History,
        phase: &str,
        generated: Generated,
    ) -> Result<LoadedSource> {
        let loaded = self.read_files(cluster, history, phase, generated).await?;
        // A slip in the files must not keep a release from being deleted.
        if phase != Phase::DELETE {
            if self.helm.guards_names && !loaded.renamed.is_empty() {
                loaded.check_names(&self.read_files(cluster, history, phase, generated).await?)?;
            }
            loaded.bundle.all_objects().try_for_each(|object| check_metadata(object, &loaded.bundle.source))?;
        }
        Ok(loaded)
    }

    async fn read_files(
        &self,
        cluster: Option<&Cluster>,
        history: &History,
        phase: &str,
        generated: Generated,
    ) -> Result<LoadedSource> {
        let release = self.release.clone();
        match &self.input {
            SourceInput::Plan { folder, file } => {
                let plan = PlanFile::open(folder, file)?;
                self.with_values(history, phase, &folder.root, &self.secrets, |values| {
                    plan.bundle(release.clone(), values)
                })
            }
            SourceInput::Chart(chart) => self.render(chart, None, (cluster, history), phase, generated).await,
            SourceInput::ChartPlan(plan) => {
                self.render(plan.chart().await?, Some(plan), (cluster, history), phase, generated).await
            }
            SourceInput::Objects { source, manifest } => {
                let mut bundle = Bundle::new(release, source.clone(), manifest.objects.clone());
                bundle.warnings.extend(manifest.warnings.iter().cloned());
                bundle.skip(manifest.skipped.clone());
                bundle.is_rendering = manifest.is_rendering;
                let mut loaded = LoadedSource::of(bundle);
                loaded.note_provenance(Default::default(), Altered::NotNeeded, &self.secrets);
                Ok(loaded)
            }
            SourceInput::Stored => Err(history.absent()),
        }
    }

    /// The deployed version, so that the values of a failed attempt are not carried on. For a release that was never
    /// deployed, or is deleted, its latest.
    fn base(&self, history: &History, is_wanted: bool) -> Result<Option<ReleaseVersion>> {
        let base = if self.is_stored() { history.latest() } else { history.deployed().or(history.latest()) };
        base.filter(|_| is_wanted).map(|record| record.open()).transpose()
    }

    /// A plan's bundle, made from the values given now over those of earlier runs.
    fn with_values(
        &self,
        history: &History,
        phase: &str,
        home: &Path,
        secrets: &Secrets,
        bundle: impl Fn(&Values) -> Result<Bundle>,
    ) -> Result<LoadedSource> {
        let given = self.given.read(home, secrets)?;
        let earlier = Earlier::of(self.base(history, !self.given.reset)?.as_ref(), &given)?;
        let values = given.over(earlier.values.clone())?;
        let (mut loaded, mut altered) = (LoadedSource::of(bundle(&values)?), Altered::NotNeeded);
        if let Some(plan) = loaded.bundle.written.as_mut().filter(|_| secrets.has_decrypted()) {
            let all = plan.stored.values_with(&values);
            plan.stored.note_encrypted(&all, secrets);
            if let Some(Value::Object(values)) = secrets.altered("", &all.into()) {
                altered = bundle(&values).map_or(Altered::Failed, |bundle| Altered::Rendered(bundle.rendered()));
            }
        }
        self.tell_of(&earlier, &mut loaded, phase);
        // No run can tell again what was encrypted in a stored plan's own files.
        let recorded = std::mem::take(&mut loaded.bundle.provenance.secret_fields);
        loaded.note_provenance(earlier.files, altered, secrets);
        let fields = &mut loaded.bundle.provenance.secret_fields;
        *fields = std::mem::take(fields).into_iter().chain(recorded).unique().collect();
        Ok(loaded)
    }

    /// Where files are deployed, a value that is kept may be one that the user meant to take out.
    fn tell_of(&self, earlier: &Earlier, loaded: &mut LoadedSource, phase: &str) {
        let is_from_record = self.is_stored() && self.given.is_empty();
        if is_from_record || ![Phase::INIT, Phase::UPDATE].contains(&phase) {
            loaded.kept_values.clone_from(&earlier.kept);
        } else if !earlier.kept.is_empty() {
            let kept = abridge(&earlier.kept, MAX_KEYS_SHOWN);
            loaded.bundle.warnings.push(format!(
                "keeping earlier values: {kept} (they were not given this time; --reset-values forgets them)"
            ));
        }
        if !earlier.dropped.is_empty() {
            let dropped = abridge(&earlier.dropped, MAX_KEYS_SHOWN);
            loaded.bundle.warnings.push(format!("dropping the values that have left their file: {dropped}"));
        }
    }
}

/// Our ownership label would replace what is not a mapping, so the server would never see the slip. Helm lets an empty one pass.
fn check_metadata(object: &Object, source: &Source) -> Result<()> {
    for field in ["metadata.labels", "metadata.annotations"] {
        let value = object.at(field);
        let is_empty = value.as_array().is_some_and(Vec::is_empty) || value == "";
        if !(matches!(value, Value::Null | Value::Object(_)) || is_empty && source.kind == SourceKind::Chart) {
            let message = format!("`{field}` of {} is not a mapping", object.id());
            let failure =
                object.origin.as_ref().map_or_else(|| Failure::usage(&message), |at| Failure::input(at, &message));
            return Err(failure.hint("write one `name: value` a line, with a space after the colon"));
        }
    }
    Ok(())
}

/// A chart of another name may be deployed, after the guard `renamed-chart` has asked.
fn check_same(given: &Source, current: &ReleaseVersion, may_be_renamed: bool) -> Result<()> {
    let recorded = &current.spec.source.identity;
    if given.kind == recorded.kind && (given.kind != SourceKind::Chart || may_be_renamed || given.name == recorded.name)
    {
        return Ok(());
    }
    Err(Failure::refused(format!("the release {} was made from {recorded}, not from {given}", current.id.name))
        .hint("choose another name with --release, or first remove that release with `run delete --purge --keep-data`"))
}
