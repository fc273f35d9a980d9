//! `hooks run EVENT RELEASE`.

use crate::cli::context::Context;
use crate::cli::flags::RunFlags;
use crate::cli::session::offer;
use crate::engine::Request;
use crate::plan::{HookEvent, Step};
use crate::report::{Failure, Result};
use crate::source::Loaded;
use crate::workflow::Ask;

/// Run the hooks of one event, as the release's latest revision recorded them
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle hooks run post-upgrade db -n data")]
pub struct Args {
    /// A Helm hook event, such as post-install
    event: String,
    /// The release's name
    release: String,
    #[command(flatten)]
    pub flags: RunFlags,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let unknown = |reason| Failure::usage(reason).suggest(&args.event, HookEvent::ALL.map(HookEvent::name));
    let event: HookEvent = args.event.parse().map_err(unknown)?;
    let release = cx.release(&args.release).await?;
    let cluster = cx.connect_for(event.name(), &release).await?;
    let attempt = async |is_retry| {
        let options = args.flags.options().retried(is_retry);
        let history = cx.workflow(&cluster).settled_history(&release, &options).await?;
        let (loaded, steps) = (Loaded::stored(history.version(None)?)?, vec![Step::hooks(event, "")]);
        cx.workflow(&cluster)
            .attempt(Request::steps(event.name(), steps, loaded, history, options), Ask::OnlyToDestroy)
            .await
    };
    offer::on_failure(cx, &cluster, &release, args.flags.may_ask(), attempt).await
}
