//! Previews a phase, gets it approved, and runs it.
//!
//! `preview` turns a phase's effects into changes, and has the guards judge them. It only reads. A [`Consent`] is the
//! one way from there to an [`Approved`] run, which `runner` takes step by step through `execute`. Progress leaves as
//! [`Event`]s.

mod amend;
mod consent;
mod context;
mod diff;
mod event;
mod execute;
mod hook_logs;
mod options;
mod pod_command;
mod preview;
mod queries;
mod recheck;
mod recorder;
mod request;
mod restore;
mod reviewed;
mod runner;
mod server_apply;
mod settle;
mod summary;
mod volume_work;
mod wait;
mod work;

pub use consent::{Approved, Consent, Leeway};
pub use diff::{Diff, DiffKind, ObjectDiff};
#[cfg(test)]
pub use event::StepRef;
pub use event::{Done, Event, Events, ObjectStatus, StepInfo};
pub use hook_logs::{HookLog, hook_logs};
pub use options::{CrdMode, DryRun, Options, Origin, VolumeOptions};
pub use preview::{Halted, Preview};
pub use request::Request;
pub use reviewed::Reviewed;
pub use settle::{history_if_settled, settled_history};
pub use summary::{ChangeKind, Changed, ChartChange, Kept, Removal, Summary};
