//! `status [RELEASE]`.

use super::context::{Context, failed_to_read};
use super::flags::{OutputFlag, SourceFlags};
use crate::cluster::Cluster;
use crate::doctor::checkup::live::{Assessment, LiveCheckup};
use crate::doctor::{Checkup, Reach, diagnose};
use crate::plan::ReleaseId;
use crate::release::History;
use crate::report::{FailureKind, Result};
use crate::ui::{self, StatusView};

/// Show a release: its health, its objects down to their containers, its last run's steps, and its notes
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle status
  kubectl lifecycle status db -n data --watch
  kubectl lifecycle status db -n data -o json")]
pub struct Args {
    /// The release's name [default: that of the plan or chart in this folder]
    #[arg(value_name = "RELEASE")]
    name: Option<String>,
    /// Keep it up to date until Ctrl-C. With -o, print one document for each change
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    source: SourceFlags,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let release = match &args.name {
        Some(name) if args.source.paths.is_empty() => cx.release(name).await?,
        _ => {
            cx.locate(&SourceFlags { release: args.name.or(args.source.release.clone()), ..args.source }).await?.release
        }
    };
    let cluster = cx.connect().await?;
    if args.watch {
        return watch(cx, &cluster, &release, args.output).await;
    }
    let assessment = examine(&cluster, &release).await?;
    let view = StatusView::of(&assessment, &cx.connection.to_repeat()).map_err(failed_to_read)?;
    cx.ui.result(args.output.format, &view, |style| ui::status(&view, style));
    Ok(())
}

/// How a release that must have a record stands.
pub async fn examine(cluster: &Cluster, release: &ReleaseId) -> Result<Assessment> {
    let (history, checkup) = tokio::join!(
        History::load_existing(cluster, release),
        Checkup::of_all(cluster, Reach::Release(release.clone()))
    );
    let (history, checkup) = history.and_then(|history| Ok((history, checkup?))).map_err(failed_to_read)?;
    checkup.check_readable().map_err(failed_to_read)?;
    let assessment = checkup.assessments(&diagnose(&checkup)).into_iter().find(|one| one.release() == Some(release));
    assessment.ok_or_else(|| failed_to_read(history.absent()))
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
