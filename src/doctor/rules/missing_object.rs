//! An object of a deployed release is not in the cluster.

use super::Rule;
use crate::doctor::{Case, Checkup, Diagnosis, Remedy};
use crate::manifest::Object;
use crate::release::StatusCode;
use crate::report::{Severity, abridge};

pub const RULE: Rule = Rule { id: "missing-object", remedies: &["apply-again"], check };

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    // Any other revision may never have got as far as making it.
    let is_whole = |case: &&Case| case.code() == StatusCode::Deployed && !checkup.is_terminating(&case.id().namespace);
    checkup.settled().filter(is_whole).filter_map(|case| diagnose(checkup, case)).collect()
}

fn diagnose(checkup: &Checkup, case: &Case) -> Option<Diagnosis> {
    let missing = checkup.missing(case);
    let names: Vec<_> = missing.iter().map(|object| case.shown(&object.id())).collect();
    let verb = match names.len() {
        0 => return None,
        1 => "is",
        _ => "are",
    };
    let (data, others): (Vec<_>, Vec<_>) = missing
        .iter()
        .copied()
        .cloned()
        .partition(|object: &Object| object.kind().is_data() && object.kind() != crate::manifest::Kind::Namespace);
    let message = format!(
        "{} {verb} in the record of revision {}, and not in the cluster",
        abridge(&names, 5),
        case.version.revision()
    );
    let diagnosis = Diagnosis::new(Severity::Error, message)
        .of(case)
        .about(missing.iter().map(|object| object.id()))
        .remedies((!others.is_empty()).then_some(Remedy::ApplyAgain(others)));
    Some(match data.is_empty() {
        true => diagnosis,
        false => diagnosis.advice("A claim made anew would be empty, so it is left out. Rebind its volume if that was retained; otherwise an update makes it"),
    })
}
