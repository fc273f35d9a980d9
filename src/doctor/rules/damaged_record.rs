//! A release whose latest record cannot be read.

use super::Rule;
use crate::doctor::{Checkup, Diagnosis};
use crate::report::Severity;

pub const RULE: Rule = Rule { id: "damaged-record", remedies: &[], check };

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let diagnose = |(history, failure): &(crate::release::History, crate::report::Failure)| Diagnosis {
        release: Some(history.id.clone()),
        advice: failure.hints.clone(),
        ..Diagnosis::new(Severity::Error, failure.message.clone())
            .about(history.latest().map(|latest| latest.head.id()))
    };
    checkup.damaged.iter().map(diagnose).collect()
}
