//! Previews a phase, gets it approved, and runs it.
//!
//! A [`Preview`] only reads. The only way to an [`Approved`] run is through [`Preview::approve`], and
//! only that can write. Progress leaves as [`Event`]s, and questions go through [`Confirm`].

mod action;
mod amend;
mod approve;
mod books;
mod diff;
mod event;
mod guard;
mod hook_logs;
mod options;
mod preview;
mod request;
mod runner;
mod sightings;
mod wait;

pub use approve::{Approved, Confirm, Question};
pub use diff::Diff;
pub use event::{Done, Event, Events, Sighting, StepInfo};
pub use hook_logs::{HookLog, hook_logs};
pub use options::{DryRun, Options};
pub use preview::{Change, ChangeKind, Kept, Preview, Removal, Summary};
pub use request::{Request, settled_history};
pub use sightings::sightings;
