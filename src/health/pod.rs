//! Pods: on their own, as hooks, and as the reason why a workload is not ready.

use super::container::{self, Container};
use super::trouble::NotReadyReason;
use super::{Health, State, Surroundings, events, pvc, terminating};
use crate::manifest::{Fields, Kind, Object, needs};

const SETUP_FAILURES: &[&str] = &["FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox"];

pub fn assess(pod: &Object, around: &Surroundings<'_>) -> Health {
    let is_stale = pod.int("status.observedGeneration").is_some_and(|seen| Some(seen) < pod.int("metadata.generation"));
    if is_ready(pod) && !is_stale && !is_finished(pod) && !pod.is_terminating() {
        return Health { progress: passed_init_containers(pod) + 1, ..Health::new(State::Ready, "ready") };
    }
    unfinished_or_ended(pod, around, diagnose(pod, around))
}

pub fn completion(pod: &Object, around: &Surroundings<'_>) -> Health {
    // That a hook runs without being ready is no news.
    let trouble = diagnose(pod, around).filter(|trouble| trouble.state > State::Progressing || !is_running(pod));
    unfinished_or_ended(pod, around, trouble.or_else(|| lingering(pod)))
}

fn unfinished_or_ended(pod: &Object, around: &Surroundings<'_>, trouble: Option<NotReadyReason>) -> Health {
    let phase = pod.filled("status.phase").unwrap_or("Pending").to_lowercase();
    if phase == "succeeded" {
        return Health { progress: passed_init_containers(pod) + 1, ..Health::new(State::Ready, "completed") };
    }
    if pod.is_terminating() && !is_finished(pod) {
        return terminating::assess(pod);
    }
    let health = match trouble {
        Some(trouble) => trouble.into_health(phase),
        None => Health::new(State::Progressing, phase),
    };
    let health = Health { initializing: is_initializing(pod), progress: passed_init_containers(pod), ..health };
    health.with_events(current_events(pod, around))
}

pub fn is_ready(pod: &Object) -> bool {
    pod.holding("Ready").is_some()
}

pub fn is_running(pod: &Object) -> bool {
    pod.text("status.phase") == "Running"
}

pub fn is_finished(pod: &Object) -> bool {
    matches!(pod.text("status.phase"), "Succeeded" | "Failed")
}

pub fn is_initializing(pod: &Object) -> bool {
    container::all(pod).any(Container::is_initializing)
}

pub fn passed_init_containers(pod: &Object) -> u64 {
    container::all(pod).map(|container| u64::from(container.is_passed())).sum()
}

/// The most severe reason why the pod is not ready, or has failed.
pub fn diagnose(pod: &Object, around: &Surroundings<'_>) -> Option<NotReadyReason> {
    match pod.text("status.phase") {
        "Succeeded" => None,
        "Failed" => Some(ended(pod, in_container(pod))),
        _ if is_ready(pod) => None,
        _ if pod.filled("spec.nodeName").is_none() => unscheduled(pod, around),
        _ => in_container(pod).or_else(|| setup_failure(pod, around)).or_else(|| starting(pod)),
    }
}

/// Of equally grave ones the first to end, since the others may have gone down with it.
fn in_container(pod: &Object) -> Option<NotReadyReason> {
    let ended =
        |one: Container<'_>| one.end().and_then(|end| end.time("finishedAt")).filter(|_| !one.must_keep_running());
    let troubles = container::all(pod).filter_map(|one| Some((one.trouble()?, ended(one))));
    let (trouble, _) = troubles.min_by_key(|(trouble, ended)| (std::cmp::Reverse(trouble.state), *ended))?;
    Some(match lingering(pod) {
        Some(rest) => NotReadyReason { cause: format!("{}; {}", trouble.cause, rest.cause), ..trouble },
        None => trouble,
    })
}

/// A pod that should end cannot, while a helper beside the finished container runs on.
pub fn lingering(pod: &Object) -> Option<NotReadyReason> {
    let names = |is_wanted: fn(Container<'_>) -> bool| {
        let main = container::all(pod).filter(|one| one.is_main() && !one.must_keep_running() && is_wanted(*one));
        Some(main.map(Container::name).collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty())
    };
    let (ended, running) = (names(|one| one.end().is_some())?, names(|one| one.is_running())?);
    let cause = format!(
        "the container {ended} has ended, but {running} is still running and keeps the pod from finishing. \
         A sidecar belongs in initContainers, with restartPolicy: Always"
    );
    Some(NotReadyReason::new(State::Progressing, cause))
}

