use super::Rule;
use crate::doctor::{Checkup, Diagnosis, LoadedRelease};
use crate::explanation::Doc;
use crate::manifest::needs::mounts;
use crate::manifest::quantity;
use crate::manifest::{Fields, Kind, Object};
use crate::release::{StatusCode, is_hook};
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "volume-mismatch",
    summary: "A PVC differs from its template in size or class, or no workload mounts it any more",
    doc: DOC,
    fixes: &[],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is a warning. It passes over the PVCs of checkpoints, and those of replicas that were scaled away.
A PVC counts as mounted if a pod, a workload, a CronJob or a hook has it, or if a custom resource of the
release names it.",
    why: "
A StatefulSet uses its template only for new PVCs, so the size in the chart may not be the size on disk. A PVC
that nothing mounts may hold the data that the application should be running on.",
    example: "
The StatefulSet was created again with `100Gi`, and `data-db-0` still has `10Gi`. Enlarge the PVC itself:

```text
$ kubectl lifecycle doctor db -n data
$ kubectl edit pvc data-db-0 -n data
```",
};

const SIZE: &str = "spec.resources.requests.storage";
const CLASS: &str = "spec.storageClassName";

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    for workload in checkup.active_workloads().filter(|workload| workload.live.kind() == Kind::StatefulSet) {
        let set = &workload.live;
        for pvc in checkup.snapshot.around(set).pvcs.iter().filter(|pvc| is_in_use(set, pvc)) {
            let Some(difference) = difference(set, pvc) else { continue };
            let message = format!("the PVC {} of {} has {difference}", pvc.name(), checkup.shown(workload, &set.id()));
            let diagnosis = checkup.finding(workload, Severity::Warning, message).about([pvc.id()]);
            found.push(
                diagnosis.advice("A template applies only to new PVCs. Change the PVC, or the template, to match"),
            );
        }
    }
    let pvcs = checkup.snapshot.seen_of_kind(Kind::PersistentVolumeClaim);
    for pvc in pvcs.filter(|pvc| is_unmounted(checkup, pvc)) {
        let Some(loaded) = checkup.settled().find(|loaded| has_left(loaded, pvc)) else { continue };
        let diagnosis =
            Diagnosis::new(Severity::Warning, format!("no workload mounts the PVC {} any more", pvc.name()));
        found.push(
            (diagnosis.of(loaded).about([pvc.id()]))
                .evidence([format!("it has {} on the PV {}", pvc.text(SIZE), pvc.text("spec.volumeName"))])
                .advice("If the application should have its data, mount it again. If not, back it up and delete it"),
        );
    }
    found
}

fn is_in_use(set: &Object, pvc: &Object) -> bool {
    let first = set.int("spec.ordinals.start").unwrap_or(0);
    let ordinals = first..first.saturating_add(set.int("spec.replicas").unwrap_or(1));
    set.pvc_ordinal(pvc.name()).is_some_and(|ordinal| ordinals.contains(&ordinal)) && !pvc.is_terminating()
}

fn difference(set: &Object, pvc: &Object) -> Option<String> {
    let stem = pvc.name().rsplit_once('-')?.0.strip_suffix(set.name())?.strip_suffix('-')?;
    let template = set.items("spec.volumeClaimTemplates").iter().find(|one| one.text("metadata.name") == stem)?;
    if quantity(template.at(SIZE)) != quantity(pvc.at(SIZE)) {
        return Some(format!("{}, and its template {}", pvc.text(SIZE), template.text(SIZE)));
    }
    let class = template.filled(CLASS).filter(|class| *class != pvc.text(CLASS))?;
    Some(format!("the class {}, and its template {class}", pvc.filled(CLASS).unwrap_or("none")))
}

fn is_unmounted(checkup: &Checkup, pvc: &Object) -> bool {
    let id = pvc.id();
    let kinds = [Kind::Pod, Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::CronJob, Kind::Job];
    let near = |kind: Kind| {
        let first = kind.named(pvc.namespace().unwrap_or_default(), "");
        checkup
            .snapshot
            .seen_onward(first)
            .take_while(move |one| one.kind() == kind && one.namespace() == pvc.namespace())
    };
    pvc.text("status.phase") == "Bound"
        && !pvc.is_terminating()
        && !is_hook(pvc)
        && pvc.controller().is_none()
        && kinds.iter().all(|kind| !checkup.snapshot.is_blind(*kind, pvc.namespace()))
        && !kinds.into_iter().flat_map(near).any(|user| mounts(user, &id))
}

/// Whether the PVC is the release's, and nothing that it records would use it. A release of nothing but storage is for
/// others to mount.
fn has_left(loaded: &LoadedRelease, pvc: &Object) -> bool {
    let id = pvc.id();
    let all = || loaded.objects.iter().chain(loaded.hooks.iter().map(|hook| &hook.object));
    let may_use =
        |user: &Object| mounts(user, &id) || user.is_custom() && user.at("spec").to_string().contains(pvc.name());
    let is_recorded =
        || loaded.objects.iter().any(|one| one.id() == id) && all().any(|one| one.pod_template().is_some());
    loaded.code() != StatusCode::Uninstalling && (loaded.has_kept(pvc) || is_recorded()) && !all().any(may_use)
}
