use std::collections::BTreeMap;

use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Change, Operation};
use crate::guard::permissions::Flag;
use crate::guard::scene::Scene;
use crate::guard::verdict::{Safeguard, Verdict};
use crate::manifest::Fields;
use crate::manifest::{Kind, Object, ObjectId};
use crate::report::Failure;
use crate::snapshot::{Answer, Read};

pub const GUARD: Guard = Guard {
    name: "released-volume",
    summary: "A PVC is not created empty while a protected PV still holds its data",
    doc: DOC,
    if_unknown: "The run goes on, since the PV loses nothing, and says what was not checked.",
    flags: &[REBIND, FRESH_VOLUME],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The guard also covers the PVCs that a StatefulSet would create. `--rebind` gives the PVC its earlier PV back.
`--fresh-volume` lets it start empty, and leaves that PV as it is.",
    why: "
A protected PV survives the deletion of its namespace, but Kubernetes does not bind it again. A reinstall
would start an empty database that looks healthy.",
    example: "
The namespace was deleted by mistake. The first command is refused, and the second gets the data back. Restore
the Secret with the old password first.

```text
$ kubectl lifecycle run init -f ./db -n data --create-namespace
$ kubectl lifecycle run init -f ./db -n data --create-namespace --rebind
```",
};

pub const REBIND: Flag = Flag {
    conflicts_with: Some(&FRESH_VOLUME),
    ..Flag::new("rebind", "Give a new PVC the protected PV that an earlier one of its name had")
};
pub const FRESH_VOLUME: Flag =
    Flag::new("fresh-volume", "Let a workload or a PVC start empty, and leave its earlier data where it is");

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let object = match &change.operation {
        Operation::Apply(apply) => apply.wanted.clone(),
        Operation::Rollout(rollout) if rollout.replicas.is_some() => rollout.after(),
        _ => return Vec::new(),
    };
    let exists =
        scene.projection.creates(&change.id) || change.live.as_ref().is_some_and(|live| !live.is_terminating());
    let mut unknown = Vec::new();
    let ordinals = match object.kind() {
        Kind::PersistentVolumeClaim if !exists => 0..0,
        Kind::StatefulSet if !object.items("spec.volumeClaimTemplates").is_empty() => {
            scene.snapshot.as_stateful_set(&object).or_note(&mut unknown).map_or(0..0, |set| set.ordinals())
        }
        _ => return Vec::new(),
    };
    let creates = |pvc: &ObjectId| {
        *pvc == change.id
            || pvc.namespace == change.id.namespace
                && object.pvc_ordinal(&pvc.name).is_some_and(|at| ordinals.contains(&at))
    };
    let released = released_pvs(scene, creates);
    unknown.extend(released.unknown);
    let is_there = |pvc: &ObjectId| {
        scene.projection.volumes.refilled.contains(pvc)
            || !scene.is_going(pvc)
                && matches!(scene.snapshot.pvc(pvc), Read::Known(Some(live)) if !live.is_terminating())
    };
    // Of several PVs under one name, the newest is the one that was last in use.
    let waiting: BTreeMap<_, _> = released.found.into_iter().filter(|(pvc, _)| !is_there(pvc)).collect();
    let waiting = waiting.into_iter().filter(|(_, pv)| !scene.is_going(&pv.id()));
    waiting.flat_map(|(pvc, pv)| on_waiting(pvc, pv, scene)).chain(Verdict::not_checked(unknown)).collect()
}

fn on_waiting(pvc: ObjectId, pv: Object, scene: &Scene<'_>) -> Vec<Verdict> {
    let (shown, name) = (scene.shown(&pvc), pv.name().to_owned());
    if scene.allows(&REBIND) || matches!(scene.snapshot.as_pv(&pv), Read::Known(pv) if pv.is_reserved()) {
        return vec![
            Verdict::remark(format!("{shown} gets its earlier PV {name} back")),
            Verdict::Amend(Safeguard::Rebind { pvc, pv }),
        ];
    }
    if scene.allows(&FRESH_VOLUME) {
        return vec![Verdict::remark(format!("{shown} gets a new, empty PV; its earlier data stays on {name}"))];
    }
    let failure =
        Failure::refused(format!("{shown} would start empty, while the protected PV {name} still holds its data"))
            .hint("--rebind gives the PVC that PV back")
            .hint("--fresh-volume starts empty, and leaves that PV as it is");
    vec![Verdict::Refuse(failure)]
}

/// The protected PVs of the `wanted` PVCs where those are gone or going, oldest first, each with its PVC's identity.
pub fn released_pvs(scene: &Scene<'_>, wanted: impl Fn(&ObjectId) -> bool) -> Answer<(ObjectId, Object)> {
    let mut answer = Answer::new();
    for (id, pv) in
        scene.snapshot.protected_pvs().or_note(&mut answer.unknown).into_iter().flatten().filter(|(id, _)| wanted(id))
    {
        let Some(view) = scene.snapshot.as_pv(&pv).or_note(&mut answer.unknown) else { continue };
        // The PV's own phase lags behind its PVC, and is all that there is to go by if that cannot be read.
        let is_bound = match scene.snapshot.pvc(&id).or_note(&mut answer.unknown) {
            None => view.is_bound(),
            Some(None) => false,
            Some(Some(pvc)) => {
                let is_on_it = scene
                    .snapshot
                    .as_pvc(&pvc)
                    .or_note(&mut answer.unknown)
                    .is_none_or(|pvc| pvc.pv() == Some(pv.id()));
                let mut is_mounted =
                    || answer.absorb(scene.snapshot.workloads_using(&id)).iter().any(|user| !user.is_terminating());
                is_on_it && (!pvc.is_terminating() || is_mounted())
            }
        };
        // One that was since given to another PVC is that one's now.
        if !is_bound && view.pvc().is_none_or(|holder| holder == id) {
            answer.found.push((id, pv));
        }
    }
    answer
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (data_pvc, pv) = (pvc("data-db-0"), released_pv("data-db-0"));
        let rows = [
            (live([]), create(&data_pvc), ""),
            (live([&pv]), create(&data_pvc), "refuse"),
            (live([&pv]), create(&stateful_set("db", "Retain")), "refuse"),
            (live([&pv]).flag("rebind"), create(&data_pvc), "amend: Rebind"),
            (live([&pv]).flag("fresh-volume"), create(&data_pvc), "tell"),
            (live([&pv]).denying("PersistentVolume"), create(&data_pvc), "not checked"),
        ];
        check_table(&super::GUARD, rows);
    }
}
