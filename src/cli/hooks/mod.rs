//! `hooks`, one file a subcommand.

mod logs;
mod run;

use super::context::Context;
use crate::report::Result;
use crate::ui::Format;

/// List, run and clean up hooks, and read their logs
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle hooks logs db migrate
  kubectl lifecycle hooks run post-upgrade db")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Run(run::Args),
    Logs(logs::Args),
}

impl Args {
    pub fn event_format(&self) -> Option<Format> {
        if let Command::Run(args) = &self.command { args.flags.output.format } else { None }
    }
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    match args.command {
        Command::Run(args) => run::run(cx, args).await,
        Command::Logs(args) => logs::run(cx, args).await,
    }
}
