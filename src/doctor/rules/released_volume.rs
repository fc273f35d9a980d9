use super::Rule;
use crate::doctor::{Checkup, Diagnosis, Fix};
use crate::explanation::Doc;
use crate::manifest::{Fields, Kind, Object};
use crate::release::owner_of;
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "released-volume",
    summary: "A retained PV still holds the data of a deleted PVC",
    doc: DOC,
    fixes: &["rebind"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is a warning. If several PVs had the same PVC, it points to the newest.

The fix `rebind` reserves the PV for the PVC's name. It also creates the PVC if the release's manifest has it.
If a new PVC of that name is already bound to another PV, stop its pods and delete it first.",
    why: "
Kubernetes does not bind a `Released` PV again. A new PVC of the same name gets an empty PV, so the
application starts without its data.",
    example: "
The PVC `data-db-0` is gone, and its PV is `Released`:

```text
$ kubectl lifecycle doctor db -n data --fix released-volume
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let is_released = |pv: &&Object| {
        pv.text("status.phase") == "Released"
            && pv.text("spec.persistentVolumeReclaimPolicy") == "Retain"
            && pv.filled("spec.claimRef.uid").is_some()
            && !pv.is_terminating()
    };
    let released: Vec<_> = checkup.snapshot.seen_of_kind(Kind::PersistentVolume).filter(is_released).collect();
    released.iter().filter_map(|pv| diagnose(checkup, pv, &released)).collect()
}

fn diagnose(checkup: &Checkup, pv: &Object, released: &[&Object]) -> Option<Diagnosis> {
    let pvc_of = |pv: &Object| {
        Kind::PersistentVolumeClaim.named(pv.text("spec.claimRef.namespace"), pv.text("spec.claimRef.name"))
    };
    let (pvc, namespace) = (pvc_of(pv), pv.filled("spec.claimRef.namespace")?);
    let loaded = checkup.release_of(&Object::stub(&pvc)).or_else(|| checkup.loaded(&owner_of(pv)?));
    if loaded.is_none() && !checkup.reach.covers(namespace) {
        return None;
    }
    let message = format!("the PV {} still holds the data of the deleted PVC {}", pv.name(), pvc.name);
    let diagnosis = Diagnosis::new(Severity::Warning, message)
        .of(loaded)
        .within(Some(namespace))
        .about([pv.id(), pvc.clone()])
        .evidence([format!("it is Released, has {} and is set to Retain", pv.text("spec.capacity.storage"))]);
    let made = |pv: &Object| (pv.time("metadata.creationTimestamp"), pv.id());
    if let Some(newer) = released.iter().find(|other| pvc_of(other) == pvc && made(other) > made(pv)) {
        return Some(
            diagnosis.advice(format!("The PVC was last on the PV {}, so that is the one to rebind", newer.name())),
        );
    }
    let live = checkup.snapshot.seen(&pvc);
    if let Some(other) = live.and_then(|live| live.filled("spec.volumeName")).filter(|other| *other != pv.name()) {
        return Some(diagnosis.advice(format!(
            "A new PVC of that name is on the PV {other}. To go back to the old data, stop its pods, delete it, and run this again"
        )));
    }
    let recorded =
        loaded.filter(|loaded| loaded.is_installed() && live.is_none()).into_iter().flat_map(|loaded| &loaded.objects);
    let manifest = recorded.into_iter().find(|object| object.id() == pvc).cloned();
    Some(diagnosis.fixes([Fix::Rebind { pvc, pv: pv.clone(), manifest }]))
}
