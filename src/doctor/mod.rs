//! Findings about live releases, their remedies, and leftover hooks.
//!
//! A [`Survey`] reads the cluster, each kind once. The rules are pure functions of it. A [`Remedy`]
//! becomes a request to the engine, and so passes the same preview and guards as any run.

mod diagnosis;
mod finish;
pub mod hooks;
mod remedy;
mod rules;
mod survey;
#[cfg(test)]
mod tests;

pub use diagnosis::{Diagnosis, Entry};
pub use remedy::Remedy;
pub use rules::{RULES, Rule, diagnose};
pub use survey::{Case, Reach, Survey};
