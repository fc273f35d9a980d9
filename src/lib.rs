//! `kubectl lifecycle`: installs, updates, restarts and removes applications on Kubernetes.
//!
//! ```text
//! source ──► Bundle ──► Plan ──► lint ──► Preview ──► Approved ──► run ──► ReleaseVersion
//! ```
//!
//! The command line is the product's interface; this library is how its binary and tests are built.

pub mod cli;
pub mod cluster;
pub mod doctor;
pub mod engine;
pub mod health;
pub mod lint;
pub mod manifest;
pub mod plan;
pub mod release;
pub mod report;
pub mod source;
pub mod ui;
