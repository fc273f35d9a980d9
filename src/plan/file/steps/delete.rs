use super::{Declared, Doc, StepKind, WrittenStep};
use crate::plan::file::params::TargetParams;
use crate::plan::{Deletion, Effect};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["delete"],
    summary: "Deletes its targets, and waits until they and their pods are gone",
    ..StepKind::with_params::<TargetParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
Objects are deleted in the reverse of the order in which they are applied, with custom resources before their
operator. The targets come from `file` or `params.resources`. A `selector` narrows them, and is not enough
alone.

The preview lists every deletion, and each one passes the guards. A release's records are never deleted this
way.",
    why: "
An operator that is deleted first can no longer remove the finalizers of its custom resources, which then stay
in `Terminating`. Separate steps let you choose the order.",
    example: "
```yaml
manifest_plan:
  delete:
    - action: delete
      params: {resources: jobs, selector: app=shop}
    - action: delete
      file: app
```",
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let naming = step.params::<TargetParams>()?.naming();
    let targets = step.required_targets(&naming, &[])?;
    Ok(Declared::new(Effect::Delete(Deletion::Named(targets)), naming.timeout))
}
