//! `hooks logs RELEASE [HOOK]`.

use crate::cli::context::{Context, failed_to_read};
use crate::cli::flags::OutputFlag;
use crate::engine::hook_logs;
use crate::report::Result;
use crate::ui::clean;

/// Print the logs of a release's hook Jobs and Pods that still exist
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle hooks logs db
  kubectl lifecycle hooks logs db migrate --tail 50")]
pub struct Args {
    /// The release's name
    pub release: String,
    /// One hook, as NAME or KIND/NAME [default: all]
    hook: Option<String>,
    /// Print only the last lines of each container
    #[arg(long, value_name = "N")]
    tail: Option<usize>,
    #[command(flatten)]
    output: OutputFlag,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let (cluster, history) = cx.open(&cx.release(&args.release).await?).await?;
    let version = history.version(None).map_err(failed_to_read)?;
    let logs = hook_logs(&cluster, &version, args.hook.as_deref(), args.tail, &cx.events).await?;
    cx.ui.result(args.output.format, &logs, |style| {
        let heading = |log: &crate::engine::HookLog| {
            style.bold(&format!("==> {} (pod {}, container {})", log.hook, log.pod, log.container))
        };
        logs.iter().flat_map(|log| [heading(log)].into_iter().chain(log.lines.iter().map(|line| clean(line)))).collect()
    });
    Ok(())
}
