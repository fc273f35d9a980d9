//! A stack's releases in order, each with its steps.

use serde::Serialize;

use crate::plan::Plan;
use crate::ui::style::{Style, clean};
use crate::ui::{PhaseView, phases};

#[derive(Serialize)]
pub struct PlanView {
    pub stack: String,
    pub environment: Option<String>,
    pub releases: Vec<ReleasePlan>,
}

#[derive(Serialize)]
pub struct ReleasePlan {
    pub name: String,
    pub namespace: String,
    pub context: Option<String>,
    pub source: String,
    pub enabled: bool,
    pub needs: Vec<String>,
    /// Counted from 1. The releases of one stage do not wait for each other.
    pub stage: usize,
    pub phases: Vec<PhaseView>,
    #[serde(skip)]
    pub plan: Option<Plan>,
}

/// Without `with_steps`, the phases are only named.
pub fn plan(view: &PlanView, with_steps: bool, style: Style) -> Vec<String> {
    let mut lines =
        vec![style.bold(&format!("stack {}", crate::stack::title(&view.stack, view.environment.as_deref())))];
    for stage in view.releases.chunk_by(|a, b| a.stage == b.stage) {
        lines.extend([String::new(), style.bold(&format!("Stage {}", stage[0].stage))]);
        for one in stage {
            let context = one.context.as_ref().map(|context| format!(" on {context}")).unwrap_or_default();
            let place =
                if one.enabled { format!("{} in {}{context}", one.source, one.namespace) } else { "disabled".into() };
            lines.push(format!("  {}  {}", style.accent(&one.name), style.dim(&place)));
            lines.extend((!one.needs.is_empty()).then(|| format!("    needs: {}", clean(&one.needs.join(", ")))));
            let Some(plan) = &one.plan else { continue };
            match with_steps {
                true if one.phases.is_empty() => lines.push(style.dim("    it has no such phase")),
                true => {
                    let narrower = Style { columns: style.columns.map(|columns| columns.saturating_sub(4)), ..style };
                    let steps = phases(plan, &one.phases, narrower).into_iter().skip(1).filter(|line| !line.is_empty());
                    lines.extend(steps.map(|line| format!("    {line}")));
                }
                false => lines.push(format!("    phases: {}", clean(&itertools::join(plan.phases.keys(), ", ")))),
            }
        }
    }
    lines
}
