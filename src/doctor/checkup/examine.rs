//! The reads that only the rules need: PVs, APIs, and the causes of what is not ready.

use std::collections::HashSet;

use super::Checkup;
use crate::cluster::Cluster;
use crate::health::{self, State};
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::release::is_hook;
use crate::report::Result;
use crate::snapshot::Read;

/// Listed in full, whatever is in reach.
pub(super) const CLUSTER_KINDS: [Kind; 4] = [
    Kind::PersistentVolume,
    Kind::APIService,
    Kind::MutatingWebhookConfiguration,
    Kind::ValidatingWebhookConfiguration,
];

impl Checkup {
    pub(super) async fn examine(&mut self, cluster: &Cluster) -> Result<()> {
        self.read_lists(cluster, CLUSTER_KINDS.iter().flat_map(|kind| cluster.scope(*kind, None)).collect()).await?;
        self.read_backends(cluster).await?;
        self.read_controllers(cluster).await?;
        self.assess();
        if self.health.values().any(|health| health.state != State::Ready) {
            self.read_events(cluster).await?;
            self.assess();
            self.read_log_tails(cluster).await;
        }
        Ok(())
    }

    /// Judges the objects of installed releases, the hooks, and every StatefulSet.
    pub(in crate::doctor) fn assess(&mut self) {
        let recorded =
            self.loaded_releases().filter(|loaded| loaded.is_installed()).flat_map(|loaded| loaded.lasting());
        let recorded: HashSet<_> = recorded.filter(|object| health::has_readiness(object)).map(Object::id).collect();
        let judge = |(id, live): (&ObjectId, &Object)| {
            let around = self.around(live.namespace());
            let health = match live.kind() {
                kind if kind.runs_once() && is_hook(live) => health::completion(live, &around),
                kind if kind == Kind::StatefulSet || recorded.contains(id) => health::assess(live, &around),
                _ => return None,
            };
            Some((id.clone(), health))
        };
        self.health = self.live.iter().filter(|(id, _)| !self.snapshot.is_unreadable(id)).filter_map(judge).collect();
    }

    async fn read_events(&mut self, cluster: &Cluster) -> Result<()> {
        let scopes: Vec<_> = self.namespaces.iter().flat_map(|at| cluster.scope(Kind::Event, at.as_deref())).collect();
        // A PVC's ordinary events tell that it waits for its first consumer.
        let tells = |event: &Object| {
            event.text("type") == "Warning" || event.text("involvedObject.kind") == Kind::PersistentVolumeClaim.name()
        };
        for listed in self.snapshot.sift(cluster, &scopes, &tells, &[]).await? {
            let Read::Known(events) = listed else { continue };
            for event in events {
                self.areas.entry(event.namespace().unwrap_or_default().to_owned()).or_default().events.push(event);
            }
        }
        self.note_failures();
        Ok(())
    }

    /// An operator may run in any namespace.
    async fn read_controllers(&mut self, cluster: &Cluster) -> Result<()> {
        let is_held =
            |live: &Object| !held_by(live).is_empty() && live.namespace().is_none_or(|at| self.reach.covers(at));
        if self.live.values().any(is_held) {
            let kinds = [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet];
            let lists = self.snapshot.ask(cluster, |snapshot| kinds.map(|kind| snapshot.list_kind(kind, None))).await?;
            let lists: Option<Vec<_>> = lists.into_iter().map(|list| list.or_note(&mut self.failed)).collect();
            self.controllers = lists.map(|all| all.concat());
        }
        Ok(())
    }

    /// How an object stands and why: a line, and under it the events and the log.
    pub(in crate::doctor) fn explain_status(&self, id: &ObjectId, home: &str) -> Vec<String> {
        let Some(health) = self.health.get(id) else { return Vec::new() };
        let cause = health.cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        let headline = format!("{} is {}{cause}", id.seen_from(home), health.summary);
        [headline].into_iter().chain(self.traces_of(id).map(|line| format!("  {line}"))).collect()
    }

    pub(in crate::doctor) fn traces_of(&self, id: &ObjectId) -> impl Iterator<Item = String> {
        let events = self.health.get(id).into_iter().flat_map(|health| &health.events);
        let log = self.logs.get(id).into_iter().flatten();
        events.map(|event| format!("event: {event}")).chain(log.map(|line| format!("log: {line}")))
    }
}

/// The finalizers of a deleted object that Kubernetes does not see to by itself.
pub fn held_by(object: &Object) -> Vec<String> {
    const OWN: [&str; 6] = [
        "foregroundDeletion",
        "orphan",
        "kubernetes.io/pvc-protection",
        "kubernetes.io/pv-protection",
        "batch.kubernetes.io/job-tracking",
        "customresourcecleanup.apiextensions.k8s.io",
    ];
    let finalizers = object.texts("metadata.finalizers").into_iter();
    finalizers.filter(|finalizer| object.is_terminating() && !OWN.contains(finalizer)).map(str::to_owned).collect()
}
