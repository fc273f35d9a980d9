//! A release's checkpoints, and whether the objects that hold their data are still there.

use super::{ClusterSnapshot, Read};
use crate::cluster::ListScope;
use crate::manifest::{Fields, Kind, Object, Selector, keys};
use crate::plan::ReleaseId;
use crate::release::Ownership;
use crate::release::checkpoint::{Checkpoint, Checkpoints, Method, SNAPSHOT_GROUP, SNAPSHOT_KIND};

/// Ordered from the best.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wholeness {
    Whole,
    /// The moment is captured, and the driver is still storing it.
    Pending(String),
    Unknown(String),
    Broken(String),
}

impl ClusterSnapshot {
    pub fn checkpoints(&self, release: &ReleaseId) -> Read<Checkpoints> {
        match Checkpoints::scope(&self.catalog, &release.namespace) {
            Ok(scope) => self.list(&scope).map(|heads| Checkpoints::among(&heads, release)),
            Err(error) => self.unserved(&Kind::Secret.named(&release.namespace, ""), &error, Checkpoints::default()),
        }
    }

    /// The VolumeSnapshots that the release has made in a namespace.
    pub fn volume_snapshots(&self, release: &ReleaseId, namespace: &str) -> Read<Vec<Object>> {
        let Ok(resource) = self.catalog.preferred(SNAPSHOT_GROUP, SNAPSHOT_KIND) else {
            return self.list_named(SNAPSHOT_GROUP, SNAPSHOT_KIND, Some(namespace));
        };
        let scope = ListScope::new(resource, Some(namespace)).labelled(Selector::equal(keys::RELEASE, &release.name));
        let is_own = |snapshot: &Object| Ownership::of(snapshot, release) == Ownership::Ours;
        self.list(&scope).map(|all| all.into_iter().filter(is_own).collect())
    }

    pub fn wholeness(&self, checkpoint: &Checkpoint) -> Wholeness {
        if !checkpoint.is_taken {
            return Wholeness::Broken("its run did not finish taking it".into());
        }
        let mut worst = Wholeness::Whole;
        for volume in &checkpoint.volumes {
            let (id, is_snapshot) = (volume.holder_id(), volume.method == Method::Snapshot);
            let shown = id.short();
            let is_its =
                |live: &Object| live.label(keys::CHECKPOINT) == Some(&checkpoint.name) && !live.is_terminating();
            let state = match if is_snapshot { self.get(&id) } else { self.pvc(&id) } {
                Read::Unknown(unknown) => Wholeness::Unknown(unknown.to_string()),
                Read::Known(live) => match live.filter(is_its) {
                    None => Wholeness::Broken(format!("{shown} has been deleted")),
                    Some(live) if live.flag("status.readyToUse") || live.text("status.phase") == "Bound" => continue,
                    Some(_) if !is_snapshot => Wholeness::Broken(format!("{shown} has lost its PV")),
                    Some(live) => match live.filled("status.error.message") {
                        Some(error) => Wholeness::Broken(format!("{shown} reports: {error}")),
                        None => Wholeness::Pending(format!("{shown} is not ready to use yet")),
                    },
                },
            };
            worst = worst.max(state);
        }
        worst
    }
}
