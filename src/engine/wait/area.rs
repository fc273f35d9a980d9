//! The pods, PVCs and events that explain why an object is not ready. They are watched only once one is not.

use std::collections::HashMap;

use super::subject::{Seen, among};
use crate::cluster::{Cluster, ListScope, WatchCache};
use crate::engine::work::Goal;
use crate::health::{self, State, Surroundings};
use crate::manifest::{Kind, Object};

pub struct Areas {
    cluster: Cluster,
    mirror: WatchCache,
    /// The scopes of pods, PVCs and events, by namespace.
    scopes: HashMap<String, Vec<ListScope>>,
}

impl Areas {
    pub fn new(cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), mirror: WatchCache::new(cluster), scopes: HashMap::new() }
    }

    pub async fn changed(&mut self) {
        self.mirror.changed().await;
    }

    /// Judges again, in their surroundings, those that may not be ready. False while some are still unread.
    pub fn explain(&mut self, seen: &mut [Seen], goal: &Goal) -> bool {
        let may_be_draining = |one: &Seen| one.object.as_ref().is_some_and(health::may_be_draining);
        let is_open = |one: &Seen| match goal {
            Goal::Gone => false,
            Goal::Ready { .. } if may_be_draining(one) => true,
            _ => one.health.state != State::Ready,
        };
        let namespace_of = |one: &Seen| one.object.as_ref()?.namespace().map(str::to_owned);
        let mut is_complete = true;
        let namespaces: std::collections::BTreeSet<_> =
            seen.iter().filter(|one| is_open(one)).filter_map(namespace_of).collect();
        for namespace in namespaces {
            if !self.scopes.contains_key(&namespace) {
                let objects = seen
                    .iter()
                    .filter_map(|one| one.object.as_ref())
                    .filter(|object| object.namespace() == Some(&namespace));
                self.open(&namespace, &objects.collect::<Vec<_>>());
            }
            let scopes = self.scopes.get(&namespace).map_or(&[][..], Vec::as_slice);
            // A first-consumer PVC would look unused until the pods are known.
            let read: Option<Vec<_>> =
                scopes.iter().map(|scope| self.mirror.view(scope).map(|_| self.mirror.objects(scope))).collect();
            let Some([pods, pvcs, events]) = read.as_deref() else {
                is_complete &= read.is_some();
                continue;
            };
            let lacks_pods = scopes.first().is_some_and(|pods| matches!(self.mirror.view(pods), Some(Err(_))));
            for one in seen.iter_mut().filter(|one| is_open(one)) {
                if let Some(object) = one.object.as_ref().filter(|object| object.namespace() == Some(&namespace)) {
                    one.health = among(goal, object, &Surroundings { pods, pvcs, events, lacks_pods });
                }
            }
        }
        is_complete
    }

    pub fn pods_of(&self, owner: &Object) -> Vec<Object> {
        let pods = owner
            .namespace()
            .and_then(|namespace| self.scopes.get(namespace)?.first())
            .map(|scope| self.mirror.objects(scope));
        pods.into_iter().flatten().filter(|pod| owner.has_pod(pod)).collect()
    }

    fn open(&mut self, namespace: &str, awaited: &[&Object]) {
        let scopes =
            [Kind::Pod, Kind::PersistentVolumeClaim, Kind::Event].map(|kind| self.cluster.scope(kind, Some(namespace)));
        let [Ok(mut pods), Ok(pvcs), Ok(events)] = scopes else {
            self.scopes.insert(namespace.to_owned(), Vec::new());
            return;
        };
        // A StatefulSet can be held up by a pod that it does not select.
        if let [only] = awaited
            && only.kind().has_pods()
            && only.kind() != Kind::StatefulSet
        {
            pods = self.cluster.pod_scope(only).unwrap_or(pods);
        }
        self.mirror.follow(&pods, |_| true);
        self.mirror.follow(&pvcs, |_| true);
        self.mirror.follow(&events, health::is_telling);
        self.scopes.insert(namespace.to_owned(), vec![pods, pvcs, events]);
    }
}
