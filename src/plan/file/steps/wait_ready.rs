use super::{Declared, Doc, StepKind, WrittenStep};
use crate::plan::file::params::targeting_params;
use crate::plan::{Awaited, Effect, Wait};
use crate::report::{Failure, Result};

pub const STEP: StepKind = StepKind {
    names: &["wait-ready"],
    summary: "Waits until its targets are ready, or meet the condition in `params.for`",
    ..StepKind::with_params::<WaitParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
With no targets it takes those of its parent step. Failing that it takes everything that the phase has
touched, or else the plan's workloads. A `selector` alone selects pods, and their workloads in the release are
awaited too.

While it waits, it shows why each object is not ready. It fails at once on a failed Job, after `--fail-after`
on a crash loop or an image pull error, and otherwise at the timeout. `--wait none` drops every `wait-ready`
that has no `for`.",
    why: "
An apply succeeds as soon as the server accepts the objects. This step makes success mean that the application
can serve, and holds back the steps that depend on it.",
    example: "
```yaml
manifest_plan:
  init:
    - action: apply
      file: app
    - action: wait-ready
    - action: wait-ready
      params: {resources: job/seed, for: condition=Complete, timeout: 10m}
```",
};

targeting_params!(WaitParams {
    /// `condition=TYPE[=STATUS]` or `jsonpath={.PATH}[=VALUE]`, in place of readiness.
    #[serde(rename = "for")]
    until: Option<String>,
});

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let params: WaitParams = step.params()?;
    let until = params.until.as_deref().map(str::parse).transpose().map_err(|reason| {
        Failure::input(&step.at("params.for"), reason)
            .hint("write it as `kubectl wait --for` takes it: condition=Ready")
    })?;
    let naming = params.naming();
    let wait = Wait::new(step.targets(&naming, &["pods"])?, until.map_or(Awaited::Ready, Awaited::Condition));
    Ok(Declared::new(Effect::Wait(wait), naming.timeout))
}
