use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::Change;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::{Kind, Object};
use crate::report::Failure;

pub const GUARD: Guard = Guard {
    name: "terminating-pvc",
    summary: "Applying a PVC is refused if it was deleted and a pod still mounts it",
    doc: DOC,
    if_unknown: "The run is refused.",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
No flag lifts this guard. The `doctor` rule `volume-at-risk` shows how to keep the data.",
    why: "
An apply waits for a deleted object to disappear, and a mounted PVC never does. Restarting the pod would end
the wait, and could destroy the data.",
    example: "
The release's PVC is in `Terminating`, so the update is refused. Save its PV first.

```text
$ kubectl lifecycle run update -f ./db -n data
$ kubectl lifecycle doctor db -n data --fix volume-at-risk
```",
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let is_going = |live: &Object| live.kind() == Kind::PersistentVolumeClaim && live.is_terminating();
    if change.as_apply().is_none() || !change.live.as_ref().is_some_and(is_going) {
        return Vec::new();
    }
    let (users, shown) = (scene.snapshot.workloads_using(&change.id), scene.shown(&change.id));
    if !users.found.iter().any(|user| scene.outlasts(user)) {
        return Vec::from_iter(Verdict::refuse_unless_known(&users.unknown, || {
            format!("cannot tell whether the deleted {shown} is still mounted")
        }));
    }
    let failure = Failure::refused(format!("{shown} was deleted, and disappears as soon as the pods that use it stop"));
    vec![Verdict::Refuse(failure.hint(format!(
        "do not restart those pods; `{}` shows how to keep the PV",
        scene.facts.history.id.command("doctor")
    )))]
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (wanted, going, pod) = (pvc("a"), pvc("a").terminating(), workload("Pod", "p").mounting("a"));
        let rows = [
            (live([&wanted, &pod]), update(&wanted, &wanted, None), ""),
            (live([&going]), update(&going, &wanted, None), ""),
            (live([&going, &pod]), update(&going, &wanted, None), "refuse: persistentvolumeclaim/a was deleted"),
            (live([&going]).denying("Pod"), update(&going, &wanted, None), "refuse: cannot tell"),
        ];
        check_table(&super::GUARD, rows);
    }
}
