use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Change, Operation, VolumeChange};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::health;
use crate::manifest::stopped::can_be_stopped;
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::release::checkpoint::{Checkpoint, Method};
use crate::release::{Ownership, owner_of};
use crate::report::Failure;

pub const GUARD: Guard = Guard {
    name: "volume-access",
    summary: "A volume is captured, grown or swapped only if it is the release's, and copied only if it stands still",
    doc: DOC,
    if_unknown: "The run is refused.",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The guard refuses a PVC that another release or an operator owns, and one that is being deleted. For a copy or a
swap, every pod that mounts the PVC has to stop and stay stopped. So it refuses another release's workload, a
DaemonSet, a running Job or bare pod, and a workload that an operator or an autoscaler would start again.

A restore writes only the Secrets that the release owns.",
    why: "
A copy of files that are being written is not one that a database can open. An operator would undo a swap of its
PVC, or delete the result.",
    example: "
A debugging pod still mounts the PVC, so the first command is refused, and names it.

```text
$ kubectl lifecycle checkpoint create db -n data
$ kubectl delete pod debug -n data
```",
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let (Operation::Volume(volume), Some(live)) = (&change.operation, &change.live) else { return Vec::new() };
    let is_scratch = live.label(keys::SCRATCH).is_some() && scene.ownership(live) == Ownership::Ours;
    match volume {
        VolumeChange::Scratch | VolumeChange::HandOver { .. } if is_scratch => Vec::new(),
        VolumeChange::Scratch => Vec::from_iter(of_leftover(live, scene)),
        VolumeChange::Capture { stops: false } | VolumeChange::Grow => of_pvc(live, scene),
        VolumeChange::Capture { stops: true } | VolumeChange::HandOver { .. } => {
            [of_pvc(live, scene), of_users(&change.id, scene)].concat()
        }
        VolumeChange::Stop => of_workload(live, scene),
        VolumeChange::Start | VolumeChange::Keys if is_own(live, scene) => Vec::new(),
        VolumeChange::Start | VolumeChange::Keys => {
            let message = format!("{} is not this release's, so it is not changed", scene.shown(&change.id));
            vec![refuse(message, "have its owner make that change")]
        }
    }
}

fn refuse(message: String, hint: &str) -> Verdict {
    Verdict::Refuse(Failure::refused(message).hint(hint))
}

fn is_own(live: &Object, scene: &Scene<'_>) -> bool {
    scene.holds(live) && live.controller().is_none()
}

/// Beside scratch objects, only the parts of a checkpoint that was never finished may go without `--purge`.
fn of_leftover(live: &Object, scene: &Scene<'_>) -> Option<Verdict> {
    let checkpoints = scene.snapshot.checkpoints(&scene.facts.history.id).or_note(&mut Vec::new());
    let is_its = |one: &Checkpoint| {
        live.label(keys::CHECKPOINT) == Some(&one.name) && one.volumes.iter().all(|it| it.method != Method::Original)
    };
    let is_abandoned = checkpoints.is_some_and(|all| all.abandoned().any(is_its));
    let message = format!("{} is in the way, and is not left from an earlier run", scene.shown(&live.id()));
    (!is_abandoned || scene.ownership(live) != Ownership::Ours).then(|| refuse(message, "choose another name"))
}

fn of_pvc(pvc: &Object, scene: &Scene<'_>) -> Vec<Verdict> {
    let (shown, users) = (scene.shown(&pvc.id()), scene.snapshot.workloads_using(&pvc.id()));
    if pvc.is_terminating() {
        let hint = format!("`{}` shows how to keep its PV", scene.facts.history.id.command("doctor"));
        return vec![refuse(format!("{shown} is being deleted"), &hint)];
    }
    // A PVC from a template has no ownership label, and is whoever's its StatefulSet is.
    let set = users.found.iter().find(|user| user.pvc_ordinal(pvc.name()).is_some());
    let release = owner_of(pvc).or(set.and_then(owner_of)).filter(|owner| owner != scene.facts.release());
    let is_of_set = |owner: &&serde_json::Value| {
        set.is_some_and(|set| owner["uid"] == set.uid() || owner["kind"] == "Pod" && owner["apiVersion"] == "v1")
    };
    let operator = pvc.items("metadata.ownerReferences").iter().find(|owner| !is_of_set(owner));
    let (owner, hint) = match (release, operator.or(set.and_then(Object::controller))) {
        (Some(release), _) => {
            (format!("the release {} in {}", release.name, release.namespace), "do this from that release")
        }
        (None, Some(owner)) => {
            (format!("the {} {}", owner.text("kind"), owner.text("name")), "use that operator's own backup and restore")
        }
        (None, None) => {
            return Vec::from_iter(Verdict::refuse_unless_known(&users.unknown, || {
                format!("cannot tell whose {shown} is")
            }));
        }
    };
    vec![refuse(format!("{shown} belongs to {owner}"), hint)]
}

