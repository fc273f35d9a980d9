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
    command: HooksCommand,
}

#[derive(Debug, clap::Subcommand)]
enum HooksCommand {
    List(list::Args),
    Run(run::Args),
    Logs(logs::Args),
    Clean(clean::Args),
}

impl Args {
    pub fn release(&self) -> Option<&str> {
        match &self.command {
            HooksCommand::List(list::Args { release, .. }) | HooksCommand::Clean(clean::Args { release, .. }) => {
                release.as_deref()
            }
            HooksCommand::Run(run::Args { release, .. }) | HooksCommand::Logs(logs::Args { release, .. }) => {
                Some(release)
            }
        }
    }

    pub fn writes(&self) -> bool {
        matches!(self.command, HooksCommand::Run(_) | HooksCommand::Clean(_))
    }

    pub fn event_format(&self) -> Option<Format> {
        match &self.command {
            HooksCommand::Run(args) => args.flags.output.format,
            HooksCommand::Clean(args) => args.output.format,
            HooksCommand::List(_) | HooksCommand::Logs(_) => None,
        }
    }
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    match args.command {
        HooksCommand::List(args) => list::run(cx, args).await,
        HooksCommand::Clean(args) => clean::run(cx, args).await,
        HooksCommand::Run(args) => run::run(cx, args).await,
        HooksCommand::Logs(args) => logs::run(cx, args).await,
    }
}
