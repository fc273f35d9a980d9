//! `delete`.

use schemars::SchemaGenerator;

use super::{Declared, StepKind};
use crate::plan::file::params::TargetParams;
use crate::plan::file::written::WrittenStep;
use crate::plan::{Deletion, Effect};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["delete"],
    does: "deletes in reverse tiers, custom resources before their operator, and waits until objects and pods are gone",
    params: SchemaGenerator::subschema_for::<TargetParams>,
    requires: None,
    may_be_overridden: false,
    declare,
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let naming = step.params::<TargetParams>()?.naming();
    let targets = step.required_targets(&naming, &[])?;
    Ok(Declared::new(Effect::Delete(Deletion::Named(targets)), naming.timeout))
}
