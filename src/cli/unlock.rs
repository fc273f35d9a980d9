//! `unlock RELEASE`.

use super::context::Context;
use crate::engine::{DryRun, Options};
use crate::release::StatusCode;
use crate::report::Result;
use crate::workflow::Ask;

/// Mark a pending revision failed, so that the release can be changed again
///
/// It changes only the record, and removes a lock that has expired. It refuses while a run of this plugin is alive.
/// Helm holds no lock, so first make sure that no `helm` command is still running on the release.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle unlock db -n data")]
pub struct Args {
    /// The release's name
    pub release: String,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Accepted as by the other commands. It destroys nothing, and so never asks
    #[arg(short, long, hide_short_help = true)]
    yes: bool,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let release = cx.release(&args.release).await?;
    let options = Options { yes: args.yes, dry_run: args.dry_run.then_some(DryRun::Client), ..Options::default() };
    let cluster = cx.connect_for("unlock", &release).await?;
    let Some(history) = cx.workflow().unlock(&cluster, &release, options, Ask::OnlyToDestroy).await? else {
        return Ok(());
    };
    let latest = history.version(None)?;
    let (revision, code) = (latest.revision(), latest.status.code);
    cx.ui.print(&[format!("{} is not locked: revision {revision} is {code}. Nothing was changed.", release.name)]);
    if code == StatusCode::Uninstalling {
        cx.ui.note(format!("`{}` shows why, and can return it to deployed", release.command("doctor")));
    }
    Ok(())
}
