//! The safety rules, one a file. Each adds to a preview's refusals, removals or kept objects.

pub mod cascade;
pub mod chart_secret;
pub mod holdings;
pub mod lint;
pub mod namespace;
pub mod ownership;
pub mod password;
pub mod pinning;
pub mod released_volume;
pub mod removal;
pub mod rights;
pub mod shared;
pub mod state;
