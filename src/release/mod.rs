//! What a run leaves in the cluster for the next one: versions, a journal, and while it runs, a lock.

mod carried;
pub mod checkpoint;
mod crds;
mod given_words;
mod history;
mod journal;
mod lock;
mod masked;
mod membership;
mod moved;

mod owner;
mod password;
pub mod resources;
mod runs;
mod serving;
mod stack_run;
mod store;
mod summary;
mod version;

pub use carried::Carried;
pub use crds::{shipped_crds, ships_crd};
pub use given_words::GivenWords;
pub use history::{History, Record};
pub use journal::{Journal, JournalWriter, Outcome, StepRecord, StepState};
pub use lock::{Holder, Lock};
pub use membership::{Membership, StackRecord};
pub use owner::{Ownership, is_bookkeeping, is_hook, owner_of};
pub use owner::{is_record_of, set_ownership_label};
pub use password::Password;
pub use runs::RunEntry;
pub use serving::is_serving;
pub use stack_run::{Deed, RunMark, RunNumber};
pub use store::{StoreKind, helm_version};
pub use summary::RevisionRow;
pub use version::{
    HookPhase, HookRun, RecordedSource, ReleaseSpec, ReleaseVersion, RunOptions, StatusCode, StoredHook, VersionStatus,
};

/// The field manager of our own writes. Those that a later apply must not undo add a suffix.
pub const MANAGER: &str = "kubectl-lifecycle";

/// The first `length` hex digits of a SHA-256.
pub fn digest(bytes: &[u8], length: usize) -> String {
    use sha2::Digest;
    let mut hex = base16ct::lower::encode_string(&sha2::Sha256::digest(bytes));
    hex.truncate(length);
    hex
}
