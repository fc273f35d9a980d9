//! Custom resources, read by the conventions that most controllers follow.

use serde_json::Value;

use super::{Health, State, Surroundings, events};
use crate::manifest::{Fields, Object};

/// The API server's own groups that end in `.k8s.io`. Others with that ending come from CRDs.
const BUILT_IN_GROUPS: &[&str] = &[
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];

/// The first of these that the object has speaks for it.
const READY_CONDITIONS: &[&str] = &["Ready", "Available", "Programmed"];

pub fn is_custom(object: &Object) -> bool {
    let group = object.group();
    group.contains('.') && !group.strip_suffix(".k8s.io").is_some_and(|name| BUILT_IN_GROUPS.contains(&name))
}

pub fn assess(object: &Object, around: &Surroundings<'_>) -> Health {
    let reported = by_generation(object)
        .or_else(|| by_conditions(object))
        .or_else(|| by_replicas(object))
        .or_else(|| by_flag(object))
        .or_else(|| by_phase(object));
    let has_status = object.at("status").as_object().is_some_and(|status| !status.is_empty());
    let silent = || Health::new(State::NoStatus, if has_status { "reports no readiness" } else { "no status" });
    match reported.unwrap_or_else(silent) {
        health if health.state == State::Ready => health,
        health => health.with_events(events::about(object, around)),
    }
}

fn stale(object: &Object, observed: Option<i64>) -> Option<Health> {
    (observed? < object.int("metadata.generation")?)
        .then(|| Health::new(State::Progressing, "waiting for its controller"))
}

fn by_generation(object: &Object) -> Option<Health> {
    let observed = object.at("status.observedGeneration");
    stale(object, observed.as_i64().or_else(|| observed.as_str()?.parse().ok()))
}

fn by_conditions(object: &Object) -> Option<Health> {
    let holding = |kind, state, summary| Some((object.holding(kind)?, state, summary));
    let (condition, state, summary) = holding("Stalled", State::Failing, "stalled")
        .or_else(|| holding("Reconciling", State::Progressing, "reconciling"))
        .or_else(|| {
            let ready = READY_CONDITIONS.iter().find_map(|kind| object.condition(kind))?;
            Some(if ready.holds() { (ready, State::Ready, "ready") } else { (ready, State::Progressing, "not ready") })
        })?;
    stale(object, condition.observed_generation()).or(Some(match state {
        State::Ready => Health::new(state, summary),
        _ => Health::new(state, summary).because(condition.explanation()),
    }))
}

fn by_replicas(object: &Object) -> Option<Health> {
    let (desired, ready) = (object.at("spec.replicas").as_u64()?, object.at("status.readyReplicas").as_u64()?);
    let updated = object.at("status.updatedReplicas").as_u64().unwrap_or(ready);
    let state = if ready.min(updated) >= desired { State::Ready } else { State::Progressing };
    Some(Health { progress: ready.saturating_add(updated), ..Health::new(state, format!("{ready}/{desired} ready")) })
}

fn by_flag(object: &Object) -> Option<Health> {
    let is_ready =
        ["status.ready", "status.readyToUse"].into_iter().map(|path| object.at(path)).find_map(Value::as_bool)?;
    Some(if is_ready { Health::new(State::Ready, "ready") } else { Health::new(State::Progressing, "not ready") })
}

fn by_phase(object: &Object) -> Option<Health> {
    let phase = object.filled("status.phase").or_else(|| object.filled("status.state"))?.to_lowercase();
    let state = match phase.as_str() {
        "active" | "available" | "bound" | "completed" | "healthy" | "ready" | "running" | "succeeded" => State::Ready,
        "creating" | "initializing" | "pending" | "progressing" | "provisioning" | "starting" | "updating" => {
            State::Progressing
        }
        "error" | "failed" => State::Failing,
        _ => return None,
    };
    let health = Health::new(state, phase);
    Some(match object.filled("status.message") {
        Some(message) if state != State::Ready => health.because(message),
        _ => health,
    })
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::health;
    use super::*;

    #[test]
    fn reads_the_usual_conventions() {
        for (status, expected) in [
            ("null", State::NoStatus),
            ("{}", State::NoStatus),
            ("{endpoint: here}", State::NoStatus),
            ("{observedGeneration: 1}", State::Progressing),
            ("{conditions: [{type: Ready, status: 'True'}]}", State::Ready),
            ("{conditions: [{type: Available, status: 'True'}]}", State::Ready),
            ("{conditions: [{type: Ready, status: Unknown}], phase: Running}", State::Progressing),
            ("{conditions: [{type: Ready, status: 'True'}], observedGeneration: 1}", State::Progressing),
            ("{conditions: [{type: Ready, status: 'True'}], observedGeneration: '1'}", State::Progressing),
            ("{conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}", State::Progressing),
            ("{conditions: [{type: Ready, status: 'True'}, {type: Reconciling, status: 'True'}]}", State::Progressing),
            ("{conditions: [{type: Stalled, status: 'True'}]}", State::Failing),
            ("{conditions: [{type: Stalled, status: 'True', observedGeneration: 1}]}", State::Progressing),
            ("{readyReplicas: 1}", State::Progressing),
            ("{readyReplicas: 2}", State::Ready),
            ("{readyToUse: false}", State::Progressing),
            ("{phase: Running}", State::Ready),
            ("{phase: Pending}", State::Progressing),
            ("{phase: Failed}", State::Failing),
            ("{phase: Dancing}", State::NoStatus),
            ("{conditions: 7, phase: []}", State::NoStatus),
        ] {
            let object = format!(
                "{{apiVersion: example.com/v1, kind: StatefulSet, metadata: {{name: a, generation: 2}},
                  spec: {{replicas: 2}}, status: {status}}}"
            );
            assert_eq!(health(&object, &[]).state, expected, "{status}");
        }
    }
}
