//! `history RELEASE`.

use super::context::Context;
use super::flags::OutputFlag;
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
    let (_, history) = cx.open(&cx.release(&args.release).await?).await?;
    let rows = history.rows();
    rows.iter().filter(|row| !row.readable).for_each(|row| cx.ui.warn(&row.details));
    cx.ui.result(args.output.format, &rows, |style| ui::history(&rows, style));
    Ok(())
}
