//! `hooks`, one file a subcommand.

pub mod clean;
pub mod list;
mod logs;
mod run;

use super::context::Context;
use crate::report::Result;
use crate::ui::Format;

/// List, run and clean up hooks, and read their logs
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle hooks list db
  kubectl lifecycle hooks clean -A --dry-run
  kubectl lifecycle hooks logs db migrate
  kubectl lifecycle hooks run post-upgrade db")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    List(list::Args),
    Run(run::Args),
    Logs(logs::Args),
    Clean(clean::Args),
}

impl Args {
    pub fn release(&self) -> Option<&str> {
        match &self.command {
            Command::List(list::Args { release, .. }) | Command::Clean(clean::Args { release, .. }) => {
                release.as_deref()
            }
            Command::Run(run::Args { release, .. }) | Command::Logs(logs::Args { release, .. }) => Some(release),
        }
    }

    pub fn event_format(&self) -> Option<Format> {
        match &self.command {
            Command::Run(args) => args.flags.output.format,
            Command::Clean(args) => args.output.format,
            Command::List(_) | Command::Logs(_) => None,
        }
    }
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    match args.command {
        Command::List(args) => list::run(cx, args).await,
        Command::Clean(args) => clean::run(cx, args).await,
        Command::Run(args) => run::run(cx, args).await,
        Command::Logs(args) => logs::run(cx, args).await,
    }
}
