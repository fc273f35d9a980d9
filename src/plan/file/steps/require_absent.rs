//! `require-absent`.

use schemars::SchemaGenerator;

use super::{Declared, StepKind};
use crate::plan::file::format::Span;
use crate::plan::file::params::targeting_params;
use crate::plan::file::written::WrittenStep;
use crate::plan::{Effect, Targets};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["require-absent"],
    does: "fails, listing them, if any target exists",
    params: SchemaGenerator::subschema_for::<AbsenceParams>,
    requires: None,
    may_be_overridden: false,
    declare,
};

targeting_params!(AbsenceParams {
    /// Look in every namespace.
    all_namespaces: Option<bool>,
});

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let (targets, timeout) = absent_targets(step)?;
    Ok(Declared::new(Effect::RequireAbsent(targets), timeout))
}

pub fn absent_targets(step: &mut WrittenStep<'_, '_>) -> Result<(Targets, Option<Span>)> {
    let params: AbsenceParams = step.params()?;
    let naming = params.naming();
    let mut targets = step.targets(&naming, &["pods"])?;
    if params.all_namespaces == Some(true) {
        targets.queries.iter_mut().for_each(|query| query.namespace = None);
    }
    Ok((targets, naming.timeout))
}
