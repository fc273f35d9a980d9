//! What the tests of the real binary share.
//!
//! ```ignore
//! let app = Cluster::new(); // or Sandbox::new(), which has no cluster
//! app.plan("init: [{action: apply, file: web}], delete: [{action: delete, file: web}]");
//! app.write("web.yaml", manifests::deployment("web"));
//! app.lifecycle("run init").succeeds().says("deployment/web");
//! app.lifecycle("run delete").exits(3);
//! assert_eq!(app.get("deployment/web").int("spec.replicas"), Some(1));
//! ```

#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod background;
pub mod charts;
mod cluster;
mod invocation;
pub mod manifests;
mod outcome;
mod poll;
mod sandbox;
pub mod saving;
mod terminal;
mod turns;

pub use background::Background;
pub use cluster::Cluster;
pub use invocation::Invocation;
pub use kubectl_lifecycle::{Fields, Object};
pub use outcome::Outcome;
pub use poll::{eventually, once_it_says};
pub use sandbox::Sandbox;
pub use terminal::Terminal;

/// The range that `variable` gives as `FIRST..END`, or else the usual one.
pub fn seeds(variable: &str, usual: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let Ok(text) = std::env::var(variable) else { return usual };
    let (first, end) = text.split_once("..").unwrap_or_else(|| panic!("{variable} is a range such as 0..20"));
    first.parse().unwrap()..end.parse().unwrap()
}
