//! The reads that only the rules need: PVs, APIs, and the causes of what is not ready.

use std::collections::HashSet;

use super::Checkup;
use crate::cluster::Cluster;
use crate::health::{self, State};
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::release::is_hook;
use crate::report::Result;
use crate::snapshot::{ClusterSnapshot, Read, Sieve};

/// Listed in full, whatever is in reach.
pub(super) const CLUSTER_KINDS: [Kind; 4] = [
    Kind::PersistentVolume,
    Kind::APIService,
    Kind::MutatingWebhookConfiguration,
    Kind::ValidatingWebhookConfiguration,
];

impl Checkup {
    pub(super) async fn examine(&mut self, cluster: &Cluster) -> Result<()> {
        let scopes: Vec<_> = CLUSTER_KINDS.iter().flat_map(|kind| cluster.scope(*kind, None)).collect();
        self.snapshot.survey(cluster, &[], &scopes).await?;
        self.read_backends(cluster).await?;
        self.read_controllers(cluster).await?;
        self.assess();
        self.read_events(cluster).await?;
        self.assess();
        self.follow_leads(cluster).await?;
        self.read_log_tails(cluster).await;
        Ok(())
    }

    /// Reads what the state of the workloads calls for, and has not been read yet.
    pub(super) async fn follow_leads(&mut self, cluster: &Cluster) -> Result<()> {
        self.read_samples(cluster).await;
        self.read_references(cluster).await
    }

    /// What [`Self::follow_leads`] goes by.
    pub(super) fn leads(&self) -> impl PartialEq + use<> {
        let active = self.active_workloads().map(|workload| (workload.live.id(), self.may_wait_for_others(workload)));
        (Vec::from_iter(active), self.sampled_instances())
    }

    /// Judges the objects of installed releases, the hooks, and every workload.
    pub(in crate::doctor) fn assess(&mut self) {
        self.workloads = self.find_workloads();
        let recorded =
            self.loaded_releases().filter(|loaded| loaded.is_installed()).flat_map(|loaded| loaded.lasting());
        let recorded: HashSet<_> = recorded.filter(|object| health::has_readiness(object)).map(Object::id).collect();
        let judge = |live: &Object| {
            let id = live.id();
            let health = match live.kind() {
                kind if kind.runs_once() && is_hook(live) => health::completion(live, &self.snapshot.around(live)),
                kind if kind == Kind::StatefulSet || recorded.contains(&id) || self.workloads.contains_key(&id) => {
                    health::assess(live, &self.snapshot.around(live))
                }
                _ => return None,
            };
            Some((id, health))
        };
        self.health = self
            .snapshot
            .all_seen()
            .filter(|live| !self.snapshot.is_unreadable(&live.id()))
            .filter_map(judge)
            .collect();
        self.crashes = self.health.keys().filter_map(|id| Some((id.clone(), self.crash_of(id)?))).collect();
    }

    async fn read_events(&mut self, cluster: &Cluster) -> Result<()> {
        let is_all_ready = self.health.values().all(|health| health.state == State::Ready);
        if is_all_ready && self.active_workloads().next().is_none() {
            return Ok(());
        }
        let scopes = self.namespaces.iter().flat_map(|at| cluster.scope(Kind::Event, at.as_deref()));
        let scopes = scopes.map(|scope| if is_all_ready { scope.field("type", "=", "Warning") } else { scope });
        // A PVC's ordinary events tell that it waits for its first consumer.
        let tells = |event: &Object| {
            event.text("type") == "Warning" || event.text("involvedObject.kind") == Kind::PersistentVolumeClaim.name()
        };
        let sieves: Vec<_> = scopes.map(|scope| Sieve { scope, keeps: &tells }).collect();
        self.snapshot.survey(cluster, &sieves, &[]).await
    }

    /// An operator may run in any namespace.
    async fn read_controllers(&mut self, cluster: &Cluster) -> Result<()> {
        let is_held =
            |live: &Object| !held_by(live).is_empty() && live.namespace().is_none_or(|at| self.reach.covers(at));
        if self.snapshot.all_seen().any(is_held) {
            self.snapshot.ask(cluster, workloads_everywhere).await?;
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

    pub(in crate::doctor) fn traces_of(&self, id: &ObjectId) -> impl Iterator<Item = String> + use<'_> {
        let events = self.health.get(id).into_iter().flat_map(|health| &health.events);
        let log = self.logs.get(id).into_iter().flatten();
        let last_words = self.termination_message(id).map(|message| format!("termination message: {message}"));
        events.map(|event| format!("event: {event}")).chain(last_words).chain(log.map(|line| format!("log: {line}")))
    }
}

/// Those that may be the controller of a finalizer. `None` if some could not be read, which is reported as a gap.
pub fn workloads_everywhere(snapshot: &ClusterSnapshot) -> Option<Vec<Object>> {
    let lists = [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet].map(|kind| snapshot.list_kind(kind, None));
    let mut all = Vec::new();
    for list in lists {
        let Read::Known(workloads) = list else { return None };
        all.extend(workloads);
    }
    Some(all)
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
