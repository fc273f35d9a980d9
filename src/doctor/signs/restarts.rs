//! The recent deaths of a workload's pods. A status has only the last one and a count, so the rest is inferred.

use std::time::Duration;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::health::{ContainerRef, Surroundings, last_seen};
use crate::manifest::{Fields, Kind, Object};

/// A container that ends sooner never got to work, as when its database is still starting.
const START: SignedDuration = SignedDuration::from_secs(10);
/// Deaths that are closer together are one incident.
const INCIDENT_SECONDS: i64 = 10;
const SHORTEST_CALM: SignedDuration = SignedDuration::from_mins(2);
const TEMPLATE_LABELS: [&str; 2] = ["pod-template-hash", "controller-revision-hash"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    OutOfMemory,
    Probe,
    Eviction,
    Crash,
    /// It ended at its start, or exited 0.
    Exit,
}

#[derive(Clone, Debug)]
pub struct Death {
    pub ending: Ending,
    pub time: Timestamp,
    /// How long the instance had run.
    life: SignedDuration,
    /// How many deaths within the window it stands for.
    times: usize,
    /// The instance that died.
    pub container: Option<ContainerRef>,
    pub detail: String,
}

#[derive(Clone, Debug)]
pub struct Restarts {
    pub last: Death,
    /// At least.
    pub times: usize,
    /// It has since lasted much longer than it used to.
    pub seems_over: bool,
}

/// `None` unless its current pods have died repeatedly, and last within the `window` before `now`.
pub fn restarts_of(workload: &Object, around: &Surroundings<'_>, window: Duration, now: Timestamp) -> Option<Restarts> {
    let start = now.checked_sub(window).ok()?;
    let own: Vec<_> = around.pods.iter().filter(|pod| workload.has_pod(pod) && !pod.is_terminating()).collect();
    let newest = own.iter().max_by_key(|pod| pod.time("metadata.creationTimestamp"))?;
    let is_current = |pod: &&&Object| TEMPLATE_LABELS.iter().all(|key| pod.label(key) == newest.label(key));
    let current: Vec<_> = own.iter().filter(is_current).copied().collect();
    let mut deaths = evictions(workload, newest, &current, around);
    for pod in current.iter().filter(|pod| pod.text("status.phase") == "Running") {
        deaths.extend(
            ContainerRef::all_of(pod).filter_map(|(source, status)| death(pod, source, status, around, start, now)),
        );
    }
    deaths.retain(|death| death.time >= start);
    deaths.sort_by_key(|death| death.time);

    let pauses = || deaths.iter().tuple_windows().map(|(earlier, later)| later.time.duration_since(earlier.time));
    let incidents = 1 + pauses().filter(|pause| pause.as_secs() >= INCIDENT_SECONDS).count();
    let times = deaths.iter().map(|death| death.times).max()?.max(incidents);
    let last = deaths.last()?.clone();
    let cycle = pauses().max().unwrap_or_default().max(last.life);
    let seems_over = now.duration_since(last.time) > SHORTEST_CALM.max(cycle.saturating_mul(3));
    let fewest = match last.ending {
        Ending::Exit => 3,
        // The kubelet's words for a pod that outgrew a limit of its own, as its successor will.
        Ending::Eviction if last.detail.contains(" limit") => 1,
        _ => 2,
    };
    (times >= fewest).then_some(Restarts { last, times, seems_over })
}

fn death(
    pod: &Object,
    source: ContainerRef,
    status: &Value,
    around: &Surroundings<'_>,
    start: Timestamp,
    now: Timestamp,
) -> Option<Death> {
    // An init container that has passed is done with, and `Unknown` is what a node's reboot leaves.
    let end = status.at("lastState.terminated");
    if status.int("state.terminated.exitCode") == Some(0) || end.text("reason") == "Unknown" {
        return None;
    }
    let (began, time, code) = (end.time("startedAt")?, end.time("finishedAt")?, end.int("exitCode")?);
    let is_probe_failure = |event: &&Object| {
        event.text("involvedObject.uid") == pod.uid()
            && event.text("involvedObject.fieldPath").ends_with(&format!("{{{}}}", source.container))
            && ["Liveness probe", "Startup probe"].iter().any(|probe| event.text("message").starts_with(probe))
            && last_seen(event) >= Some(began)
    };
    let (life, probe) = (time.duration_since(began), around.events.iter().find(is_probe_failure));
    let spec = pod.containers().find(|spec| spec.text("name") == source.container)?;
    let (ending, how) = match (end.text("reason"), probe) {
        ("OOMKilled", _) => {
            let limit = spec.filled("resources.limits.memory").unwrap_or("none");
            (Ending::OutOfMemory, format!("OOMKilled; its memory limit is {limit}"))
        }
        (_, Some(event)) if matches!(code, 0 | 2 | 137 | 143) => (Ending::Probe, event.text("message").trim().into()),
        _ => (if code == 0 || life < START { Ending::Exit } else { Ending::Crash }, format!("exit {code}")),
    };
    let restarts = usize::try_from(source.restarts).ok()?;
    let times = match pod.time("metadata.creationTimestamp") {
        Some(created) if created >= start => restarts,
        // The instance began when the one before it died.
        _ if life <= now.duration_since(start) => restarts.min(2),
        _ => 1,
    };
    let detail = format!("{}/{}, restarted {restarts} times in all: {how}", source.pod, source.container);
    Some(Death { ending, time, life, times, container: Some(ContainerRef { previous: true, ..source }), detail })
}

