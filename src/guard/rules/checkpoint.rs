use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Cause, Change};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::{Fields, Kind, Object, keys};
use crate::release::checkpoint::Method;
use crate::snapshot::Read;

pub const GUARD: Guard = Guard {
    name: "checkpoint",
    summary: "A checkpoint loses no volume, unless it is the checkpoint that is being deleted",
    doc: DOC,
    if_unknown: "A PVC that a purge would delete is kept.",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The VolumeSnapshots and PVCs of a checkpoint go only with `checkpoint delete`, or with the release's own purge. Any
PVC is kept while a checkpoint that stays has a snapshot of its volume.",
    why: "
A step that deletes PVCs by kind or by label would take the checkpoints too. On some drivers a snapshot lives inside
its volume, and dies with it.",
    example: "
A restore has turned the old volume into the checkpoint `before-3`, and `before-2` is a snapshot of that volume. So
the first command is refused, and the second deletes both.

```text
$ kubectl lifecycle checkpoint delete db before-3 -n data --purge
$ kubectl lifecycle checkpoint delete db --keep 0 -n data --purge
```",
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Some(delete) = change.as_delete().filter(|delete| !delete.cause.is_contained()) else { return Vec::new() };
    match delete.object.label(keys::CHECKPOINT) {
        Some(name) if delete.cause != Cause::Purged => {
            vec![Verdict::Keep(format!("data: it is part of the checkpoint {name}"))]
        }
        _ if delete.object.kind() == Kind::PersistentVolumeClaim && scene.purges_data() => {
            Vec::from_iter(snapshotted(&delete.object, scene))
        }
        _ => Vec::new(),
    }
}

fn snapshotted(pvc: &Object, scene: &Scene<'_>) -> Option<Verdict> {
    let pv = pvc.filled("spec.volumeName")?;
    let checkpoints = match scene.snapshot.checkpoints(&scene.facts.history.id) {
        Read::Known(checkpoints) => checkpoints,
        Read::Unknown(unknown) => return Some(Verdict::KeepUnchecked(vec![unknown])),
    };
    for checkpoint in &checkpoints.all {
        let snapshots = checkpoint.volumes.iter().filter(|it| it.method == Method::Snapshot && it.pv == pv);
        for id in snapshots.map(|volume| volume.holder_id()) {
            if !scene.is_going(&id) && !matches!(scene.snapshot.get(&id), Read::Known(None)) {
                return Some(Verdict::Keep(format!("the checkpoint {} has a snapshot of its volume", checkpoint.name)));
            }
        }
    }
    let is_other = |name: &&String| pvc.label(keys::CHECKPOINT) != Some(name) && !scene.facts.purges_release();
    let damaged = checkpoints.damaged.iter().map(|(name, _)| name).find(is_other)?;
    Some(Verdict::Keep(format!("the checkpoint {damaged} cannot be read, and may have a snapshot of its volume")))
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (data, other, kept) = (pvc("data"), pvc("other"), pvc("kept").of_checkpoint("old"));
        let [head, snapshot] = checkpoint_by_snapshot("first", &data);
        let purge = |objects: &[&_]| live(objects.iter().copied()).flag("purge");
        let rows = [
            (purge(&[&kept]), delete(&kept, Cause::Named), "keep: data: it is part of the checkpoint old"),
            (purge(&[&kept]), delete(&kept, Cause::Purged), ""),
            (purge(&[&data, &head, &snapshot]), delete(&data, Cause::Purged), "keep: the checkpoint first has"),
            (purge(&[&data, &head]), delete(&data, Cause::Purged), ""),
            (purge(&[&other, &head, &snapshot]), delete(&other, Cause::Purged), ""),
            (purge(&[&data]).denying("Secret"), delete(&data, Cause::Purged), "keep: not checked"),
        ];
        check_table(&super::GUARD, rows);
    }
}
