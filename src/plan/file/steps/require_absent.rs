use super::{Declared, Doc, StepKind, WrittenStep};
use crate::plan::file::format::Span;
use crate::plan::file::params::targeting_params;
use crate::plan::{Effect, Targets};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["require-absent"],
    summary: "Fails if any of its targets exists, and lists them",
    ..StepKind::with_params::<AbsenceParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
The targets come from `file` or `params`, or else from its parent step. The step neither waits nor deletes.",
    why: "
Use it as a precondition. For example, an operator should not be removed while other teams still have its
custom resources.",
    example: "
```yaml
manifest_plan:
  delete:
    - action: require-absent
      params: {resources: brokers.example.com, all_namespaces: true}
    - action: delete
      file: app
```",
};

targeting_params!(AbsenceParams {
    /// Look in every namespace.
    all_namespaces: Option<bool>,
});

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let (targets, timeout) = absent_targets(step)?;
    Ok(Declared::new(Effect::RequireAbsent(targets), timeout))
}

pub fn absent_targets(step: &mut WrittenStep<'_, '_>) -> Result<(Targets, Option<Span>)> {
    let params: AbsenceParams = step.params()?;
    let naming = params.naming();
    let mut targets = step.targets(&naming, &["pods"])?;
    if params.all_namespaces == Some(true) {
        targets.queries.iter_mut().for_each(|query| query.namespace = None);
    }
    Ok((targets, naming.timeout))
}