fn ended(pod: &Object, in_container: Option<NotReadyReason>) -> NotReadyReason {
    let trouble = in_container.unwrap_or_else(|| NotReadyReason::new(State::Failed, "failed"));
    let cause = match pod.filled("status.reason") {
        Some(reason) => format!("{reason}, {}", pod.filled("status.message").unwrap_or(&trouble.cause)),
        None => trouble.cause,
    };
    NotReadyReason { state: State::Failed, cause, crashed: trouble.crashed }
}

fn unscheduled(pod: &Object, around: &Surroundings<'_>) -> Option<NotReadyReason> {
    let pvc_problem = needs::mounted_pvcs(pod).find_map(|id| {
        let found = around.pvcs.iter().find(|pvc| pvc.name() == id.name)?;
        Some(format!("PVC {} is pending: {}", id.name, pvc::problem(found, around)?))
    });
    let refusal = pod.condition("PodScheduled").filter(|condition| !condition.holds()).map(|condition| {
        let explanation = condition.explanation();
        // The scheduler goes on to list what it tried in vain.
        let asides = [" no new claims to deallocate", " preemption:"];
        let end = asides.iter().filter_map(|aside| explanation.find(aside)).min().unwrap_or(explanation.len());
        format!("{}, {}", condition.reason(), explanation[..end].trim_end_matches([',', '.']))
    });
    pvc_problem.or(refusal).map(|cause| NotReadyReason::new(State::Blocked, cause))
}

/// A volume or the network cannot be set up. Only events tell.
fn setup_failure(pod: &Object, around: &Surroundings<'_>) -> Option<NotReadyReason> {
    let failures = current_events(pod, around).filter(|event| SETUP_FAILURES.contains(&event.text("reason")));
    let names_missing = |event: &&Object| {
        let mut wanted =
            needs::references(pod).into_iter().filter(|need| need.id.known_kind() != Kind::PersistentVolumeClaim);
        let message = events::message(event);
        message.contains("non-existent")
            || wanted.any(|need| message.contains(&format!("{:?} not found", need.id.name)))
    };
    let (missing, others): (Vec<_>, Vec<_>) = failures.partition(names_missing);
    let state = if missing.is_empty() { State::Blocked } else { State::Failing };
    let event = events::latest(missing).or_else(|| events::latest(others))?;
    Some(NotReadyReason::new(state, format!("{}, {}", event.text("reason"), events::message(event))))
}

fn starting(pod: &Object) -> Option<NotReadyReason> {
    let gates = pod.items("spec.readinessGates").iter().map(|gate| gate.text("conditionType"));
    let closed_gate =
        gates.filter(|_| pod.holding("ContainersReady").is_some()).find(|gate| pod.holding(gate).is_none());
    let cause = match (container::all(pod).find(|container| container.is_initializing()), closed_gate) {
        (Some(init), _) => format!("init container {} is running", init.name()),
        (None, Some(gate)) => format!("waiting for the readiness gate {gate}"),
        (None, None) if is_running(pod) => "running, not ready".to_owned(),
        (None, None) => "starting".to_owned(),
    };
    Some(NotReadyReason::new(State::Progressing, cause))
}

