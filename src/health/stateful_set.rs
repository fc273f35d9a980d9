//! StatefulSets: partitions, `OnDelete`, and the broken pod that blocks its own replacement.

use std::time::Duration;

use super::trouble::NotReadyReason;
use super::workload::{self, Replicas, Unready};
use super::{Health, State, Surroundings, pod};
use crate::manifest::{Fields, Object};
use crate::report::age;

const REVISION: &str = "controller-revision-hash";

pub fn assess(set: &Object, around: &Surroundings<'_>) -> Health {
    if let Some(health) = workload::unobserved(set) {
        return health;
    }
    let replicas = Replicas::of(set);
    // Back on the current revision, the pods below the partition count as updated too.
    let is_split = set.text("status.currentRevision") != set.text("status.updateRevision");
    let held_back = if is_split { partition(set) } else { 0 };
    if replicas.all_serve() && workload::is_on_delete(set) {
        return replicas.ready_on_delete();
    }
    if replicas.all_serve() && replicas.updated >= replicas.desired.saturating_sub(held_back) {
        let mut health = replicas.health(State::Ready);
        if replicas.updated < replicas.desired {
            health.summary += &format!(" (partition {held_back})");
        }
        return health;
    }
    let cannot_create = || workload::creation_failure(set, around).filter(|_| replicas.existing < replicas.desired);
    let trouble = cannot_create().or_else(|| name_taken(set, around)).or_else(|| stuck(set, around));
    Unready { workload: set, replicas, is_current: &|pod| is_current(set, pod), trouble }.explain(around)
}

/// The unready pods on an outdated revision, which the controller will not replace: it waits for them
/// to be ready first.
pub fn stuck_pods<'a>(stateful_set: &Object, pods: &'a [Object]) -> Vec<&'a Object> {
    let replaces_unready =
        stateful_set.text("spec.podManagementPolicy") == "Parallel" && !workload::is_on_delete(stateful_set);
    if replaces_unready || workload::unobserved(stateful_set).is_some() {
        return Vec::new();
    }
    let is_stuck = |pod: &&Object| {
        let is_going = pod.is_terminating() || pod::is_finished(pod);
        stateful_set.has_pod(pod) && !is_going && !pod::is_ready(pod) && !is_current(stateful_set, pod)
    };
    let mut stuck: Vec<_> = pods.iter().filter(is_stuck).collect();
    stuck.sort_by_key(|pod| pod.name());
    stuck
}

/// Whether a pod in this state is too young for its unreadiness to mean anything.
pub fn is_merely_starting(pod: &Object, state: State) -> bool {
    const STARTING: Duration = Duration::from_secs(15);
    state == State::Progressing && pod.time("metadata.creationTimestamp").is_none_or(|made| age(made) < STARTING)
}

fn stuck(set: &Object, around: &Surroundings<'_>) -> Option<NotReadyReason> {
    let pod = *stuck_pods(set, around.pods).first()?;
    let trouble = pod::diagnose(pod, around)?;
    let cause = format!("on an outdated revision, and not replaced until it is ready or deleted: {}", trouble.cause);
    // Not final at once: the template may be sound by now, and someone may be about to delete the pod.
    Some(NotReadyReason { cause, ..trouble }.at_worst(State::Failing).of(pod.name()))
}

/// The controller records no event when a pod that it cannot adopt has the name of one of its own.
fn name_taken(set: &Object, around: &Surroundings<'_>) -> Option<NotReadyReason> {
    let (start, selector) = (workload::number(set, "spec.ordinals.start"), set.pod_selector()?);
    let ordinals = start..start.saturating_add(Replicas::of(set).desired);
    let has_its_name = |pod: &Object| {
        let parts = pod.name().rsplit_once('-');
        parts.is_some_and(|(name, ordinal)| name == set.name() && ordinal.parse().is_ok_and(|n| ordinals.contains(&n)))
    };
    let pod = around.pods.iter().find(|pod| has_its_name(pod) && !pod.is_terminating() && !selector.matches(pod))?;
    let cause = "the set's selector does not match it, so it holds the name until it is deleted";
    Some(NotReadyReason::new(State::Failing, cause).of(pod.name()))
}

fn partition(set: &Object) -> u64 {
    workload::number(set, "spec.updateStrategy.rollingUpdate.partition")
}

