use super::Rule;
use crate::doctor::{Checkup, Diagnosis, LoadedRelease};
use crate::explanation::Doc;
use crate::plan::ReleaseId;
use crate::release::StatusCode;
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "failed-revision",
    summary: "The newest revision failed and no hook is the cause, or its record was deleted",
    doc: DOC,
    fixes: &["roll-back", "finish"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is a warning, because a failed revision does not block the next update. It shows the recorded
error, and which objects are missing or not ready.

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
        Diagnosis::new(Severity::Warning, format!("revision {} failed", loaded.version.revision()))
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
        _ => None,
    };
    checkup.settled().filter_map(by_status).collect()
}
