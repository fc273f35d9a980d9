//! `run-job`.

use schemars::SchemaGenerator;

use super::{Declared, StepKind};
use crate::manifest::Kind;
use crate::plan::file::params::TimeoutParams;
use crate::plan::file::written::WrittenStep;
use crate::plan::{Effect, Hooks};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["run-job"],
    does: "runs the Jobs and Pods of `file` afresh to their end, showing their logs. The file's other objects go in first",
    params: SchemaGenerator::subschema_for::<TimeoutParams>,
    requires: Some("file"),
    may_be_overridden: false,
    declare,
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let TimeoutParams { timeout } = step.params()?;
    let objects = step.required_file()?;
    step.only(objects.clone().into(), "Job", Kind::runs_once)?;
    Ok(Declared::new(Effect::RunHooks(Hooks::Jobs(objects)), timeout))
}
