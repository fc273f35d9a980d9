//! Logs and events, with the secret values that a container may have printed hidden.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Checkup, LoadedRelease};
use crate::cluster::ApiVerb;
use crate::cluster::Cluster;
use crate::health::{ContainerRef, State};
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::snapshot::{Place, Reason, Subject, Unknown};

const TAIL_LINES: usize = 8;

pub struct PodLog {
    pub container: String,
    /// It is the log of the attempt that crashed.
    pub is_previous: bool,
    /// The error is why there is none.
    pub lines: Result<Vec<String>, String>,
}

impl Checkup {
    /// For what has crashed, and for hooks that are still running.
    pub(super) async fn read_log_tails(&mut self, cluster: &Cluster) {
        let source = |id: &ObjectId| {
            let (health, live) = (self.health.get(id)?, self.snapshot.seen(id)?);
            let pods = self.snapshot.around(live).pods.iter().filter(|pod| live.has_pod(pod));
            let at_work = || pods.flat_map(containers).find(|(_, status)| status.at("state.running").is_object());
            let is_at_work = live.kind().runs_once() && health.state != State::Ready;
            health.crashed.clone().or_else(|| Some(is_at_work.then(at_work)??.0))
        };
        let is_in_reach = |id: &ObjectId| {
            let loaded = || self.snapshot.seen(id).and_then(|live| self.release_of(live));
            !self.reach.is_by_name() || loaded().is_some_and(|loaded| self.reach.names(loaded.id()))
        };
        let sources = self.health.keys().filter_map(|id| Some((id.clone(), source(id)?)));
        let sources: Vec<_> = sources.filter(|(id, _)| is_in_reach(id)).collect();
        let pods = sources
            .iter()
            .filter_map(|(_, source)| self.snapshot.seen(&Kind::Pod.named(&source.namespace, &source.pod)));
        for loaded in pods.filter_map(|pod| self.release_of(pod)).unique_by(|loaded| loaded.id()) {
            loaded.history.tell_secrets();
        }
        let tails = cluster.each(&sources, |(_, source)| cluster.log_tail(source, Some(TAIL_LINES))).await;
        for ((id, source), tail) in sources.into_iter().zip(tails) {
            match tail {
                Ok(lines) => _ = self.logs.insert(id, lines),
                Err(error) if error.is_forbidden() => {
                    let subject = Subject {
                        verb: ApiVerb::Get,
                        kind: Kind::Other,
                        resource: "pods/log".into(),
                        place: Place::Namespace(source.namespace),
                    };
                    self.snapshot.note_failure(Unknown::new(subject, Reason::Forbidden));
                }
                Err(_) => {}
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
        let log = |(source, tail): (ContainerRef, Result<Vec<String>, crate::cluster::ApiError>)| {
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
