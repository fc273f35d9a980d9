use super::{Declared, Doc, StepKind, WrittenStep};
use crate::plan::file::params::TimeoutParams;
use crate::plan::{Effect, HookEvent, HookSource};
use crate::report::{Failure, Result};

pub const STEP: StepKind = StepKind {
    names: HookEvent::NAMES,
    summary: "Runs the Helm hooks of that event among the plan's manifests, if there are any",
    may_be_overridden: true,
    ..StepKind::with_params::<TimeoutParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
A hook is a manifest with the annotation `helm.sh/hook`. Hooks run in the order of their weights, and follow
their delete policies, as in Helm. `apply` leaves hooks out, so a plan runs them only through these steps.",
    why: "
Manifests that came from a chart keep their hooks, and the plan decides when each event runs.",
    example: "
```yaml
manifest_plan:
  init:
    - action: pre-install
    - action: apply
      file: app
    - action: post-install
```",
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let TimeoutParams { timeout } = step.params()?;
    let event = step.action.parse().map_err(|reason| Failure::input(&step.at("action"), reason))?;
    Ok(Declared::new(Effect::RunHooks(HookSource::OfEvent(event)), timeout))
}
