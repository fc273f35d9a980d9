//! The full-screen session: its state, how a message changes that, and how it is drawn. None of it calls the cluster.
//!
//! ```text
//! keys, watches, logs, a run ──► Message ──► SessionState::update ──► SessionCommand ──► cli::session
//!                                                   └──► view
//! ```

mod acting;
mod action;
mod dialog;
mod field;
mod handover;
mod keys;
mod list;
mod log;
mod page;
mod pager;
mod paint;
mod run;
mod selection;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod update;
mod view;

pub use action::SessionAction;
pub use handover::Handover;
pub use log::{LogScope, LogSource, LogUpdate};
pub use run::{Relay, RunUpdate};
pub use state::{Message, SessionCommand, SessionState, SessionTarget};
pub use terminal::{FullScreen, TerminalModes};
