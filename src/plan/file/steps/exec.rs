//! `exec`.

use schemars::SchemaGenerator;

use super::{Declared, StepKind};
use crate::plan::file::params::{Names, targeting_params};
use crate::plan::file::written::WrittenStep;
use crate::plan::{Effect, Exec};
use crate::report::{Failure, Result};

pub const STEP: StepKind = StepKind {
    names: &["exec"],
    does: "runs a command in one ready pod of a workload or Service. A string is split into words; no shell runs it",
    params: SchemaGenerator::subschema_for::<ExecParams>,
    requires: Some("params"),
    may_be_overridden: false,
    declare,
};

targeting_params!(ExecParams {
    /// The program and its arguments. A string is split into words, and no shell runs it.
    command: Names,
    /// The default is the pod's default container.
    container: Option<String>,
});

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let params: ExecParams = step.params()?;
    let naming = params.naming();
    let targets = step.targets(&naming, &["pods"])?;
    let words = match params.command {
        Names::One(line) => shlex::split(&line),
        Names::Many(words) => Some(words),
    };
    let command = words.filter(|words| !words.is_empty()).ok_or_else(|| {
        Failure::input(&step.at("params.command"), "the command is empty or has an unclosed quote")
            .hint("write it as a list, such as [psql, -c, select 1]")
    })?;
    Ok(Declared::new(Effect::Exec(Exec { targets, command, container: params.container }), naming.timeout))
}
