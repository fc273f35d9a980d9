use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::Change;
use crate::guard::data_map::{DataMap, Threat};
use crate::guard::scene::Scene;
use crate::guard::verdict::{Notice, Verdict};
use crate::manifest::data::DataRisk;

pub const GUARD: Guard = Guard {
    name: "expose",
    summary: "A change after which Kubernetes would delete data along with something else is listed, and asked about",
    doc: DOC,
    if_unknown: "A StatefulSet is taken to have PVCs.",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The guard covers a bound PV whose reclaim policy becomes `Delete`, data that gains an owner, and a StatefulSet with
PVCs whose retention policy becomes `Delete`. Answer `y`, or pass `--yes`.

If the cluster would delete the data at once, as with a Released PV or an owner that does not exist, the change is a
deletion and needs `--purge`.",
    why: "
Nothing is lost by this run. But a later `kubectl delete` that used to be safe no longer is.",
    example: "
This PV had the policy `Retain`, so the update asks first.

```yaml
apiVersion: v1
kind: PersistentVolume
metadata: {name: archive}
spec:
  persistentVolumeReclaimPolicy: Delete
```",
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let (Some(apply), Some(live)) = (change.as_apply(), &change.live) else { return Vec::new() };
    let (shown, mut verdicts) = (scene.shown(&change.id), Vec::new());
    // A retention policy is only for the PVCs that come from a template.
    let has_pvcs = || {
        let pvcs = scene.snapshot.pvcs_of(live).or_note(&mut Vec::new());
        pvcs.is_none_or(|pvcs| pvcs.iter().any(|pvc| live.pvc_ordinal(pvc.name()).is_some()))
    };
    for threat in DataMap::added_threats(DataMap::around(scene), live, &apply.wanted).found {
        let consequence = match threat {
            Threat::FollowsPvc => format!("lets Kubernetes delete {shown} and its data along with its PVC"),
            Threat::FollowsOwner(owner) if DataRisk::of(live).is_some() => {
                format!("lets Kubernetes delete {shown} along with {}", scene.shown(&owner))
            }
            Threat::Retention(when) if has_pvcs() => {
                format!("lets Kubernetes delete the PVCs of {shown}, by its {when} policy")
            }
            _ => continue,
        };
        verdicts.push(Verdict::Allow(Notice::Consequence(consequence)));
    }
    verdicts
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let pv = |policy: &str| {
            released_pv("a").with("status.phase", "Bound").with("spec.persistentVolumeReclaimPolicy", policy)
        };
        let (retaining, deleting) = (stateful_set("db", "Retain"), stateful_set("db", "Delete"));
        let (data_pvc, owner, plain) = (pvc("data-db-0"), object("ConfigMap", "a"), object("ConfigMap", "b"));
        let owned = |live| update(live, &live.clone().owned_by(&owner), None);
        let rows = [
            (live([]), update(&pv("Retain"), &pv("Delete"), None), "ask: lets Kubernetes delete persistentvolume/a"),
            (live([]), update(&pv("Delete"), &pv("Delete"), None), ""),
            (live([]), update(&pv("Delete"), &pv("Retain"), None), ""),
            (live([&owner]), owned(&data_pvc), "ask: lets Kubernetes delete persistentvolumeclaim/data-db-0"),
            (live([&owner]), owned(&plain), ""),
            (live([&data_pvc]), update(&retaining, &deleting, None), "ask: lets Kubernetes delete the PVCs"),
            (live([]), update(&retaining, &deleting, None), ""),
            (live([]).denying("PersistentVolumeClaim"), update(&retaining, &deleting, None), "ask"),
        ];
        check_table(&super::GUARD, rows);
    }
}
