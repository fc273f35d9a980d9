use super::create_credentials::{check_key, check_name};
use super::{Declared, Doc, StepKind, WrittenStep, exec};
use crate::manifest::Kind;
use crate::plan::file::params::{OneOrMany, targeting_params};
use crate::plan::{Effect, Exec, ExecInput, Rotation};
use crate::report::Result;

pub const STEP: StepKind = StepKind {
    names: &["rotate-credentials"],
    summary: "Gives a key of a Secret a new value, which a command in a pod reads from its standard input",
    requires: Some("params"),
    may_be_overridden: true,
    ..StepKind::with_params::<RotationParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
The step generates a value, and saves it in the Secret as `KEY.pending`. It then runs `command` with that
value on standard input, with no line end. Last, it makes the value `KEY`, and keeps the earlier one as
`KEY.previous`. The command must read the whole value, and its container needs what a stream of `exec` needs.

After a failure or a kill, the next run uses the same pending value, so the command must be safe to run twice.
Pods that read the Secret as environment variables keep the old value until they restart. `restart: true` restarts
them and waits, and names those that belong to neither this release nor its stack.

If a chart sets the key, the step adds a revision. Its Secrets, and the value that gave the key, hold the new
password, so a `helm upgrade` that reuses values keeps it. The plugin's own updates and rollbacks never apply the
old one again, except together with its data.",
    why: "
A password has to change in the database and in the Secret. Saving it before the command runs means that an
interrupted rotation never loses it.",
    example: "
```yaml
manifest_plan:
  rotate:
    - action: rotate-credentials
      params:
        secret: db-login
        key: password
        resources: statefulset/db
        command: [/scripts/set-password]
        restart: true
```",
};

targeting_params!(RotationParams {
    /// The Secret that holds the value.
    secret: String,
    /// Its key in that Secret.
    key: String,
    /// The program that sets the new value, and its arguments. It must be safe to run twice.
    command: OneOrMany,
    /// The default is the pod's default container.
    container: Option<String>,
    /// Afterwards restart the workloads that read the key at start, in this release and in its stack.
    restart: Option<bool>,
});

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let params: RotationParams = step.params()?;
    check_name(&params.secret, &step.at("params.secret"))?;
    check_key(&params.key, &step.at("params.key"))?;
    let naming = params.naming();
    let (targets, command) = (step.targets(&naming, &["pods"])?, exec::command(step, params.command)?);
    let secret = Kind::Secret.named(naming.namespace.as_deref().unwrap_or(step.namespace), &params.secret);
    let stdin =
        Some(ExecInput::NewValue(Rotation { secret, key: params.key, restarts: params.restart.unwrap_or(false) }));
    Ok(Declared::new(
        Effect::Exec(Exec { targets, command, container: params.container, stdin, stdout: None }),
        naming.timeout,
    ))
}
