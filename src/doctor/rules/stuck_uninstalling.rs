use super::{Rule, since};
use crate::doctor::{Checkup, Diagnosis, Fix, LoadedRelease};
use crate::explanation::Doc;
use crate::health::State;
use crate::manifest::Object;
use crate::plan::HookEvent;
use crate::release::StatusCode;
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "stuck-uninstalling",
    summary: "An uninstall stopped partway, and the release stays in the state `uninstalling`",
    doc: DOC,
    fixes: &["reinstate", "retry-delete"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is an error. Usually a pre-delete hook failed, and its log says why.

- `reinstate` changes only the record. The release becomes deployed again, or failed if an earlier revision is
  still deployed or one of this revision's hooks had failed. An uninstall overwrites every other trace of a
  failed first install, so check `status` afterwards.
- `retry-delete` continues the uninstall. First deal with what the hook reports.",
    why: "
Helm does not upgrade a release that is uninstalling, even though its workloads may still be running.",
    example: "
A pre-delete hook refused an uninstall that was started by mistake. Cancel the uninstall, then recreate any
objects that it had already deleted:

```text
$ kubectl lifecycle doctor db -n data --fix stuck-uninstalling
$ kubectl lifecycle doctor db -n data --fix missing-object
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    checkup
        .settled()
        .filter(|loaded| loaded.code() == StatusCode::Uninstalling)
        .map(|loaded| diagnose(checkup, loaded))
        .collect()
}

fn diagnose(checkup: &Checkup, loaded: &LoadedRelease) -> Diagnosis {
    let hooks: Vec<_> = loaded.hooks_of(HookEvent::PreDelete).filter(|hook| hook.object.kind().runs_once()).collect();
    let is_unfinished = |live: &&Object| checkup.state_of(live).is_some_and(|state| state != State::Ready);
    let culprit = hooks.iter().filter_map(|hook| checkup.instance_of(loaded, hook)).find(is_unfinished);
    let why = culprit.map(|hook| {
        let outcome = if checkup.state_of(hook) == Some(State::Failed) { "failed" } else { "has not ended" };
        format!(": its pre-delete hook {} {outcome}", loaded.shown(&hook.id()))
    });
    let message =
        format!("the release has been uninstalling{}{}", since(loaded.version.status.deleted), why.unwrap_or_default());
    let diagnosis = Diagnosis::new(Severity::Error, message)
        .of(loaded)
        .about(culprit.map(|hook| hook.id()).or(loaded.history.latest().map(|latest| latest.head.id())))
        .evidence(hooks.iter().flat_map(|hook| checkup.hook_evidence(loaded, hook)))
        .evidence([checkup.overview(loaded)])
        .fixes([Fix::Reinstate, Fix::RetryDelete]);
    match checkup.missing(loaded).is_empty() {
        true => diagnosis,
        false => diagnosis.advice(
            "Some objects are deleted already. After you cancel the uninstall, `--fix missing-object` recreates them",
        ),
    }
}
