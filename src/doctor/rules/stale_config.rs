use itertools::Itertools;

use super::Rule;
use crate::doctor::checkup::Workload;
use crate::doctor::signs::stale::StaleRead;
use crate::doctor::{Checkup, Diagnosis, Fix};
use crate::explanation::Doc;
use crate::manifest::{Fields, Kind};
use crate::report::{Severity, abridge, age, short_duration};

pub const RULE: Rule = Rule {
    id: "stale-config",
    summary: "Containers started before a Secret or ConfigMap that they read at their start was changed",
    doc: DOC,
    fixes: &["restart"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is a warning. It covers variables, and files that are mounted with `subPath`. It passes over a
variable that a database with a PVC reads only at its first start, such as `POSTGRES_PASSWORD`.

The server records only when each field manager last wrote to an object. For an object of a release, the
records tell whether a key really changed. For any other, a key counts as changed if its field manager has
written since, even if only to another of its fields.

The fix `restart` restarts that workload, and waits until it is ready.",
    why: "
The pods go on with the old password or address until they restart. The change then takes effect at a moment
that nobody chose, and pods of one workload may differ.",
    example: "
A token was rotated in its Secret:

```text
$ kubectl lifecycle doctor shop -n shop --fix stale-config
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let lasting = checkup.active_workloads().filter(|workload| workload.live.kind() != Kind::Job);
    lasting.filter_map(|workload| diagnose(checkup, workload)).collect()
}

fn diagnose(checkup: &Checkup, workload: &Workload) -> Option<Diagnosis> {
    let (live, reads) = (&workload.live, Some(checkup.stale_reads_of(workload)).filter(|reads| !reads.is_empty())?);
    let sources = reads.iter().map(|read| read.source.id()).unique().collect_vec();
    let names = abridge(&sources.iter().map(|id| id.short()).collect_vec(), 3);
    let message = format!("{} runs with what it read before a change to {names}", checkup.shown(workload, &live.id()));
    let diagnosis =
        checkup.finding(workload, Severity::Warning, message).about(sources).evidence(reads.iter().map(told));
    let rolls_out =
        live.kind().is_workload() && !live.flag("spec.paused") && live.text("spec.updateStrategy.type") != "OnDelete";
    Some(match (rolls_out, workload.is_recorded) {
        (true, true) => diagnosis.fixes([Fix::Restart(live.clone())]),
        (true, false) => diagnosis.advice(format!(
            "Restart it: kubectl rollout restart {} -n {}",
            live.id().short(),
            live.namespace()?
        )),
        (false, _) => diagnosis.advice("Replace its pods at a quiet time"),
    })
}

pub fn told(read: &StaleRead) -> String {
    let [written, started] = [read.written, read.started].map(|time| short_duration(age(time)));
    let (keys, source) = (abridge(&Vec::from_iter(&read.keys), 4), read.source.id().short());
    format!("{} wrote {keys} of {source} {written} ago, and {} read it {started} ago", read.manager, read.pod)
}
