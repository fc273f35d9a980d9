//! Deployments: ready once every replica is updated and available, and no old one is left.

use super::trouble::NotReadyReason;
use super::workload::{self, Replicas, Unready};
use super::{Health, State, Surroundings, events};
use crate::manifest::{Fields, Object};

/// Set once the Deployment has a ReplicaSet.
const REVISION: &str = "deployment.kubernetes.io/revision";

pub fn assess(deployment: &Object, around: &Surroundings<'_>) -> Health {
    if let Some(health) = workload::unobserved(deployment) {
        return health;
    }
    let replicas = Replicas::of(deployment);
    if replicas.all_serve() && replicas.updated >= replicas.desired {
        return workload::settled(deployment, replicas, around);
    }
    let is_rolling = replicas.updated < replicas.existing;
    if deployment.flag("spec.paused") && (is_rolling || deployment.annotation(REVISION).is_none()) {
        return replicas.health(State::Failed).because("it is paused, so its change is not rolled out");
    }

    // After a rollback the condition may go on naming the abandoned ReplicaSet, so images count too.
    let is_of = |pod: &Object, set: &str| pod.controller().is_some_and(|owner| owner.text("name") == set);
    let is_outdated = |pod: &Object| is_rolling && !workload::has_current_images(deployment, pod);
    let newest =
        newest_replica_set(deployment).filter(|set| !around.pods.iter().any(|pod| is_of(pod, set) && is_outdated(pod)));
    let is_current = |pod: &Object| newest.as_deref().is_none_or(|newest| is_of(pod, newest)) && !is_outdated(pod);
    let trouble = creation_failure(deployment, newest.as_deref(), around);
    let health = Unready { workload: deployment, replicas, is_current: &is_current, trouble }.explain(around);
    match missed_deadline(deployment) {
        None => health,
        Some(state) => {
            let cause = health.cause.as_ref().map_or_else(String::new, |cause| format!("; {cause}"));
            Health { state: state.max(health.state), ..health }.because(format!("ProgressDeadlineExceeded{cause}"))
        }
    }
}

/// The controller names it, in quotes, in the `Progressing` condition.
fn newest_replica_set(deployment: &Object) -> Option<String> {
    let message = deployment.condition("Progressing")?.explanation();
    message.split('"').nth(1).filter(|name| *name != deployment.name()).map(str::to_owned)
}

/// The condition says whether it still fails; the ReplicaSet's events give the latest reason.
fn creation_failure(
    deployment: &Object,
    replica_set: Option<&str>,
    around: &Surroundings<'_>,
) -> Option<NotReadyReason> {
    let condition = deployment.holding("ReplicaFailure").filter(|condition| condition.reason() == "FailedCreate")?;
    let failures = around.events.iter().filter(|event| {
        event.text("reason") == "FailedCreate"
            && event.text("involvedObject.kind") == "ReplicaSet"
            && Some(event.text("involvedObject.name")) == replica_set
            && events::last_seen(event) >= deployment.time("metadata.creationTimestamp")
    });
    let message = events::latest(failures).map_or_else(|| condition.explanation(), |e| events::message(e).to_owned());
    Some(workload::cannot_create(&message))
}

