//! Logs and events, with the secret values that a container may have printed hidden.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{Checkup, LoadedRelease};
use crate::cluster::{ApiError, ApiVerb, Cluster};
use crate::doctor::signs::excerpt::excerpt;
use crate::health::{self, ContainerRef, State};
use crate::manifest::waits::is_long_running;
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::snapshot::{Place, Reason, Subject, Unknown};

/// Enough to reach the top of most stack traces.
const TAIL_LINES: usize = 500;

pub struct PodLog {
    pub container: String,
    /// It is the log of the attempt that crashed.
    pub is_previous: bool,
    /// The error is why there is none.
    pub lines: Result<Vec<String>, String>,
}

impl Checkup {
    /// The container that has crashed, or runs without being ready, or that a hook or a hung run is at work in.
    pub(super) fn crash_of(&self, id: &ObjectId) -> Option<ContainerRef> {
        let (health, live, workload) = (self.health.get(id)?, self.snapshot.seen(id)?, self.workloads.get(id));
        let at_work = |job: &Object| {
            let pods = self.snapshot.around(job).pods.iter().filter(|pod| job.has_pod(pod));
            Some(pods.flat_map(containers).find(|(_, status)| status.at("state.running").is_object())?.0)
        };
        if let Some(job) = workload.and_then(|workload| self.run_trouble(workload)?.job()) {
            return health::completion(job, &self.snapshot.around(job)).crashed.or_else(|| at_work(job));
        }
        let held_up = |workload| {
            let mut all = self.live_pods(workload).flat_map(containers);
            Some(all.find(|(_, status)| status.at("state.running").is_object() && !status.flag("ready"))?.0)
        };
        let is_awaited = live.kind().runs_once() && workload.is_none_or(|it| it.is_recorded);
        (health.crashed.clone())
            .or_else(|| at_work(Some(live).filter(|_| is_awaited && health.state != State::Ready)?))
            .or_else(|| self.restarts_of(workload?)?.last.container)
            .or_else(|| held_up(workload.filter(|_| health.state != State::Ready && is_long_running(live))?))
    }

    /// What the crashed container wrote to `/dev/termination-log`. If it never ran, the cause has the message.
    pub(super) fn termination_message(&self, id: &ObjectId) -> Option<String> {
        let source = self.crashes.get(id)?;
        let pod = self.snapshot.seen(&Kind::Pod.named(&source.namespace, &source.pod))?;
        let (_, status) = ContainerRef::all_of(pod).find(|(one, _)| one.container == source.container)?;
        let end = status.at(if source.previous { "lastState.terminated" } else { "state.terminated" });
        let message =
            end.filled("message").filter(|_| !matches!(end.text("reason"), "StartError" | "ContainerCannotRun"))?;
        let lines: Vec<_> = message.lines().map(str::to_owned).collect();
        Some(excerpt(&lines).join(" "))
    }

    /// The crashes in reach, and those that may be their root cause.
    pub(super) fn log_sources(&self) -> HashMap<ObjectId, ContainerRef> {
        let is_in_reach = |id: &ObjectId| {
            let loaded = || self.snapshot.seen(id).and_then(|live| self.release_of(live));
            let release =
                self.workloads.get(id).map_or_else(|| loaded().map(LoadedRelease::id), |it| it.release.as_ref());
            !self.reach.is_by_name()
                || release.is_some_and(|release| self.reach.names(release))
                || self.references.upstream.contains(id)
        };
        self.crashes.iter().filter(|(id, _)| is_in_reach(id)).map(|(id, source)| (id.clone(), source.clone())).collect()
    }

    /// A container that has gone since it was listed has no log to miss.
    pub(super) fn note_unread_log(&mut self, source: &ContainerRef, error: &ApiError) {
        if !matches!(error.code(), Some(400 | 404)) {
            let (resource, place) = ("pods/log".into(), Place::Namespace(source.namespace.clone()));
            let subject = Subject { verb: ApiVerb::Get, kind: Kind::Other, resource, place };
            self.snapshot.note_failure(Unknown::new(subject, Reason::from(error)));
        }
    }

