use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Apply, Cause, Change, Operation};
use crate::guard::permissions::Flag;
use crate::guard::scene::Scene;
use crate::guard::verdict::{Notice, Verdict};
use crate::manifest::data::DataRisk;
use crate::manifest::{Kind, Object};
use crate::plan::ReleaseId;
use crate::release::Ownership;
use crate::release::owner_of;
use crate::report::Failure;
use crate::snapshot::Unknown;

pub const GUARD: Guard = Guard {
    name: "ownership",
    summary: "A release changes and deletes only the objects that it owns",
    doc: DOC,
    if_unknown: "An object that cannot be read is kept, and so is a PVC that may be from another release's \
           StatefulSet.",
    flags: &[TAKE_OWNERSHIP],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
Ownership is read from this plugin's ownership label, or from Helm's annotations. An object of another release
is never deleted. An existing object that the release did not create is not changed, pruned or uninstalled,
although a step may name it for deletion.",
    why: "
Two releases can render an object of the same name. Without this guard, one would overwrite the other's
object, and later delete it.",
    example: "
The ConfigMap `settings` was created with `kubectl apply`, so the first command is refused. The second makes
it part of the release.

```text
$ kubectl lifecycle run init -f ./shop -n shop
$ kubectl lifecycle run init -f ./shop -n shop --take-ownership
```",
};

pub const TAKE_OWNERSHIP: Flag = Flag::new("take-ownership", "Make existing objects part of this release");

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    if let Some(unread) = change.as_delete().and_then(|delete| delete.unread.clone()) {
        return vec![Verdict::KeepUnchecked(vec![unread])];
    }
    let Some(live) = &change.live else { return Vec::new() };
    match &change.operation {
        Operation::Delete(delete) => deletion(live, &delete.cause, scene),
        // A hook that is data stays as it is, whoever made it.
        Operation::Apply(Apply { is_hook: true, .. })
            if scene.is_leftover_hook(live) || DataRisk::of(live).is_some() && !scene.purges_data() =>
        {
            Vec::new()
        }
        Operation::Apply(_) if !live.is_terminating() => Vec::from_iter(taking(live, scene)),
        Operation::Rollout(rollout) if rollout.is_from_file && matches!(scene.ownership(live), Ownership::Other(_)) => {
            Vec::from_iter(taking(live, scene))
        }
        _ => Vec::new(),
    }
}

fn deletion(live: &Object, cause: &Cause, scene: &Scene<'_>) -> Vec<Verdict> {
    let mut unknown = Vec::new();
    let ownership = match cause {
        Cause::Found | Cause::Picked => return Vec::new(),
        // It is deleted whoever's it is, so only --purge is in question.
        Cause::Along { .. } if live.is_terminating() => return Vec::new(),
        // Deleting it would hide whose it was from the apply that follows.
        Cause::Recreated if !scene.allows(&TAKE_OWNERSHIP) && !scene.holds(live) => {
            return Vec::from_iter(taking(live, scene));
        }
        Cause::BeforeHook | Cause::AfterHook | Cause::LeftoverHook => scene.ownership_of_hook(live),
        _ => scene.ownership(live),
    };
    let verdict = match ownership {
        Ownership::Other(owner) => Some(belongs_to(&owner)),
        Ownership::Ours => None,
        Ownership::Unstamped if *cause == Cause::Recorded => {
            Some(Verdict::Keep("it lacks this release's ownership label".into()))
        }
        Ownership::Unstamped => match owner_of_set(live, scene, &mut unknown) {
            Some(owner) => Some(belongs_to(&owner)),
            None if *cause == Cause::Named || *cause == Cause::BeforeHook => {
                Some(Verdict::Allow(Notice::Detail("not created by this release".into())))
            }
            None => None,
        },
    };
    // Without --purge the PVC stays in any case.
    verdict.into_iter().chain(Verdict::keep_unless_known(unknown).filter(|_| scene.purges_data())).collect()
}

fn belongs_to(owner: &ReleaseId) -> Verdict {
    Verdict::Keep(format!("it belongs to the release {} in {}", owner.name, owner.namespace))
}

/// A PVC from a StatefulSet's template has no ownership label, and is the other release's if the set is.
fn owner_of_set(pvc: &Object, scene: &Scene<'_>, unknown: &mut Vec<Unknown>) -> Option<ReleaseId> {
    if pvc.kind() != Kind::PersistentVolumeClaim {
        return None;
    }
    let users = scene.snapshot.workloads_using(&pvc.id());
    unknown.extend(users.unknown.into_iter().filter(|read| read.is_about(Kind::StatefulSet)));
    let sets = users.found.iter().filter(|user| user.pvc_ordinal(pvc.name()).is_some());
    sets.filter_map(owner_of).find(|owner| owner != scene.facts.release())
}

fn taking(live: &Object, scene: &Scene<'_>) -> Option<Verdict> {
    let whose = match scene.ownership(live) {
        _ if scene.holds(live) => return None,
        Ownership::Other(owner) => format!("belongs to the release {} in {}", owner.name, owner.namespace),
        _ => "belongs to no release".to_owned(),
    };
    let shown = scene.shown(&live.id());
    if scene.allows(&TAKE_OWNERSHIP) {
        return Some(Verdict::remark(format!("taking over {shown}, which {whose}")));
    }
    let failure = Failure::refused(format!("{shown} exists and {whose}"));
    Some(Verdict::Refuse(failure.hint(format!("--take-ownership makes it part of {}", scene.facts.release().name))))
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let plain = object("ConfigMap", "a");
        let (ours, theirs) = (plain.clone().ours(), plain.clone().of_release("other"));
        let (data_pvc, their_set) = (pvc("data-db-0"), stateful_set("db", "Retain").of_release("other"));
        let rows = [
            (live([&ours]), delete(&ours, Cause::Recorded), ""),
            (live([&theirs]), delete(&theirs, Cause::Named), "keep: it belongs to the release other"),
            (live([&plain]), delete(&plain, Cause::Recorded), "keep: it lacks"),
            (live([&plain]), delete(&plain, Cause::Named), "tell: not created by this release"),
            (live([&plain]), delete(&plain, Cause::Recreated), "refuse: configmap/a exists"),
            (live([&theirs]), update(&theirs, &ours, None), "refuse: configmap/a exists"),
            (live([&theirs]).flag("take-ownership"), update(&theirs, &ours, None), "tell: taking over"),
            (live([&data_pvc, &their_set]).flag("purge"), delete(&data_pvc, Cause::Named), "keep: it belongs"),
            (
                live([&data_pvc]).flag("purge").denying("StatefulSet"),
                delete(&data_pvc, Cause::Named),
                "keep: not checked",
            ),
        ];
        check_table(&super::GUARD, rows);
    }
}
