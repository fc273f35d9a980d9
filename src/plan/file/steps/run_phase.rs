use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declared, Doc, StepKind, WrittenStep};
use crate::plan::Step;
use crate::plan::values::Values;
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &[Step::RUN_PHASE],
    summary: "Runs the steps of another phase in its own place",
    requires: Some("params"),
    may_be_overridden: true,
    ..StepKind::with_params::<Call>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
The steps are previewed with the rest of the run, and `params.args` gives that phase its arguments. Phases may
not run each other in a cycle. `retries` belongs on the steps of that phase, and not on this one.",
    why: "
A procedure such as a backup is written once, and can run alone or as a part of other phases.",
    example: "
```yaml
manifest_plan:
  migrate:
    - action: run-job
      file: migrate
  update:
    - action: run-phase
      params: {phase: migrate}
    - action: apply
      file: app
```",
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "RunPhaseParams")]
pub struct Call {
    /// The phase whose steps to run.
    pub phase: String,
    /// Its arguments.
    #[serde(default)]
    pub args: Values,
}

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let call: Call = step.params()?;
    Ok(Declared { subject: Some(call.phase.clone()), call: Some(call), ..Declared::default() })
}