/// The pod's events, less those about a stage that it has passed and those that its status repeats.
pub fn current_events<'a>(pod: &Object, around: &Surroundings<'a>) -> impl Iterator<Item = &'a Object> {
    let is_set_up = pod.holding("PodReadyToStartContainers").is_some()
        || container::all(pod).any(Container::was_attempted)
        || events::about(pod, around).any(events::is_image_pull);
    let cannot_start = container::all(pod).filter_map(Container::trouble).any(|trouble| trouble.crashed.is_none());
    events::about(pod, around).filter(move |event| match event.text("reason") {
        "FailedScheduling" | "BackOff" | "InspectFailed" | "ErrImageNeverPull" => false,
        // A bare "Error: ErrImagePull" would hide the event that says why.
        "Failed" => cannot_start && events::message(event).contains(' '),
        reason if SETUP_FAILURES.contains(&reason) => !is_set_up,
        _ => true,
    })
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Pod, completed, health, verdict, warning};
    use super::*;

    const NO_SECRET: &str = r#"MountVolume.SetUp failed for volume "tls" : secret "tls" not found"#;

    #[test]
    fn a_running_pod_is_ready_but_as_a_hook_is_not_done() {
        let pod = Pod::new("p").ready().yaml();
        assert_eq!(health(&pod, &[]).state, State::Ready);
        let hook = completed(&pod);
        assert_eq!((hook.state, hook.summary.as_str(), hook.cause), (State::Progressing, "running", None));
    }

    #[test]
    fn an_ended_pod_keeps_its_result_while_it_is_deleted() {
        let ended = |code| completed(&Pod::new("p").ended(code).terminating().yaml());
        assert_eq!(ended(0).state, State::Ready);
        let failed = ended(7);
        assert_eq!((failed.state, failed.cause.unwrap().as_str()), (State::Failed, "exit 7"));
        assert_eq!(failed.crashed.unwrap().container, "main");
    }

    #[test]
    fn a_terminating_pod_is_not_ready() {
        assert_eq!(health(&Pod::new("p").ready().terminating().yaml(), &[]).summary, "terminating");
    }

    #[test]
    fn an_evicted_pod_says_why() {
        let pod = Pod::new("p").set("status", "{phase: Failed, reason: Evicted, message: low on disk}");
        assert_eq!(verdict(&pod.yaml(), &[]), (State::Failed, "Evicted, low on disk".into()));
    }

    #[test]
    fn an_unschedulable_pod_is_blocked() {
        let pod = Pod::new("p").set("spec.nodeName", "''").set(
            "status.conditions",
            "[{type: PodScheduled, status: 'False', reason: Unschedulable, message: '0/1 nodes are available:
              1 Insufficient cpu. no new claims to deallocate, preemption: not helpful.'}]",
        );
        let found = health(&pod.yaml(), &[warning("p", "FailedScheduling", "0/1 nodes, at length", 1)]);
        assert_eq!(found.cause.unwrap(), "Unschedulable, 0/1 nodes are available: 1 Insufficient cpu");
        assert_eq!((found.state, found.events.len()), (State::Blocked, 0));
    }

    #[test]
    fn a_pod_behind_a_pending_pvc_gives_the_pvcs_reason() {
        let pod =
            Pod::new("p").set("spec.nodeName", "''").set("spec.volumes", "[{persistentVolumeClaim: {claimName: d}}]");
        let pvc =
            "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: d, uid: d}, status: {phase: Pending}}";
        let around = [pvc.into(), warning("d", "ProvisioningFailed", "no class fast", 1)];
        assert_eq!(verdict(&pod.yaml(), &around), (State::Blocked, "PVC d is pending: no class fast".into()));
    }

    #[test]
    fn a_missing_volume_secret_is_failing_until_the_pod_gets_further() {
        let pod = || Pod::new("p").set("spec.volumes", "[{secret: {secretName: tls}}]");
        let around = [warning("p", "FailedMount", NO_SECRET, 1)];
        assert_eq!(verdict(&pod().yaml(), &around), (State::Failing, format!("FailedMount, {NO_SECRET}")));
        let cured = health(&pod().container("state: {running: {}}").yaml(), &around);
        assert_eq!((cured.state, cured.events.len()), (State::Progressing, 0));
    }

    #[test]
    fn a_long_pull_after_a_late_secret_is_not_failing() {
        let pod = Pod::new("p").set("spec.volumes", "[{secret: {secretName: tls}}]");
        let pulling = warning("p", "Pulling", "Pulling image", 2)
            .replace("Warning", "Normal")
            .replace(r#""uid""#, r#""kind":"Pod","uid""#);
        assert_eq!(verdict(&pod.yaml(), &[warning("p", "FailedMount", NO_SECRET, 1), pulling]).0, State::Progressing);
    }

    #[test]
    fn a_slow_attachment_is_left_to_the_timeout() {
        let around = [warning("p", "FailedAttachVolume", "still attached elsewhere", 1)];
        assert_eq!(verdict(&Pod::new("p").yaml(), &around).0, State::Blocked);
    }

    #[test]
    fn a_pull_error_comes_with_the_registrys_answer() {
        let around = [
            warning("p", "Failed", "Failed to pull image: denied", 1),
            warning("p", "Failed", "Error: ErrImagePull", 2),
            warning("p", "BackOff", "Back-off pulling image", 3),
        ];
        let found = health(&Pod::new("p").waiting("ImagePullBackOff").yaml(), &around);
        assert_eq!(found.events, ["Failed: Failed to pull image: denied"]);
    }

    #[test]
    fn a_failing_probe_is_shown_and_is_not_final() {
        let pod = Pod::new("p").container("state: {running: {}}").set("status.phase", "Running");
        let found = health(&pod.yaml(), &[warning("p", "Unhealthy", "Readiness probe failed: 503", 1)]);
        assert_eq!((found.state, found.cause.unwrap().as_str()), (State::Progressing, "running, not ready"));
        assert_eq!(found.events, ["Unhealthy: Readiness probe failed: 503"]);
    }
}
