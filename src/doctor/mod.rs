//! Findings about live releases, their fixes, and leftover hooks.
//!
//! A [`Checkup`] reads the cluster, each kind once. The rules are pure functions of it. A [`Fix`]
//! becomes a request to the engine, and so passes the same preview and guards as any run.

mod changes;
pub mod checkup;
mod diagnosis;
mod edits;
mod fields;
mod finish;
mod fix;
pub mod hooks;
pub mod revisions;
mod rules;
mod signs;
#[cfg(test)]
mod tests;

pub use changes::Changes;
pub use checkup::{Checkup, Depth, LoadedRelease, Reach};
pub use diagnosis::{Diagnosis, Entry};
pub use fix::Fix;
pub use rules::{RULES, Rule, diagnose};
