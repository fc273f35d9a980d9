//! Points those who type a phase, or one of Helm's commands, to `run`.

use clap::CommandFactory;
use clap::error::{ContextKind, ContextValue};

use crate::plan::Phase;

pub fn with_tip(mut error: clap::Error) -> clap::Error {
    let Some(ContextValue::String(typed)) = error.get(ContextKind::InvalidSubcommand) else { return error };
    let read = super::Cli::command().ignore_errors(true).try_get_matches();
    let is_first = read.is_ok_and(|read| read.subcommand().is_none());
    if let Some(phase) = Phase::usually_called(typed).filter(|_| is_first) {
        let tip = format!("that is a phase: kubectl lifecycle run {phase}");
        error.remove(ContextKind::SuggestedSubcommand);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}
