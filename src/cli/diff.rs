//! `diff [PHASE]`.

use std::path::PathBuf;

use super::Verdict;
use super::context::Context;
use super::flags::{GuardFlags, PhaseFlags, SourceFlags, StepFlags};
use super::stack::{Sites, StackFlags};
use crate::doctor::revisions;
use crate::engine::{Diff, DryRun, Options};
use crate::plan::Phase;
use crate::report::{FailureKind, Result};
use crate::stack::Stack;
use crate::ui::{self, Format};
use crate::workflow::Comparison;
use crate::workflow::stack::{RunSettings, StackComparison, StackRun};

/// Show what a phase would change, by server-side dry run
///
/// Like `kubectl diff`, it exits 0 if nothing would change, 1 if something would, and 2 or more on trouble.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle diff
  kubectl lifecycle diff update -f ./chart --set replicas=3
  kubectl lifecycle diff --save review.json -o markdown
  kubectl lifecycle diff --release db -n data --revisions 3..4")]
pub struct Args {
    /// The phase [default: update for an installed release, else init]
    phase: Option<String>,
    /// Compare two stored revisions of --release instead: their values, objects and hooks. With no B, the latest
    #[arg(long, value_name = "A..B", requires = "release", value_parser = parse_revisions)]
    #[arg(conflicts_with_all = ["phase", "path", "chart", "ValueFlags"])]
    revisions: Option<(u32, Option<u32>)>,
    /// Also write what was reviewed to this file, for `run --saved`. It holds the release's Secrets
    #[arg(long, value_name = "FILE", conflicts_with_all = ["revisions", "client"])]
    save: Option<PathBuf>,
    /// Compare here and not by dry run, which needs only permission to read
    #[arg(long)]
    client: bool,
    /// Print the result for a script, or as a pull request comment
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    steps: StepFlags,
    #[command(flatten)]
    phase_flags: PhaseFlags,
    #[command(flatten)]
    guards: GuardFlags,
    #[command(flatten)]
    stack: StackFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Json,
    Yaml,
    Markdown,
}

impl Args {
    fn format(&self) -> Option<Format> {
        match self.output? {
            Output::Json => Some(Format::Json),
            Output::Yaml => Some(Format::Yaml),
            Output::Markdown => None,
        }
    }

    fn options(&self) -> Result<Options> {
        Ok(Options { dry_run: self.client.then_some(DryRun::Client), ..self.phase_flags.over(self.guards.options())? })
    }

    fn is_markdown(&self) -> bool {
        self.output == Some(Output::Markdown)
    }
}

pub async fn run(cx: &Context, args: Args) -> Result<Verdict> {
    // The exit code of a failure would read as "different".
    let compared = compare(cx, args).await.and_then(|verdict| ui::owed_failure().map(|()| verdict));
    compared.map_err(|failure| match failure.kind {
        FailureKind::Failed => failure.with_kind(FailureKind::Usage),
        _ => failure,
    })
}

async fn compare(cx: &Context, args: Args) -> Result<Verdict> {
    if let Some(stack) = args.stack.find(cx, &args.source)? {
        return compare_stack(cx, &stack, &args).await;
    }
    if let Some(((from, to), name)) = args.revisions.zip(args.source.release.as_deref()) {
        let (_, history) = cx.open(&cx.release(name).await?).await?;
        let diff = revisions::between(&history.version(Some(from))?, &history.version(to)?)?;
        cx.ui.result(args.format(), &diff, |style| match args.is_markdown() {
            true => {
                let whole = Diff { hooks: diff.hooks.objects.clone(), ..diff.objects.clone() };
                vec![ui::markdown(&format!("{name} {from}..{}", diff.to.revision), &whole, None)]
            }
            false => ui::revisions::revision_diff(&diff, style),
        });
        return Ok(if diff.is_empty() { Verdict::Fine } else { Verdict::Found });
    }
    let located = cx.locate(&args.source).await?;
    let cluster = cx.connect_for("diff", &located.release).await?;
    let (phase, how) = (args.phase.as_deref(), args.steps.derivation());
    let Comparison { phase, diff, verdict, saved } =
        cx.workflow(&cluster).diff(&located, phase, how, args.options()?, args.save.is_some()).await?;
    let heading = format!("{phase} {} in {}", located.release.name, located.release.namespace);
    cx.ui.result(args.format(), &diff, |style| match args.is_markdown() {
        true => vec![ui::markdown(&heading, &diff, verdict.as_ref().err())],
        false => ui::diff(&diff, style),
    });
    if let Some((saved, path)) = saved.zip(args.save) {
        saved.write(&path)?;
        cx.ui.note(format!(
            "saved to {}, which holds the release's Secrets; `run {phase} --saved FILE` applies it",
            path.display()
        ));
    }
    verdict?;
    Ok(if diff.is_empty() { Verdict::Fine } else { Verdict::Found })
}

async fn compare_stack(cx: &Context, stack: &Stack, args: &Args) -> Result<Verdict> {
    let (phase, settings) = (
        args.phase.as_deref().unwrap_or(Phase::UPDATE),
        RunSettings { options: args.options()?, ..RunSettings::default() },
    );
    let run = StackRun { stack, phase, only: &args.stack.only, how: args.steps.derivation(), settings };
    let StackComparison { outline, diff, verdict, saved } =
        Sites::of(cx, stack).workflow().diff(run, args.save.is_some()).await?;
    cx.ui.show_outline(&outline);
    cx.ui.result(args.format(), &diff, |style| match args.is_markdown() {
        true => vec![ui::stack::markdown(&diff, verdict.as_ref().err())],
        false => ui::stack::diff(&diff, style),
    });
    if let Some((saved, path)) = saved.zip(args.save.as_ref()) {
        saved.write(path)?;
        let path = path.display();
        cx.ui.note(format!("saved to {path}, which holds the stack's Secrets; `run {phase} --saved FILE` applies it"));
    }
    verdict?;
    Ok(if diff.is_empty() { Verdict::Fine } else { Verdict::Found })
}

fn parse_revisions(text: &str) -> Result<(u32, Option<u32>), String> {
    let range = text
        .split_once("..")
        .and_then(|(from, to)| Some((from.parse().ok()?, if to.is_empty() { None } else { Some(to.parse().ok()?) })));
    range.ok_or_else(|| "write two revision numbers, such as 3..4".to_owned())
}
