//! `apply`.

use schemars::SchemaGenerator;

use super::{Declared, StepKind};
use crate::plan::Effect;
use crate::plan::file::params::TimeoutParams;
use crate::plan::file::written::WrittenStep;
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["apply"],
    does: "server-side applies `file`, concurrently in tiers of kinds. Waits for a CRD before its instances, and not for \
           readiness",
    params: SchemaGenerator::subschema_for::<TimeoutParams>,
    requires: Some("file"),
    may_be_overridden: false,
    declare,
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let TimeoutParams { timeout } = step.params()?;
    Ok(Declared::new(Effect::Apply(step.ordinary_objects()?), timeout))
}
