use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declared, Doc, StepKind, WrittenStep};
use crate::manifest::{Kind, Object};
use crate::plan::Effect;
use crate::plan::file::format::Span;
use crate::plan::file::params::OneOrMany;
use crate::plan::file::template::Strictness;
use crate::report::{Failure, Result, abridge};

pub const STEP: StepKind = StepKind {
    names: &["protect-volume"],
    summary: "Sets the reclaim policy of a PVC's PV to `Retain`, and marks both as protected",
    ..StepKind::with_params::<VolumeParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
The step waits until the PVC is bound, so put it after the pod is ready. It notes the PVC's name and the
original reclaim policy on the PV. It needs RBAC permission to patch PVs. Without that, `--protect-claim-only`
marks only the PVC.

A purge then needs `--unprotect` too, and a later run refuses to create that PVC empty.",
    why: "
Most StorageClasses delete a PV together with its PVC. A protected PV keeps its data even after
`kubectl delete namespace`.",
    example: "
```yaml
manifest_plan:
  init:
    - action: apply
      file: app
      post: [{action: wait-ready}]
    - action: protect-volume
      params: {pvc: data}
```",
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct VolumeParams {
    /// The PVCs whose PVs to protect. The default is the PVCs in `file`.
    pvc: Option<OneOrMany>,
    /// The limit on the wait for a PVC to be bound.
    timeout: Option<Span>,
}

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let VolumeParams { pvc, timeout } = step.params()?;
    let is_pvc = |object: &&Object| object.kind() == Kind::PersistentVolumeClaim;
    let in_file: Vec<_> = step.file()?.iter().flatten().filter(is_pvc).map(Object::id).collect();
    let identify = |name: &String| {
        let defined = step.library.named_objects().filter(is_pvc).find(|pvc| pvc.name() == name);
        defined.map_or_else(|| Kind::PersistentVolumeClaim.named(step.namespace, name), Object::id)
    };
    let pvcs = if pvc.is_some() { OneOrMany::list(pvc).iter().map(identify).collect() } else { in_file };
    if pvcs.is_empty() && step.strictness == Strictness::Final {
        return Err(Failure::input(&step.at("action"), "`protect-volume` names no PVC").hint("add `params.pvc`"));
    }
    let subject = abridge(&pvcs.iter().map(|id| &id.name).collect::<Vec<_>>(), 3);
    Ok(Declared { subject: Some(subject), ..Declared::new(Effect::ProtectVolumes(pvcs), timeout) })
}
