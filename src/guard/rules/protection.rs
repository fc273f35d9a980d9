use super::data::PURGE;
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Change, Operation};
use crate::guard::permissions::Flag;
use crate::guard::scene::Scene;
use crate::guard::verdict::{Safeguard, Verdict};
use crate::manifest::keys;
use crate::manifest::{Kind, Object, ObjectId};
use crate::report::Failure;
use crate::snapshot::Unknown;

pub const GUARD: Guard = Guard {
    name: "protection",
    summary: "A protected PVC or PV is deleted only with both `--purge` and `--unprotect`",
    doc: DOC,
    if_unknown: "The PVC's own label decides. A protected PV is set to `Retain`, so it stays.",
    flags: &[UNPROTECT, PROTECT_CLAIM_ONLY],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The step `protect-volume` marks a PVC and its PV as protected. The guard also covers a Namespace that holds
such a PVC. Without `--unprotect` the whole purge is refused. With it, the PV gets its original reclaim policy
back before the PVC is deleted.",
    why: "
A `--purge` that is routine in a test environment can be run against production by mistake. Protection makes
that take a second, deliberate flag.",
    example: "
The first command is refused, and changes nothing. The second destroys the data.

```text
$ kubectl lifecycle run delete --release db -n data --purge --yes
$ kubectl lifecycle run delete --release db -n data --purge --unprotect --yes
```",
};

pub const UNPROTECT: Flag =
    Flag { requires: Some(&PURGE), ..Flag::new("unprotect", "With --purge, destroy protected PVs too") };
pub const PROTECT_CLAIM_ONLY: Flag =
    Flag::new("protect-claim-only", "Let protect-volume mark only the PVC, for users who may not change PVs");

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let delete = match &change.operation {
        Operation::Protect if !scene.allows(&PROTECT_CLAIM_ONLY) => return vec![Verdict::Amend(Safeguard::RetainPv)],
        Operation::Delete(delete) if scene.purges_data() && delete.object.kind().is_data() => delete,
        _ => return Vec::new(),
    };
    let mut unknown = Vec::new();
    if scene.allows(&UNPROTECT) {
        let restoration = Verdict::Amend(Safeguard::RestoreReclaimPolicy(pvs_of(&delete.object, scene, &mut unknown)));
        return [restoration].into_iter().chain(Verdict::not_checked(unknown)).collect();
    }
    let pvc = Some(&delete.object).filter(|object| object.kind() == Kind::PersistentVolumeClaim);
    let pv = pvc.and_then(|pvc| {
        scene.snapshot.get(&scene.snapshot.as_pvc(pvc).or_note(&mut unknown)?.pv()?).or_note(&mut unknown)?
    });
    if !is_protected(&delete.object) && !pv.as_ref().is_some_and(is_protected) {
        return Vec::from_iter(Verdict::not_checked(unknown));
    }
    let failure = Failure::refused(format!("{} is protected; nothing was changed", scene.shown(&change.id)));
    vec![Verdict::Refuse(failure.hint("add --unprotect to destroy it, or --keep-data to keep it"))]
}

/// The PV itself, that of a PVC, or those of the PVCs in a Namespace.
fn pvs_of(data: &Object, scene: &Scene<'_>, unknown: &mut Vec<Unknown>) -> Vec<ObjectId> {
    let pvcs = match data.kind() {
        Kind::PersistentVolume => return vec![data.id()],
        Kind::Namespace => scene.snapshot.list_kind(Kind::PersistentVolumeClaim, Some(data.name())).or_note(unknown),
        _ => Some(vec![data.clone()]),
    };
    pvcs.iter().flatten().filter_map(|pvc| scene.snapshot.as_pvc(pvc).or_note(unknown)?.pv()).collect()
}

pub fn is_protected(object: &Object) -> bool {
    object.label(keys::PROTECTED).is_some()
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (plain, marked, pv) = (pvc("a"), pvc("a").protected(), released_pv("a"));
        let rows = [
            (live([&plain]).flag("purge"), delete(&plain, Cause::Purged), ""),
            (live([&marked]).flag("purge"), delete(&marked, Cause::Purged), "refuse"),
            (live([&plain, &pv]).flag("purge"), delete(&plain, Cause::Purged), "refuse"),
            (
                live([&plain, &pv]).flag("purge").denying("PersistentVolume"),
                delete(&plain, Cause::Purged),
                "not checked",
            ),
            (
                live([&marked]).flag("purge").flag("unprotect"),
                delete(&marked, Cause::Purged),
                "amend: RestoreReclaimPolicy",
            ),
            (live([&plain]), change(&plain, true, Operation::Protect), "amend: RetainPv"),
            (live([&plain]).flag("protect-claim-only"), change(&plain, true, Operation::Protect), ""),
        ];
        check_table(&super::GUARD, rows);
    }
}
