//! The newest revision failed and no hook is to blame, or its record was deleted.

use super::Rule;
use crate::doctor::{Checkup, Diagnosis, LoadedRelease};
use crate::plan::ReleaseId;
use crate::release::StatusCode;
use crate::report::Severity;

pub const RULE: Rule = Rule { id: "failed-revision", remedies: &["roll-back", "finish"], check };

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let diagnose = |loaded: &LoadedRelease| {
        Diagnosis::new(Severity::Warning, format!("revision {} failed", loaded.version.revision()))
            .of(loaded)
            .about(loaded.history.latest().map(|latest| latest.head.id()))
            .evidence([format!("the record says: {}", loaded.version.masked_details()), checkup.overview(loaded)])
            .remedies(checkup.roll_back(loaded).into_iter().chain(checkup.finish(loaded)))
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
