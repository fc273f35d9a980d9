//! The safety policy. Pure: changes and a snapshot in, verdicts out.
//!
//! Every [`Change`] passes all of [`GUARDS`] in [`judge`], whether it comes from a step, a hook's delete policy, a
//! rollback or a repair. What passes becomes a [`Cleared`], without which the cluster takes no write.

mod change;
mod data_map;
mod facts;
mod judge;
pub mod leftovers;
mod others;
mod permissions;
mod projection;
mod rules;
mod scene;
#[cfg(test)]
pub mod testing;
mod verdict;

pub use change::{Apply, Cause, Change, Delete, DeleteMode, Obstacle, Operation, RolloutChange, VolumeChange};
pub use data_map::{Consumer, DataMap, KeyRole, KeyValue, successions, successor_of};
pub use facts::{Motive, RunFacts};
pub use judge::{Cleared, Judgement, Ruling, judge, judge_member, judge_outcome, judge_start};
pub use others::{Fate, HoldingStack, LeftCopy, Others, Peer, Peers};
pub use permissions::{Flag, Permissions};
pub use projection::Projection;
pub use rules::{GUARDS, Guard, describe_data, flags, released_pvs};
pub use scene::Scene;
pub use verdict::{Notice, Safeguard};
