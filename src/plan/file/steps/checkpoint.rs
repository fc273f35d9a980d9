use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declared, Doc, StepKind, WrittenStep};
use crate::plan::file::format::Span;
use crate::plan::{Effect, NewCheckpoint, Step, VolumeEffect};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &[Step::CHECKPOINT],
    summary: "Takes a checkpoint of the release's revision, PVCs and passwords",
    may_be_overridden: true,
    ..StepKind::with_params::<CheckpointParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
A PVC whose driver has a VolumeSnapshotClass is snapshotted while it runs. Any other is copied with its workloads
stopped, which the preview says and asks about. In a phase that deploys, the step is skipped if nothing changes.

The step ends as soon as the moment is captured, so `pre` and `post` can quiesce a database around it.",
    why: "
A rollback returns the manifests, and leaves a migrated schema as it is. After this step,
`rollback --with-data` returns the data too.",
    example: "
```yaml
manifest_plan:
  update:
    - action: checkpoint
      pre:
        - action: exec
          params: {resources: statefulset/db, command: psql --username postgres --command CHECKPOINT}
    - action: apply
      file: app
```",
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CheckpointParams {
    /// The limit on each wait. A copy that makes progress may take longer.
    timeout: Option<Span>,
}

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let CheckpointParams { timeout } = step.params()?;
    Ok(Declared::new(Effect::Volumes(VolumeEffect::Checkpoint(NewCheckpoint::default())), timeout))
}
