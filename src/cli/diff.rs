//! `diff [PHASE]`.

use super::Verdict;
use super::context::Context;
use super::flags::{GuardFlags, OutputFlag, SourceFlags, StepFlags};
use crate::engine::{Diff, DryRun, Options, Request};
use crate::plan::Phase;
use crate::release::History;
use crate::report::{FailureKind, Result};
use crate::ui;

/// Show what a phase would change, by server-side dry run
///
/// Like `kubectl diff`, it exits 0 if nothing would change, 1 if something would, and 2 or more on trouble.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle diff
  kubectl lifecycle diff update -f ./chart --set replicas=3")]
pub struct Args {
    /// The phase [default: update for an installed release, else init]
    phase: Option<String>,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    steps: StepFlags,
    #[command(flatten)]
    guards: GuardFlags,
}

pub async fn run(cx: &Context, args: Args) -> Result<Verdict> {
    // The exit code of a failure would read as "different".
    compare(cx, args).await.map_err(|failure| match failure.kind {
        FailureKind::Failed => failure.with_kind(FailureKind::Usage),
        _ => failure,
    })
}

async fn compare(cx: &Context, args: Args) -> Result<Verdict> {
    let located = cx.locate(&args.source).await?;
    let cluster = cx.connect_for("diff", &located.release).await?;
    let history = History::load(&cluster, &located.release).await?;
    let is_update = history.is_installed() && located.check_phase(Phase::UPDATE).is_ok();
    let phase = args.phase.as_deref().unwrap_or(if is_update { Phase::UPDATE } else { Phase::INIT });
    let loaded = located.load(&cluster, &history, phase).await?;
    // A missing namespace is one more thing to create, and no trouble.
    let options = Options { dry_run: Some(DryRun::Server), create_namespace: true, ..args.guards.options() };
    let preview =
        Request::phase(phase, loaded, history, args.steps.derivation(), options)?.preview(&cluster, &cx.events).await?;
    let diff = Diff::of(&preview.summary, &cx.events);
    cx.ui.result(args.output.format, &diff, |style| ui::diff(&diff, style));
    preview.verdict()?;
    Ok(if diff.is_empty() { Verdict::Fine } else { Verdict::Found })
}
