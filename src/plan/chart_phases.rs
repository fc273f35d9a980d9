//! Joins the phases that are derived from a source with those that a plan writes for it.

use indexmap::IndexMap;

use super::{Bundle, Derivation, Effect, Phase, Step, derive};

/// A phase that is not written is the source's own.
pub fn of(bundle: &Bundle, how: Derivation) -> IndexMap<String, Phase> {
    let mut phases: IndexMap<_, _> =
        derive::phases(bundle, how).into_iter().map(|phase| (phase.name.clone(), phase)).collect();
    let Some(written) = &bundle.written else { return phases };
    let mut own = phases.clone();
    own.insert(Phase::ROLLBACK.to_owned(), derive::rollback(bundle, &bundle.objects, how));
    for (name, phase) in &written.phases {
        let mut phase = phase.clone();
        expand(&mut phase.steps, &own);
        // The rendering that counts is made once the CRDs are in place, so they come before all else.
        phase.steps.sort_by_key(|step| !step.has_effect(|effect| matches!(effect, Effect::InstallCrds(_))));
        phase.remarks.extend(own.get(name).into_iter().flat_map(|own| own.remarks.clone()));
        phases.insert(name.clone(), phase);
    }
    phases
}

/// Puts the chart's own steps in the place of each `chart`.
fn expand(steps: &mut Vec<Step>, own: &IndexMap<String, Phase>) {
    for mut step in std::mem::take(steps) {
        for nested in [&mut step.pre, &mut step.post, &mut step.on_failure] {
            expand(nested, own);
        }
        let Some(phase) = step.chart_phase().and_then(|name| own.get(name)) else {
            steps.push(step);
            continue;
        };
        let charts = phase.steps.iter().map(|charts| Step { timeout: step.timeout, ..charts.clone() });
        let charts: Vec<_> = charts.collect();
        if step.on_failure.is_empty() && step.confirm.is_none() && step.delay.is_zero() {
            steps.extend([step.pre, charts, step.post].concat());
        } else {
            step.post.splice(0..0, charts);
            steps.push(step);
        }
    }
}
