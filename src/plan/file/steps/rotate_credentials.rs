//! `rotate-credentials`.

use schemars::SchemaGenerator;

use super::create_credentials::{check_key, check_name};
use super::{Declared, StepKind, exec};
use crate::manifest::Kind;
use crate::plan::file::params::{Names, targeting_params};
use crate::plan::file::written::WrittenStep;
use crate::plan::{Effect, Exec, Input, Rotation};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["rotate-credentials"],
    does: "[gives a key of a Secret a new value](#rotation), which a command in a pod reads from its standard input",
    params: SchemaGenerator::subschema_for::<RotationParams>,
    requires: Some("params"),
    may_be_overridden: true,
    declare,
};

targeting_params!(RotationParams {
    /// The Secret that holds the value.
    secret: String,
    /// Its key in that Secret.
    key: String,
    /// The program that sets the new value, and its arguments. It must be safe to run twice.
    command: Names,
    /// The default is the pod's default container.
    container: Option<String>,
});

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let params: RotationParams = step.params()?;
    check_name(&params.secret, &step.at("params.secret"))?;
    check_key(&params.key, &step.at("params.key"))?;
    let naming = params.naming();
    let (targets, command) = (step.targets(&naming, &["pods"])?, exec::command(step, params.command)?);
    let secret = Kind::Secret.named(naming.namespace.as_deref().unwrap_or(step.namespace), &params.secret);
    let stdin = Some(Input::NewValue(Rotation { secret, key: params.key }));
    Ok(Declared::new(
        Effect::Exec(Exec { targets, command, container: params.container, stdin, stdout: None }),
        naming.timeout,
    ))
}
