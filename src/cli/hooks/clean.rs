//! `hooks clean [RELEASE]`.

use std::time::Duration;

use crate::cli::context::Context;
use crate::cli::flags::OutputFlag;
use crate::cli::flags::fix::{self, FixFlags};
use crate::doctor::hooks::{HookRow, HookState};
use crate::doctor::{Checkup, LoadedRelease};
use crate::plan::ResourceRef;
use crate::plan::file::parse_duration;
use crate::report::{Failure, Result, age};
use crate::ui;
use crate::workflow::Ask;

/// Delete hook objects that were left behind
///
/// It deletes the hooks that are finished, failed or unused. A hook that is running, is in use or holds data is deleted
/// only if you pick it: in the list, with --only, or by naming its deleted release. Data also needs --purge.
#[derive(Debug, Default, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle hooks clean db -n data
  kubectl lifecycle hooks clean -A --older-than 7d --dry-run
  kubectl lifecycle hooks clean --only deployment/api --yes")]
pub struct Args {
    /// The release's name [default: the whole namespace, with the hooks of releases that are gone]
    pub release: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "release")]
    all_namespaces: bool,
    /// Delete this hook, whatever its state, and no others; may be repeated
    #[arg(long, value_name = "KIND/NAME", value_parser = fix::parse_only)]
    only: Vec<ResourceRef>,
    /// Leave the hooks that were created more recently than this
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    older_than: Option<Duration>,
    #[command(flatten)]
    pub output: OutputFlag,
    #[command(flatten)]
    flags: FixFlags,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let reach = cx.reach(args.release.as_deref(), args.all_namespaces).await?;
    let cluster = cx.connect().await?;
    let checkup = Checkup::of_hooks(&cluster, reach).await?;
    checkup.check_readable().and_then(|()| checkup.check_known())?;
    checkup.gaps().into_iter().for_each(|gap| cx.ui.warn(gap));
    let mut rows = checkup.leftovers();
    let ids: Vec<_> = rows.iter().map(|row| row.id.clone()).collect();
    let only = args.only.iter().map(|only| fix::pick(&cluster, only, &ids, "the hook objects"));
    let only = only.collect::<Result<Vec<_>>>()?;
    let is_old = |row: &HookRow| args.older_than.is_none_or(|limit| row.created.is_some_and(|made| age(made) >= limit));
    rows.retain(|row| is_old(row) && (only.is_empty() || only.contains(&row.id)));
    if rows.is_empty() {
        let old = if args.older_than.is_some() { " that old" } else { "" };
        cx.ui.note(format!("nothing to clean: there are no hook objects{old} in {}", checkup.reach));
        return Ok(());
    }

    let loaded = checkup.reach.release().and_then(|_| checkup.loaded_releases().next());
    let is_deleted = checkup.reach.release().is_some() && !loaded.is_some_and(LoadedRelease::is_installed);
    let is_chosen = |row: &HookRow| {
        !only.is_empty() || row.state.is_safe() || is_deleted && (row.state != HookState::Data || args.flags.purge)
    };
    let has_decided =
        args.flags.yes || args.flags.dry_run.is_some() || args.output.format.is_some() || !only.is_empty();
    let choice = if cx.ui.can_draw_menus() && !has_decided {
        let (items, ticked) = (ui::hook_choices(&rows, &checkup.reach), rows.iter().map(is_chosen).collect());
        let picked = cx.ui.tick("Hooks to delete (Space ticks, Enter goes on, Esc leaves)", items, ticked).await?;
        let picked = rows.into_iter().zip(picked.ok_or_else(Failure::declined)?);
        (picked.filter_map(|(row, is_picked)| is_picked.then_some(row)).collect(), Vec::new())
    } else {
        rows.into_iter().partition(is_chosen)
    };
    if !cx.workflow().clean_hooks(&cluster, &checkup, choice, (args.flags.options(), Ask::OnlyToDestroy)).await? {
        cx.ui.note("nothing was deleted; --only KIND/NAME picks a hook whatever its state");
    }
    Ok(())
}
