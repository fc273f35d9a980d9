//! `status [RELEASE]`.

use super::address::Naming;
use super::context::{Context, failed_to_read};
use super::flags::{OutputFlag, SourceFlags};
use super::stack::{StackFlags, live};
use crate::cluster::Cluster;
use crate::doctor::Reach;
use crate::doctor::checkup::live::{Assessment, LiveCheckup};
use crate::plan::ReleaseId;
use crate::release::History;
use crate::report::{FailureKind, Result};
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
    #[arg(value_name = "RELEASE")]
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
        let naming = Naming::of_source(&self.source, &self.stack.only);
        Naming {
            release: self.name.as_deref().or(naming.release),
            reads_source: self.name.is_none() || !naming.paths.is_empty(),
            ..naming
        }
    }
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    if let Some(stack) = super::stack::of(cx, &args.source)? {
        return live::status(cx, stack, &args.stack.only, args.output, args.watch).await;
    }
    let name = args.name.clone().or(args.source.release.clone());
    let has_source = args.source.paths.iter().any(|path| file_at(path).is_none());
    let release = match &name {
        Some(name) if !has_source && (args.name.is_some() || !args.source.paths.is_empty()) => cx.release(name).await?,
        _ => cx.locate(&SourceFlags { release: name, ..args.source }).await?.release,
    };
    show(cx, &cx.connect().await?, &release, args.output, args.watch).await
}

async fn show(cx: &Context, cluster: &Cluster, release: &ReleaseId, output: OutputFlag, watches: bool) -> Result<()> {
    if watches {
        return watch(cx, cluster, release, output).await;
    }
    let assessment = examine(cluster, release).await?;
    let view = StatusView::of(&assessment, &cx.connection.to_repeat()).map_err(failed_to_read)?;
    cx.ui.result(output.format, &view, |style| ui::status(&view, style));
    Ok(())
}

/// How a release that must have a record stands.
pub async fn examine(cluster: &Cluster, release: &ReleaseId) -> Result<Assessment> {
    let (history, assessments) =
        tokio::join!(History::load_existing(cluster, release), Assessment::of_releases(cluster, [release.clone()]));
    let history = history.map_err(failed_to_read)?;
    assessments.map_err(failed_to_read)?.remove(release).ok_or_else(|| failed_to_read(history.absent()))
}

async fn watch(cx: &Context, cluster: &Cluster, release: &ReleaseId, output: OutputFlag) -> Result<()> {
    History::load_existing(cluster, release).await.map_err(failed_to_read)?;
    let mut live = LiveCheckup::new(cluster, Reach::Release(release.clone()));
    let (mut links, mut display) = (live.link(), ui::tree::Watched::new(&cx.ui, output.format));
    loop {
        let outcome = {
            let mut next = std::pin::pin!(live.next());
            loop {
                tokio::select! {
                    outcome = &mut next => break outcome,
                    Ok(()) = links.changed() => display.set_caveat(links.borrow().caveat()),
                }
            }
        };
        match outcome {
            // The connection may come back.
            Err(failure) if failure.kind == FailureKind::Failed => continue,
            outcome => outcome.map_err(failed_to_read)?,
        }
        let Some(assessment) = live.assessment_of(release) else {
            cx.ui.note(format!("the release {} has been removed", release.name));
            return Ok(());
        };
        if !display.show(&StatusView::of(&assessment, &cx.connection.to_repeat()).map_err(failed_to_read)?) {
            return Ok(());
        }
    }
}
