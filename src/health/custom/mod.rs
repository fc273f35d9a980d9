//! Custom resources, read by the conventions that most controllers follow.
//!
//! The whole status is searched for signs, and the worst decides: any sign of failure or of unfinished work outweighs
//! every sign of success.

mod conditions;
mod fields;
mod known;
mod parts;
mod sign;
#[cfg(test)]
mod tests;
mod words;

use std::cmp::Reverse;

use self::parts::StatusPart;
use self::words::Words;
use super::{Health, ReadinessRule, State, Surroundings, events};
use crate::manifest::{Fields, Object};

pub fn assess(object: &Object, around: &Surroundings<'_>) -> Health {
    match verdict(object) {
        health if health.state == State::Ready => health,
        health => health.with_events(events::about(object, around)),
    }
}

fn verdict(object: &Object) -> Health {
    let status = object.at("status");
    if status.as_object().is_none_or(serde_json::Map::is_empty) {
        return Health::new(State::NoStatus, "no status").by(ReadinessRule::NoStatus);
    }
    // Even a failure is old news then.
    if parts::is_stale(object, status) {
        return sign::stale();
    }
    let (entry, parts) = (known::entry_for(object), parts::of(object));
    let mut signs = if entry.is_some_and(|entry| entry.stands_alone) { Vec::new() } else { signs(object, &parts) };
    signs.extend(entry.map(|entry| entry.sign(object)));
    signs.extend(conditions::listed_errors(object));
    let progress = signs.iter().map(|sign| sign.progress).fold(0, u64::saturating_add);
    let cause = signs.iter().find_map(|sign| sign.cause.clone());
    match signs.into_iter().min_by_key(|sign| Reverse(sign.state)) {
        Some(worst) => Health { progress, cause: worst.cause.or(cause), ..worst },
        None if conditions::has_no_complaint(object) => {
            Health::new(State::Ready, "reports no fault").by(ReadinessRule::Conditions)
        }
        None if parts.iter().any(|part| part.fields["conditions"].as_array().is_some_and(Vec::is_empty)) => {
            Health::new(State::Progressing, "waiting for its controller").by(ReadinessRule::Conditions)
        }
        None => Health::new(State::NoStatus, "reports no readiness").by(ReadinessRule::NoStatus),
    }
}

/// Among equally bad ones, the first gives the verdict its words.
fn signs(object: &Object, parts: &[StatusPart<'_>]) -> Vec<Health> {
    // What has ended well may have had failed attempts on the way.
    let has_ended = Words::of(object.text("status.phase")).has_ended();
    let has_own_conditions = !object.items("status.conditions").is_empty();
    let mut signs = Vec::new();
    for part in parts.iter().filter(|part| part.is_top() || !has_ended) {
        let may_vouch = part.is_top() || !has_own_conditions;
        signs
            .extend(conditions::signs(object, part).into_iter().filter(|sign| may_vouch || sign.state != State::Ready));
        signs.extend(fields::signs(object, part));
    }
    signs.extend(fields::by_counts(object).filter(|_| !has_ended));
    signs
}
