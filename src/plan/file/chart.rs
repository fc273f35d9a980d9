//! A plan that names a chart. The release stays that chart's, and gains the plan's phases.

use std::collections::BTreeMap;

use super::compile::Compiler;
use super::library::Library;
use super::template::{Renderer, Strictness};
use super::{FILE_NAMES, PlanFile, StoredPlan, stranger};
use crate::plan::values::{self, Values};
use crate::plan::{Bundle, ChartReference, Phase, RunInput, Step, Written};
use crate::report::{Failure, Result};

/// Its record and its journal each hold a copy.
const MAX_STORED_BYTES: usize = 256 << 10;

impl StoredPlan {
    /// The plan among the files of a fetched or packaged chart, if one names that chart.
    pub fn inside_chart(files: BTreeMap<String, String>) -> Option<Self> {
        let path = FILE_NAMES.into_iter().find(|name| files.contains_key(*name))?.to_owned();
        let plan = Self { path, files, stranger: true, ..Self::default() };
        let is_its_own = PlanFile::open(&plan, &plan.path).ok()?.chart()?.is_here();
        is_its_own.then_some(plan)
    }
}

impl PlanFile<'_> {
    pub fn chart(&self) -> Option<ChartReference> {
        let (version, repo) = (self.format.version.clone(), self.format.repo.clone());
        Some(ChartReference { chart: self.format.chart.clone()?, version, repo })
    }

    /// Refuses the keys that would have no effect, and leaves out what a stranger has no say in.
    pub(super) fn check_chart(&mut self) -> Result<()> {
        let (chart, format) = (self.chart(), &self.format);
        let is_path = chart.as_ref().is_some_and(|it| it.chart.starts_with(['.', '/']) && it.repo.is_none());
        let is_inside = chart.as_ref().is_some_and(ChartReference::is_here);
        let (has_chart, is_fetched) = (chart.is_some(), chart.is_some() && !is_path);
        for (key, is_misplaced, hint) in [
            ("chart", chart.is_some_and(|it| it.chart.trim().is_empty()), "name a path or a chart, or remove it"),
            ("version", format.version.is_some() && !is_fetched, "it goes with a `chart` that is fetched"),
            ("repo", format.repo.is_some() && !has_chart, "it goes with `chart`"),
            ("values", format.values.is_some() && is_inside, "a chart's own values belong in its values.yaml"),
            ("notes", format.notes.is_some() && has_chart, "a chart's notes are its templates/NOTES.txt"),
            ("prune", format.prune.is_some() && has_chart, "a chart's update always prunes"),
            ("readiness", format.readiness.is_some() && has_chart, "annotate the chart's objects with ready-when"),
        ] {
            if is_misplaced {
                return Err(Failure::input(&self.at(key), format!("`{key}` has no effect here")).hint(hint));
            }
        }
        if self.folder.is_a_strangers() {
            let format = &mut self.format;
            self.ignored = format.manifest_plan.keys().filter(|name| Phase::is_built_in(name)).cloned().collect();
            format.manifest_plan.retain(|name, _| !Phase::is_built_in(name));
            format.phases.get_or_insert_default().retain(|name, _| !Phase::is_built_in(name));
            (format.timeout, format.clusters) = (None, None);
        }
        Ok(())
    }

    /// The chart's bundle with this plan's phases. A fault in a stranger's plan leaves the chart as it is.
    pub fn over_chart(&self, mut chart: Bundle, defaults: &Values) -> Result<Bundle> {
        match self.compile_for_chart(&chart, defaults, None) {
            Err(failure) if self.folder.is_a_strangers() => {
                chart.warnings.push(format!("the plan inside the chart is ignored: {failure}"));
                Ok(chart)
            }
            compiled => compiled,
        }
    }

    pub(super) fn compile_for_chart(
        &self,
        chart: &Bundle,
        defaults: &Values,
        run: Option<&RunInput<'_>>,
    ) -> Result<Bundle> {
        let (mut all, release) = (defaults.clone(), &chart.release);
        values::merge(&mut all, chart.values.clone());
        let context = Renderer::new(all, release, run, Strictness::Final);
        let mut library = Library::new(self.folder, &self.path, &self.text, &context, &release.namespace);
        library.add_charts(&chart.objects);
        let (mut phases, warnings) = Compiler::new(self, &mut library, run).phases()?;
        for phase in phases.values_mut() {
            self.check_calls_chart(phase)?;
            if self.folder.is_a_strangers() {
                phase.lacks = phase.lacks.take().or(stranger::confine(&mut phase.steps, chart).err());
            }
        }
        let (stored, more) = library.finish_beside_chart();
        if stored.files.values().map(String::len).sum::<usize>() > MAX_STORED_BYTES {
            return Err(Failure::input(&self.file, "the plan and its files are larger than 256 KiB")
                .hint("move long scripts into the chart's ConfigMaps or images"));
        }
        let mut bundle = chart.clone();
        bundle.warnings.extend(warnings.into_iter().chain(more));
        for name in &self.ignored {
            bundle.warnings.push(format!("a plan inside a chart may only add phases, so its `{name}` is ignored"));
        }
        bundle.written = Some(Written { chart_defaults: defaults.clone(), ..self.written(phases, stored) });
        Ok(bundle)
    }

    /// The bundle of an example, whose chart renders nothing.
    #[cfg(test)]
    pub fn fixture(&self) -> Bundle {
        let (chart, none) = (Bundle::fixture(""), Values::new());
        if self.chart().is_some() { self.over_chart(chart, &none) } else { self.bundle(chart.release, &none) }.unwrap()
    }

    /// The record would otherwise tell of objects that were never applied, or never deleted.
    fn check_calls_chart(&self, phase: &Phase) -> Result<()> {
        let family: &[&str] = match phase.name.as_str() {
            Phase::INIT | Phase::UPDATE => &[Phase::INIT, Phase::UPDATE],
            Phase::ROLLBACK => &[Phase::ROLLBACK],
            Phase::DELETE => &[Phase::DELETE],
            _ => return Ok(()),
        };
        let calls = phase.in_order().into_iter().filter_map(Step::chart_phase).any(|name| family.contains(&name));
        if calls || phase.lacks.is_some() {
            return Ok(());
        }
        let at = self.at(&format!("manifest_plan.{}", phase.name));
        Err(Failure::input(&at, format!("`{}` has no step that runs the chart", phase.name))
            .hint("add `- action: chart`, with no `when`"))
    }
}
