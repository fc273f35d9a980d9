//! `wait-ready`.

use schemars::SchemaGenerator;

use super::{Declared, StepKind};
use crate::plan::file::params::targeting_params;
use crate::plan::file::written::WrittenStep;
use crate::plan::{Awaited, Effect, Wait};
use crate::report::{Failure, Result};

pub const STEP: StepKind = StepKind {
    names: &["wait-ready"],
    does: "[waits](#waiting) for readiness, or for `condition=TYPE[=STATUS]` or `jsonpath={.PATH}[=VALUE]`",
    params: SchemaGenerator::subschema_for::<WaitParams>,
    requires: None,
    may_be_overridden: false,
    declare,
};

targeting_params!(WaitParams {
    /// `condition=TYPE[=STATUS]` or `jsonpath={.PATH}[=VALUE]`, in place of readiness.
    #[serde(rename = "for")]
    until: Option<String>,
});

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let params: WaitParams = step.params()?;
    let until = params.until.as_deref().map(str::parse).transpose().map_err(|reason| {
        Failure::input(&step.at("params.for"), reason)
            .hint("write it as `kubectl wait --for` takes it: condition=Ready")
    })?;
    let naming = params.naming();
    let wait = Wait::new(step.targets(&naming, &["pods"])?, until.map_or(Awaited::Ready, Awaited::Condition));
    Ok(Declared::new(Effect::Wait(wait), naming.timeout))
}
