//! The full-screen session: its state, how a message changes that, and how it is drawn. None of it calls the cluster.
//!
//! ```text
//! keys, watches, logs, a run ──► Message ──► SessionState::update ──► SessionCommand ──► cli::session
//!                                                   └──► view
//! ```

mod action;
mod dialog;
mod keys;
mod list;
mod log;
mod page;
mod pager;
mod paint;
mod run;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod update;
mod view;

pub use action::SessionAction;
pub use log::{LogSource, LogUpdate};
pub use run::{Relay, RunUpdate};
pub use state::{Message, SessionCommand, SessionState, SessionTarget};
pub use terminal::FullScreen;
