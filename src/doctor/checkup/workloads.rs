//! Everything that runs pods, whether a record has it or not, and whose it is.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::{Checkup, LoadedRelease, WORKLOADS};
use crate::doctor::signs::restarts::{Restarts, restarts_of};
use crate::doctor::signs::runs::RunTrouble;
use crate::health::{self, State};
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::plan::ReleaseId;
use crate::release::{is_hook, owner_of};
use crate::report::age;

/// Owner references are anyone's to write, and may form a cycle.
const MOST_OWNERS: usize = 4;

/// A Deployment, StatefulSet, DaemonSet or CronJob, or a Job or Pod that none of those has made.
#[derive(Clone, Debug)]
pub struct Workload {
    pub live: Object,
    pub release: Option<ReleaseId>,
    /// If not, an operator made it, or it has only the release's ownership label.
    pub is_recorded: bool,
}

impl Workload {
    /// Whether it is meant to have pods, now or on a schedule.
    pub fn is_active(&self) -> bool {
        let live = &self.live;
        live.int("spec.replicas") != Some(0) && !live.flag("spec.suspend") && health::has_succeeded(live).is_none()
    }
}

impl Checkup {
    pub(super) fn find_workloads(&self) -> BTreeMap<ObjectId, Workload> {
        let installed = self.loaded_releases.iter().filter(|loaded| loaded.is_installed());
        let recorded: HashMap<_, _> =
            installed.flat_map(|loaded| loaded.lasting().map(|one| (one.id(), loaded.id()))).collect();
        let mut found = BTreeMap::new();
        for live in WORKLOADS.iter().filter(|kind| !kind.is_data()).flat_map(|kind| self.snapshot.seen_of_kind(*kind)) {
            let is_recorded = recorded.contains_key(&live.id());
            if is_recorded || !is_hook(live) && !self.is_made_by_a_workload(live) && !self.is_long_over(live) {
                let makers = std::iter::successors(Some(live.clone()), |made| self.maker_of(made, &recorded));
                let release = makers.take(MOST_OWNERS).find_map(|one| match recorded.get(&one.id()) {
                    Some(release) => Some((*release).clone()),
                    None => owner_of(&one).filter(|release| self.may_be_installed(release)),
                });
                found.insert(live.id(), Workload { live: live.clone(), release, is_recorded });
            }
        }
        found
    }

    fn is_made_by_a_workload(&self, live: &Object) -> bool {
        let Some((owner, namespace)) = live.controller().zip(live.namespace()) else { return false };
        match (owner.text("apiVersion"), owner.text("kind")) {
            // An Argo Rollout has ReplicaSets too.
            ("apps/v1", "ReplicaSet") => {
                self.snapshot.seen(&Kind::Deployment.named(namespace, stem(owner.text("name")))).is_some()
            }
            (api_version, _) => matches!(api_version, "apps/v1" | "batch/v1"),
        }
    }

    fn is_long_over(&self, live: &Object) -> bool {
        let ended = live.items("status.conditions").iter().filter_map(|one| one.time("lastTransitionTime")).max();
        health::has_succeeded(live).is_some_and(|well| well || ended.is_none_or(|ended| age(ended) > self.depth.window))
    }

    /// Its controller, as a stub if that was not read. ReplicaSets never are, so they are passed over by name.
    fn maker_of(&self, made: &Object, recorded: &HashMap<ObjectId, &ReleaseId>) -> Option<Object> {
        let owner = made.controller()?;
        let id = if owner.text("kind") == "ReplicaSet" {
            let is_its = |id: &&ObjectId| {
                id.known_kind() == Kind::Other
                    && id.namespace.as_deref() == made.namespace()
                    && id.name == stem(owner.text("name"))
            };
            recorded.keys().filter(is_its).min()?.clone()
        } else {
            let group = owner.text("apiVersion").rsplit_once('/').map_or("", |(group, _)| group);
            self.snapshot.catalog().preferred(group, owner.text("kind")).ok()?.id(made.namespace(), owner.text("name"))
        };
        Some(self.snapshot.seen(&id).cloned().unwrap_or_else(|| Object::stub(&id)))
    }

    /// An ownership label outlives its release, and tells only where the record cannot.
    fn may_be_installed(&self, release: &ReleaseId) -> bool {
        match self.loaded(release) {
            Some(loaded) => loaded.is_installed(),
            None if self.reach.includes(release) => {
                self.lacks_records || self.damaged.iter().any(|(history, _)| history.id == *release)
            }
            None => self.reach.is_by_name(),
        }
    }

    /// Those in reach that nothing is changing or taking apart.
    pub(in crate::doctor) fn examined_workloads(&self) -> impl Iterator<Item = &Workload> {
        self.workloads.values().filter(|workload| self.examines(workload))
    }

    pub(in crate::doctor) fn examines(&self, workload: &Workload) -> bool {
        let namespace = workload.live.namespace().unwrap_or_default();
        let is_in_reach = match &workload.release {
            Some(release) => self.reach.includes(release),
            None => !self.reach.is_by_name() && self.reach.covers(namespace),
        };
        is_in_reach
            && self.loaded_of(workload).is_none_or(|loaded| loaded.holder().is_none())
            && !workload.live.is_terminating()
            && !self.is_terminating(namespace)
    }

    pub(in crate::doctor) fn active_workloads(&self) -> impl Iterator<Item = &Workload> {
        self.examined_workloads().filter(|workload| workload.is_active())
    }

    pub(in crate::doctor) fn loaded_of(&self, workload: &Workload) -> Option<&LoadedRelease> {
        self.loaded(workload.release.as_ref()?)
    }

    /// Those that have not ended and are not being deleted.
    pub(in crate::doctor) fn live_pods<'a>(&'a self, workload: &'a Workload) -> impl Iterator<Item = &'a Object> {
        let live = &workload.live;
        let pods = if live.kind() == Kind::Pod { std::slice::from_ref(live) } else { self.snapshot.around(live).pods };
        pods.iter().filter(|pod| live.has_pod(pod) && !pod.is_terminating() && health::has_succeeded(pod).is_none())
    }

    pub(in crate::doctor) fn restarts_of(&self, workload: &Workload) -> Option<Restarts> {
        let live = Some(&workload.live).filter(|live| live.kind() != Kind::Job)?;
        restarts_of(live, &self.snapshot.around(live), self.depth.window, Timestamp::now())
    }

    pub(in crate::doctor) fn run_trouble(&self, workload: &Workload) -> Option<RunTrouble<'_>> {
        let live = Some(&workload.live).filter(|live| live.kind() == Kind::CronJob && workload.is_active())?;
        let cannot_start = |job: &Object| health::completion(job, &self.snapshot.around(job)).state >= State::Failing;
        let is_known = !self.snapshot.is_blind(Kind::Job, live.namespace());
        RunTrouble::of(live, self.snapshot.seen_owned_by(live), cannot_start, Timestamp::now()).filter(|_| is_known)
    }

    /// The releases in reach that are known only by the ownership labels of their workloads.
    pub fn unrecorded_releases(&self) -> BTreeMap<&ReleaseId, Vec<&Object>> {
        let mut releases = BTreeMap::<_, Vec<_>>::new();
        for workload in self.examined_workloads().filter(|_| self.lacks_records) {
            if let Some(release) = &workload.release {
                releases.entry(release).or_default().push(&workload.live);
            }
        }
        releases
    }
}

/// A ReplicaSet's name without its hash.
fn stem(name: &str) -> &str {
    name.rsplit_once('-').map_or(name, |(stem, _)| stem)
}
