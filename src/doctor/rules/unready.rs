use std::time::Duration;

use super::Rule;
use crate::doctor::{Checkup, Diagnosis, LoadedRelease};
use crate::explanation::Doc;
use crate::health::{self, State};
use crate::manifest::{Fields, Object};
use crate::report::{Severity, age};

pub const RULE: Rule =
    Rule { id: "unready", summary: "An object of the release is not ready", doc: DOC, fixes: &["roll-back"], check };

const DOC: Doc = Doc {
    details: "
The finding gives the cause from the pods, PVCs and events, with the log of a crashed container. It is an
error once something is failing or blocked. It is a warning while a pod shows no problem and is under a minute
old, or while a custom resource reports only unfinished work.

The fix `roll-back` returns to the last successful revision.",
    why: "
A release can be recorded as deployed while its pods crash. The cause is usually several objects away, in a
pod's events or in the log of its previous container.",
    example: "
The pods crash since the last update. Read the cause, then roll back:

```text
$ kubectl lifecycle doctor shop -n shop
$ kubectl lifecycle doctor shop -n shop --fix unready
```",
};

/// A pod that shows no trouble is taken to be starting for this long.
const STARTING: Duration = Duration::from_secs(60);

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    checkup
        .settled()
        .flat_map(|loaded| loaded.lasting().filter_map(|object| diagnose(checkup, loaded, object)))
        .collect()
}

fn diagnose(checkup: &Checkup, loaded: &LoadedRelease, object: &Object) -> Option<Diagnosis> {
    let id = object.id();
    let live = checkup.snapshot.seen(&id).filter(|live| !live.is_terminating() && !live.skips_wait())?;
    let (health, around) = (checkup.health.get(&id)?, checkup.snapshot.around(live));
    let is_overdue = |pod: &Object| {
        live.has_pod(pod)
            && !pod.is_terminating()
            && pod.time("metadata.creationTimestamp").is_some_and(|made| age(made) > STARTING)
            && health::assess(pod, &around).state != State::Ready
    };
    let severity = match health.state {
        State::Ready | State::NoStatus => return None,
        State::Failing | State::Failed => Severity::Error,
        State::Blocked if live.kind().has_pods() && !live.flag("spec.suspend") => Severity::Error,
        // Its operator reports a fault.
        State::Blocked if health.rule != health::ReadinessRule::BuiltIn => Severity::Error,
        _ if live.kind().is_workload() && around.pods.iter().any(is_overdue) => Severity::Error,
        _ => Severity::Warning,
    };
    let message = checkup.explain_status(&id, &loaded.id().namespace).into_iter().next()?;
    let diagnosis = Diagnosis::new(severity, message).of(loaded).evidence(checkup.traces_of(&id)).about([id.clone()]);
    Some(match severity {
        Severity::Error => diagnosis
            .evidence(loaded.last_change_of(&id))
            .fixes(checkup.roll_back(loaded))
            .advice("Correct the cause, and update the release"),
        _ if live.flag("spec.suspend") => diagnosis.advice("It runs once `spec.suspend` is false"),
        _ => diagnosis.advice("It may only need more time"),
    })
}
