//! Loads a chart: as Helm renders it now, or as it is installed, and with its plan either way.

use std::sync::Arc;

use super::chart::Chart;
use super::chart_plan::ChartPlan;
use super::chart_values::ValuesInput;
use super::helm::Rendering;
use super::{Generated, LoadedSource, Located, Scratch, SourceInput, chart_lock};
use crate::cluster::Cluster;
use crate::plan::Phase;
use crate::plan::file::{PlanFile, StoredPlan};
use crate::plan::values::Reading;
use crate::release::{History, ReleaseVersion};
use crate::report::Result;

impl Located {
    pub(super) async fn render(
        &self,
        chart: &Chart,
        source: Option<&ChartPlan>,
        (cluster, history): (Option<&Cluster>, &History),
        phase: &str,
        generated: Generated,
    ) -> Result<LoadedSource> {
        chart_lock::check(&chart.path)?;
        let is_upgrade = history.is_installed() && (phase == Phase::UPDATE || history.deployed().is_some());
        let (arguments, scratch, secrets) = (&self.helm, &Scratch::new()?, &self.secrets);
        let base = self.base(history, if arguments.is_helms_line() { is_upgrade } else { !self.given.reset })?;
        let plan = source.map(ChartPlan::open).transpose()?;
        let input = ValuesInput {
            flags: &self.given,
            reuse: &arguments.reuse,
            base: base.as_ref(),
            planned: source.zip(plan.as_ref()).map(|(source, plan)| (&*source.file, plan.defaults(Reading::Helm))),
            home: source.map_or(chart.home(), |source| &source.folder.root),
            scratch,
            secrets,
        };
        let values = input.prepare().await?;
        // Helm's messages could not say where a fault is without these.
        for name in [&chart.name, &self.release.name, &self.release.namespace] {
            values.all.add_name(name);
            secrets.add_name(name);
        }
        let rendering =
            Rendering { chart, history, is_upgrade, values: &values, scratch, cluster, arguments, generated };
        let (mut loaded, altered) = rendering.render().await?;
        loaded.keep_rotated(history)?;
        self.tell_of(&values.earlier, &mut loaded, phase);
        loaded.note_provenance(values.earlier.files, altered, secrets);

        let packaged = match &loaded.version {
            _ if plan.is_some() || arguments.is_helms_line() => None,
            Some(version) => version.plan_inside_chart(),
            None => chart.packaged_plan()?,
        };
        let packaged = packaged.as_ref().map(|plan| PlanFile::open(plan, &plan.path)).transpose()?;
        let Some(plan) = plan.or(packaged) else { return Ok(loaded) };
        let defaults = match &loaded.version {
            Some(version) => version.chart_defaults(),
            None => {
                loaded.bundle.values = values.given;
                chart.defaults()?
            }
        };
        loaded.with_plan(&plan, &defaults)
    }

    /// The version as it is recorded. The plan of this command takes the place of the recorded one.
    pub(super) fn installed(&self, mut version: ReleaseVersion) -> Result<LoadedSource> {
        let own = if let SourceInput::ChartPlan(source) = &self.input { Some(source.open()?) } else { None };
        if version.spec.source.chart.is_some() && (own.is_some() || self.helm.is_helms_line()) {
            Arc::make_mut(&mut version.spec).plan = None;
        }
        let text = |plan: &StoredPlan| plan.files.get(&plan.path).cloned();
        let is_passed_over = match &self.input {
            SourceInput::Chart(chart) if !self.helm.is_helms_line() => {
                chart.packaged_plan()?.is_some_and(|given| text(&given) != version.spec.plan.as_ref().and_then(text))
            }
            _ => false,
        };
        let (defaults, mut loaded) = (version.chart_defaults(), LoadedSource::stored(version)?);
        if is_passed_over {
            loaded
                .bundle
                .warnings
                .push("this runs the installed plan, and not the other one in the given chart".into());
        }
        match own {
            Some(plan) => loaded.with_plan(&plan, &defaults),
            None => Ok(loaded),
        }
    }
}

impl LoadedSource {
    /// A file or the chart may still give a password that a rotation has replaced.
    fn keep_rotated(&mut self, history: &History) -> Result<()> {
        let Some(version) = self.version.clone() else { return Ok(()) };
        let (version, rotated) = history.without_retired(version)?;
        if !rotated.is_empty() {
            let (revised, bundle) = (version.bundle()?, &mut self.bundle);
            (bundle.objects, bundle.hooks, bundle.values) = (revised.objects, revised.hooks, revised.values);
            bundle.notes = revised.notes;
            bundle.warnings.extend(rotated);
            self.version = Some(version);
        }
        Ok(())
    }
}
