//! `status [RELEASE]`.

use super::context::{Context, failed_to_read};
use super::flags::{OutputFlag, SourceFlags};
use crate::cluster::Cluster;
use crate::engine::statuses;
use crate::manifest::{Fields, Kind, Object};
use crate::plan::Hook;
use crate::release::History;
use crate::report::Result;
use crate::ui::{self, StatusView};

/// Show a release: its live health, its last run's steps, and its notes
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle status
  kubectl lifecycle status db -n data -o json")]
pub struct Args {
    /// The release's name [default: that of the plan or chart in this folder]
    #[arg(value_name = "RELEASE")]
    name: Option<String>,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    source: SourceFlags,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let release = match &args.name {
        Some(name) if args.source.path.is_none() => cx.release(name).await?,
        _ => {
            cx.locate(&SourceFlags { release: args.name.or(args.source.release.clone()), ..args.source }).await?.release
        }
    };
    let (cluster, history) = cx.open(&release).await?;
    let view = view(&cluster, &history).await.map_err(failed_to_read)?;
    cx.ui.result(args.output.format, &view, |style| ui::status(&view, style));
    Ok(())
}

pub async fn view(cluster: &Cluster, history: &History) -> Result<StatusView> {
    let (latest, version) = (history.latest().ok_or_else(|| history.absent())?, history.version(None)?);
    let lasting_hooks = version.hooks()?.into_iter().filter(Hook::is_lasting);
    let mut objects: Vec<_> = version.objects()?.into_iter().chain(lasting_hooks.map(|hook| hook.object)).collect();
    let removes_itself =
        |object: &Object| object.kind() == Kind::Job && object.int("spec.ttlSecondsAfterFinished").is_some();
    objects.retain(|object| history.is_installed() && !removes_itself(object));
    let found = statuses(cluster, &objects, &history.id.namespace).await?;
    Ok(StatusView {
        row: history.row(latest),
        healthy: history.is_installed() && found.is_healthy,
        health: found.objects,
        not_checked: found.not_checked,
        last_run: history.journal.clone(),
        locked_by: history.holder().map(str::to_owned),
        notes: version.masked_notes(),
    })
}
