//! PersistentVolumeClaims: ready once bound, or while nothing asks for them to be.

use super::{Health, State, Surroundings, events, pod};
use crate::manifest::{Fields, Object, needs};

/// Set by the scheduler once a consumer has a node.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub fn assess(pvc: &Object, around: &Surroundings<'_>) -> Health {
    match pvc.text("status.phase") {
        "Bound" => Health::new(State::Ready, "bound"),
        "Lost" => Health::new(State::Failed, "lost").because(format!("its PV {} is gone", pvc.text("spec.volumeName"))),
        _ if awaits_consumer(pvc, around) && around.lacks_pods => Health::without_pods("pending"),
        _ if awaits_consumer(pvc, around) => Health::new(State::Ready, "awaiting a consumer"),
        _ => match problem(pvc, around) {
            Some(problem) => Health::new(State::Blocked, "pending").because(problem),
            None => Health::new(State::Progressing, "pending").because("no PV is bound yet"),
        },
    }
}

/// Why a pending PVC has no PV, if that is more than waiting for its pod.
pub fn problem<'a>(pvc: &Object, around: &Surroundings<'a>) -> Option<&'a str> {
    if pvc.text("status.phase") == "Bound" {
        return None;
    }
    let warning = events::latest(events::about(pvc, around).filter(|event| events::is_warning(event)));
    let is_notice = |event: &&Object| matches!(event.text("reason"), "FailedBinding" | "ExternalProvisioning");
    warning.or_else(|| events::latest(events::about(pvc, around).filter(is_notice))).map(events::message)
}

/// The binding mode is the storage class's, which few may read; the PVC's events give it away.
fn awaits_consumer(pvc: &Object, around: &Surroundings<'_>) -> bool {
    let uses_it = |pod: &Object| !pod::is_finished(pod) && needs::mounted_pvcs(pod).any(|id| id.name == pvc.name());
    pvc.annotation(SELECTED_NODE).is_none()
        && events::about(pvc, around).any(|event| event.text("reason") == "WaitForFirstConsumer")
        && !around.pods.iter().any(uses_it)
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Pod, health, verdict, warning};
    use super::*;

    fn pvc(phase: &str) -> String {
        format!(
            "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: d, uid: d}}, status: {{phase: {phase}}}}}"
        )
    }

    #[test]
    fn follows_its_phase() {
        let states = ["Bound", "Pending", "Lost"].map(|phase| health(&pvc(phase), &[]).state);
        assert_eq!(states, [State::Ready, State::Progressing, State::Failed]);
    }

    #[test]
    fn a_first_consumer_pvc_is_awaited_only_once_a_pod_uses_it() {
        let notice = warning("d", "WaitForFirstConsumer", "waiting", 1).replace("Warning", "Normal");
        let unused = health(&pvc("Pending"), std::slice::from_ref(&notice));
        assert_eq!((unused.state, unused.summary.as_str()), (State::Ready, "awaiting a consumer"));
        let events = crate::manifest::fixtures(&notice);
        let blind = Surroundings { events: &events, lacks_pods: true, ..Surroundings::default() };
        assert_eq!(assess(&crate::manifest::fixture(&pvc("Pending")), &blind).state, State::NoStatus);
        let consumer = Pod::new("p").set("spec.volumes", "[{persistentVolumeClaim: {claimName: d}}]").yaml();
        assert_eq!(health(&pvc("Pending"), &[notice, consumer]).state, State::Progressing);
    }

    #[test]
    fn says_why_no_pv_comes() {
        let around = [warning("d", "ProvisioningFailed", "no class fast", 1)];
        assert_eq!(verdict(&pvc("Pending"), &around), (State::Blocked, "no class fast".into()));
    }
}