/// A rollback inherits the missed deadline until its first pod moves, so one that is no newer than
/// the last edit is not final at once.
fn missed_deadline(deployment: &Object) -> Option<State> {
    let conditions = deployment.items("status.conditions");
    let missed = conditions.iter().find(|condition| condition.text("reason") == "ProgressDeadlineExceeded")?;
    let edits = deployment.items("metadata.managedFields").iter().filter(|entry| entry.text("subresource") != "status");
    let edited = edits.filter_map(|entry| entry.time("time")).max();
    Some(if edited.is_some() && edited >= missed.time("lastUpdateTime") { State::Failing } else { State::Failed })
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Pod, Workload, health, verdict, warning};
    use super::*;

    const ALL: &str = "replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1";
    const SURGING: &str = "replicas: 2, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1";

    fn web(counts: &str) -> Workload {
        rolling_to("new", counts)
    }

    fn rolling_to(hash: &str, counts: &str) -> Workload {
        let condition =
            format!("{{type: Progressing, status: 'True', message: ReplicaSet \"app-{hash}\" is progressing.}}");
        Workload::new("Deployment", &format!("{counts}, conditions: [{condition}]"))
    }

    fn pod(hash: &str) -> Pod {
        Pod::new(&format!("app-{hash}-1")).owner(&format!("app-{hash}")).label("pod-template-hash", hash)
    }

    #[test]
    fn is_ready_from_its_own_status() {
        let found = health(&web(ALL).yaml(), &[]);
        assert_eq!((found.state, found.summary.as_str()), (State::Ready, "1/1 ready"));
        assert_eq!(health(&web("replicas: 0").set("spec.replicas", "0").yaml(), &[]).state, State::Ready);
    }

    #[test]
    fn is_never_ready_early() {
        for (deployment, summary) in [
            (web(ALL).set("metadata.generation", "3"), "waiting for its controller"),
            (web("replicas: 1, readyReplicas: 1, availableReplicas: 1"), "1/1 ready, 0/1 updated"),
            (web(SURGING), "1/1 ready, 1 not yet replaced"),
            (web("replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2"), "1/1 ready, 1 to stop"),
            (web("replicas: 1, updatedReplicas: 1"), "0/1 ready"),
            (web("replicas: 1, updatedReplicas: 1, readyReplicas: 1"), "1/1 ready, 0/1 available"),
        ] {
            let found = health(&deployment.yaml(), &[]);
            assert_eq!((found.state, found.summary.as_str()), (State::Progressing, summary));
        }
    }

    #[test]
    fn scaled_to_zero_it_is_ready_once_its_pods_have_stopped() {
        let found = health(&web("replicas: 0").set("spec.replicas", "0").yaml(), &[pod("new").terminating().yaml()]);
        assert_eq!((found.state, found.summary.as_str()), (State::Progressing, "0/0 ready, 1 to stop"));
        assert_eq!(found.cause.unwrap(), "app-new-1: stopping");
    }

    #[test]
    fn blames_the_new_pod() {
        let pods = [pod("old").ready().yaml(), pod("new").waiting("ErrImagePull").yaml()];
        let expected = "app-new-1: ImagePullBackOff, cannot pull app:1";
        assert_eq!(verdict(&web(SURGING).yaml(), &pods), (State::Failing, expected.into()));
    }

    #[test]
    fn an_old_pod_does_not_fail_a_rollout() {
        let pods = [pod("old").waiting("InvalidImageName").yaml(), pod("new").yaml()];
        assert_eq!(verdict(&web(SURGING).yaml(), &pods), (State::Progressing, "app-new-1: starting".into()));
    }

    #[test]
    fn a_rollback_does_not_fail_on_the_pod_it_abandons() {
        let broken = pod("bad").set("spec.containers", "[{name: main, image: '??'}]").waiting("InvalidImageName");
        let pods = [pod("good").ready().yaml(), broken.yaml()];
        assert_eq!(verdict(&rolling_to("bad", SURGING).yaml(), &pods).0, State::Progressing);

        let pods = [pod("first").waiting("CreateContainerConfigError").yaml(), pods[1].clone()];
        let (state, cause) = verdict(&rolling_to("bad", "replicas: 2, updatedReplicas: 1").yaml(), &pods);
        assert!(state == State::Failing && cause.starts_with("app-first-1"), "{cause}");
    }

    #[test]
    fn a_paused_one_fails_only_with_a_change_to_roll_out() {
        let state = |counts: &str, annotations: &str| {
            let paused = web(counts).set("spec.paused", "true").set("metadata.annotations", annotations);
            health(&paused.yaml(), &[]).state
        };
        let rolled_once = "{deployment.kubernetes.io/revision: '1'}";
        assert_eq!(state(ALL, rolled_once), State::Ready);
        assert_eq!(state("replicas: 1, updatedReplicas: 1", rolled_once), State::Progressing);
        assert_eq!(state("replicas: 1, readyReplicas: 1, availableReplicas: 1", rolled_once), State::Failed);
        assert_eq!(state("replicas: 0", "{}"), State::Failed);
    }

    #[test]
    fn a_missed_deadline_is_final_unless_it_predates_the_last_edit() {
        let edited_at = |time: &str| {
            let missed =
                "[{type: Progressing, reason: ProgressDeadlineExceeded, lastUpdateTime: '2020-01-02T00:00:00Z'}]";
            let edits = format!("[{{time: '{time}'}}, {{subresource: status, time: '2020-01-09T00:00:00Z'}}]");
            verdict(&web(SURGING).set("status.conditions", missed).set("metadata.managedFields", &edits).yaml(), &[])
        };
        assert_eq!(edited_at("2020-01-01T00:00:00Z"), (State::Failed, "ProgressDeadlineExceeded".into()));
        assert_eq!(edited_at("2020-01-03T00:00:00Z").0, State::Failing);
    }

    #[test]
    fn says_why_its_replica_set_cannot_create_pods() {
        let conditions = r#"[{type: Progressing, message: Created new replica set "app-new"}, {type: ReplicaFailure,
            status: 'True', reason: FailedCreate, message: 'pods "app-new-" is forbidden: no account'}]"#;
        let refused = web("replicas: 0").set("status.conditions", conditions).yaml();
        assert_eq!(verdict(&refused, &[]), (State::Failing, "FailedCreate, no account".into()));

        let event = warning("app-new", "FailedCreate", r#"Error creating: pods "x" is forbidden: exceeded quota"#, 1)
            .replace(r#""involvedObject":{"#, r#""involvedObject":{"kind":"ReplicaSet","name":"app-new","#);
        let events = [event];
        assert_eq!(verdict(&refused, &events).1, "FailedCreate, exceeded quota");
        assert_eq!(verdict(&web("replicas: 0").yaml(), &events).0, State::Progressing, "since cured");
    }
}
