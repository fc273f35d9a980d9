//! `checkpoint list RELEASE`.

use crate::cli::context::{Context, failed_to_read};
use crate::cli::flags::OutputFlag;
use crate::release::History;
use crate::release::checkpoint::Checkpoints;
use crate::report::Result;
use crate::snapshot::ClusterSnapshot;
use crate::ui::checkpoints::{CheckpointRow, table_of};

/// List a release's checkpoints, and whether each is whole. They outlive the release
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle checkpoint list db -n data")]
pub struct Args {
    /// The release's name
    pub release: String,
    #[command(flatten)]
    output: OutputFlag,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let (release, cluster) = (cx.release(&args.release).await?, cx.connect().await?);
    let checkpoints = Checkpoints::load(&cluster, &release).await.map_err(failed_to_read)?;
    if checkpoints.names().next().is_none() {
        History::load_existing(&cluster, &release).await.map_err(failed_to_read)?;
    }
    let whole = |snapshot: &ClusterSnapshot| {
        Vec::from_iter(checkpoints.all.iter().map(|one| CheckpointRow::of(one, snapshot.wholeness(one))))
    };
    let mut rows = ClusterSnapshot::new(cluster.catalog()).ask(&cluster, whole).await?;
    rows.extend(checkpoints.damaged.iter().map(|(name, failure)| CheckpointRow::damaged(name, failure)));
    if rows.is_empty() && args.output.format.is_none() {
        cx.ui.note(format!(
            "{} has no checkpoints; `{}` takes one",
            release.name,
            release.command("checkpoint create")
        ));
    } else {
        cx.ui.result(args.output.format, &rows, |style| table_of(&rows, style));
    }
    Ok(())
}
