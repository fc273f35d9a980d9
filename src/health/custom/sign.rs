//! One thing in a status that speaks for or against readiness.

use super::words::Meaning;
use crate::health::{Health, ReadinessRule, State};

/// A failure that may pass is left to the timeout, since operators report many while they start.
pub fn sign(meaning: Meaning, rule: ReadinessRule, summary: impl Into<String>, cause: impl AsRef<str>) -> Health {
    let state = match meaning {
        Meaning::Good => return Health::new(State::Ready, summary).by(rule),
        Meaning::Unfinished => State::Progressing,
        Meaning::Impaired => State::Blocked,
        Meaning::Failed => State::Failing,
    };
    let health = Health::new(state, summary).by(rule);
    if cause.as_ref().is_empty() { health } else { health.because(cause) }
}

pub fn stale() -> Health {
    sign(Meaning::Unfinished, ReadinessRule::ObservedGeneration, "waiting for its controller", "")
}
