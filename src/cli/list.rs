//! `list`.

use super::context::Context;
use super::flags::OutputFlag;
use crate::release::History;
use crate::report::Result;
use crate::ui;

/// List the releases, ours and Helm's
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "ls",
    after_help = "\
Examples:
  kubectl lifecycle list
  kubectl lifecycle list -A -o json"
)]
pub struct Args {
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    output: OutputFlag,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let cluster = cx.connect().await?;
    let namespace = (!args.all_namespaces).then_some(cluster.endpoint().namespace.as_str());
    let histories = History::list_latest(&cluster, namespace).await?;
    // Each history goes as soon as its row is made, so that only one record is unpacked at a time.
    let rows: Vec<_> = histories.into_iter().filter_map(|history| Some(history.row(history.latest()?))).collect();
    rows.iter().filter(|row| !row.readable).for_each(|row| cx.ui.warn(&row.details));
    if rows.is_empty() && args.output.format.is_none() {
        cx.ui.tell(&[namespace.map_or_else(
            || "No releases found.".to_owned(),
            |name| format!("No releases found in {name} namespace."),
        )]);
        return Ok(());
    }
    cx.ui.result(args.output.format, &rows, |style| ui::releases(&rows, args.all_namespaces, style));
    Ok(())
}
