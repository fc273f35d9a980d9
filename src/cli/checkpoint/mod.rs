//! `checkpoint`, one file a subcommand.

mod create;
mod delete;
mod list;
pub mod restore;

use super::context::Context;
use crate::report::Result;
use crate::ui::Format;

/// Take, list, restore and delete checkpoints: a revision with its volumes and passwords
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle checkpoint create db --name monday
  kubectl lifecycle checkpoint list db
  kubectl lifecycle checkpoint restore db monday
  kubectl lifecycle checkpoint delete db --keep 3 --purge")]
pub struct Args {
    #[command(subcommand)]
    command: CheckpointCommand,
}

#[derive(Debug, clap::Subcommand)]
enum CheckpointCommand {
    Create(create::Args),
    List(list::Args),
    Restore(restore::Args),
    Delete(delete::Args),
}

impl Args {
    pub fn release(&self) -> &str {
        match &self.command {
            CheckpointCommand::Create(create::Args { release, .. })
            | CheckpointCommand::List(list::Args { release, .. })
            | CheckpointCommand::Restore(restore::Args { release, .. })
            | CheckpointCommand::Delete(delete::Args { release, .. }) => release,
        }
    }

    pub fn writes(&self) -> bool {
        !matches!(self.command, CheckpointCommand::List(_))
    }

    pub fn event_format(&self) -> Option<Format> {
        match &self.command {
            CheckpointCommand::Create(args) => args.flags.output.format,
            CheckpointCommand::Restore(args) => args.flags.output.format,
            CheckpointCommand::Delete(args) => args.output.format,
            CheckpointCommand::List(_) => None,
        }
    }
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    match args.command {
        CheckpointCommand::Create(args) => create::run(cx, args).await,
        CheckpointCommand::List(args) => list::run(cx, args).await,
        CheckpointCommand::Restore(args) => restore::run(cx, args).await,
        CheckpointCommand::Delete(args) => delete::run(cx, args).await,
    }
}
