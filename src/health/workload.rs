//! What the kinds that keep pods running share: counting replicas, and blaming a pod.

use std::cmp::Reverse;

use super::trouble::NotReadyReason;
use super::{Health, State, Surroundings, events, pod};
use crate::manifest::{Fields, Kind, Object};

/// A workload's replicas, as its controller counts them.
#[derive(Clone, Copy)]
pub struct Replicas {
    pub desired: u64,
    pub existing: u64,
    pub updated: u64,
    pub ready: u64,
    /// Ready for `minReadySeconds`.
    pub available: u64,
}

impl Replicas {
    pub fn of(workload: &Object) -> Self {
        Self {
            desired: workload.at("spec.replicas").as_u64().unwrap_or(1),
            existing: number(workload, "status.replicas"),
            updated: number(workload, "status.updatedReplicas"),
            ready: number(workload, "status.readyReplicas"),
            available: number(workload, "status.availableReplicas"),
        }
    }

    /// There are exactly as many pods as desired, and all serve.
    pub fn all_serve(self) -> bool {
        self.existing == self.desired && self.ready.min(self.available) >= self.desired
    }

    /// A state with these counts as its summary and progress.
    pub fn health(self, state: State) -> Health {
        let Self { desired, existing, updated, ready, available } = self;
        let mut summary = format!("{}/{desired} ready", ready.min(desired));
        if updated < existing.min(desired) {
            summary += &format!(", {updated}/{desired} updated");
        } else if updated < existing {
            summary += &format!(", {} not yet replaced", existing - updated);
        } else if existing > desired {
            summary += &format!(", {} to stop", existing - desired);
        } else if available < ready && ready == desired {
            summary += &format!(", {available}/{desired} available");
        }
        // An update outweighs the ready pod that it takes away.
        Health { progress: updated.saturating_mul(2).saturating_add(ready), ..Health::new(state, summary) }
    }

    /// For a workload whose pods keep their revision until someone deletes them.
    pub fn ready_on_delete(self) -> Health {
        let mut health = Self { updated: self.desired, ..self }.health(State::Ready);
        if let outdated @ 1.. = self.desired.saturating_sub(self.updated) {
            health.summary += &format!(", {outdated} on an old revision until deleted (OnDelete)");
        }
        health
    }
}

/// Controllers leave out a count of zero.
pub fn number(object: &Object, path: &str) -> u64 {
    object.at(path).as_u64().unwrap_or(0)
}

/// The verdict while the status still describes an earlier spec, and so proves nothing.
pub fn unobserved(workload: &Object) -> Option<Health> {
    let observed = workload.int("status.observedGeneration");
    (observed.is_none() || observed < workload.int("metadata.generation"))
        .then(|| Health::new(State::Progressing, "waiting for its controller"))
}

/// Whether it may have been scaled to zero. Its status then leaves out the pods that are still stopping.
pub fn may_be_draining(workload: &Object) -> bool {
    matches!(workload.kind(), Kind::Deployment | Kind::ReplicaSet | Kind::ReplicationController)
        && workload.int("spec.replicas") == Some(0)
        && workload.int("metadata.generation") > Some(1)
}

/// The verdict on a workload whose counts are right. A scale to zero is meant to stop it, so its pods must have ended.
pub fn settled(workload: &Object, replicas: Replicas, around: &Surroundings<'_>) -> Health {
    let running = || around.pods.iter().filter(|pod| workload.has_pod(pod) && !pod::is_finished(pod)).count() as u64;
    match may_be_draining(workload).then(running) {
        Some(_) if around.lacks_pods => Health::without_pods("scaled to zero"),
        None | Some(0) => replicas.health(State::Ready),
        Some(existing) => {
            let replicas = Replicas { existing, updated: existing, ..replicas };
            let health = Unready { workload, replicas, is_current: &|_| true, trouble: None }.explain(around);
            Health { state: State::Progressing, progress: 0, ..health }
        }
    }
}

