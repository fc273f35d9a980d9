//! A Helm hook event as a step.

use schemars::SchemaGenerator;

use super::{Declared, StepKind};
use crate::plan::file::params::TimeoutParams;
use crate::plan::file::written::WrittenStep;
use crate::plan::{Effect, HookEvent, Hooks};
use crate::report::{Failure, Result};

pub const STEP: StepKind = StepKind {
    names: &HookEvent::NAMES,
    does: "runs that event's [hooks](hooks.md) among the plan's manifests, if there are any. `apply` leaves hooks out",
    params: SchemaGenerator::subschema_for::<TimeoutParams>,
    requires: None,
    may_be_overridden: true,
    declare,
};

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let TimeoutParams { timeout } = step.params()?;
    let event = step.action.parse().map_err(|reason| Failure::input(&step.at("action"), reason))?;
    Ok(Declared::new(Effect::RunHooks(Hooks::OfEvent(event)), timeout))
}