    /// A container may print what the records of its release hold.
    pub(super) fn tell_secrets_of<'a>(&self, sources: impl Iterator<Item = &'a ContainerRef>) {
        let pods = sources.filter_map(|source| self.snapshot.seen(&Kind::Pod.named(&source.namespace, &source.pod)));
        for loaded in pods.filter_map(|pod| self.release_of(pod)).unique_by(|loaded| loaded.id()) {
            loaded.history.tell_secrets();
        }
    }

    pub(super) async fn read_log_tails(&mut self, cluster: &Cluster) {
        let sources = Vec::from_iter(self.log_sources());
        self.tell_secrets_of(sources.iter().map(|(_, source)| source));
        let tails = cluster.each(&sources, |(_, source)| cluster.log_tail(source, Some(TAIL_LINES))).await;
        for ((id, source), tail) in sources.into_iter().zip(tails) {
            match tail {
                Ok(lines) => _ = self.logs.insert(id, excerpt(&lines)),
                Err(error) => self.note_unread_log(&source, &error),
            }
        }
    }

    /// The pods of the release's workloads and hooks.
    pub fn pods_of(&self, loaded: &LoadedRelease) -> Vec<&Object> {
        self.snapshot.seen_of_kind(Kind::Pod).filter(|pod| self.owner_of_pod(loaded, pod).is_some()).collect()
    }

    fn owner_of_pod(&self, loaded: &LoadedRelease, pod: &Object) -> Option<&Object> {
        let ids = loaded.objects.iter().map(Object::id).chain(loaded.ever_run.keys().cloned());
        ids.filter(|id| id.known_kind().has_pods())
            .filter_map(|id| self.snapshot.seen(&id))
            .find(|owner| owner.has_pod(pod))
    }

    /// The last `lines` of each of the pod's containers that has started.
    pub async fn logs_of(&self, cluster: &Cluster, pod: &Object, lines: usize) -> Vec<PodLog> {
        let has_started = |status: &serde_json::Value| {
            !status.at("state.waiting").is_object() || status.int("restartCount") > Some(0)
        };
        let sources: Vec<_> =
            containers(pod).filter(|(_, status)| has_started(status)).map(|(source, _)| source).collect();
        let tails = cluster.each(&sources, |source| cluster.log_tail(source, Some(lines))).await;
        let log = |(source, tail): (ContainerRef, Result<Vec<String>, ApiError>)| {
            let lines = tail.map_err(|error| error.to_string());
            PodLog { container: source.container, is_previous: source.previous, lines }
        };
        sources.into_iter().zip(tails).map(log).collect()
    }

    /// The events about the release's objects, hooks and pods, oldest first, each with when it was last seen.
    pub async fn events_of(
        &self,
        cluster: &Cluster,
        loaded: &LoadedRelease,
    ) -> crate::report::Result<Vec<(Option<jiff::Timestamp>, Object)>> {
        let named = |kind: &str, namespace: Option<&str>, name: &str| {
            [kind, namespace.unwrap_or_default(), name].map(str::to_owned)
        };
        let ours = self
            .snapshot
            .all_seen()
            .filter(|live| self.release_of(live).is_some_and(|owner| owner.id() == loaded.id()));
        let subjects: HashSet<_> =
            (ours.chain(self.pods_of(loaded)).map(Object::id).chain(loaded.ever_run.keys().cloned()))
                .map(|id| named(&id.kind, id.namespace.as_deref(), &id.name))
                .collect();
        let listed = cluster.try_each(&self.namespaces, |at| cluster.list_kind(Kind::Event, at.as_deref())).await;
        let mut events = listed.map_err(|error| error.during("cannot read the events"))?.concat();
        events.retain(|event| {
            let subject = event.at("involvedObject");
            subjects.contains(&named(subject.text("kind"), subject.filled("namespace"), subject.text("name")))
        });
        let mut events: Vec<_> = events.into_iter().map(|event| (crate::health::last_seen(&event), event)).collect();
        events.sort_by_key(|(seen, _)| *seen);
        Ok(events)
    }
}

/// Each container with its status. One that waits to be restarted has only its previous log.
fn containers(pod: &Object) -> impl Iterator<Item = (ContainerRef, &serde_json::Value)> {
    ContainerRef::all_of(pod).map(|(source, status)| {
        let previous = source.restarts > 0 && status.at("state.waiting").is_object();
        (ContainerRef { previous, ..source }, status)
    })
}
