//! `hooks list [RELEASE]`.

use crate::cli::context::{Context, failed_to_read};
use crate::cli::flags::OutputFlag;
use crate::doctor::Checkup;
use crate::report::Result;
use crate::ui;

/// List a release's hooks in the order they run, or every hook object that is in the cluster
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "ls",
    after_help = "\
Examples:
  kubectl lifecycle hooks list db -n data
  kubectl lifecycle hooks list -A -o json"
)]
pub struct Args {
    /// The release's name [default: the whole namespace, with the hooks of releases that are gone]
    pub release: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "release")]
    all_namespaces: bool,
    #[command(flatten)]
    output: OutputFlag,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let reach = cx.reach(args.release.as_deref(), args.all_namespaces).await?;
    let checkup = Checkup::of_hooks(&cx.connect().await?, reach).await.map_err(failed_to_read)?;
    checkup.check_readable().and_then(|()| checkup.check_known()).map_err(failed_to_read)?;
    show(cx, &checkup, args.output);
    Ok(())
}

pub fn show(cx: &Context, checkup: &Checkup, output: OutputFlag) {
    checkup.gaps().into_iter().for_each(|gap| cx.ui.warn(gap));
    let loaded = checkup.reach.release().and_then(|_| checkup.loaded_releases().next());
    let rows = loaded.map_or_else(|| checkup.leftovers(), |loaded| checkup.hooks_of(loaded));
    if rows.is_empty() && output.format.is_none() {
        let part = if checkup.gaps().is_empty() { "" } else { "what could be read of " };
        return cx.ui.tell(&[format!("No hooks found in {part}{}.", checkup.reach)]);
    }
    cx.ui.result(output.format, &rows, |style| ui::hooks(&rows, &checkup.reach, style));
}
