//! A short entry for each of a release's latest runs. They are stored beside the journal, in its Secret.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Journal, Outcome};

/// The oldest entries go beyond this many.
pub const MAX_RUNS: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunEntry {
    pub phase: String,
    /// The user and the machine, as the lock names them.
    pub holder: String,
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
    pub outcome: Outcome,
    pub revision: Option<u32>,
    /// False for a run that only acted on that revision.
    pub adds_revision: bool,
}

impl RunEntry {
    pub fn of(journal: &Journal, adds_revision: bool) -> Self {
        let Journal { phase, holder, started, finished, outcome, revision, .. } = journal.clone();
        Self { phase, holder, started, finished, outcome, revision, adds_revision }
    }
}
