//! One checkup that is kept current. Most changes are to a status or a pod, and are taken in with no request.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::Assessment;
use crate::cluster::Cluster;
use crate::doctor::checkup::WORKLOADS;
use crate::doctor::{Checkup, Depth, Diagnosis, Reach, diagnose};
use crate::health::{self, State};
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::release::{Lock, is_bookkeeping, is_hook};
use crate::report::Result;

/// What an edit changes that does not raise the generation.
const SIGNS_OF_AN_EDIT: [&str; 6] = ["uid", "generation", "labels", "annotations", "finalizers", "deletionTimestamp"];

pub struct CachedCheckup {
    pub checkup: Checkup,
    pub assessments: Vec<Rc<Assessment>>,
    /// The findings that belong to no release.
    pub strays: Vec<Diagnosis>,
    /// For each namespace that a release extends to, the namespaces of those releases.
    homes: HashMap<String, BTreeSet<String>>,
    /// Whether it has changed since it was concluded.
    pub is_dirty: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impact {
    None,
    TakenIn,
    /// Only reading again tells what the change means.
    Unclear,
}

impl CachedCheckup {
    pub async fn read(cluster: &Cluster, reach: Reach, depth: Depth) -> Result<Self> {
        Ok(Self::new(Checkup::to_depth(cluster, reach, depth).await?))
    }

    pub fn new(checkup: Checkup) -> Self {
        let mut homes = HashMap::<_, BTreeSet<_>>::new();
        for loaded in checkup.loaded_releases() {
            let home = &loaded.id().namespace;
            let objects = loaded.objects.iter().chain(loaded.hooks.iter().map(|hook| &hook.object));
            for namespace in objects.filter_map(Object::namespace).chain([home.as_str()]).collect::<HashSet<_>>() {
                homes.entry(namespace.to_owned()).or_default().insert(home.clone());
            }
        }
        let mut cached = Self { checkup, assessments: Vec::new(), strays: Vec::new(), homes, is_dirty: false };
        cached.conclude();
        cached
    }

    fn conclude(&mut self) {
        let found = diagnose(&self.checkup);
        self.assessments = self.checkup.assessments(&found).into_iter().map(Rc::new).collect();
        self.strays = found.into_iter().filter(|one| one.release.is_none()).collect();
        self.is_dirty = false;
    }

    /// Judges again what has been taken in. Only a new container, crash or trouble takes requests.
    pub async fn reassess(&mut self, cluster: &Cluster) {
        let checkup = &mut self.checkup;
        let (leads, sources) = (checkup.leads(), checkup.log_sources());
        checkup.assess();
        if checkup.leads() != leads {
            // It fails only if the connection is lost. The watches report that, and then have everything read again.
            _ = checkup.follow_leads(cluster).await;
        }
        let now = checkup.log_sources();
        checkup.logs.retain(|id, _| now.contains_key(id));
        if now.iter().any(|(id, source)| sources.get(id) != Some(source)) {
            checkup.read_log_tails(cluster).await;
        }
        self.conclude();
    }

    /// Whether a verdict may soon change with time alone.
    pub fn is_unsettled(&self) -> bool {
        self.checkup.health.values().any(|health| health.state > State::NoStatus)
    }

    /// The namespaces of the releases that the object may bear on.
    pub fn homes_of(&self, object: &Object) -> BTreeSet<String> {
        match object.namespace() {
            Some(namespace) => {
                let (reach, mut homes) = (&self.checkup.reach, self.homes.get(namespace).cloned().unwrap_or_default());
                // Its workloads are judged even if it has no release, or none that can be read.
                if reach.covers(namespace) {
                    homes.insert(namespace.to_owned());
                }
                homes
            }
            None => {
                self.checkup.recorder(&object.id()).map(|loaded| loaded.id().namespace.clone()).into_iter().collect()
            }
        }
    }

    pub fn take_in(&mut self, object: &Object, is_gone: bool) -> Impact {
        let (id, kind) = (object.id(), object.kind());
        let is_near = !self.homes_of(object).is_empty();
        let is_recorded = self.checkup.recorder(&id).is_some();
        if kind == Kind::Event {
            return if is_near { self.put(object, is_gone || !health::is_telling(object)) } else { Impact::None };
        }
        if is_bookkeeping(object) {
            return self.take_in_bookkeeping(object, is_gone);
        }
        if WORKLOADS.contains(&kind) && object.controller().is_some() && !is_recorded {
            if !is_near {
                return Impact::None;
            }
            return self.put(object, is_gone);
        }
        let is_held = is_hook(object) || !super::super::held_by(object).is_empty();
        let is_covered = object.namespace().is_some_and(|namespace| self.checkup.reach.covers(namespace));
        match self.checkup.snapshot.seen(&id) {
            Some(live) if !is_gone && live.resource_version() == object.resource_version() => Impact::None,
            Some(live) if !is_gone && differs_in_status_alone(live, object) => {
                self.checkup.snapshot.put_status(object);
                Impact::TakenIn
            }
            Some(_) if is_near || is_held || object.is_terminating() || id.namespace.is_none() => Impact::Unclear,
            _ if is_recorded || is_covered && is_held || self.checkup.snapshot.was_read(&id) => Impact::Unclear,
            // Controllers keep their state in ConfigMaps, and rewrite them all the time.
            _ if is_near && kind != Kind::ConfigMap => Impact::Unclear,
            _ => Impact::None,
        }
    }

    fn put(&mut self, object: &Object, is_gone: bool) -> Impact {
        if is_gone {
            self.checkup.snapshot.put_gone(&object.id());
        } else {
            self.checkup.snapshot.put(object);
        }
        Impact::TakenIn
    }

    fn take_in_bookkeeping(&mut self, object: &Object, is_gone: bool) -> Impact {
        let is_renewed = |lease: &&mut Object| lease.id() == object.id() && Lock::holder(lease) == Lock::holder(object);
        let held = self.checkup.loaded_releases.iter_mut().filter(|loaded| loaded.holder().is_some() && !is_gone);
        if let Some(lease) = held.filter_map(|loaded| loaded.history.lease.as_mut()).find(is_renewed) {
            *lease = object.clone();
            return self.put(object, false);
        }
        let reach = &self.checkup.reach;
        let is_covered = object.namespace().is_some_and(|namespace| reach.covers(namespace));
        let is_named = !reach.is_by_name() || reach.named().iter().any(|release| object.name().contains(&release.name));
        if is_covered && is_named { Impact::Unclear } else { Impact::None }
    }

    /// The Leases of the runs that were alive when it was read, each with whether it has expired since.
    pub fn locks(&self) -> impl Iterator<Item = (ObjectId, bool)> {
        let held = self.checkup.loaded_releases().filter(|loaded| loaded.holder().is_some());
        held.map(|loaded| (Lock::lease_id(loaded.id()), loaded.history.holder().is_none()))
    }
}

fn differs_in_status_alone(live: &Object, now: &Object) -> bool {
    let is_same = |field: &&str| live.at("metadata")[*field] == now.at("metadata")[*field];
    (WORKLOADS.contains(&now.kind()) || health::has_readiness(now))
        && now.int("metadata.generation").is_some()
        && SIGNS_OF_AN_EDIT.iter().all(is_same)
}
