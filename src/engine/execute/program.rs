//! The executable `actions/NAME`.

use std::path::Path;
use std::process::Stdio;

use serde_json::Value;

use crate::cluster::each_line;
use crate::engine::context::StepContext;
use crate::plan::Executable;
use crate::report::{Failure, Result};
use crate::source::Scratch;

pub async fn run(run: &StepContext<'_>, program: &Executable) -> Result<()> {
    let Some(path) = &program.path else { return Ok(()) };
    let (what, endpoint, scratch) = (format!("actions/{}", program.name), run.cluster.endpoint(), Scratch::new()?);
    let mut command = tokio::process::Command::new(path);
    scratch.share_connection(&mut command, &run.cluster, &run.release().namespace)?;
    command.current_dir(path.parent().and_then(Path::parent).unwrap_or(Path::new("."))).envs([
        ("LIFECYCLE_CONTEXT", endpoint.context.as_str()),
        ("LIFECYCLE_SERVER", &endpoint.server),
        ("LIFECYCLE_NAMESPACE", &run.release().namespace),
        ("LIFECYCLE_RELEASE", &run.release().name),
        ("LIFECYCLE_PHASE", &run.preview.request.phase.name),
        ("LIFECYCLE_PARAMS", &Value::from(program.params.clone()).to_string()),
    ]);
    for (name, value) in &program.params {
        let name: String =
            name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect();
        command.env(format!("LIFECYCLE_PARAM_{name}"), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|error| {
        Failure::failed(format!("cannot start {what}: {error}"))
            .hint("check that the file is executable, and that its #! line names an installed program")
    })?;

    let output = run.output(&program.name);
    let on_line = |line| output.line(line);
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let ran = async { tokio::join!(each_line(stdout, &on_line), each_line(stderr, &on_line), child.wait()).2 };
    match tokio::time::timeout(run.timeout, ran).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(Failure::failed(format!("{what} failed ({status})")).details(output.tail())),
        Ok(Err(error)) => Err(Failure::failed(format!("cannot wait for {what}: {error}"))),
        Err(_) => Err(run.timed_out(&format!("{what} to end")).details(output.tail())),
    }
}
