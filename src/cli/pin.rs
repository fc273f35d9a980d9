//! `pin`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::ExitVerdict;
use super::address::for_stacks_only;
use super::context::Context;
use super::flags::{OutputFlag, SourceFlags};
use crate::plan::ChartReference;
use crate::report::{Failure, Result};
use crate::source::pins::{ChartUse, Pinning, Pins};
use crate::source::stack;
use crate::ui;

/// Write the exact version and digest of each chart to lifecycle.lock, which runs then obey
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle pin
  kubectl lifecycle pin --update db
  kubectl lifecycle pin --outdated -o json

Exit status: 0 done, 1 --outdated found a newer version, 2 bad usage or input, 3 a chart differs from its digest.")]
pub struct Args {
    /// Move the chart of this release, or with no name every chart, to the newest version that its `version` allows
    #[arg(long, value_name = "NAME", num_args = 0.., value_delimiter = ',')]
    update: Option<Vec<String>>,
    /// List the charts that have a newer version, and write nothing
    #[arg(long, conflicts_with = "update")]
    outdated: bool,
    /// A stack or a plan, or its folder [default: this folder]
    #[arg(short = 'f', long, value_name = "PATH")]
    filename: Option<PathBuf>,
    #[command(flatten)]
    output: OutputFlag,
}

pub async fn run(cx: &Context, args: Args) -> Result<ExitVerdict> {
    let path = args.filename.as_deref().unwrap_or(Path::new("."));
    let file = stack::own_file(path).ok_or_else(|| {
        Failure::usage(format!("there is no stack or plan at {}", path.display())).hint("point at one with -f")
    })?;
    let (uses, pins) = (uses_of(cx, &file).await?, Pins::of(file.parent().unwrap_or(Path::new("")))?);
    if args.outdated {
        let outdated = pins.outdated(&uses).await?;
        cx.ui.result(args.output.format, &outdated, |_| ui::pins::outdated(&outdated));
        return Ok(if outdated.is_empty() { ExitVerdict::Fine } else { ExitVerdict::Found });
    }
    let names = || uses.iter().flat_map(names_of);
    if let Some(unknown) = args.update.iter().flatten().find(|name| !names().contains(&name.as_str())) {
        let failure = Failure::usage(format!("{} fetches no chart for a release `{unknown}`", file.display()));
        return Err(failure.suggest(unknown, names().unique()));
    }
    let moves = |one: &ChartUse| {
        args.update
            .as_ref()
            .is_some_and(|named| named.is_empty() || names_of(one).any(|it| named.iter().any(|name| name == it)))
    };
    let (is_whole, lock) = (cx.environment.is_none() && cx.variables.is_empty(), pins.path.clone());
    let changes = pins.write(&Pinning { file: &file, uses: &uses, is_whole, moves: &moves }).await?;
    cx.ui.result(args.output.format, &changes, |_| ui::pins::pinned(&changes, &lock));
    Ok(ExitVerdict::Fine)
}

/// `--update` takes a release's name, or its chart's.
fn names_of(one: &ChartUse) -> impl Iterator<Item = &str> {
    one.releases.iter().map(String::as_str).chain(one.reference.chart.rsplit('/').take(1))
}

/// With no `-e`, those of every environment.
async fn uses_of(cx: &Context, file: &Path) -> Result<Vec<ChartUse>> {
    if stack::file_at(file).is_none() {
        if let Some((flag, _)) =
            [("--environment", cx.environment.is_some()), ("--var", !cx.variables.is_empty())].iter().find(|it| it.1)
        {
            return Err(for_stacks_only(flag));
        }
        let Some(reference) = stack::chart_of_plan(file, &cx.ui.secrets)? else { return Ok(Vec::new()) };
        let source = SourceFlags { paths: vec![file.to_owned()], ..SourceFlags::default() };
        return Ok(vec![ChartUse { reference, releases: [cx.locate(&source).await?.release.name].into() }]);
    }
    let mut releases = BTreeMap::<ChartReference, BTreeSet<String>>::new();
    let all = stack::names(file, "environments").filter(|all| !all.is_empty() && cx.environment.is_none());
    for environment in all.map_or(vec![cx.environment.clone()], |all| all.into_iter().map(Some).collect()) {
        let stack = stack::read(file, environment.as_deref(), &cx.variables, &cx.ui.secrets)?;
        for member in stack.members.iter().filter(|member| member.is_enabled) {
            if let Some(reference) = stack::chart_to_pin(&stack, &member.origin).map_err(|it| member.blame(it))? {
                releases.entry(reference.resolved()).or_default().insert(member.name.clone());
            }
        }
    }
    Ok(releases.into_iter().map(|(reference, releases)| ChartUse { reference, releases }).collect())
}
