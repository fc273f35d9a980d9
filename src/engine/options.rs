//! What the user permits, and how long to wait.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use crate::guard::{Flag, Permissions};
use crate::manifest::ObjectId;
use crate::manifest::managers::FieldPath;
use crate::plan::Arguments;
pub use crate::plan::CrdMode;
use crate::release::checkpoint::OpenCheckpoint;
use crate::source::helm_variables;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DryRun {
    /// Compare the manifests with the live objects here
    Client,
    /// Have the server validate each change and say what it would give
    Server,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub crds: CrdMode,
    pub yes: bool,
    pub permissions: Permissions,
    pub arguments: Arguments,
    /// Whether a plan deletes the objects that no step names, whatever its own `prune` says.
    pub prune: bool,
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
    /// The objects that the run must leave, each with the reason.
    pub spared: HashMap<ObjectId, String>,
    /// The fields that people added to each object, and that applying it is to remove.
    pub unwanted_fields: HashMap<ObjectId, Vec<FieldPath>>,
    /// The preview is compared with a saved one, so it keeps each object's content as a dry run does.
    pub is_compared: bool,
    /// The diff is shown before the question, for a user who has no files to compare.
    pub shows_diff: bool,
    /// What the history says of a revision that is deployed, in place of our words.
    pub description: Option<String>,
    /// For the record. They join its earlier labels, and the value `null` removes one.
    pub labels: BTreeMap<String, String>,
    pub hides_notes: bool,
    /// The run returns to how things were before one that has just failed.
    pub undoes: bool,
    pub volumes: VolumeOptions,
}

#[derive(Clone, Debug, Default)]
pub struct VolumeOptions {
    /// Whether to take a checkpoint before the first change.
    pub checkpoint: bool,
    pub copy_image: Option<String>,
    pub origin: Option<Origin>,
}

/// The checkpoint whose data and passwords the release is to have.
#[derive(Clone, Debug)]
pub enum Origin {
    Restore(Arc<OpenCheckpoint>),
    /// It is another release's.
    Clone(Arc<OpenCheckpoint>),
}

impl VolumeOptions {
    pub const DEFAULT_IMAGE: &str = "docker.io/library/busybox:1.37";
}

impl Options {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

    #[must_use]
    pub fn allowing(self, flag: &Flag, is_given: bool) -> Self {
        Self { permissions: self.permissions.with(flag, is_given), ..self }
    }

    pub fn allows(&self, flag: &Flag) -> bool {
        self.permissions.has(flag)
    }

    /// Whether the preview is turned into a diff.
    pub fn needs_diff(&self) -> bool {
        self.dry_run.is_some() || self.shows_diff
    }

    /// Whether data may go.
    pub(super) fn purges_data(&self) -> bool {
        self.permissions.purges_data()
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            crds: CrdMode::default(),
            yes: false,
            permissions: Permissions::default(),
            arguments: Arguments::default(),
            prune: false,
            resume: false,
            step: false,
            dry_run: None,
            timeout: None,
            fail_after: Some(Duration::from_secs(60)),
            history_max: helm_variables::max_history().unwrap_or(Some(0)).unwrap_or(10),
            spared: HashMap::new(),
            unwanted_fields: HashMap::new(),
            is_compared: false,
            shows_diff: false,
            description: None,
            labels: BTreeMap::new(),
            hides_notes: false,
            undoes: false,
            volumes: VolumeOptions::default(),
        }
    }
}
