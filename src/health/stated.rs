//! Readiness as the user states it, in the annotations `ready-when` and `failed-when`.

use super::{Health, ReadinessRule, State, Until};
use crate::manifest::{Fields, Object, keys};

pub fn is_stated(object: &Object) -> bool {
    [keys::READY_WHEN, keys::FAILED_WHEN].iter().any(|key| object.annotation(key).is_some())
}

/// Each of the two annotations that cannot be read, with the reason.
pub fn unreadable(object: &Object) -> impl Iterator<Item = (&'static str, String)> {
    [keys::READY_WHEN, keys::FAILED_WHEN].into_iter().filter_map(|key| Some((key, read(object, key)?.err()?)))
}

fn read(object: &Object, key: &str) -> Option<Result<Until, String>> {
    object.annotation(key).map(str::parse)
}

/// `usual` is the verdict that the object would get without the annotations.
pub fn assess(object: &Object, usual: Health) -> Health {
    if let Some((key, reason)) = unreadable(object).next() {
        let rule = if key == keys::READY_WHEN { ReadinessRule::ReadyWhen } else { ReadinessRule::FailedWhen };
        return Health::new(State::Failed, "unreadable annotation").because(format!("{key}: {reason}")).by(rule);
    }
    let stated = |key| read(object, key).and_then(Result::ok);
    if let Some(failure) = stated(keys::FAILED_WHEN).filter(|failure| failure.check(object).is_ok()) {
        let state = if is_current(object, &failure) { State::Failed } else { State::Failing };
        let cause = with_cause(failure.to_string(), &usual);
        return Health { state, summary: "failed".into(), ..usual }.because(cause).by(ReadinessRule::FailedWhen);
    }
    let Some(readiness) = stated(keys::READY_WHEN) else { return usual };
    match readiness.check(object) {
        Ok(()) => Health::new(State::Ready, readiness.to_string()).by(ReadinessRule::ReadyWhen),
        // What Kubernetes says of a broken pod or a failed Job still holds. Our guess about a custom resource does not.
        Err(_) if usual.rule == ReadinessRule::BuiltIn && usual.state > State::Progressing => usual,
        Err(reason) => {
            let cause = with_cause(reason, &usual);
            let health = Health { state: State::Progressing, summary: format!("not yet {readiness}"), ..usual };
            health.because(cause).by(ReadinessRule::ReadyWhen)
        }
    }
}

fn with_cause(reason: String, usual: &Health) -> String {
    match usual.cause.as_ref().filter(|cause| !reason.contains(*cause)) {
        Some(cause) => format!("{reason}; {cause}"),
        None => reason,
    }
}

/// If nothing says which spec the status is about, the failure may be the one that this very change fixes.
fn is_current(object: &Object, failure: &Until) -> bool {
    let of_condition = match failure {
        Until::Condition { kind, .. } => object.condition(kind).and_then(|found| found.observed_generation()),
        Until::JsonPath { .. } => None,
    };
    object.int("metadata.generation") <= Some(1) || of_condition.or(object.int("status.observedGeneration")).is_some()
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::health;
    use super::*;

    fn judged(annotations: &str, status: &str) -> (State, ReadinessRule) {
        let annotations = annotations.replace("ready-when", keys::READY_WHEN).replace("failed-when", keys::FAILED_WHEN);
        let object = format!(
            "{{apiVersion: a.io/v1, kind: B, metadata: {{name: c, generation: 2, annotations: {{{annotations}}}}}, status: {status}}}"
        );
        let found = health(&object, &[]);
        (found.state, found.rule)
    }

    #[test]
    fn the_annotations_overrule_the_conventions() {
        let both = "ready-when: 'jsonpath={.status.mood}=calm', failed-when: condition=Angry";
        let angry = "conditions: [{type: Angry, status: 'True'}]";
        for (status, expected) in [
            ("{mood: calm, phase: Failed}".into(), (State::Ready, ReadinessRule::ReadyWhen)),
            ("{mood: calm, observedGeneration: 1}".into(), (State::Progressing, ReadinessRule::ReadyWhen)),
            ("{mood: tense, phase: Ready}".into(), (State::Progressing, ReadinessRule::ReadyWhen)),
            ("null".into(), (State::Progressing, ReadinessRule::ReadyWhen)),
            (format!("{{mood: calm, observedGeneration: 2, {angry}}}"), (State::Failed, ReadinessRule::FailedWhen)),
            (format!("{{mood: calm, {angry}}}"), (State::Failing, ReadinessRule::FailedWhen)),
            (format!("{{observedGeneration: 1, {angry}}}"), (State::Progressing, ReadinessRule::ReadyWhen)),
        ] {
            assert_eq!(judged(both, &status), expected, "{status}");
        }
    }

    #[test]
    fn failed_when_alone_leaves_readiness_to_the_conventions() {
        assert_eq!(judged("failed-when: condition=Angry", "{phase: Ready}"), (State::Ready, ReadinessRule::Phase));
    }

    #[test]
    fn an_annotation_that_cannot_be_read_never_passes() {
        assert_eq!(judged("ready-when: calm", "{phase: Ready}"), (State::Failed, ReadinessRule::ReadyWhen));
    }
}
