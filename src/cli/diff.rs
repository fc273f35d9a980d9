//! `diff [PHASE]`.

use std::path::PathBuf;

use super::ExitVerdict;
use super::address::Naming;
use super::context::Context;
use super::flags::{GuardFlags, PhaseFlags, SourceFlags};
use super::output_file::OutputFile;
use super::stack::StackFlags;
use super::subject::RunSubject;
use crate::doctor::revisions;
use crate::engine::{Diff, DryRun, Options};
use crate::plan::Derivation;
use crate::report::{FailureKind, Result};
use crate::ui::preview::json::DiffDocument;
use crate::ui::{self, Format, preview};
use crate::workflow::Comparison;

/// Show what a phase would change, by server-side dry run
///
/// Like `kubectl diff`, it exits 0 if there is nothing to do, 1 if there is, and 2 or more on trouble.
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
    #[arg(conflicts_with_all = ["phase", "path", "chart", "GivenValues"])]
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
    pub source: SourceFlags,
    #[command(flatten)]
    steps: Derivation,
    #[command(flatten)]
    phase_flags: PhaseFlags,
    #[command(flatten)]
    guards: GuardFlags,
    #[command(flatten)]
    pub stack: StackFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Json,
    Yaml,
    Markdown,
}

impl Args {
    pub fn naming(&self) -> Naming<'_> {
        let reads_source = self.revisions.is_none();
        Naming { reads_source, writes: self.save.is_some(), ..Naming::of_source(&self.source, &self.stack) }
    }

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

pub async fn run(cx: &Context, args: Args) -> Result<ExitVerdict> {
    // The exit code of a failure would read as "different".
    let compared = compare(cx, args).await.and_then(|verdict| ui::owed_failure().map(|()| verdict));
    compared.map_err(|failure| match failure.kind {
        FailureKind::Failed => failure.with_kind(FailureKind::Usage),
        _ => failure,
    })
}

async fn compare(cx: &Context, args: Args) -> Result<ExitVerdict> {
    if let Some(((from, to), name)) = args.revisions.zip(args.source.release.as_deref()) {
        let (_, history) = cx.open(&cx.release(name).await?).await?;
        let diff = revisions::between(&history.version(Some(from))?, &history.version(to)?)?;
        cx.ui.result(args.format(), &diff, |style| match args.is_markdown() {
            true => {
                let whole = Diff { hooks: diff.hooks.objects.clone(), ..diff.objects.clone() };
                vec![preview::markdown_of_revisions(&format!("{name} {from}..{}", diff.to.revision), &whole)]
            }
            false => ui::revisions::revision_diff(&diff, style),
        });
        return Ok(if diff.is_empty() { ExitVerdict::Fine } else { ExitVerdict::Found });
    }
    let file = args.save.as_deref().map(OutputFile::for_preview).transpose()?;
    let steps = args.phase_flags.shaping(args.steps, args.phase.as_deref())?;
    let subject = RunSubject::find(cx, &args.source, &args.stack, "diff", None).await?;
    let run = subject.run(args.phase.as_deref(), steps, args.options()?).await?;
    let Comparison { outline, saved } = cx.workflow().compare(run, args.save.is_some()).await?;
    cx.ui.result(args.format(), &DiffDocument::of(&outline), |style| match args.is_markdown() {
        true => vec![preview::markdown(&outline)],
        false => preview::comparison(&outline, style),
    });
    if let Some((saved, file)) = saved.zip(file) {
        file.write(&saved.to_bytes()?)?;
        let (whose, phase) = (if outline.alone().is_some() { "release" } else { "stack" }, &outline.heading.phase);
        let path = file.path.display();
        cx.ui
            .note(format!("saved to {path}, which holds the {whose}'s Secrets; `run {phase} --saved FILE` applies it"));
    }
    outline.verdict()?;
    Ok(if outline.has_work() { ExitVerdict::Found } else { ExitVerdict::Fine })
}

fn parse_revisions(text: &str) -> Result<(u32, Option<u32>), String> {
    let range = text
        .split_once("..")
        .and_then(|(from, to)| Some((from.parse().ok()?, if to.is_empty() { None } else { Some(to.parse().ok()?) })));
    range.ok_or_else(|| "write two revision numbers, such as 3..4".to_owned())
}
