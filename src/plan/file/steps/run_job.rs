use super::{Declared, Doc, StepKind, WrittenStep};
use crate::manifest::Kind;
use crate::plan::file::params::TimeoutParams;
use crate::plan::{Effect, HookSource};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["run-job"],
    summary: "Runs the Jobs and Pods of `file` to completion, and shows their logs",
    requires: Some("file"),
    ..StepKind::with_params::<TimeoutParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
A Job that is left from an earlier run is replaced. The other objects in the file are created first. The step
fails if a Job fails. The file may use `args` and `run`.",
    why: "
Applying a Job that already exists does not run it again. Use this step for migrations, backups and checks
that must run every time.",
    example: "
```yaml
manifest_plan:
  update:
    - action: run-job
      file: migrate
      params: {timeout: 10m}
    - action: apply
      file: app
```",
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let TimeoutParams { timeout } = step.params()?;
    let objects = step.required_file()?;
    step.only(objects.clone().into(), "Job", Kind::runs_once)?;
    Ok(Declared::new(Effect::RunHooks(HookSource::Jobs(objects)), timeout))
}
