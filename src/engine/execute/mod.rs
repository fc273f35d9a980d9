//! Carries out work that a preview has settled. It decides nothing, and writes only what the guards have cleared.

pub mod absent;
pub mod apply;
pub mod checkpoints;
pub mod credentials;
pub mod delete;
pub mod exec;
pub mod hooks;
pub mod program;
pub mod protect;
pub mod repair;
pub mod rollout;
pub mod rotate;
mod stuck_pods;
mod volumes;
