//! What the user permits, and how long to wait.

use std::time::Duration;

use crate::manifest::ObjectId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DryRun {
    /// Compare the manifests with the live objects here
    Client,
    /// Have the server validate each change and say what it would give
    Server,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub yes: bool,
    pub purge: bool,
    pub keep_data: bool,
    pub unprotect: bool,
    pub take_ownership: bool,
    pub force_conflicts: bool,
    pub replace_immutable: bool,
    pub create_namespace: bool,
    pub rebind: bool,
    pub fresh_volume: bool,
    pub new_credentials: bool,
    pub protect_claim_only: bool,
    pub skip_lint: bool,
    pub resume: bool,
    pub step: bool,
    /// The preview will be shown as a diff, and not run.
    pub dry_run: Option<DryRun>,
    /// Beats the plan's own.
    pub timeout: Option<Duration>,
    /// `None` leaves even a crash loop to the timeout.
    pub fail_after: Option<Duration>,
    /// Zero keeps all.
    pub history_max: usize,
    /// Objects that pruning leaves alone: those that a failed run took over, when that run is undone.
    pub spared: Vec<ObjectId>,
}

impl Options {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

    /// A retry carries on where the failed run stopped.
    #[must_use]
    pub fn retried(self, is_retry: bool) -> Self {
        Self { resume: self.resume || is_retry, ..self }
    }

    /// Whether data may go.
    pub(super) fn purges_data(&self) -> bool {
        self.purge && !self.keep_data
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            yes: false,
            purge: false,
            keep_data: false,
            unprotect: false,
            take_ownership: false,
            force_conflicts: false,
            replace_immutable: false,
            create_namespace: false,
            rebind: false,
            fresh_volume: false,
            new_credentials: false,
            protect_claim_only: false,
            skip_lint: false,
            resume: false,
            step: false,
            dry_run: None,
            timeout: None,
            fail_after: Some(Duration::from_secs(60)),
            history_max: 10,
            spared: Vec::new(),
        }
    }
}
