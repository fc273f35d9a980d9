//! `kubectl lifecycle`: installs, updates, restarts and removes applications on Kubernetes.
//!
//! The command line is the product's interface. This library exports only what its binary and its tests call.

mod cli;
mod cluster;
mod doctor;
mod engine;
mod explanation;
mod guard;
mod health;
mod lint;
mod manifest;
#[cfg(test)]
mod manual;
mod plan;
mod release;
mod report;
mod snapshot;
mod source;
mod stack;
mod ui;
mod workflow;

pub use cli::{Cli, main};
pub use lint::RULES as LINT_RULES;
pub use manifest::{Fields, Object};
pub use release::digest;
