//! Carries out work that a preview has settled. It decides nothing, and writes only what the guards have cleared.

mod absent;
mod apply;
mod credentials;
mod delete;
mod exec;
mod hooks;
mod program;
mod protect;
mod repair;
mod rollout;
mod rotate;
mod stuck_pods;
mod volumes;

pub use absent::run as require_absent;
pub use apply::{put, run as apply};
pub use credentials::run as fill_credentials;
pub use delete::{own_namespace as delete_own_namespace, run as delete};
pub use exec::run as exec;
pub use hooks::run as run_hooks;
pub use program::run as run_program;
pub use protect::run as protect;
pub use repair::run as repair;
pub use rollout::run as roll_out;
pub use rotate::run as rotate;
