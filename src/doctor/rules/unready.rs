use std::time::Duration;

use super::Rule;
use crate::doctor::{Checkup, Diagnosis, LoadedRelease};
use crate::explanation::Doc;
use crate::health::{self, State};
use crate::manifest::waits::is_long_running;
use crate::manifest::{Fields, Object};
use crate::report::{Severity, age};

pub const RULE: Rule = Rule {
    id: "unready",
    summary: "An object of a release, or any workload, is not ready",
    doc: DOC,
    fixes: &["roll-back"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding gives the cause from the pods, PVCs and events. For a crash it adds the termination message, the
end of the log, and the error above a stack trace. If the workload names a Service that has no ready pod, it
goes on to the workload behind that, in whichever release or namespace.

It is an error once something is failing or blocked. It is a warning while a pod shows no problem and is under
a minute old, or while a custom resource reports only unfinished work. A Job that no record has is a warning if
it failed within `--since`.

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
    let mut found = Vec::new();
    for loaded in checkup.settled() {
        for live in checkup.live_of(loaded) {
            let workload = checkup.workloads.get(&live.id());
            let diagnosis = diagnose(checkup, live, Some(loaded)).map(|diagnosis| diagnosis.of(loaded));
            found.extend(diagnosis.map(|diagnosis| match workload {
                Some(workload) => checkup.with_root_cause(workload, diagnosis),
                None => diagnosis,
            }));
        }
    }
    for workload in checkup.examined_workloads().filter(|workload| !workload.is_recorded) {
        let Some(mut diagnosis) = diagnose(checkup, &workload.live, None) else { continue };
        // Nothing waits for such a Job, so it may take its time, and its failure is no outage.
        if !is_long_running(&workload.live) {
            if checkup.state_of(&workload.live) < Some(State::Failing) {
                continue;
            }
            diagnosis.severity = Severity::Warning;
        }
        let diagnosis = Diagnosis { release: workload.release.clone(), ..diagnosis.of(checkup.loaded_of(workload)) };
        found.push(checkup.with_root_cause(workload, diagnosis));
    }
    found
}

/// `recorder` is the release that has the object in its record.
fn diagnose(checkup: &Checkup, live: &Object, recorder: Option<&LoadedRelease>) -> Option<Diagnosis> {
    let id = Some(live.id()).filter(|_| !live.is_terminating() && !live.skips_wait())?;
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
        _ if live.kind().has_pods() && is_long_running(live) && around.pods.iter().any(is_overdue) => Severity::Error,
        _ => Severity::Warning,
    };
    let home = recorder.map(|loaded| loaded.id().namespace.as_str()).or(live.namespace()).unwrap_or_default();
    let message = checkup.explain_status(&id, home).into_iter().next()?;
    let diagnosis = Diagnosis::new(severity, message).evidence(checkup.traces_of(&id)).about([id.clone()]);
    Some(match (severity, recorder) {
        (Severity::Error, None) => diagnosis.advice("Correct the cause where it is defined"),
        (Severity::Error, Some(loaded)) => diagnosis
            .evidence(loaded.last_change_of(&id))
            .fixes(checkup.roll_back(loaded))
            .advice("Correct the cause, and update the release"),
        _ if live.flag("spec.suspend") => diagnosis.advice("It runs once `spec.suspend` is false"),
        _ => diagnosis.advice("It may only need more time"),
    })
}
