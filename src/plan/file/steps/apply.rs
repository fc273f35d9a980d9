use super::{Declared, Doc, StepKind, WrittenStep};
use crate::plan::Effect;
use crate::plan::file::params::TimeoutParams;
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["apply"],
    summary: "Creates or updates the objects of `file`, by server-side apply",
    requires: Some("file"),
    ..StepKind::with_params::<TimeoutParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
Objects are applied concurrently, in tiers by kind, so that a Namespace or a ServiceAccount exists before what
needs it. The step waits for a CRD before it applies that CRD's instances. It does not wait for readiness, and
it leaves hooks out.",
    why: "
Applying is safe to repeat, so one step serves both `init` and `update`. Follow it with `wait-ready`, or the
phase succeeds before the pods are ready.",
    example: "
```yaml
manifest_plan:
  init:
    - action: apply
      file: app
      post: [{action: wait-ready}]
```",
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let TimeoutParams { timeout } = step.params()?;
    Ok(Declared::new(Effect::Apply(step.ordinary_objects()?), timeout))
}
