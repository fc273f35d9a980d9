//! `exec`.

use schemars::SchemaGenerator;

use super::{Declared, StepKind};
use crate::plan::Input;
use crate::plan::file::params::{Names, targeting_params};
use crate::plan::file::written::WrittenStep;
use crate::plan::{Effect, Exec};
use crate::report::{Failure, Result};

pub const STEP: StepKind = StepKind {
    names: &["exec"],
    does: "runs a command in one ready pod of a workload or Service. A string is split into words; no shell runs it. It can [stream a local file](#streams)",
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
    /// A local file to stream to the command.
    stdin: Option<String>,
    /// A new local file for its output, which appears only if the command succeeds.
    stdout: Option<String>,
});

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let params: ExecParams = step.params()?;
    let naming = params.naming();
    let targets = step.targets(&naming, &["pods"])?;
    let (stdin, stdout) = (
        step.local_file("params.stdin", params.stdin)?.map(Input::File),
        step.local_file("params.stdout", params.stdout)?,
    );
    let exec = Exec { targets, command: command(step, params.command)?, container: params.container, stdin, stdout };
    Ok(Declared::new(Effect::Exec(exec), naming.timeout))
}

pub fn command(step: &WrittenStep<'_, '_>, written: Names) -> Result<Vec<String>> {
    let words = match written {
        Names::One(line) => shlex::split(&line),
        Names::Many(words) => Some(words),
    };
    words.filter(|words| !words.is_empty()).ok_or_else(|| {
        Failure::input(&step.at("params.command"), "the command is empty or has an unclosed quote")
            .hint("write it as a list, such as [psql, -c, select 1]")
    })
}
