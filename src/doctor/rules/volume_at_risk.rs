use super::{Rule, since};
use crate::doctor::{Checkup, Diagnosis, Fix};
use crate::explanation::Doc;
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object};
use crate::report::{Severity, abridge};

pub const RULE: Rule = Rule {
    id: "volume-at-risk",
    summary: "A PVC was deleted while a pod still uses it",
    doc: DOC,
    fixes: &["retain"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is an error if the PV's reclaim policy would destroy the data, or cannot be read. It is a warning
if the policy is `Retain`.

The fix `retain` sets the PV's reclaim policy to `Retain`. It needs RBAC permission to patch PVs.",
    why: "
A deleted PVC stays in `Terminating` until the last pod that uses it stops, and the deletion cannot be undone.
The application looks healthy, but its next restart destroys the data. Do not restart the pod before you have
run the fix.",
    example: "
Someone deleted the PVC of `db-0`. First save its PV:

```text
$ kubectl lifecycle doctor db -n data --fix volume-at-risk
```

At a quiet time, stop the pod. Scale a StatefulSet to zero, or it creates a new, empty PVC. Then bind the PV
again, and scale back up:

```text
$ kubectl scale statefulset/db -n data --replicas 0
$ kubectl lifecycle doctor db -n data --fix released-volume
$ kubectl scale statefulset/db -n data --replicas 1
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let deleted = checkup.snapshot.seen_of_kind(Kind::PersistentVolumeClaim).filter(|pvc| pvc.is_terminating());
    deleted.filter_map(|pvc| diagnose(checkup, pvc)).collect()
}

fn diagnose(checkup: &Checkup, pvc: &Object) -> Option<Diagnosis> {
    let (id, loaded, name) = (pvc.id(), checkup.release_of(pvc), pvc.filled("spec.volumeName")?);
    let pods = checkup.snapshot.around(pvc).pods.iter();
    // An ephemeral PVC is its pod's, and meant to go with it.
    let users: Vec<_> =
        pods.filter(|pod| mounts(pod, &id) && !pvc.is_owned_by(pod.uid())).map(|pod| pod.id().short()).collect();
    if users.is_empty() || loaded.is_none() && !checkup.reach.covers(pvc.namespace()?) {
        return None;
    }
    let pv = checkup.snapshot.seen(&Kind::PersistentVolume.global(name));
    let policy = pv.and_then(|pv| pv.filled("spec.persistentVolumeReclaimPolicy"));
    let (severity, fate) = match policy {
        Some("Retain") => (Severity::Warning, "its PV will outlive it"),
        Some(_) => (Severity::Error, "its data will be destroyed when that stops"),
        None => (Severity::Error, "its data may be destroyed when that stops"),
    };
    let users = abridge(&users, 3);
    let diagnosis = Diagnosis::new(severity, format!("{} was deleted while {users} uses it: {fate}", id.short()))
        .of(loaded)
        .about([id.clone(), Kind::PersistentVolume.global(name)])
        .evidence([
            format!("it has been terminating{}, which cannot be undone", since(pvc.time("metadata.deletionTimestamp"))),
            format!(
                "the reclaim policy of its PV {name} is {}",
                policy.unwrap_or("unknown: you lack permission to read PVs")
            ),
        ]);
    Some(match (policy, pv) {
        (Some("Retain"), _) => diagnosis.advice(
            "At a quiet time stop the pod and keep it stopped. Then `--fix released-volume` binds the PV to a new PVC",
        ),
        (_, Some(pv)) => diagnosis
            .fixes([Fix::Retain { pvc: id, pv: pv.clone() }])
            .advice("Until then, do not restart the pod"),
        (_, None) => diagnosis
            .advice("Do not restart the pod. Have someone with RBAC permission to change PVs run this with `--fix volume-at-risk`"),
    })
}
