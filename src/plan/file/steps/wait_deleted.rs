use super::require_absent::{AbsenceParams, absent_targets};
use super::{Declared, Doc, StepKind, WrittenStep};
use crate::plan::{Awaited, Effect, Wait};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["wait-deleted"],
    summary: "Waits until none of its targets exists",
    ..StepKind::with_params::<AbsenceParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
The targets come from `file` or `params`, or else from its parent step. A `selector` alone selects pods. The
step deletes nothing itself.",
    why: "
Controllers remove pods and other dependents in the background. Use this step when the next one must not start
until they are gone.",
    example: "
```yaml
manifest_plan:
  pause:
    - action: scale
      params: {resources: deployment/shop, replicas: 0}
    - action: wait-deleted
      params: {selector: app=shop, timeout: 2m}
```",
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let (targets, timeout) = absent_targets(step)?;
    Ok(Declared::new(Effect::Wait(Wait::new(targets, Awaited::Gone)), timeout))
}
