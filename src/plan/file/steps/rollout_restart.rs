use super::{Declared, Doc, StepKind, WrittenStep};
use crate::manifest::Kind;
use crate::plan::Effect;
use crate::plan::file::params::TargetParams;
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["rollout-restart"],
    summary: "Restarts workloads, as `kubectl rollout restart` does",
    ..StepKind::with_params::<TargetParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
The targets are Deployments, StatefulSets and DaemonSets, from `file` or `params`. A later apply keeps the
restart annotation, and so does not restart them again. The step does not wait.",
    why: "
Pods read environment variables only when they start. Restart them after a Secret or a ConfigMap changes.",
    example: "
```yaml
manifest_plan:
  restart:
    - action: rollout-restart
      params: {resources: deployment/shop}
      post: [{action: wait-ready}]
```",
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let naming = step.params::<TargetParams>()?.naming();
    let targets = step.required_targets(&naming, &["deployments", "statefulsets", "daemonsets"])?;
    let targets = step.only(targets, "Deployment, StatefulSet or DaemonSet", Kind::is_workload)?;
    Ok(Declared::new(Effect::Restart(targets), naming.timeout))
}
