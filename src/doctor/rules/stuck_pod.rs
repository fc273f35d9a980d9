use super::Rule;
use crate::doctor::{Checkup, Diagnosis, Fix};
use crate::explanation::Doc;
use crate::health::{self};
use crate::manifest::{Fields, Kind, Object};
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "stuck-pod",
    summary: "A StatefulSet does not replace a pod that is broken on an outdated revision",
    doc: DOC,
    fixes: &["delete-pod"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is an error. The fix `delete-pod` deletes that pod after a confirmation, and the StatefulSet
recreates it from the current template. The fix is refused if one of the pod's PVCs is being deleted.",
    why: "
A StatefulSet waits for a pod to be ready before it replaces it. A pod with a bad image is never ready, so it
stays broken even after you correct the image or roll back.",
    example: "
`helm rollback` succeeded, but `db-0` is still in `ImagePullBackOff`:

```text
$ kubectl lifecycle doctor db -n data --fix stuck-pod
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let stuck = |set| health::stuck_pods(set, checkup.snapshot.around(set).pods);
    let pods = checkup
        .snapshot
        .seen_of_kind(Kind::StatefulSet)
        .flat_map(|set| stuck(set).into_iter().map(move |pod| (set, pod)));
    pods.filter_map(|(set, pod)| diagnose(checkup, set, pod)).collect()
}

fn diagnose(checkup: &Checkup, set: &Object, pod: &Object) -> Option<Diagnosis> {
    let (health, loaded) = (health::assess(pod, &checkup.snapshot.around(pod)), checkup.release_of(set));
    if health::is_merely_starting(pod, health.state) || loaded.is_none() && !checkup.reach.covers(set.namespace()?) {
        return None;
    }
    let message = format!(
        "{} will never replace {}, which is broken on an outdated revision",
        set.id().short(),
        pod.id().short()
    );
    let revisions = format!(
        "the pod is on {}, and the StatefulSet on {}",
        pod.label("controller-revision-hash").unwrap_or_default(),
        set.text("status.updateRevision")
    );
    Some(
        Diagnosis::new(Severity::Error, message)
            .of(loaded)
            .about([pod.id(), set.id()])
            .evidence([revisions].into_iter().chain(health.cause).chain(checkup.traces_of(&set.id())))
            .fixes([Fix::DeletePod(pod.clone())]),
    )
}
