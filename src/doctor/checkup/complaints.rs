//! The ends of the logs of a few running pods of each workload, and what they complain of.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use jiff::Timestamp;

use super::{Checkup, Link, Workload};
use crate::cluster::{AccessQuestion, Cluster};
use crate::doctor::signs::complaints::{Complaint, Fault, complaints_in, denied_access};
use crate::doctor::signs::names;
use crate::doctor::signs::restarts::Ending;
use crate::health::ContainerRef;
use crate::manifest::{Fields, Kind, Object};

const MOST_PODS: usize = 3;
const LINES: usize = 200;

/// One run of a container. A StatefulSet's new pod has the name of the old one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::doctor) struct Instance {
    pod_uid: String,
    container: ContainerRef,
    /// A change of this is worth another look at the log.
    is_ready: bool,
}

#[derive(Default)]
pub(in crate::doctor) struct LogSamples {
    complaints: HashMap<Instance, Vec<Complaint>>,
    /// Whether each access that a log calls denied is allowed now. One that could not be asked about is `None`.
    pub reviews: HashMap<AccessQuestion, Option<bool>>,
}

impl Checkup {
    pub(in crate::doctor) fn sampled_instances(&self) -> HashSet<Instance> {
        let serving = self.active_workloads().filter(|workload| workload.live.kind() != Kind::Job);
        let pods =
            serving.flat_map(|workload| self.live_pods(workload)).sorted_by_key(|pod| pod.holding("Ready").is_some());
        let siblings = pods.into_group_map_by(|pod| pod.controller().map_or(pod.uid(), |owner| owner.text("uid")));
        siblings.into_values().flat_map(|pods| pods.into_iter().take(MOST_PODS)).flat_map(instances).collect()
    }

    /// Each instance is read once, so that a session makes no request while nothing changes.
    pub(super) async fn read_samples(&mut self, cluster: &Cluster) {
        let wanted = self.sampled_instances();
        self.samples.complaints.retain(|instance, _| wanted.contains(instance));
        let unread =
            wanted.into_iter().filter(|instance| !self.samples.complaints.contains_key(instance)).collect_vec();
        let read = cluster.each(&unread, async |Instance { container, .. }| {
            let log = cluster.recent_log(container, self.depth.window, LINES).await;
            log.map(|log| complaints_in(&log, Timestamp::now()))
        });
        let read = read.await;
        let complaining = unread.iter().zip(&read).filter(|(_, read)| read.as_ref().is_ok_and(|all| !all.is_empty()));
        // Their lines stay as they are until a finding shows one, since the name of a host may be a secret too.
        let complaining = complaining.map(|(instance, _)| &instance.container).collect_vec();
        self.tell_secrets_of(complaining.iter().copied());
        cluster.each(complaining, |container| cluster.learn_secrets_of(container)).await;
        for (instance, read) in unread.into_iter().zip(read) {
            let complaints = read.unwrap_or_else(|error| {
                self.note_unread_log(&instance.container, &error);
                Vec::new()
            });
            self.samples.complaints.insert(instance, complaints);
        }
        self.review_denials(cluster).await;
    }

    async fn review_denials(&mut self, cluster: &Cluster) {
        let lines = self.samples.complaints.values().flatten().flat_map(|complaint| &complaint.lines);
        let denied = lines.filter_map(|line| denied_access(line)).unique();
        let questions = denied.filter(|question| !self.samples.reviews.contains_key(question)).collect_vec();
        let answers = cluster.each(&questions, async |question| cluster.allows(question).await.ok()).await;
        self.samples.reviews.extend(questions.into_iter().zip(answers));
    }

    /// Each with its pod and the name of its container.
    pub(in crate::doctor) fn complaints_of<'a>(
        &'a self,
        workload: &'a Workload,
    ) -> Vec<(&'a Object, String, &'a Complaint)> {
        let mut found = Vec::new();
        for pod in self.live_pods(workload) {
            for instance in instances(pod) {
                let complaints = self.samples.complaints.get(&instance).into_iter().flatten();
                found.extend(complaints.map(|complaint| (pod, instance.container.container.clone(), complaint)));
            }
        }
        found
    }

    /// Whether its program runs, and fails in a way that a Service which is down could explain.
    pub(in crate::doctor) fn may_wait_for_others(&self, workload: &Workload) -> bool {
        let id = workload.live.id();
        let is_killed = |ending| matches!(ending, Ending::OutOfMemory | Ending::Eviction);
        self.crashes.contains_key(&id) && !self.restarts_of(workload).is_some_and(|it| is_killed(it.last.ending))
            || self.complaints_of(workload).iter().any(|(.., complaint)| complaint.fault == Fault::Unreachable)
    }

    /// The line in which the client, or a probe of it, says that it cannot reach the Service.
    pub(in crate::doctor) fn failure_to_reach(&self, client: &Workload, link: &Link) -> Option<String> {
        let address =
            link.service.as_ref().and_then(|service| service.filled("spec.clusterIP")).filter(|it| *it != "None");
        let tells = |line: &String| {
            Fault::of(line) == Some(Fault::Unreachable)
                && (names(line, &link.address.host) || address.is_some_and(|address| names(line, address)))
        };
        let logged = self.complaints_of(client).into_iter().flat_map(|(.., complaint)| &complaint.lines);
        logged.map(|line| format!("log: {line}")).chain(self.traces_of(&client.live.id())).find(tells)
    }
}

fn instances(pod: &Object) -> impl Iterator<Item = Instance> {
    let running = ContainerRef::all_of(pod).filter(|(_, status)| status.at("state.running").is_object());
    running.map(|(container, status)| Instance {
        pod_uid: pod.uid().to_owned(),
        container,
        is_ready: status.flag("ready"),
    })
}
