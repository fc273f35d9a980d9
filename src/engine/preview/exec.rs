//! The steps that run a command in a pod: what they need, and the local files that they stream.

use std::path::Path;

use super::previewer::Previewer;
use super::{rotation, targets};
use crate::cluster::ApiVerb;
use crate::engine::work::{Course, Work};
use crate::manifest::{Kind, Object};
use crate::plan::{Exec, ExecInput, LocalFile};
use crate::report::{Failure, Result};

pub async fn resolve(cx: &mut Previewer<'_>, exec: &Exec) -> Result<Course> {
    let (targets, catalog) = (targets::watchable(cx, &exec.targets)?, cx.facts.catalog);
    let queried =
        targets.queries.iter().filter_map(|query| Some(catalog.named(&query.resource.kind).ok()?.known_kind()));
    let kinds: Vec<_> = targets.objects.iter().map(Object::kind).chain(queried).collect();
    if !kinds.is_empty() && !kinds.iter().any(|kind| kind.has_pods() || *kind == Kind::Service) {
        cx.report.refuse(
            Failure::usage("the `exec` step names no object that has pods").hint("name a workload, a Pod or a Service"),
        );
    }
    let named = targets.objects.iter().filter_map(Object::namespace);
    for namespace in named.chain(targets.queries.iter().filter_map(|query| query.namespace.as_deref())) {
        cx.need(ApiVerb::List, &Kind::Pod.named(namespace, ""));
        // A WebSocket opens with a GET, and newer servers ask for `create` as well.
        for verb in [ApiVerb::Get, ApiVerb::Create] {
            cx.need_on(verb, &Kind::Pod.named(namespace, ""), "exec");
        }
    }
    // An earlier step may write the file that this one reads, or make the folder that it writes in.
    let is_settled = !cx.projection.has_run_code;
    cx.report.refusals.extend(exec.stdout.as_ref().and_then(|file| check_destination(file, is_settled).err()));
    let exec = Exec { targets, ..exec.clone() };
    match &exec.stdin {
        Some(ExecInput::NewValue(new)) => return rotation::resolve(cx, new, &exec).await,
        Some(ExecInput::File(file)) => cx.report.refusals.extend(check_source(file, is_settled).err()),
        None => {}
    }
    Ok(Work::Exec(exec).into())
}

fn check_source(file: &LocalFile, is_settled: bool) -> Result<()> {
    let path = allowed(file)?;
    match std::fs::metadata(path) {
        Ok(found) if found.is_dir() => {
            Err(Failure::usage(format!("{} is a folder, and cannot be streamed", path.display()))
                .hint("give `params.stdin` the path of a file"))
        }
        Err(error) if is_settled => Err(Failure::usage(format!("cannot read {}: {error}", path.display()))
            .hint("a relative path starts from the current folder")),
        _ => Ok(()),
    }
}

fn check_destination(file: &LocalFile, is_settled: bool) -> Result<()> {
    let path = allowed(file)?;
    if path.symlink_metadata().is_ok() {
        return Err(Failure::refused(format!("{} exists, and is never overwritten", path.display()))
            .hint("move it away, or choose another name"));
    }
    if is_settled && !file.folder().is_dir() {
        return Err(Failure::usage(format!("the folder of {} does not exist", path.display()))
            .hint("create that folder, then run again"));
    }
    Ok(())
}

/// Whoever can write a record must not be able to choose which of an operator's files is read or written.
fn allowed(file: &LocalFile) -> Result<&Path> {
    if file.is_named_by_record {
        let failure = Failure::refused(format!(
            "the stored plan names the local file {}, and a plan that is read from the cluster may not choose your files",
            file.path.display()
        ));
        return Err(failure.hint("run from the plan's folder with -f, or have the plan take the path as an argument"));
    }
    Ok(&file.path)
}
