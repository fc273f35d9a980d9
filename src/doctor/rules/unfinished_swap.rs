use super::Rule;
use crate::doctor::{Checkup, Diagnosis, Fix, LoadedRelease};
use crate::explanation::Doc;
use crate::manifest::stopped::StopNote;
use crate::manifest::{Kind, Object, keys};
use crate::release::checkpoint::Transfer;
use crate::release::owner_of;
use crate::report::{Severity, abridge};

pub const RULE: Rule = Rule {
    id: "unfinished-swap",
    summary: "A checkpoint, a restore, a clone or a migration has left a swap half done, or a workload stopped",
    doc: DOC,
    fixes: &["finish-swap"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is an error. It is a warning if only unfinished copies are left, or if `checkpoint create --stop` stopped
the workload on purpose.

Once the swap of volumes has begun, the fix `finish-swap` finishes it, and the rest of its run. Before that point, it
starts the workloads on their old volumes and removes the unfinished copies.",
    why: "
A run that is killed cannot start again what it stopped. No data is lost at any point, but the application is down
until someone carries on.",
    example: "
The machine that ran `rollback --with-data` lost power:

```text
$ kubectl lifecycle doctor db -n data --fix unfinished-swap
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let kinds = [Kind::Pod, Kind::PersistentVolumeClaim];
    let scratch: Vec<_> = kinds
        .iter()
        .flat_map(|kind| checkup.snapshot.seen_of_kind(*kind))
        .filter(|it| it.label(keys::SCRATCH).is_some())
        .collect();
    checkup.settled().filter_map(|loaded| diagnose(checkup, loaded, &scratch)).collect()
}

fn diagnose(checkup: &Checkup, loaded: &LoadedRelease, scratch: &[&Object]) -> Option<Diagnosis> {
    let has_begun = checkup.snapshot.seen(&Transfer::secret_id(loaded.id())).is_some();
    let (stopped, notes): (Vec<_>, Vec<_>) =
        checkup.live_of(loaded).filter_map(|live| Some((live.id(), StopNote::on(live)?))).unzip();
    let is_own = |live: &&&Object| owner_of(live).is_some_and(|owner| owner == loaded.history.target());
    let left: Vec<_> = scratch.iter().filter(is_own).map(|live| loaded.shown(&live.id())).collect();
    let names = abridge(&Vec::from_iter(stopped.iter().map(|id| loaded.shown(id))), 5);
    let verb = if stopped.len() == 1 { "is" } else { "are" };
    let (severity, message) = match notes.iter().all(|note| note.is_deliberate) {
        _ if has_begun => (Severity::Error, "a run ended in the middle of its swap of volumes".to_owned()),
        false => (
            Severity::Error,
            format!("{names} {verb} stopped, by a run that ended before it was done with the volumes"),
        ),
        true if !stopped.is_empty() => {
            (Severity::Warning, format!("{names} {verb} stopped, as `checkpoint create --stop` asked"))
        }
        true if !left.is_empty() => {
            (Severity::Warning, "a run that was cut short has left unfinished copies".to_owned())
        }
        true => return None,
    };
    let mut evidence = Vec::new();
    if has_begun && !stopped.is_empty() {
        evidence.push(format!("{names} {verb} stopped"));
    }
    if !has_begun && !left.is_empty() {
        evidence.push(format!("left over: {}", abridge(&left, 5)));
    }
    let diagnosis = Diagnosis::new(severity, message).of(loaded).about(stopped).evidence(evidence);
    Some(diagnosis.fixes([Fix::FinishSwap { has_begun }]))
}
