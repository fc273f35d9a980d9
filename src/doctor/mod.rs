//! Findings about live releases, their remedies, and leftover hooks.
//!
//! A [`Checkup`] reads the cluster, each kind once. The rules are pure functions of it. A [`Remedy`]
//! becomes a request to the engine, and so passes the same preview and guards as any run.

mod changes;
pub mod checkup;
mod diagnosis;
mod edits;
mod fields;
mod finish;
pub mod hooks;
mod remedy;
pub mod revisions;
mod rules;
mod secrets;
#[cfg(test)]
mod tests;

pub use changes::Changes;
pub use checkup::{Checkup, LoadedRelease, Reach};
pub use diagnosis::{Diagnosis, Entry};
pub use remedy::Remedy;
pub use rules::{RULES, Rule, diagnose};
