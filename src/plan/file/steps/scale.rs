use super::{Declared, Doc, StepKind, WrittenStep};
use crate::manifest::Kind;
use crate::plan::Effect;
use crate::plan::file::params::targeting_params;
use crate::report::{Failure, Result};

pub const STEP: StepKind = StepKind {
    names: &["scale"],
    summary: "Sets the number of replicas, as `kubectl scale` does",
    requires: Some("params"),
    ..StepKind::with_params::<ScaleParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
The targets come from `file` or `params`. The step does not wait. Scaling down a StatefulSet that deletes its
PVCs when scaled needs `--purge`.",
    why: "
Maintenance such as a restore often needs the application stopped, without deleting it.",
    example: "
```yaml
manifest_plan:
  pause:
    - action: scale
      params: {resources: deployment/shop, replicas: 0}
      post: [{action: wait-ready}]
```",
};

targeting_params!(ScaleParams {
    /// The number of pods to scale to.
    replicas: u32,
});

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let params: ScaleParams = step.params()?;
    if i32::try_from(params.replicas).is_err() {
        let failure = Failure::input(&step.at("params.replicas"), "`replicas` is larger than Kubernetes allows");
        return Err(failure.hint("give a smaller number"));
    }
    let (naming, scales) = (params.naming(), |kind: Kind| kind.may_scale() && kind != Kind::Other);
    let mut targets = step.required_targets(&naming, &["deployments", "statefulsets"])?;
    // A custom resource may have a scale subresource, but beside a workload it is not what is meant.
    if targets.objects.iter().any(|object| scales(object.kind())) {
        targets = step.only(targets, "Deployment or StatefulSet", scales)?;
    }
    Ok(Declared::new(Effect::Scale { targets, replicas: params.replicas }, naming.timeout))
}
