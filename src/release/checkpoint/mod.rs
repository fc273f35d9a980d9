//! Checkpoints, and the record of a swap of volumes. The serialized form of these types is the stored format.

mod choice;
mod store;
#[cfg(test)]
mod tests;
mod transfer;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
pub use transfer::{Handover, KeyWrite, PvKeeping, Transfer};

use super::{ReleaseVersion, StoreKind, digest};
use crate::manifest::pvc::Shape;
use crate::manifest::{Fields, Kind, Object, ObjectId, Size};
use crate::plan::ReleaseId;
use crate::report::Failure;

pub const SNAPSHOT_GROUP: &str = "snapshot.storage.k8s.io";
pub const SNAPSHOT_KIND: &str = "VolumeSnapshot";

/// A revision together with the contents of the release's PVCs, and the Secrets that open them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub name: String,
    pub release: ReleaseId,
    pub revision: u32,
    pub created: Timestamp,
    /// The run that took it, and its step.
    pub taker: String,
    /// The UID of the record that was the latest. Revision numbers start again after an uninstall.
    pub latest: Option<String>,
    /// The revision that its run was adding, if any.
    pub precedes: Option<u32>,
    pub volumes: Vec<SavedVolume>,
    /// The release's PVCs that it does not hold, since a migration keeps only the volumes that it replaces.
    pub left_out: Vec<String>,
    /// False until every volume is captured.
    pub is_taken: bool,
    /// How its [`Contents`] are stored.
    pub packing: Packing,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Packing {
    parts: usize,
    digest: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedVolume {
    /// As it could be created again.
    pub pvc: Object,
    /// The PV that was behind it.
    pub pv: String,
    pub method: Method,
    /// The name of the VolumeSnapshot or PVC that holds the data, beside `pvc`.
    pub holder: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Snapshot,
    Copy,
    /// The volume itself, which a swap has replaced.
    Original,
}

/// The part of a checkpoint that is large or secret.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    store: StoreKind,
    /// The revision as its store holds it, so that the checkpoint outlives the history. The head is last.
    record: Vec<Object>,
    pub secrets: Vec<SavedSecret>,
    pub variables: Vec<SavedVariable>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedSecret {
    pub secret: Object,
    /// For a Secret that is not the release's own: the keys that may open the data. Only those are saved.
    pub foreign_keys: Option<Vec<String>>,
}

/// A variable that opens the data, by which a clone finds the keys that are to have the same values.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedVariable {
    /// As `kind/name`.
    pub workload: String,
    pub name: String,
    pub value: SavedValue,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SavedValue {
    Text(String),
    Key { secret: String, key: String },
}

/// A checkpoint with its contents read and verified.
pub struct OpenCheckpoint {
    pub checkpoint: Checkpoint,
    pub contents: Contents,
    pub version: ReleaseVersion,
}

/// All that the cluster holds of one release's checkpoints.
#[derive(Clone, Debug, Default)]
pub struct Checkpoints {
    /// Oldest first.
    pub all: Vec<Checkpoint>,
    /// The names of those whose records do not open, each with the reason.
    pub damaged: Vec<(String, Failure)>,
    /// The swap that is under way, or was cut short.
    pub transfer: Option<Result<Transfer, Failure>>,
}

impl Checkpoint {
    pub fn size(&self) -> Size {
        self.volumes.iter().map(|volume| Shape::of(&volume.pvc).size).sum()
    }

    /// The command that returns the release to it.
    pub fn restore_command(release: &ReleaseId, name: &str) -> String {
        format!("kubectl lifecycle checkpoint restore {} {name} -n {}", release.name, release.namespace)
    }
}

impl SavedVolume {
    pub fn new(checkpoint: &str, live: &Object, method: Method) -> Self {
        let holder = name_beside(&format!("checkpoint-{checkpoint}"), live.name());
        Self { pvc: crate::manifest::pvc::unbound(live), pv: live.text("spec.volumeName").to_owned(), method, holder }
    }

    pub fn holder_id(&self) -> ObjectId {
        let namespace = self.pvc.namespace().unwrap_or_default();
        match self.method {
            Method::Snapshot => ObjectId::new(SNAPSHOT_GROUP, SNAPSHOT_KIND, Some(namespace), &self.holder),
            Method::Copy | Method::Original => Kind::PersistentVolumeClaim.named(namespace, &self.holder),
        }
    }
}

impl SavedSecret {
    pub fn of(live: &Object, foreign_keys: Option<Vec<String>>) -> Self {
        let mut secret = live.essence();
        secret.remove(&["metadata", "ownerReferences"]);
        if let Some(data) = secret.edit().get_mut("data").and_then(serde_json::Value::as_object_mut) {
            data.retain(|key, _| foreign_keys.as_ref().is_none_or(|keys| keys.contains(key)));
        }
        Self { secret, foreign_keys }
    }
}

/// A name for an object that goes with a PVC. The PVC's name comes last, so that no StatefulSet takes it for its own.
pub fn name_beside(prefix: &str, pvc: &str) -> String {
    const LONGEST: usize = 200;
    let name = format!("{prefix}-{pvc}");
    if name.len() <= LONGEST { name } else { format!("{prefix}-{}", digest(pvc.as_bytes(), 16)) }
}

impl std::fmt::Display for Method {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// It holds passwords.
impl std::fmt::Debug for OpenCheckpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("OpenCheckpoint").field(&self.checkpoint.name).finish()
    }
}
