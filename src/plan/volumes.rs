//! What a step can do to the contents of a release's volumes.

use super::bundle::is_object_name;
use super::{Effect, Step};

#[derive(Clone, Debug)]
pub enum VolumeEffect {
    Checkpoint(NewCheckpoint),
    DeleteCheckpoints(CheckpointChoice),
    /// Fills new volumes, proves them, and swaps them in. The preview works out which.
    Transfer,
    /// Starts the workloads that an earlier run left stopped, and removes what else it left.
    Start,
}

#[derive(Clone, Debug, Default)]
pub struct NewCheckpoint {
    pub name: Option<CheckpointName>,
    pub stays_stopped: bool,
}

#[derive(Clone, Debug)]
pub enum CheckpointChoice {
    Named(CheckpointName),
    AllButNewest(usize),
}

/// It is a label's value, and a part of the names of objects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckpointName(pub String);

/// Why the data goes to a new volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransferKind {
    Restore,
    Clone,
    Migrate,
}

impl std::str::FromStr for CheckpointName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if name.len() > 63 || name.contains('.') || !is_object_name(name) {
            return Err("use at most 63 lower-case letters, digits and `-`".into());
        }
        Ok(Self(name.to_owned()))
    }
}

impl TransferKind {
    pub const ALL: [Self; 3] = [Self::Restore, Self::Clone, Self::Migrate];

    /// Journals hold these names.
    pub fn action(self) -> &'static str {
        match self {
            Self::Restore => "restore-volumes",
            Self::Clone => "clone-volumes",
            Self::Migrate => "migrate-volumes",
        }
    }
}

impl Step {
    pub const CHECKPOINT: &str = "checkpoint";

    pub fn checkpoint(new: NewCheckpoint) -> Self {
        Self::of(Self::CHECKPOINT, Effect::Volumes(VolumeEffect::Checkpoint(new)), "")
    }

    pub fn transfer(kind: TransferKind) -> Self {
        Self::of(kind.action(), Effect::Volumes(VolumeEffect::Transfer), "")
    }

    pub fn start_workloads() -> Self {
        Self::of("start-workloads", Effect::Volumes(VolumeEffect::Start), "")
    }
}
