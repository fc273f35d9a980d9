//! `kubectl lifecycle`: installs, updates, restarts and removes applications on Kubernetes.
//!
//! ```text
//! source ──► Bundle ──► Plan ──► lint ──► Preview ──► Approved ──► run ──► ReleaseVersion
//! ```
//!
//! The command line is the product's interface; this library is how its binary and tests are built.

pub mod cli;
mod cluster;
mod doctor;
mod engine;
mod explanation;
mod guard;
mod health;
pub mod lint;
pub mod manifest;
#[cfg(test)]
mod manual;
mod plan;
pub mod release;
mod report;
mod snapshot;
mod source;
mod stack;
mod ui;
mod workflow;
