use super::Rule;
use crate::doctor::checkup::Workload;
use crate::doctor::signs::restarts::{Ending, Restarts};
use crate::doctor::{Checkup, Diagnosis};
use crate::explanation::Doc;
use crate::health::State;
use crate::report::{Severity, age, short_duration};

pub const RULE: Rule =
    Rule { id: "restarting", summary: "Pods keep dying, although they are ready now", doc: DOC, fixes: &[], check };

const DOC: Doc = Doc {
    details: "
The rule counts the OOM kills, probe kills, crashes and evictions of the current template's pods, and reports
two or more if the last was within `--since`. Deaths of several pods at one moment count as one.

The finding is an error. It becomes a warning once the pods have lasted two minutes, and three times as long
as they did before. A container that exits 0, or within ten seconds of its start, is only a warning, and only
from the third time. That is how many programs wait for their database. One eviction is a warning if the pod
outgrew a limit of its own.",
    why: "
A container that is killed every minute is ready most of the time, so a single look finds nothing wrong. Each
kill drops its connections and its work in progress.",
    example: "
A worker runs out of memory about once an hour:

```text
$ kubectl lifecycle doctor shop -n shop --since 3h
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let is_up = |workload: &&Workload| checkup.state_of(&workload.live).is_none_or(|state| state < State::Failing);
    checkup.active_workloads().filter(is_up).filter_map(|workload| diagnose(checkup, workload)).collect()
}

fn diagnose(checkup: &Checkup, workload: &Workload) -> Option<Diagnosis> {
    let (id, Restarts { last, times, seems_over }) = (workload.live.id(), checkup.restarts_of(workload)?);
    let (what, advice) = match last.ending {
        Ending::OutOfMemory => ("has run out of memory", "Raise its memory limit, or make it use less"),
        Ending::Probe => ("has been killed by its probe", "Find out why it stops answering, or relax the probe"),
        Ending::Eviction => ("has been evicted", "Give it requests and limits that cover what it uses"),
        Ending::Crash => ("has crashed", "Correct the cause, and update the release"),
        Ending::Exit => ("has exited", "If it only waited for another service, there is nothing to do"),
    };
    let severity =
        if seems_over || times == 1 || last.ending == Ending::Exit { Severity::Warning } else { Severity::Error };
    let (name, ago) = (checkup.shown(workload, &id), short_duration(age(last.time)));
    let how_often = if times == 1 { "once,".to_owned() } else { format!("at least {times} times, last") };
    let diagnosis = checkup
        .finding(workload, severity, format!("{name} {what} {how_often} {ago} ago"))
        .evidence([last.detail])
        .evidence(checkup.traces_of(&id))
        .evidence(checkup.loaded_of(workload).and_then(|loaded| loaded.last_change_of(&id)))
        .advice(advice);
    Some(checkup.with_root_cause(workload, diagnosis))
}
