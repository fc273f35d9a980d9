//! PersistentVolumeClaims: ready once bound, or while nothing asks for them to be.

use super::{Health, State, Surroundings, events, pod};
use crate::manifest::{Fields, Object, needs};

/// Set by the scheduler once a consumer has a node.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub fn assess(claim: &Object, around: &Surroundings<'_>) -> Health {
    match claim.text("status.phase") {
        "Bound" => Health::new(State::Ready, "bound"),
        "Lost" => {
            Health::new(State::Failed, "lost").because(format!("its volume {} is gone", claim.text("spec.volumeName")))
        }
        _ if awaits_consumer(claim, around) && around.lacks_pods => Health::without_pods("pending"),
        _ if awaits_consumer(claim, around) => Health::new(State::Ready, "awaiting a consumer"),
        _ => match problem(claim, around) {
            Some(problem) => Health::new(State::Blocked, "pending").because(problem),
            None => Health::new(State::Progressing, "pending").because("no volume is bound yet"),
        },
    }
}

/// Why a pending claim has no volume, if that is more than waiting for its pod.
pub fn problem<'a>(claim: &Object, around: &Surroundings<'a>) -> Option<&'a str> {
    if claim.text("status.phase") == "Bound" {
        return None;
    }
    let warning = events::latest(events::about(claim, around).filter(|event| events::is_warning(event)));
    let is_notice = |event: &&Object| matches!(event.text("reason"), "FailedBinding" | "ExternalProvisioning");
    warning.or_else(|| events::latest(events::about(claim, around).filter(is_notice))).map(events::message)
}

/// The binding mode is the storage class's, which few may read; the claim's events give it away.
fn awaits_consumer(claim: &Object, around: &Surroundings<'_>) -> bool {
    let uses_it = |pod: &Object| !pod::is_finished(pod) && needs::claims(pod).any(|id| id.name == claim.name());
    claim.annotation(SELECTED_NODE).is_none()
        && events::about(claim, around).any(|event| event.text("reason") == "WaitForFirstConsumer")
        && !around.pods.iter().any(uses_it)
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Pod, health, verdict, warning};
    use super::*;

    fn claim(phase: &str) -> String {
        format!(
            "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: d, uid: d}}, status: {{phase: {phase}}}}}"
        )
    }

    #[test]
    fn follows_its_phase() {
        let states = ["Bound", "Pending", "Lost"].map(|phase| health(&claim(phase), &[]).state);
        assert_eq!(states, [State::Ready, State::Progressing, State::Failed]);
    }

    #[test]
    fn a_first_consumer_claim_is_awaited_only_once_a_pod_uses_it() {
        let notice = warning("d", "WaitForFirstConsumer", "waiting", 1).replace("Warning", "Normal");
        let unused = health(&claim("Pending"), std::slice::from_ref(&notice));
        assert_eq!((unused.state, unused.summary.as_str()), (State::Ready, "awaiting a consumer"));
        let events = crate::manifest::fixtures(&notice);
        let blind = Surroundings { events: &events, lacks_pods: true, ..Surroundings::default() };
        assert_eq!(assess(&crate::manifest::fixture(&claim("Pending")), &blind).state, State::NoStatus);
        let consumer = Pod::new("p").set("spec.volumes", "[{persistentVolumeClaim: {claimName: d}}]").yaml();
        assert_eq!(health(&claim("Pending"), &[notice, consumer]).state, State::Progressing);
    }

    #[test]
    fn says_why_no_volume_comes() {
        let around = [warning("d", "ProvisioningFailed", "no class fast", 1)];
        assert_eq!(verdict(&claim("Pending"), &around), (State::Blocked, "no class fast".into()));
    }
}
