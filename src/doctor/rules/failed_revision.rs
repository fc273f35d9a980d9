//! The newest revision failed and no hook is to blame, or its record was deleted.

use super::Rule;
use crate::doctor::{Case, Checkup, Diagnosis};
use crate::plan::ReleaseId;
use crate::release::StatusCode;
use crate::report::Severity;

pub const RULE: Rule = Rule { id: "failed-revision", remedies: &["roll-back", "finish"], check };

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let diagnose = |case: &Case| {
        Diagnosis::new(Severity::Warning, format!("revision {} failed", case.version.revision()))
            .of(case)
            .about(case.history.latest().map(|latest| latest.head.id()))
            .evidence([format!("the record says: {}", case.version.masked_details()), checkup.overview(case)])
            .remedies(checkup.roll_back(case).into_iter().chain(checkup.finish(case)))
            .advice("It blocks nothing: the next update or `helm upgrade` replaces it")
    };
    let beheaded = |case: &Case| {
        let (revision, ReleaseId { name, namespace }) = (case.version.revision(), case.id());
        Diagnosis::new(
            Severity::Warning,
            format!("no revision is deployed: the record after revision {revision} is gone"),
        )
        .of(case)
        .about(case.history.latest().map(|latest| latest.head.id()))
        .advice(format!(
            "Update it, or deploy that revision again: kubectl lifecycle rollback {name} {revision} -n {namespace}"
        ))
    };
    let by_status = |case: &Case| match case.code() {
        StatusCode::Failed => Some(diagnose(case)),
        StatusCode::Superseded => Some(beheaded(case)),
        _ => None,
    };
    checkup.settled().filter_map(by_status).collect()
}
