use super::{Declared, Doc, StepKind, WrittenStep};
use crate::plan::file::params::TimeoutParams;
use crate::plan::{Deletion, Effect};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["recreate"],
    summary: "Deletes the objects of `file`, then applies them again",
    requires: Some("file"),
    ..StepKind::with_params::<TimeoutParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
The preview lists the deletions, and the run asks before it starts. Data is deleted only with `--purge`.",
    why: "
Some objects cannot be changed in place, such as a ConfigMap with `immutable: true`. Prefer `apply` for
workloads, because all their pods stop in between.",
    example: "
```yaml
manifest_plan:
  update:
    - action: recreate
      file: settings
```",
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let TimeoutParams { timeout } = step.params()?;
    let objects = step.ordinary_objects()?;
    let effects = vec![Effect::Delete(Deletion::ToRecreate(objects.clone())), Effect::Apply(objects)];
    Ok(Declared { effects, timeout, ..Declared::default() })
}
