//! `run-phase`.

use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;

use super::{Declared, StepKind};
use crate::plan::Step;
use crate::plan::file::written::WrittenStep;
use crate::plan::values::Values;
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &[Step::RUN_PHASE],
    does: "runs the steps of another phase here, with its [arguments](#arguments)",
    params: SchemaGenerator::subschema_for::<Call>,
    requires: Some("params"),
    may_be_overridden: true,
    declare,
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "RunPhaseParams")]
pub struct Call {
    /// The phase whose steps to run.
    pub phase: String,
    /// Its arguments.
    #[serde(default)]
    pub args: Values,
}

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let call: Call = step.params()?;
    Ok(Declared { subject: Some(call.phase.clone()), call: Some(call), ..Declared::default() })
}
