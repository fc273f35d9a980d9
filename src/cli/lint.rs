//! `lint`.

use std::path::{Path, PathBuf};

use super::ExitVerdict;
use super::context::Context;
use super::flags::SourceFlags;
use super::stack::{StackFlags, files};
use crate::lint;
use crate::plan::file::FILE_NAMES;
use crate::plan::{Derivation, Phase};
use crate::report::{Finding, Location, Result, Severity, count};
use crate::source::stack::own_file;
use crate::ui::{self, Format};

/// Manifests have no name of their own, and no finding depends on one.
const UNNAMED: &str = "unnamed";

/// Find deadlocks, late dependencies and leaks. Local files need no cluster
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle lint
  kubectl lifecycle lint -f ./chart --values prod.yaml --strict
  helm template app ./chart | kubectl lifecycle lint -f - -o sarif

Exit status: 0 no error found, 1 an error found, 2 bad usage or input.")]
pub struct Args {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Print the findings for a script, or for code scanning
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    pub source: SourceFlags,
    #[command(flatten)]
    steps: Derivation,
    #[command(flatten)]
    pub stack: StackFlags,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Output {
    Json,
    Yaml,
    Sarif,
}

pub async fn run(cx: &Context, args: Args) -> Result<ExitVerdict> {
    let Args { strict, output, mut source, steps, stack } = args;
    let findings = match super::stack::of(cx, &source)? {
        Some(found) => files::findings(cx, found, &stack, steps).await?,
        None => {
            if source.paths.first().is_some_and(|path| !has_own_name(path)) {
                source.release.get_or_insert_with(|| UNNAMED.to_owned());
            }
            let located = cx.locate(&source).await?;
            // The process is about to end, and freeing a large plan would take a tenth of its time.
            let plan = std::mem::ManuallyDrop::new(cx.plan(&located, steps).await?);
            plan.phases.values().try_for_each(Phase::check)?;
            let mut findings = lint::check(&plan);
            if let Some(chart) = located.floating_chart() {
                let file = own_file(source.paths.first().map_or(Path::new("."), PathBuf::as_path)).unwrap_or_default();
                let at = Location::file(file.display().to_string());
                findings.push(crate::stack::lint::unpinned(&located.release.name, chart, &at));
                findings.sort_by_key(|finding| finding.severity);
            }
            findings
        }
    };
    match output {
        Some(Output::Json) => cx.ui.data(Format::Json, &findings),
        Some(Output::Yaml) => cx.ui.data(Format::Yaml, &findings),
        Some(Output::Sarif) => {
            let path = source.paths.first().map_or_else(|| ".".to_owned(), |path| path.display().to_string());
            cx.ui.data(Format::Json, &ui::sarif(&findings, &Location::file(path)));
        }
        None => {
            let more = findings.first().map(|first| {
                cx.ui
                    .style
                    .dim(&format!("`kubectl lifecycle explain {}` describes a rule, with an example", first.rule))
            });
            cx.ui
                .print(&[ui::findings(&findings, cx.ui.style), Vec::from_iter(more), vec![totals(&findings)]].concat());
        }
    }
    let mildest_failure = if strict { Severity::Warning } else { Severity::Error };
    Ok(if findings.iter().any(|finding| finding.severity <= mildest_failure) {
        ExitVerdict::Found
    } else {
        ExitVerdict::Fine
    })
}

/// Whether the path is a plan or a chart, which name their release and may render differently under another name.
fn has_own_name(path: &Path) -> bool {
    let is_marked = |name: &&str| path.ends_with(name) || path.join(name).is_file();
    FILE_NAMES.iter().chain(&["Chart.yaml"]).any(is_marked)
        || path.extension().is_some_and(|suffix| suffix == "tgz" || suffix == "gz")
}

fn totals(findings: &[Finding]) -> String {
    let of = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    format!("{}, {}", count(of(Severity::Error), "error"), count(of(Severity::Warning), "warning"))
}
