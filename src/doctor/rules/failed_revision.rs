//! The newest revision failed, and no hook is to blame.

use super::Rule;
use crate::doctor::{Case, Diagnosis, Survey};
use crate::release::StatusCode;
use crate::report::Severity;

pub const RULE: Rule = Rule { id: "failed-revision", remedies: &["roll-back", "finish"], check };

fn check(survey: &Survey) -> Vec<Diagnosis> {
    let diagnose = |case: &Case| {
        Diagnosis::new(Severity::Warning, format!("revision {} failed", case.version.revision()))
            .of(case)
            .about(case.history.latest().map(|latest| latest.head.id()))
            .evidence([format!("the record says: {}", case.version.status.details), survey.overview(case)])
            .remedies(survey.roll_back(case).into_iter().chain(survey.finish(case)))
            .advice("It blocks nothing: the next update or `helm upgrade` replaces it")
    };
    survey.settled().filter(|case| case.code() == StatusCode::Failed).map(diagnose).collect()
}
