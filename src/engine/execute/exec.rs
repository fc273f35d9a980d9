//! `exec`: a command in a ready pod.

use std::cell::RefCell;

use crate::cluster::ApiError;
use crate::engine::context::StepContext;
use crate::engine::queries::find_all;
use crate::manifest::{Fields, Kind, Object};
use crate::plan::{Exec, ExecInput, LocalFile};
use crate::report::{Failure, Result};
use indicatif::HumanBytes;
use std::fs::File;
use std::io::{Read, Write};
use tempfile::NamedTempFile;

/// containerd ends a command's input, and reports no error, as soon as the command closes its output, as `dd of=FILE`
/// and `cat > FILE` do. This parent keeps the output open. It passes on the command's words without reading them.
const HOLD_OUTPUT_OPEN: [&str; 4] = ["sh", "-c", r#"(exec "$@"); exit"#, "sh"];

pub async fn run(run: &StepContext<'_>, exec: &Exec) -> Result<()> {
    let open = |file: &LocalFile| {
        File::open(&file.path).map_err(|error| {
            Failure::failed(format!("cannot read {}: {error}", file.path.display()))
                .hint("check the file that `params.stdin` names, then run again with --resume")
        })
    };
    let input = if let Some(ExecInput::File(file)) = &exec.stdin { Some(open(file)?) } else { None };
    with_input(run, exec, input.map(|file| Box::new(file) as _)).await
}

pub async fn with_input(run: &StepContext<'_>, exec: &Exec, input: Option<Box<dyn Read>>) -> Result<()> {
    let chosen = RefCell::new(None);
    run.poll("a ready pod to run the command in", run.timeout, async || {
        chosen.replace(ready_pod(run, exec).await?);
        Ok(chosen.borrow().is_some())
    })
    .await?;
    let Some(pod) = chosen.into_inner() else { return Ok(()) };
    let first = pod.items("spec.containers").first().map(|container| container.text("name"));
    let container = exec
        .container
        .as_deref()
        .or(pod.annotation("kubectl.kubernetes.io/default-container"))
        .or(first)
        .unwrap_or_default();
    let names: Vec<_> = pod.containers().map(|container| container.text("name")).collect();
    if !names.contains(&container) {
        return Err(
            Failure::failed(format!("{} has no container `{container}`", pod.id().short())).suggest(container, names)
        );
    }
    let output = run.output(pod.name());
    let mut partial = exec.stdout.as_ref().map(partial_file).transpose()?;
    let ran = tokio::time::timeout(run.timeout, async {
        let mut command = exec.command.clone();
        if input.is_some() && has_shell(run, &pod, container).await? {
            command.splice(..0, HOLD_OUTPUT_OPEN.map(String::from));
        }
        let streams = (input, partial.as_mut().map(|file| file as &mut dyn Write));
        run.cluster.exec(&pod, container, &command, streams, |line| output.line(line)).await
    })
    .await;
    // Only the program is named: its arguments may hold a password.
    let what = format!("`{}` in {}", exec.command.first().map_or("", String::as_str), pod.id().short());
    match ran {
        Ok(Ok(Ok(()))) => match exec.stdout.as_ref().zip(partial) {
            Some((file, partial)) => keep(run, partial, file).await,
            None => Ok(()),
        },
        Ok(Ok(Err(reason))) => {
            Err(Failure::failed(format!("{what} failed: {}", exit_code(&reason))).details(output.tail()))
        }
        Ok(Err(error)) => Err(error.during(format!("cannot run {what}"))),
        Err(_) => Err(run.timed_out(&format!("{what} to end; it may still be running")).details(output.tail())),
    }
}

async fn has_shell(run: &StepContext<'_>, pod: &Object, container: &str) -> Result<bool, ApiError> {
    let nothing = ["sh", "-c", ":"].map(String::from);
    Ok(run.cluster.exec(pod, container, &nothing, (None, None), drop).await?.is_ok())
}

/// Only its owner can read it, and its name says that it is incomplete, should a kill leave it behind.
fn partial_file(file: &LocalFile) -> Result<NamedTempFile> {
    let made = tempfile::Builder::new().prefix(".incomplete-").tempfile_in(file.folder());
    made.map_err(|error| unwritable(file, &error))
}

/// Gives the file its name, once it is whole and on the disk.
async fn keep(run: &StepContext<'_>, partial: NamedTempFile, file: &LocalFile) -> Result<()> {
    let path = file.path.clone();
    let kept = tokio::task::spawn_blocking(move || {
        partial.as_file().sync_all()?;
        partial.persist_noclobber(path).map_err(|error| error.error)?.metadata()
    });
    let size = kept.await.map_err(std::io::Error::from).flatten().map_err(|error| unwritable(file, &error))?.len();
    run.events.note(run.events.masked(format!("wrote {} ({})", file.path.display(), HumanBytes(size))));
    Ok(())
}

fn unwritable(file: &LocalFile, error: &std::io::Error) -> Failure {
    Failure::failed(format!("cannot write {}: {error}", file.path.display()))
        .hint("check that its folder is writable and has free space, then run again with --resume")
}

/// The runtime's message may quote the whole command.
fn exit_code(reason: &str) -> &str {
    reason.rfind("exit code").or(reason.rfind("exit status")).map_or(reason, |start| &reason[start..])
}

async fn ready_pod(run: &StepContext<'_>, exec: &Exec) -> Result<Option<Object>> {
    let is_ready = |pod: &Object| pod.holding("Ready").is_some() && !pod.is_terminating();
    for target in find_all(&run.cluster, &exec.targets).await? {
        let pods = match target.kind() {
            Kind::Service if target.pod_selector().is_some() => {
                run.cluster.list(&run.cluster.pod_scope(&target)?).await?
            }
            kind if kind.has_pods() => run.cluster.pods_of(&target).await?,
            _ => Vec::new(),
        };
        if let Some(pod) = pods.into_iter().find(is_ready) {
            return Ok(Some(pod));
        }
    }
    Ok(None)
}