/// Whether the pod would come back on the same revision if it were deleted.
fn is_current(set: &Object, pod: &Object) -> bool {
    let ordinal = pod.name().rsplit('-').next().and_then(|ordinal| ordinal.parse::<u64>().ok()).unwrap_or(0);
    let is_held_back = ordinal.saturating_sub(workload::number(set, "spec.ordinals.start")) < partition(set);
    let revision = pod.label(REVISION);
    revision == set.filled("status.updateRevision") || is_held_back && revision == set.filled("status.currentRevision")
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Pod, Workload, health, verdict, warning};
    use super::*;
    use crate::manifest::fixture;

    const SERVING: &str = "replicas: 3, readyReplicas: 3, availableReplicas: 3";

    fn set(counts: &str) -> Workload {
        Workload::new("StatefulSet", &format!("currentRevision: old, updateRevision: new, {counts}"))
    }

    fn three(updated: u32) -> Workload {
        set(&format!("{SERVING}, updatedReplicas: {updated}")).set("spec.replicas", "3")
    }

    fn pod(name: &str, revision: &str) -> Pod {
        Pod::new(name).owner("app").label(REVISION, revision)
    }

    #[test]
    fn is_ready_only_when_every_pod_is_updated() {
        assert_eq!(health(&three(3).yaml(), &[]).state, State::Ready);
        let rolling = health(&three(2).yaml(), &[]);
        assert_eq!((rolling.state, rolling.summary.as_str()), (State::Progressing, "3/3 ready, 2/3 updated"));
        assert_eq!(health(&three(3).set("metadata.generation", "9").yaml(), &[]).state, State::Progressing);
    }

    #[test]
    fn a_partition_asks_only_for_the_pods_above_it() {
        let canary = |updated| three(updated).set("spec.updateStrategy.rollingUpdate.partition", "2");
        assert_eq!(health(&canary(0).yaml(), &[]).state, State::Progressing);
        let done = health(&canary(1).yaml(), &[]);
        assert_eq!((done.state, done.summary.as_str()), (State::Ready, "3/3 ready, 1/3 updated (partition 2)"));
        let withdrawn = canary(2).set("status.updateRevision", "old");
        assert_eq!(health(&withdrawn.yaml(), &[]).state, State::Progressing);
    }

    #[test]
    fn on_delete_needs_ready_pods_and_reports_the_old_ones() {
        let on_delete = |set: Workload| health(&set.set("spec.updateStrategy.type", "OnDelete").yaml(), &[]);
        assert_eq!(on_delete(set("replicas: 1, updatedReplicas: 1")).state, State::Progressing);
        let found = on_delete(three(1));
        assert_eq!(found.summary, "3/3 ready, 2 on an old revision until deleted (OnDelete)");
        assert_eq!(found.state, State::Ready);
    }

    #[test]
    fn names_the_crashing_pod_and_ignores_a_neighbour() {
        let crash =
            "restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}";
        let pods = [pod("app-0", "new").container(crash).yaml(), Pod::new("a").waiting("InvalidImageName").yaml()];
        let found = health(&set("replicas: 1, updatedReplicas: 1").yaml(), &pods);
        assert_eq!(
            (found.summary.as_str(), found.cause.unwrap().as_str()),
            ("0/1 ready", "app-0: CrashLoopBackOff, exit 1")
        );
        assert_eq!((found.state, found.crashed.unwrap().restarts), (State::Failing, 2));
    }

    #[test]
    fn a_broken_outdated_pod_is_failing_and_never_final_at_once() {
        let (state, cause) =
            verdict(&set("replicas: 1").yaml(), &[pod("app-0", "bad").waiting("InvalidImageName").yaml()]);
        assert_eq!(state, State::Failing);
        assert!(cause.starts_with("app-0: on an outdated revision"), "{cause}");
    }

    #[test]
    fn only_pods_that_deleting_would_cure_are_stuck() {
        let pods = [
            pod("app-0", "old"),
            pod("app-1", "old").ready(),
            pod("app-2", "bad"),
            pod("app-3", "new"),
            pod("app-4", "bad").terminating(),
            Pod::new("other-0").label(REVISION, "bad"),
        ];
        let pods = pods.map(|pod| fixture(&pod.yaml()));
        let stuck =
            |set: Workload| stuck_pods(&fixture(&set.yaml()), &pods).into_iter().map(Object::name).collect::<Vec<_>>();
        assert_eq!(stuck(three(1)), ["app-0", "app-2"]);
        assert_eq!(stuck(three(1).set("spec.updateStrategy.rollingUpdate.partition", "1")), ["app-2"]);
        assert!(stuck(three(1).set("spec.podManagementPolicy", "Parallel")).is_empty());
        assert!(stuck(three(1).set("metadata.generation", "9")).is_empty());
    }

    #[test]
    fn a_refused_pod_counts_until_one_is_created() {
        let refusal =
            warning("app", "FailedCreate", r#"create Pod app-0 failed error: pods "app-0" is forbidden: quota"#, 5);
        let two = |counts| set(counts).set("spec.replicas", "2").yaml();
        assert_eq!(
            verdict(&two("replicas: 0"), std::slice::from_ref(&refusal)),
            (State::Failing, "FailedCreate, quota".into())
        );
        let created = pod("app-0", "new").set("metadata.creationTimestamp", "'2020-01-01T00:00:09Z'").yaml();
        assert_eq!(verdict(&two("replicas: 1"), &[refusal, created]).0, State::Progressing);
    }

    #[test]
    fn progress_rises_through_a_rollout() {
        let progress = |updated, ready| health(&three(updated).set("status.readyReplicas", ready).yaml(), &[]).progress;
        assert!([progress(0, "3"), progress(1, "2"), progress(1, "3"), progress(2, "2")].is_sorted_by(|a, b| a < b));
    }
}
