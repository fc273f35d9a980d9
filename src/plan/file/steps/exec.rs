use super::{Declared, Doc, StepKind, WrittenStep};
use crate::plan::file::params::{OneOrMany, targeting_params};
use crate::plan::{Effect, Exec, ExecInput};
use crate::report::{Failure, Result};

pub const STEP: StepKind = StepKind {
    names: &["exec"],
    summary: "Runs a command in one ready pod of a workload or Service",
    requires: Some("params"),
    ..StepKind::with_params::<ExecParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
The targets come from `file` or `params`, or else from its parent step. A command that is a string is split
into words, which no shell interprets. The guards cannot check what the command does.

`stdin` and `stdout` stream a local file, in constant memory. A relative path starts from the current folder.
The output file has mode 0600, never replaces another file, and appears only if the command succeeds. A `stdin`
that is a pipe is first copied to a temporary file.

A stream is whole, or the step fails. The container's shell starts the command, passes on its words without
reading them, and counts what passes each way. The command must read all of its input, and is ended before it could
mistake a cut connection for the end of that.

After an interrupt, a timeout or a lost connection, the command and its children get SIGTERM, and SIGKILL about
two seconds later. The error names any that are left, and the step is then not retried. The shell has the
command's words on its own command line, so `pgrep -f` and `pkill -f` match it too.

PostgreSQL restarts if it is the container's first process and a signal ends an orphan there. So in such a container
children are ended before their parents, with SIGINT as well, and an orphan is only named. A script may then get as
far as its next command, unless it has `set -e`.

All this takes `sh` or `bash`, `cat`, `sleep` and a `dd` with `iflag=fullblock`, as in coreutils and BusyBox.
In a container without them, a step with a stream fails before its command starts. Any other command runs, and
if it is cancelled, the error says that it may still be running.",
    why: "
Backups, restores and administration often need a tool that is only in the application's image. In a plan,
those commands get a preview, a lock and a record.",
    example: r#"
```yaml
manifest_plan:
  backup:
    - action: exec
      params:
        resources: statefulset/db
        command: pg_dump --format custom app
        stdout: "backup-{{ run.id }}.dump"
```"#,
};

targeting_params!(ExecParams {
    /// The program and its arguments. A string is split into words, which no shell interprets.
    command: OneOrMany,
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
        step.local_file("params.stdin", params.stdin)?.map(ExecInput::File),
        step.local_file("params.stdout", params.stdout)?,
    );
    let exec = Exec { targets, command: command(step, params.command)?, container: params.container, stdin, stdout };
    Ok(Declared::new(Effect::Exec(exec), naming.timeout))
}

pub fn command(step: &WrittenStep<'_, '_>, written: OneOrMany) -> Result<Vec<String>> {
    let words = match written {
        OneOrMany::One(line) => shlex::split(&line),
        OneOrMany::Many(words) => Some(words),
    };
    words.filter(|words| !words.is_empty()).ok_or_else(|| {
        Failure::input(&step.at("params.command"), "the command is empty or has an unclosed quote")
            .hint("write it as a list, such as [psql, -c, select 1]")
    })
}
