//! `diff [PHASE]`.

use super::Verdict;
use super::context::Context;
use super::flags::{GuardFlags, OutputFlag, SourceFlags, StepFlags};
use crate::doctor::revisions;
use crate::report::{FailureKind, Result};
use crate::ui;

/// Show what a phase would change, by server-side dry run
///
/// Like `kubectl diff`, it exits 0 if nothing would change, 1 if something would, and 2 or more on trouble.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle diff
  kubectl lifecycle diff update -f ./chart --set replicas=3
  kubectl lifecycle diff --release db -n data --revisions 3..4")]
pub struct Args {
    /// The phase [default: update for an installed release, else init]
    phase: Option<String>,
    /// Compare two stored revisions of --release instead: their values, objects and hooks. With no B, the latest
    #[arg(long, value_name = "A..B", requires = "release", value_parser = parse_revisions)]
    #[arg(conflicts_with_all = ["phase", "path", "chart", "values", "set", "set_string", "reset_values"])]
    revisions: Option<(u32, Option<u32>)>,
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
    if let Some(((from, to), name)) = args.revisions.zip(args.source.release.as_deref()) {
        let (_, history) = cx.open(&cx.release(name).await?).await?;
        let diff = revisions::between(&history.version(Some(from))?, &history.version(to)?)?;
        cx.ui.result(args.output.format, &diff, |style| ui::revisions::revision_diff(&diff, style));
        return Ok(if diff.is_empty() { Verdict::Fine } else { Verdict::Found });
    }
    let located = cx.locate(&args.source).await?;
    let cluster = cx.connect_for("diff", &located.release).await?;
    let (phase, how) = (args.phase.as_deref(), args.steps.derivation());
    let (diff, verdict) = cx.workflow(&cluster).diff(&located, phase, how, args.guards.options()).await?;
    cx.ui.result(args.output.format, &diff, |style| ui::diff(&diff, style));
    verdict?;
    Ok(if diff.is_empty() { Verdict::Fine } else { Verdict::Found })
}

fn parse_revisions(text: &str) -> Result<(u32, Option<u32>), String> {
    let range = text
        .split_once("..")
        .and_then(|(from, to)| Some((from.parse().ok()?, if to.is_empty() { None } else { Some(to.parse().ok()?) })));
    range.ok_or_else(|| "write two revision numbers, such as 3..4".to_owned())
}
