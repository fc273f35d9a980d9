//! `recreate`.

use schemars::SchemaGenerator;

use super::{Declared, StepKind};
use crate::plan::file::params::TimeoutParams;
use crate::plan::file::written::WrittenStep;
use crate::plan::{Deletion, Effect};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["recreate"],
    does: "deletes the objects of `file`, then applies them",
    params: SchemaGenerator::subschema_for::<TimeoutParams>,
    requires: Some("file"),
    may_be_overridden: false,
    declare,
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let TimeoutParams { timeout } = step.params()?;
    let objects = step.ordinary_objects()?;
    let effects = vec![Effect::Delete(Deletion::ToRecreate(objects.clone())), Effect::Apply(objects)];
    Ok(Declared { effects, timeout, ..Declared::default() })
}
