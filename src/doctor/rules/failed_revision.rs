use super::Rule;
use crate::doctor::{Checkup, Diagnosis, LoadedRelease};
use crate::explanation::Doc;
use crate::plan::ReleaseId;
use crate::release::StatusCode;
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "failed-revision",
    summary: "The newest revision or its last test failed and no hook is the cause, or its record was deleted",
    doc: DOC,
    fixes: &["roll-back", "finish"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is an error. It shows the recorded error, and which objects are missing or not ready. A failed
`test` phase counts until a test passes. A deleted record is a warning.

The fix `roll-back` returns to the last successful revision. `finish` completes the failed one.",
    why: "
A failed upgrade may have applied only some of its objects, so the cluster may hold a mix of two revisions.",
    example: "
An upgrade timed out, and its pods became ready later. Complete it:

```text
$ kubectl lifecycle doctor shop -n shop --fix failed-revision --remedy finish
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let diagnose = |loaded: &LoadedRelease| {
        Diagnosis::new(Severity::Error, format!("revision {} failed", loaded.version.revision()))
            .of(loaded)
            .about(loaded.history.latest().map(|latest| latest.head.id()))
            .evidence([format!("the record says: {}", loaded.version.masked_details()), checkup.overview(loaded)])
            .fixes(checkup.roll_back(loaded).into_iter().chain(checkup.finish(loaded)))
            .advice("It blocks nothing: the next update or `helm upgrade` replaces it")
    };
    let beheaded = |loaded: &LoadedRelease| {
        let (revision, ReleaseId { name, namespace }) = (loaded.version.revision(), loaded.id());
        Diagnosis::new(
            Severity::Warning,
            format!("no revision is deployed: the record after revision {revision} is gone"),
        )
        .of(loaded)
        .about(loaded.history.latest().map(|latest| latest.head.id()))
        .advice(format!(
            "Update it, or deploy that revision again: kubectl lifecycle rollback {name} {revision} -n {namespace}"
        ))
    };
    let by_status = |loaded: &LoadedRelease| match loaded.code() {
        StatusCode::Failed => Some(diagnose(loaded)),
        StatusCode::Superseded => Some(beheaded(loaded)),
        StatusCode::Deployed => failed_test(loaded),
        _ => None,
    };
    checkup.settled().filter_map(by_status).collect()
}

fn failed_test(loaded: &LoadedRelease) -> Option<Diagnosis> {
    let (history, ReleaseId { name, namespace }) = (&loaded.history, loaded.id());
    let failed = history.failed_test()?;
    let steps = history.journal.iter().filter(|journal| journal.finished == Some(failed)).flat_map(|it| &it.steps);
    let diagnosis = Diagnosis::new(Severity::Error, "the last test failed, and none has passed since".to_owned())
        .of(loaded)
        .about(history.latest().map(|latest| latest.head.id()))
        .evidence(steps.filter_map(|step| Some(format!("{}: {}", step.title, step.error.as_ref()?))));
    Some(diagnosis.advice(format!(
        "Correct the cause, and test again: kubectl lifecycle run test --release {name} -n {namespace}"
    )))
}
