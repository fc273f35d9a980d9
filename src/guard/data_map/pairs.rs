//! Which PVC of a new workload takes the place of which PVC of an old one.

use super::mounts::{Backing, Consumer};
use crate::manifest::{Kind, ObjectId};

/// The PVC in which `heir` will look for the files that `old` has in `pvc`. `None` if there is no such place. `siblings`
/// are all the PVCs that `old` has.
pub fn successor_of(pvc: &ObjectId, siblings: &[ObjectId], old: &Consumer, heir: &Consumer) -> Option<ObjectId> {
    let volume = old.volumes.iter().find(|volume| old.ordinal_of(volume, pvc).is_some())?;
    let place = old.ordinal_of(volume, pvc)?;
    match old.counterpart(heir, volume)? {
        Backing::Template(stem) => {
            let ordinal = Some(place + heir.ordinals().start).filter(|ordinal| *ordinal >= 0)?;
            Some(Kind::PersistentVolumeClaim.named(heir.workload.namespace()?, &format!("{stem}{ordinal}")))
        }
        // The volumes of several pods cannot become one.
        Backing::Pvc(id) => {
            siblings.iter().all(|other| other == pvc || old.ordinal_of(volume, other).is_none()).then(|| id.clone())
        }
        Backing::Settings | Backing::Other(_) => None,
    }
}

impl Consumer {
    /// How many pods come before the one that has the PVC through this volume. It may be one that is scaled away.
    pub fn ordinal_of(&self, volume: &Backing, pvc: &ObjectId) -> Option<i64> {
        match volume {
            Backing::Pvc(id) => (id == pvc).then_some(0),
            Backing::Template(stem) if self.workload.namespace() == pvc.namespace.as_deref() => {
                Some(i64::from(pvc.name.strip_prefix(stem)?.parse::<u32>().ok()?) - self.ordinals().start)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::guard::testing::*;
    use crate::manifest::Object;

    fn at(workload: Object, path: &str, sub_path: &str) -> Object {
        let mounts = json!([{"name": "data", "mountPath": path, "subPath": sub_path}]);
        workload.in_pod("containers", json!([{"name": "main", "volumeMounts": mounts}]))
    }

    #[test]
    fn pvcs_are_paired_by_where_their_files_are_found() {
        let set = |name| at(stateful_set(name, "Retain"), "/data", "");
        let single = |pvc| at(workload("Deployment", "db").mounting(pvc), "/data", "");
        let rows = [
            (set("db"), set("main"), &["data-db-2"][..], Some("data-main-2")),
            (set("db"), set("db").with("spec.ordinals.start", 5), &["data-db-1"], Some("data-db-6")),
            (single("a"), single("b"), &["a"], Some("b")),
            (single("a"), set("db"), &["a"], Some("data-db-0")),
            (set("db"), single("a"), &["data-db-0"], Some("a")),
            (set("db"), single("a"), &["data-db-0", "data-db-1"], None),
            (set("db"), at(set("main"), "/data", "inner"), &["data-db-0"], None),
            (set("db"), at(set("main"), "/elsewhere", ""), &["data-db-0"], None),
        ];
        for (index, (old, heir, pvcs, expected)) in rows.into_iter().enumerate() {
            let pvcs: Vec<_> = pvcs.iter().map(|name| pvc(name).id()).collect();
            let found = successor_of(&pvcs[0], &pvcs, &Consumer::of(old), &Consumer::of(heir));
            assert_eq!(found.as_ref().map(|id| id.name.as_str()), expected, "row {index}");
        }
    }
}
