//! `rollout-restart`.

use schemars::SchemaGenerator;

use super::{Declared, StepKind};
use crate::manifest::Kind;
use crate::plan::Effect;
use crate::plan::file::params::TargetParams;
use crate::plan::file::written::WrittenStep;
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["rollout-restart"],
    does: "as kubectl's. A later apply keeps the restart annotation",
    params: SchemaGenerator::subschema_for::<TargetParams>,
    requires: None,
    may_be_overridden: false,
    declare,
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let naming = step.params::<TargetParams>()?.naming();
    let targets = step.required_targets(&naming, &["deployments", "statefulsets", "daemonsets"])?;
    let targets = step.only(targets, "Deployment, StatefulSet or DaemonSet", Kind::is_workload)?;
    Ok(Declared::new(Effect::Restart(targets), naming.timeout))
}
