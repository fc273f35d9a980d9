//! Which live workloads wait for an object, as their commands and the scripts that they mount show.

use foldhash::HashMap;
use itertools::Itertools;

use super::{Answer, ClusterSnapshot, Unknown};
use crate::health::has_succeeded;
use crate::manifest::waits::{Via, WaitGraph};
use crate::manifest::{Fields, Kind, Object, ObjectId, needs};

#[derive(Default)]
pub(super) struct WaiterIndex {
    by_target: HashMap<ObjectId, Vec<ObjectId>>,
    unknown: Vec<Unknown>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct WaiterSearch {
    namespace: Option<String>,
    /// A host name is taken for a Service only if there is one, so a wait for a Service takes their list.
    reads_services: bool,
}

impl ClusterSnapshot {
    /// Those in a namespace that have not ended. With no namespace: those in all, as far as that shows without scripts.
    pub fn waiters_of(&self, target: &ObjectId, namespace: Option<&str>) -> Answer<ObjectId> {
        let reads_services = target.known_kind() == Kind::Service;
        let search = WaiterSearch { namespace: namespace.map(str::to_owned), reads_services };
        let index = self.waiters.get(self, search.clone(), || self.index_waiters(&search));
        let found = index.by_target.get(target).into_iter().flatten().cloned().collect();
        Answer { found, unknown: index.unknown.clone(), ..Answer::new() }
    }

    fn index_waiters(&self, search: &WaiterSearch) -> WaiterIndex {
        let namespace = search.namespace.as_deref();
        let Answer { found: mut workloads, mut unknown, .. } = self.workloads_in(namespace);
        workloads.retain(|workload| !is_made_from_a_template(workload));
        let waiters = workloads.iter().filter(|workload| has_succeeded(workload).is_none()).collect_vec();
        let mut others = Vec::new();
        if namespace.is_some() {
            let mounted =
                waiters.iter().filter(|one| one.controller().is_none()).flat_map(|one| needs::references(one));
            for script in mounted.map(|need| need.id).filter(|id| id.known_kind() == Kind::ConfigMap).unique() {
                others.extend(self.get(&script).or_note(&mut unknown).flatten());
            }
        }
        if search.reads_services {
            others.extend(self.list_kind(Kind::Service, namespace).or_note(&mut unknown).into_iter().flatten());
        }
        let mut index = WaiterIndex { unknown, ..WaiterIndex::default() };
        let graph = WaitGraph::of(workloads.iter().chain(&others));
        for waiter in waiters {
            let waits = graph.waits_of(&waiter.id()).iter().filter(|wait| wait.via != Via::Reference);
            for target in waits.flat_map(|wait| &wait.targets) {
                index.by_target.entry(target.clone()).or_default().push(waiter.id());
            }
        }
        index
    }
}

/// Such pods wait for nothing that their templates do not, and are many.
fn is_made_from_a_template(live: &Object) -> bool {
    live.kind() == Kind::Pod
        && live.controller().is_some_and(|owner| matches!(owner.text("apiVersion"), "apps/v1" | "batch/v1"))
}
