//! `hooks run EVENT RELEASE`.

use crate::cli::context::Context;
use crate::cli::flags::RunFlags;
use crate::cli::offer;
use crate::doctor::Fix;
use crate::plan::HookEvent;
use crate::report::{Failure, Result};
use crate::workflow::{Job, Part, Run};

/// Run the hooks of one event, as the release's latest revision recorded them
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle hooks run post-upgrade db -n data")]
pub struct Args {
    /// A Helm hook event, such as post-install
    event: String,
    /// The release's name
    pub release: String,
    #[command(flatten)]
    pub flags: RunFlags,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let unknown = |reason| Failure::usage(reason).suggest(&args.event, HookEvent::NAMES.iter().copied());
    let event: HookEvent = args.event.parse().map_err(unknown)?;
    let release = cx.release(&args.release).await?;
    let cluster = cx.connect_for(event.name(), &release).await?;
    let job = Job::recorded(move |history, options| Fix::RunHooks(event).request(history, options));
    let build = async |options| Ok(Run::alone(event.name(), Part::new(&cluster, &release, job.clone(), options)));
    offer::run(cx, args.flags.options(), args.flags.may_ask(), build).await?.outcome()
}
