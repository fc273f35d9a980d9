//! `wait-deleted`.

use schemars::SchemaGenerator;

use super::require_absent::{AbsenceParams, absent_targets};
use super::{Declared, StepKind};
use crate::plan::file::written::WrittenStep;
use crate::plan::{Awaited, Effect, Wait};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["wait-deleted"],
    does: "waits until no target is left",
    params: SchemaGenerator::subschema_for::<AbsenceParams>,
    requires: None,
    may_be_overridden: false,
    declare,
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let (targets, timeout) = absent_targets(step)?;
    Ok(Declared::new(Effect::Wait(Wait::new(targets, Awaited::Gone)), timeout))
}
