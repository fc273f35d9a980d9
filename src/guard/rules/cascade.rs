use super::data::KEEP_DATA;
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Cause, Change, DeleteMode};
use crate::guard::scene::Scene;
use crate::guard::verdict::{Notice, Safeguard, Verdict};
use crate::health;
use crate::manifest::Object;
use crate::manifest::needs;
use crate::snapshot::{Answer, Link};

pub const GUARD: Guard = Guard {
    name: "cascade",
    summary: "Data that Kubernetes would delete along with a change must pass every guard too",
    doc: DOC,
    if_unknown: "A workload, a custom resource, a Namespace or a CRD is kept, and any other object is deleted without \
           its dependents. A rollout that may lose a PVC is refused.",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The preview follows owner references at any depth, the contents of a Namespace, the instances of a CRD, and a
StatefulSet's `persistentVolumeClaimRetentionPolicy`. It also finds a terminating PVC whose last pod would be
deleted or replaced. An apply counts as the deletion of its own object if it sets a Released PV to `Delete`, or
gives the object only owners that do not exist.

When an uninstall or a prune deletes a StatefulSet without `--purge`, the StatefulSet is first set to retain
its PVCs.",
    why: "
Deleting an object that looks harmless can destroy data through garbage collection. The PVC appears in no
manifest, so a plain diff does not show it.",
    example: "
With this policy, Kubernetes deletes the PVCs together with the StatefulSet. `run delete` changes the policy
to `Retain` first, unless you pass `--purge`.

```yaml
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
```",
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Answer { found, unknown, not_checked } = scene.taken_along(change);
    let mut verdicts = Vec::from_iter(Verdict::not_checked(not_checked));
    let Some(delete) = change.as_delete() else {
        let doubt = || format!("cannot tell whether changing {} would delete data", scene.shown(&change.id));
        verdicts.extend(Verdict::refuse_unless_known(&unknown, doubt));
        return verdicts;
    };
    let is_asked_for = scene.purges_data() || delete.cause.insists() && !scene.allows(&KEEP_DATA);
    let must_stay =
        delete.cause == Cause::Replaced || found.iter().any(|one| one.link == Link::Retention && one.object.is_kept());
    // Even with no PVC yet, since one may be there by the time that it is deleted.
    if delete.mode == DeleteMode::WithDependents
        && delete.object.deletes_pvcs("whenDeleted")
        && (must_stay || !is_asked_for)
    {
        verdicts.push(Verdict::Amend(Safeguard::RetainPvcs));
    }
    if !unknown.is_empty() && delete.mode == DeleteMode::WithDependents && can_be_orphaned(&delete.object, scene) {
        verdicts.extend([Verdict::Amend(Safeguard::OrphanDependents), Verdict::Allow(Notice::NotChecked(unknown))]);
    } else {
        verdicts.extend(Verdict::keep_unless_known(unknown));
    }
    verdicts
}

/// Whether deleting it alone leaves nothing running, and is sure to take nothing along.
fn can_be_orphaned(object: &Object, scene: &Scene<'_>) -> bool {
    let has_ended =
        object.kind().runs_once() && !health::is_running(object) && needs::mounted_pvcs(object).next().is_none();
    !object.is_custom()
        && (object.pod_template().is_none() || has_ended)
        && scene.snapshot.held_by(object).unknown.is_empty()
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (set, data_pvc) = (stateful_set("db", "Delete"), pvc("data-db-0"));
        let (map, widget) = (object("ConfigMap", "a"), object("Widget", "a"));
        let rows = [
            (live([&map]), delete(&map, Cause::Recorded), ""),
            (live([&set, &data_pvc]), delete(&set, Cause::Recorded), "amend: RetainPvcs"),
            (live([&set, &data_pvc]).flag("purge"), delete(&set, Cause::Recorded), ""),
            (live([&set, &data_pvc]).flag("purge"), delete(&set, Cause::Replaced), "amend: RetainPvcs"),
            (live([&map]).denying("PersistentVolumeClaim"), delete(&map, Cause::Recorded), "amend: OrphanDependents"),
            (live([&widget]).denying("PersistentVolumeClaim"), delete(&widget, Cause::Recorded), "keep: not checked"),
            (live([&set]).denying("PersistentVolumeClaim"), roll_out(&set, Some(0)), "refuse: cannot tell"),
        ];
        check_table(&super::GUARD, rows);
    }
}
