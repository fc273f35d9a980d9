//! The path that every change takes: preview, confirm, run.

use super::context::Context;
use crate::cluster::Cluster;
use crate::engine::{Approved, Diff, Event, Request};
use crate::plan::ReleaseId;
use crate::report::{Failure, FailureKind, Result};

/// The inner result is that of the run itself. The outer error is one from before it was approved.
pub type Attempt = Result<Result<()>>;

/// Runs the request, or for a dry run shows its diff.
pub async fn carry_out(cx: &Context, cluster: &Cluster, request: Request) -> Result<()> {
    let release = request.release().clone();
    attempt(cx, cluster, request).await?.map_err(|failure| with_next_step(failure, &release))
}

pub async fn attempt(cx: &Context, cluster: &Cluster, request: Request) -> Attempt {
    match approve(cx, cluster, request).await? {
        Some(approved) => Ok(run(cx, approved).await),
        None => Ok(Ok(())),
    }
}

/// `None` for a dry run, which is shown and goes no further.
pub async fn approve(cx: &Context, cluster: &Cluster, request: Request) -> Result<Option<Approved>> {
    let is_dry = request.options.dry_run.is_some();
    let preview = request.preview(cluster, &cx.events).await?;
    if is_dry {
        cx.events.emit(Event::Diff(Diff::of(&preview.summary, &cx.events)));
        return preview.verdict().map(|()| None);
    }
    preview.approve(&cx.events, &cx.ui).await.map(Some)
}

pub async fn run(cx: &Context, approved: Approved) -> Result<()> {
    cx.signals.entrust(approved.run(&cx.events, &cx.ui, &cx.signals.token)).await
}

/// Adds the one command to run next to the failure of a run.
pub fn with_next_step(failure: Failure, release: &ReleaseId) -> Failure {
    match failure.kind {
        FailureKind::Interrupted => failure.hint("the same command with --resume carries on from there"),
        FailureKind::Failed if failure.hints.is_empty() => failure.hint(format!("next: {}", release.command("doctor"))),
        _ => failure,
    }
}