fn of_users(pvc: &ObjectId, scene: &Scene<'_>) -> Vec<Verdict> {
    let users = scene.snapshot.workloads_using(pvc).found;
    let stopped: Vec<_> = users.iter().filter(|user| can_be_stopped(user.kind())).collect();
    let stands_still = |user: &&Object| {
        can_be_stopped(user.kind())
            || user.is_terminating()
            || user.label(keys::SCRATCH).is_some() && scene.ownership(user) == Ownership::Ours
            || user.kind().runs_once() && !health::is_running(user)
            || stopped.iter().any(|workload| workload.has_pod(user))
    };
    let Some(user) = users.iter().find(|user| !stands_still(user)) else { return Vec::new() };
    let message = format!("{} mounts {}, and cannot be stopped and started again", user.id().short(), scene.shown(pvc));
    vec![refuse(message, "wait until it has ended, or delete it")]
}

fn of_workload(workload: &Object, scene: &Scene<'_>) -> Vec<Verdict> {
    let (shown, mut unknown) = (scene.shown(&workload.id()), Vec::new());
    if !is_own(workload, scene) {
        let message = format!("{shown} would have to stop, and is not this release's to stop");
        return vec![refuse(message, "have its owner remove it for the time being")];
    }
    // An ordinary autoscaler leaves a count of zero alone. One that an operator runs, as KEDA does, is not known to.
    let restarts_it = |scaler: &Object| {
        (scaler.text("spec.scaleTargetRef.kind"), scaler.text("spec.scaleTargetRef.name"))
            == (workload.kind_name(), workload.name())
            && (scaler.int("spec.minReplicas") == Some(0) || scaler.controller().is_some())
    };
    let scalers = scene.snapshot.list_kind(Kind::HorizontalPodAutoscaler, workload.namespace()).or_note(&mut unknown);
    match scalers.into_iter().flatten().find(restarts_it) {
        Some(scaler) => {
            let message = format!("{shown} cannot be kept stopped, since {} may start it again", scaler.id().short());
            vec![refuse(message, "remove that autoscaler for the time being")]
        }
        None => Vec::from_iter(Verdict::refuse_unless_known(&unknown, || {
            format!("cannot tell whether {shown} would stay stopped")
        })),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::guard::VolumeChange;
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (data, set, widget) = (pvc("data-db-0"), stateful_set("db", "Delete").ours(), object("Widget", "w"));
        let pod = workload("Pod", "db-0").mounting("data-db-0");
        let (own_pod, ended) = (pod.clone().owned_by(&set), pod.clone().with("status.phase", "Succeeded"));
        let (theirs, operated) = (set.clone().of_release("other"), data.clone().owned_by(&widget));
        let scaler = object("HorizontalPodAutoscaler", "h")
            .with("spec", json!({"minReplicas": 0, "scaleTargetRef": {"kind": "StatefulSet", "name": "db"}}));
        let on = |object, volume| change(object, true, Operation::Volume(volume));
        let (copy, snapshot) =
            (|pvc| on(pvc, VolumeChange::Capture { stops: true }), VolumeChange::Capture { stops: false });
        let (of_set, going) = (data.clone().owned_by(&set), data.clone().terminating());
        let (kept, foreign) = (pvc("kept").of_checkpoint("first"), secret("login", "password", "eA=="));
        let rows = [
            (live([&of_set, &set, &own_pod]), copy(&of_set), ""),
            (live([&data, &ended]), copy(&data), ""),
            (live([&data, &pod]), copy(&data), "refuse: pod/db-0 mounts"),
            (live([&data, &pod]), on(&data, snapshot), ""),
            (
                live([&data, &theirs]),
                copy(&data),
                "refuse: persistentvolumeclaim/data-db-0 belongs to the release other",
            ),
            (live([&operated]), copy(&operated), "refuse: persistentvolumeclaim/data-db-0 belongs to the Widget w"),
            (live([&going]), copy(&going), "refuse: persistentvolumeclaim/data-db-0 is being deleted"),
            (live([&data]).denying("Pod"), copy(&data), "refuse: cannot tell"),
            (live([&set]), on(&set, VolumeChange::Stop), ""),
            (live([&theirs]), on(&theirs, VolumeChange::Stop), "refuse: statefulset/db would have to stop"),
            (live([&set, &scaler]), on(&set, VolumeChange::Stop), "refuse: statefulset/db cannot be kept stopped"),
            (live([&kept]), on(&kept, VolumeChange::Scratch), "refuse: persistentvolumeclaim/kept is in the way"),
            (live([&foreign]), on(&foreign, VolumeChange::Keys), "refuse: secret/login is not this release's"),
        ];
        check_table(&super::GUARD, rows);
    }
}