/// A Deployment keeps its evicted pods. Of the others only events tell.
fn evictions(workload: &Object, newest: &Object, current: &[&Object], around: &Surroundings<'_>) -> Vec<Death> {
    let prefix = newest.text("metadata.generateName");
    let is_sibling =
        |name: &str| workload.kind() != Kind::Pod && name.strip_prefix(prefix).is_some_and(|rest| !rest.contains('-'));
    let events = around.events.iter().filter(|event| event.text("reason") == "Evicted");
    let by_event = events.filter(|event| is_sibling(event.text("involvedObject.name"))).filter_map(|event| {
        let pod = event.at("involvedObject");
        Some((pod.text("uid"), pod.text("name"), last_seen(event)?, event.text("message")))
    });
    let by_status = current.iter().filter(|pod| pod.text("status.reason") == "Evicted").filter_map(|pod| {
        let time = pod.items("status.conditions").iter().filter_map(|one| one.time("lastTransitionTime")).max()?;
        Some((pod.uid(), pod.name(), time, pod.text("status.message")))
    });
    let death = |(_, name, time, why): (&str, &str, Timestamp, &str)| Death {
        ending: Ending::Eviction,
        time,
        life: SignedDuration::ZERO,
        times: 1,
        container: None,
        detail: format!("{name} was evicted: {}", why.trim()),
    };
    by_event.chain(by_status).unique_by(|(uid, ..)| *uid).map(death).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;

    const NOW: i64 = 1_000_000;

    fn ago(seconds: i64) -> Timestamp {
        Timestamp::from_second(NOW - seconds).unwrap()
    }

    /// The times are seconds ago: when the pod was created, and when its last instance began and ended.
    fn pod(name: &str, hash: &str, restarts: u8, end: &str, times: [i64; 3]) -> Object {
        let [created, began, ended] = times.map(ago);
        fixture(&format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: db-{name}, generateName: db-, uid: u{name}, creationTimestamp: '{created}',
                labels: {{controller-revision-hash: {hash}}}, ownerReferences: [{{uid: db}}]}}, spec: {{containers: [{{name: main}}]}},
              status: {{phase: Running, containerStatuses: [{{name: main, restartCount: {restarts},
                lastState: {{terminated: {{{end}, startedAt: '{began}', finishedAt: '{ended}'}}}}}}]}}}}"
        ))
    }

    fn event(uid: &str, reason: &str, message: &str, seconds: i64) -> Object {
        fixture(&format!(
            "{{apiVersion: v1, kind: Event, metadata: {{name: e}}, reason: {reason}, message: {message}, lastTimestamp: '{}',
              involvedObject: {{name: db-0, uid: {uid}, fieldPath: 'spec.containers{{main}}'}}}}",
            ago(seconds)
        ))
    }

    fn found(pods: &[Object], events: &[Object]) -> Option<(Ending, usize, bool)> {
        let set = fixture("{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, uid: db}}");
        let around = Surroundings { pods, events, ..Surroundings::default() };
        let found = restarts_of(&set, &around, Duration::from_secs(900), ago(0))?;
        Some((found.last.ending, found.times, found.seems_over))
    }

    #[test]
    fn deaths_count_if_they_are_repeated_and_recent() {
        let (oom, crash) = ("exitCode: 137, reason: OOMKilled", "exitCode: 1, reason: Error");
        for (restarts, end, times, expected) in [
            (3, oom, [200, 90, 30], Some((Ending::OutOfMemory, 3, false))),
            (40, oom, [90_000, 1000, 400], Some((Ending::OutOfMemory, 2, false))),
            (2, crash, [800, 700, 650], Some((Ending::Crash, 2, true))),
            (1, oom, [200, 190, 30], None),
            (40, oom, [90_000, 50_000, 30], None),
            (40, oom, [90_000, 1060, 1000], None),
            (2, crash, [60, 42, 40], None),
            (3, crash, [60, 42, 40], Some((Ending::Exit, 3, false))),
            (5, "exitCode: 255, reason: Unknown", [200, 90, 30], None),
        ] {
            assert_eq!(found(&[pod("0", "a", restarts, end, times)], &[]), expected, "{restarts} {end} {times:?}");
        }
    }

    #[test]
    fn one_incident_in_many_pods_and_an_old_template_count_for_nothing() {
        let crashed = |name, hash, restarts, times| pod(name, hash, restarts, "exitCode: 1", times);
        assert_eq!(found(&[crashed("0", "a", 1, [500, 490, 31]), crashed("1", "a", 1, [500, 490, 30])], &[]), None);
        assert_eq!(found(&[crashed("0", "a", 9, [500, 90, 30]), crashed("1", "b", 0, [20, 5000, 5000])], &[]), None);
    }

    #[test]
    fn events_tell_of_probes_and_evictions() {
        let killed = [pod("0", "a", 2, "exitCode: 137", [200, 90, 30])];
        let probe = event("u0", "Unhealthy", "Liveness probe failed", 35);
        assert_eq!(found(&killed, &[probe]), Some((Ending::Probe, 2, false)));
        let fresh = [pod("0", "a", 0, "exitCode: 0", [20, 5000, 5000])];
        let evictions = [event("x", "Evicted", "full", 200), event("y", "Evicted", "full", 25)];
        assert_eq!(found(&fresh, &evictions), Some((Ending::Eviction, 2, false)));
        assert_eq!(found(&fresh, &evictions[1..]), None);
        let outgrown = event("x", "Evicted", "its volume exceeds the limit", 25);
        assert_eq!(found(&fresh, &[outgrown]), Some((Ending::Eviction, 1, false)));
    }
}
