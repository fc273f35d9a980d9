//! `diff [PHASE]`.

use super::Verdict;
use super::context::Context;
use super::flags::{GuardFlags, OutputFlag, SourceFlags, StepFlags};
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
    let (phase, how) = (args.phase.as_deref(), args.steps.derivation());
    let (diff, verdict) = cx.workflow(&cluster).diff(&located, phase, how, args.guards.options()).await?;
    cx.ui.result(args.output.format, &diff, |style| ui::diff(&diff, style));
    verdict?;
    Ok(if diff.is_empty() { Verdict::Fine } else { Verdict::Found })
}
