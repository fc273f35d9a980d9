//! `history RELEASE`.

use super::context::Context;
use super::flags::OutputFlag;
use crate::release::checkpoint::Checkpoints;
use crate::report::Result;
use crate::ui;

/// List a release's revisions
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle history db -n data")]
pub struct Args {
    /// The release's name
    pub release: String,
    #[command(flatten)]
    output: OutputFlag,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let (cluster, history) = cx.open(&cx.release(&args.release).await?).await?;
    let mut rows = history.rows();
    match Checkpoints::load(&cluster, &history.id).await {
        Ok(checkpoints) => {
            for (row, record) in rows.iter_mut().zip(&history.records) {
                row.checkpoints = checkpoints.of_record(record).map(|one| one.name.clone()).collect();
            }
        }
        Err(failure) => cx.ui.warn(failure.message),
    }
    rows.iter().filter(|row| !row.readable).for_each(|row| cx.ui.warn(&row.details));
    cx.ui.result(args.output.format, &rows, |style| ui::history(&rows, style));
    Ok(())
}
