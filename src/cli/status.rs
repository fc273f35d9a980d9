//! `status [RELEASE]`.

use super::address::Naming;
use super::context::{Context, failed_to_read};
use super::flags::{OutputFlag, SourceFlags};
use super::stack::{StackFlags, live};
use super::watch::{Assessments, StatusDisplay};
use crate::cluster::Cluster;
use crate::doctor::checkup::live::Assessment;
use crate::plan::ReleaseId;
use crate::release::History;
use crate::report::Result;
use crate::source::stack::file_at;
use crate::ui::{self, StatusView};

/// Show a release: its health, its objects down to their containers, its last run's steps, and its notes
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle status
  kubectl lifecycle status db -n data --watch
  kubectl lifecycle status db -n data -o json")]
pub struct Args {
    /// The release's name [default: the plan, chart or stack in this folder]
    #[arg(value_name = "RELEASE", conflicts_with = "release")]
    name: Option<String>,
    /// Keep it up to date until Ctrl-C. With -o, print one document for each change
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    pub source: SourceFlags,
    #[command(flatten)]
    pub stack: StackFlags,
}

impl Args {
    pub fn naming(&self) -> Naming<'_> {
        let naming = Naming::of_source(&self.source, &self.stack);
        Naming {
            release: self.name.as_deref().or(naming.release),
            reads_source: self.name.is_none() || !naming.paths.is_empty(),
            ..naming
        }
    }
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    if let Some(stack) = super::stack::of(cx, &args.source)? {
        return live::status(cx, stack, &args.stack.names(stack)?, args.output, args.watch).await;
    }
    let name = args.name.clone().or(args.source.release.clone());
    let has_source = args.source.paths.iter().any(|path| file_at(path).is_none());
    let release = match &name {
        Some(name) if !has_source && (args.name.is_some() || !args.source.paths.is_empty()) => cx.release(name).await?,
        _ => cx.locate(&SourceFlags { release: name, ..args.source }).await?.release,
    };
    show(cx, &cx.connect().await?, &release, args.output, args.watch).await
}

pub async fn show(
    cx: &Context,
    cluster: &Cluster,
    release: &ReleaseId,
    output: OutputFlag,
    watches: bool,
) -> Result<()> {
    let clusters = vec![(cluster, vec![release.clone()])];
    let display = StatusDisplay { cx, clusters, format: output.format, lines: ui::status };
    let view = |all: &Assessments<'_>| {
        all.values().next().map(|one| StatusView::of(one, &cx.connection.to_repeat())).transpose()
    };
    // It names a release of a similar name, if there is no such one.
    let check_exists = async || History::load_existing(cluster, release).await.map_err(failed_to_read);
    if !watches {
        return match display.once(|all| view(all)?.ok_or_else(|| History::empty(release.clone()).absent())).await {
            Err(failure) => check_exists().await.and(Err(failure)),
            shown => shown,
        };
    }
    // A user who may not read the records can still watch the workloads.
    if let Err(failure) = check_exists().await
        && !Assessment::of_releases(cluster, [release.clone()]).await.is_ok_and(|all| all.contains_key(release))
    {
        return Err(failure);
    }
    let until_removed = |all: &Assessments<'_>| {
        if all.is_empty() {
            cx.ui.note(format!("the release {} has been removed", release.name));
        }
        view(all)
    };
    display.watch(until_removed).await
}
