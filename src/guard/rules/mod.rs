//! The guards, one to a file: its check, what a failed read means for it, the flags that lift it, and its
//! explanation.

mod cascade;
mod checkpoint;
mod ciphertext;
mod crd_update;
mod data;
mod detach;
mod dropped_field;
mod empty_update;
mod expose;
mod field_conflict;
mod finalizer;
mod history;
mod immutable;
mod in_use;
mod lint;
mod lock_out;
mod moved_release;
mod namespace;
mod needed;
mod new_password;
mod node_port;
mod operator;
mod other_stack;
mod ownership;
mod password;
mod pinning;
mod protection;
mod released_volume;
mod renamed_chart;
mod resource_policy;
mod rotation;
mod service_account;
mod serving;
mod shared_hook;
mod skipped_file;
mod state;
mod terminating_pvc;
mod unfinished_swap;
mod volume_access;

pub use data::describe as describe_data;
pub use released_volume::released_pvs;

use super::change::Change;
use super::others::Others;
use super::permissions::{Flag, Permissions};
use super::scene::Scene;
use super::verdict::Verdict;
use crate::explanation::Doc;

/// An object that several would keep is kept for the reason of the first. The flags and the manual follow this list.
pub const GUARDS: &[Guard] = &[
    history::GUARD,
    ownership::GUARD,
    resource_policy::GUARD,
    checkpoint::GUARD,
    data::GUARD,
    protection::GUARD,
    password::GUARD,
    namespace::GUARD,
    cascade::GUARD,
    shared_hook::GUARD,
    operator::GUARD,
    in_use::GUARD,
    service_account::GUARD,
    field_conflict::GUARD,
    immutable::GUARD,
    crd_update::GUARD,
    node_port::GUARD,
    terminating_pvc::GUARD,
    volume_access::GUARD,
    released_volume::GUARD,
    new_password::GUARD,
    detach::GUARD,
    lock_out::GUARD,
    dropped_field::GUARD,
    expose::GUARD,
    rotation::GUARD,
    pinning::GUARD,
    unfinished_swap::GUARD,
    state::GUARD,
    renamed_chart::GUARD,
    ciphertext::GUARD,
    other_stack::GUARD,
    moved_release::GUARD,
    needed::GUARD,
    finalizer::GUARD,
    serving::GUARD,
    empty_update::GUARD,
    skipped_file::GUARD,
    lint::GUARD,
];

/// The flags that the engine and the workflows read too.
pub mod flags {
    pub use super::data::{KEEP_DATA, PURGE};
    pub use super::detach::MIGRATE_VOLUMES;
    pub use super::field_conflict::FORCE_CONFLICTS;
    pub use super::immutable::REPLACE_IMMUTABLE;
    pub use super::lint::SKIP_LINT;
    pub use super::namespace::CREATE_NAMESPACE;
    pub use super::needed::IGNORE_NEEDS;
    pub use super::new_password::NEW_CREDENTIALS;
    pub use super::ownership::TAKE_OWNERSHIP;
    pub use super::protection::UNPROTECT;
    pub use super::released_volume::REBIND;
}

#[derive(Clone, Copy)]
pub struct Guard {
    pub name: &'static str,
    /// What it ensures, in one line.
    pub summary: &'static str,
    pub doc: Doc,
    /// What it does when something that it needs cannot be read.
    pub if_unknown: &'static str,
    pub flags: &'static [Flag],
    pub(super) check: Check,
}

#[derive(Clone, Copy)]
pub(super) enum Check {
    Change(fn(&Change, &Scene<'_>) -> Vec<Verdict>),
    /// Made once, before any change is worked out.
    Start(fn(&Scene<'_>) -> Vec<Verdict>),
    /// Made once all the changes are known. To keep is to leave the whole release as it is.
    Outcome(fn(&Scene<'_>) -> Vec<Verdict>),
    /// Made for each release that a stack deploys, even one that is unchanged or cannot be rendered yet.
    Member(fn(&Others, &Permissions) -> Vec<Verdict>),
}

#[cfg(test)]
impl Guard {
    pub fn judges_changes(&self) -> bool {
        matches!(self.check, Check::Change(_))
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_manual_lists_the_guards() {
        let row = |guard: &Guard| {
            let flags = guard.flags.iter().map(|flag| format!("`--{}`", flag.name)).join(", ");
            let name = format!("[`{0}`](guards.md#{0})", guard.name);
            vec![name, format!("{}.", guard.summary), guard.if_unknown.to_owned(), flags]
        };
        crate::manual::check_table(
            "reference/README.md",
            &["Guard", "Rule", "If a read fails", "Flags"],
            GUARDS.iter().map(row),
        );
    }
}
