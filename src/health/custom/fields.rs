//! Plain fields: a phase, a flag, an error, or counts.

use serde_json::Value;

use super::parts::{StatusPart, has_schedule, is_aside};
use super::sign::sign;
use super::words::{Meaning, Words};
use crate::health::{Health, ReadinessRule, State};
use crate::manifest::{Fields, Object};

const PHASES: &str = "phase state status health compliant";
const FLAGS: &str = "ready readytouse healthy available applied";
const ERRORS: &str = "error errors errormessage errorreason failuremessage failurereason validationerrors";
/// The endings of kinds that run to an end, and so are not ready while they run.
const TASKS: &str = "run backup restore migration";

pub fn signs(object: &Object, part: &StatusPart<'_>) -> Vec<Health> {
    let fields = part.fields.as_object().into_iter().flatten();
    let sign_of = |(key, value): (&String, &Value)| {
        let (words, path) = (Words::of(key), format!("{}{key}", part.path));
        match value {
            // A field that repeats the spec is what the user asked for.
            _ if is_aside(&words) || part.is_top() && object.at("spec")[key] == *value => None,
            Value::String(phase) if words.ends_with(PHASES) => by_phase(object, part, &words, &path, phase),
            Value::Bool(true) if words.is(FLAGS) => Some(sign(Meaning::Good, ReadinessRule::Flag, "ready", "")),
            Value::Bool(false) if words.is(FLAGS) => {
                Some(sign(Meaning::Unfinished, ReadinessRule::Flag, "not ready", format!("{path} is false")))
            }
            _ if words.is(ERRORS) && part.is_top() => Some(sign(
                Meaning::Impaired,
                ReadinessRule::ErrorField,
                "not ready",
                format!("{path}: {}", message(value)?),
            )),
            _ => None,
        }
    };
    // That one part is well says nothing of the whole.
    fields.filter_map(sign_of).filter(|sign| part.is_top() || sign.state != State::Ready).collect()
}

fn by_phase(object: &Object, part: &StatusPart<'_>, key: &Words, path: &str, phase: &str) -> Option<Health> {
    let words = Words::of(phase);
    let is_main = part.is_top() && (key.is(PHASES) || PHASES.split(' ').all(|main| part.fields[main].is_null()));
    let runs_once = Words::of(object.kind_name()).ends_with(TASKS) && !has_schedule(object);
    let meaning = match is_main {
        true if words.is("running") && runs_once => Meaning::Unfinished,
        true => words.meaning_as_phase()?,
        false => words.meaning().filter(|meaning| *meaning != Meaning::Good)?.min(Meaning::Impaired),
    };
    let said = ["message", "reason", "phaseReason", "description"].iter().find_map(|key| part.fields.filled(key));
    let is_short = is_main && key.is("phase state status") && phase.len() <= 40;
    let (summary, cause) = match (is_short, said) {
        (true, said) => (phase.to_lowercase(), said.unwrap_or_default().to_owned()),
        (false, _) if meaning == Meaning::Good => ("ready".to_owned(), String::new()),
        (false, Some(said)) => ("not ready".to_owned(), format!("{path} is {phase}: {said}")),
        (false, None) => ("not ready".to_owned(), format!("{path} is {phase}")),
    };
    Some(sign(meaning, ReadinessRule::Phase, summary, cause))
}

fn message(error: &Value) -> Option<&str> {
    let first = error.as_array().map_or(Some(error), |errors| errors.first())?;
    first.as_str().or(first.filled("message")).filter(|text| !text.is_empty())
}

/// The fields that say how many are wanted, and those that must reach that number.
const COUNTS: [(&[&str], &[&str]); 7] = [
    (
        &["status.desiredReplicas", "spec.replicas", "status.replicas"],
        &["readyReplicas", "availableReplicas", "updatedReadyReplicas", "updatedAvailableReplicas"],
    ),
    (&["status.desiredNumberScheduled"], &["numberReady", "numberAvailable"]),
    (&["spec.instances", "status.instances"], &["readyInstances", "availableInstances"]),
    (&["status.expectedNodes", "status.desiredNodes"], &["readyNodes", "availableNodes"]),
    (&["status.expectedMachines", "status.desiredHealthy"], &["currentHealthy"]),
    (&["spec.members", "status.members"], &["readyMembers"]),
    (&["spec.size", "status.size"], &["ready"]),
];

pub fn by_counts(object: &Object) -> Option<Health> {
    let status = object.at("status");
    // A partition keeps some replicas on the old revision on purpose.
    let to_update = status["expectedUpdatedReplicas"].as_u64().filter(|count| *count > 0);
    let held_back = |desired: u64| to_update.map_or(0, |count| desired.saturating_sub(count));
    let (desired, ready) = COUNTS.iter().find_map(|(wanted, reached)| {
        // That nothing exists yet does not mean that nothing is wanted.
        let is_wish =
            |path: &str| ["spec.", "status.desired", "status.expected"].iter().any(|start| path.starts_with(start));
        let desired =
            wanted.iter().find_map(|path| object.at(path).as_u64().filter(|count| *count > 0 || is_wish(path)))?;
        let count = |key: &&str| {
            Some(status[key].as_u64()?.saturating_add(if key.starts_with("updated") { held_back(desired) } else { 0 }))
        };
        let ready = reached.iter().filter_map(count).min();
        // A count of zero is often left out.
        let implied = || {
            unavailable(status)
                .map(|count| desired.saturating_sub(count))
                .or(status["updatedReplicas"].as_u64().map(|_| 0))
        };
        Some((desired, ready.or_else(implied)?))
    })?;
    let updated = status["updatedReplicas"].as_u64().or(status["updatedNumberScheduled"].as_u64());
    let due = status["replicas"].as_u64().unwrap_or(0).max(desired) - held_back(desired);
    let outdated = updated.map_or(0, |updated| due.saturating_sub(updated));
    let meaning = if ready >= desired && outdated == 0 { Meaning::Good } else { Meaning::Unfinished };
    let rest = if outdated > 0 && ready >= desired { format!(", {outdated} not yet updated") } else { String::new() };
    let health = sign(meaning, ReadinessRule::Replicas, format!("{}/{desired} ready{rest}", ready.min(desired)), "");
    Some(Health { progress: ready.saturating_add(updated.unwrap_or(ready)), ..health })
}

fn unavailable(status: &Value) -> Option<u64> {
    status["unavailableReplicas"].as_u64().filter(|count| *count > 0)
}
