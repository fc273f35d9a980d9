//! `kubectl lifecycle` on a terminal: a full screen that watches feed, or on a dumb terminal numbered menus.

mod driver;
mod feeds;
mod handover;
pub mod inspect;
mod perform;
mod plain;
mod release;
mod subscriptions;
mod suspend;

pub use driver::run as full_screen;
pub use perform::perform;
pub use plain::run as plain;

use super::context::Context;
use crate::report::{FailureKind, Result};

/// A failure is shown and the session goes on. Only Ctrl-C ends it.
pub fn shown(cx: &Context, outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(failure) if failure.kind != FailureKind::Interrupted => {
            cx.show_failure(&failure);
            Ok(())
        }
        outcome => outcome,
    }
}

/// Prints the command that does what was just chosen.
pub fn echo(cx: &Context, command: &str) {
    cx.ui.echo(&format!("{command}{}", cx.connection.to_repeat()));
}
