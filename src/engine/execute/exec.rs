//! `exec`: a command in a ready pod.

use std::cell::RefCell;

use crate::cluster::ApiError;
use crate::engine::context::StepContext;
use crate::engine::pod_command::{PodCommand, SizedInput};
use crate::engine::queries::find_all;
use crate::manifest::{Fields, Kind, Object};
use crate::plan::{Exec, ExecInput, LocalFile};
use crate::report::{Failure, Result};
use indicatif::HumanBytes;
use std::io::Write;
use tempfile::NamedTempFile;

pub async fn run(run: &StepContext<'_>, exec: &Exec) -> Result<()> {
    let open = |file: &LocalFile| {
        SizedInput::open(&file.path).map_err(|error| {
            Failure::failed(format!("cannot read {}: {error}", file.path.display()))
                .hint("check the file that `params.stdin` names, then run again with --resume")
        })
    };
    let input = if let Some(ExecInput::File(file)) = &exec.stdin { Some(open(file)?) } else { None };
    with_input(run, exec, input).await
}

pub async fn with_input(run: &StepContext<'_>, exec: &Exec, input: Option<SizedInput>) -> Result<()> {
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
    let what = format!("`{}` in {}", exec.command.first().map_or("", String::as_str), pod.id().short());
    let cannot_run = |error: ApiError| error.during(format!("cannot run {what}"));
    let ran = tokio::time::timeout(run.timeout, async {
        let command = PodCommand::prepare(&run.cluster, &pod, container, &what).await.map_err(cannot_run)?;
        if !command.can_count_streams() && (input.is_some() || partial.is_some()) {
            return Err(Failure::failed(format!("{what} was not started: its stream could not be shown to be whole"))
                .hint("a stream needs `sh` or `bash`, `cat`, `dd` and `sleep`: name a `container` that has them"));
        }
        let file = partial.as_mut().map(|file| file as &mut dyn Write);
        run.memory.pod_command.replace(Some(command.clone()));
        let ended = command.run(&exec.command, input, file, &|line| output.line(line)).await;
        // A request that the server refused has started nothing.
        if matches!(ended, Ok(_) | Err(ApiError::Status(_))) {
            run.memory.pod_command.take();
        }
        ended.map_err(cannot_run)?.map_err(|reason| Failure::failed(format!("{what} failed: {reason}")))
    })
    .await;
    if let Err(mut failure) = ran.unwrap_or_else(|_| Err(run.timed_out(&format!("{what} to end")))) {
        failure.details.extend(output.tail());
        stop_unfinished(run, &mut failure).await;
        return Err(failure);
    }
    match exec.stdout.as_ref().zip(partial) {
        Some((file, partial)) => keep(run, partial, file).await,
        None => Ok(()),
    }
}

/// Ends the command that `failure` has left running, if there is one, and adds how that went.
pub async fn stop_unfinished(run: &StepContext<'_>, failure: &mut Failure) {
    // It stays noted until this is done, since an interrupt may come in between.
    let Some(command) = run.memory.pod_command.borrow().clone() else { return };
    match command.stop().await {
        Ok(()) => failure.details.push(format!("{} was stopped", command.shown)),
        Err(left) => {
            run.memory.has_stray_command.set(true);
            failure.message = format!("{}; {left}", failure.message);
            failure.hints.push("check in the pod that it has ended before you run this again".into());
        }
    }
    run.memory.pod_command.take();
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
    run.events.note(format!("wrote {} ({})", file.path.display(), HumanBytes(size)));
    Ok(())
}

fn unwritable(file: &LocalFile, error: &std::io::Error) -> Failure {
    Failure::failed(format!("cannot write {}: {error}", file.path.display()))
        .hint("check that its folder is writable and has free space, then run again with --resume")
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