pub fn is_on_delete(workload: &Object) -> bool {
    workload.text("spec.updateStrategy.type") == "OnDelete"
}

/// Whether the pod runs the images that the workload now asks for. Injected containers do not count.
pub fn has_current_images(workload: &Object, pod: &Object) -> bool {
    workload.containers().all(|wanted| {
        pod.containers().any(|found| ["name", "image", "imagePullPolicy"].iter().all(|key| found[key] == wanted[key]))
    })
}

/// Why the controller cannot create a pod, unless it has created one since.
pub fn creation_failure(owner: &Object, around: &Surroundings<'_>) -> Option<NotReadyReason> {
    let with_reason = |reason| events::about(owner, around).filter(move |event| event.text("reason") == reason);
    let failure = events::latest(with_reason("FailedCreate"))?;
    let pods = around.pods.iter().filter(|pod| owner.has_pod(pod)).map(|pod| pod.time("metadata.creationTimestamp"));
    let announced = with_reason("SuccessfulCreate").filter(|event| !event.text("message").contains("Claim"));
    let created = pods.chain(announced.map(events::last_seen)).max().flatten();
    (created < events::last_seen(failure)).then(|| cannot_create(events::message(failure)))
}

pub fn cannot_create(message: &str) -> NotReadyReason {
    // What comes before names a pod that never was, and a new one at each attempt.
    let why = message.split_once(" is forbidden: ").map_or(message, |(_, why)| why);
    NotReadyReason::new(State::Failing, format!("FailedCreate, {why}"))
}

/// A workload that is not ready, and what its kind knows about it.
pub struct Unready<'a> {
    pub workload: &'a Object,
    pub replicas: Replicas,
    /// Whether a pod is of the revision that the workload wants for it.
    pub is_current: &'a dyn Fn(&Object) -> bool,
    /// What is wrong apart from the current pods.
    pub trouble: Option<NotReadyReason>,
}

impl Unready<'_> {
    pub fn explain(self, around: &Surroundings<'_>) -> Health {
        let mut pods: Vec<_> =
            around.pods.iter().filter(|p| self.workload.has_pod(p) && !pod::is_finished(p)).collect();
        pods.sort_by_key(|pod| pod.name());
        let (leaving, staying): (Vec<_>, Vec<_>) = pods.into_iter().partition(|pod| pod.is_terminating());
        let (current, outdated): (Vec<_>, Vec<_>) = staying.into_iter().partition(|pod| (self.is_current)(pod));

        let of_current = current.iter().filter_map(|pod| {
            // The list of pods can lag behind the workload, and a final verdict must not rest on that.
            let limit = if has_current_images(self.workload, pod) { State::Failed } else { State::Failing };
            Some((pod::diagnose(pod, around)?.at_worst(limit).of(pod.name()), Some(*pod)))
        });
        let of_outdated = outdated.iter().filter_map(|pod| {
            let trouble = pod::diagnose(pod, around)?.at_worst(State::Progressing);
            Some((NotReadyReason { crashed: None, ..trouble.of(&format!("{} (outdated)", pod.name())) }, None))
        });
        let of_leaving =
            leaving.iter().map(|pod| (NotReadyReason::new(State::Progressing, "stopping").of(pod.name()), None));
        let troubles = of_current.chain(self.trouble.clone().map(|trouble| (trouble, None)));
        let most_severe =
            troubles.chain(of_outdated).chain(of_leaving).min_by_key(|(trouble, _)| Reverse(trouble.state));

        let counted = self.replicas.health(State::Progressing);
        let passed: u64 = current.iter().map(|pod| pod::passed_init_containers(pod)).sum();
        let progress = counted.progress.saturating_add(passed);
        let initializing = current.iter().any(|pod| pod::is_initializing(pod));
        let Some((trouble, blamed)) = most_severe else { return Health { progress, initializing, ..counted } };
        let health = Health { progress, initializing, ..trouble.into_health(counted.summary) };
        health.with_events(blamed.into_iter().flat_map(|pod| pod::current_events(pod, around)))
    }
}
