use super::{Declared, Doc, StepKind, WrittenStep};
use crate::plan::file::params::TimeoutParams;
use crate::plan::{Phase, Step};
use crate::report::{Failure, Result};

pub const STEP: StepKind = StepKind {
    names: &[Step::CHART],
    summary: "Does what this phase of the plan's chart does without a plan",
    may_be_overridden: true,
    ..StepKind::with_params::<TimeoutParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
The step stands for the chart's hooks, objects and waits, in Helm's order. It belongs in `init`, `update`,
`rollback`, `restart`, `delete` or `test`. A plan that writes one of the first three, or `delete`, must have it there.",
    why: "
A plan can put steps around a chart's update, and need not repeat what the chart does.",
    example: "
```yaml
chart: acme/postgresql
manifest_plan:
  update:
    - action: exec
      params: {resources: statefulset/db, command: [psql, -c, checkpoint]}
    - action: chart
```",
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let TimeoutParams { timeout } = step.params()?;
    let fault = |field, message: &str, hint: &str| Err(Failure::input(&step.at(field), message).hint(hint));
    if step.plan.chart().is_none() {
        return fault("action", "the plan names no chart", "add `chart` at the top of the file");
    } else if !Phase::is_built_in(step.phase) {
        return fault("action", "the chart has no phase of this name", "call one of its phases with `run-phase`");
    } else if step.step.retries.is_some() {
        return fault("retries", "`retries` cannot be used on a `chart` step", "remove it");
    }
    Ok(Declared { timeout, subject: Some(step.phase.to_owned()), ..Declared::default() })
}
