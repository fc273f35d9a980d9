//! Keeps a snapshot current from what watches report, with no request.

use std::rc::Rc;

use super::inventory::spans;
use super::{ClusterSnapshot, Read};
use crate::cluster::ListScope;
use crate::manifest::{Fields, Object, ObjectId};

impl ClusterSnapshot {
    /// Takes in a whole object that is new or has changed.
    pub fn put(&mut self, object: &Object) {
        self.revise(&object.id(), |_| Some(object.clone()));
    }

    /// Takes in the status alone, since a watch leaves out the managed fields that a read by name has.
    pub fn put_status(&mut self, now: &Object) {
        self.revise(&now.id(), |before| {
            let mut object = before.unwrap_or(now).clone();
            object.set(&["status"], now.at("status").clone());
            object.set(&["metadata", "resourceVersion"], now.resource_version());
            Some(object)
        });
    }

    pub fn put_gone(&mut self, id: &ObjectId) {
        self.revise(id, |_| None);
    }

    /// Changes the object in every read that has it, or that would have it now.
    fn revise(&mut self, id: &ObjectId, revised: impl Fn(Option<&Object>) -> Option<Object>) {
        match revised(self.seen(id)) {
            Some(object) => self.inventory.add(object, true),
            None => self.inventory.remove(id),
        }
        for read in self.named.get_mut(id).into_iter().chain(self.related.get_mut(id)) {
            if let Read::Known(live) = read {
                *live = revised(live.as_ref());
            }
        }
        // The replies share the lists, and would keep their old objects in memory.
        self.replies = Rc::default();
        for (scope, read) in self.lists.iter_mut().filter(|(scope, _)| spans(scope, id)) {
            let is_unfiltered = *scope == ListScope::new(scope.resource.clone(), scope.namespace.as_deref());
            if let Read::Known(listed) = read
                && (is_unfiltered || listed.contains_key(id))
            {
                match revised(listed.get(id)) {
                    Some(object) => Rc::make_mut(listed).insert(id.clone(), object),
                    None => Rc::make_mut(listed).swap_remove(id),
                };
            }
        }
        self.drop_indexes(|_| true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;
    use crate::manifest::references::Certainty;
    use crate::snapshot::fake::FakeCluster;

    #[test]
    fn a_watched_pod_changes_the_answers_with_no_request() {
        let pod = fixture(
            "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [], serviceAccountName: runner}}",
        );
        let account = fixture("{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}").id();
        let users = |snapshot: &ClusterSnapshot| snapshot.users_of(&account, Certainty::Definite).found.len();
        let mut snapshot = FakeCluster::snapshot();
        assert_eq!(FakeCluster::default().ask(&mut snapshot, users), 0);

        snapshot.put(&pod);
        assert_eq!((users(&snapshot), snapshot.around(&pod).pods.len()), (1, 1));
        snapshot.put_gone(&pod.id());
        assert_eq!((users(&snapshot), snapshot.around(&pod).pods.len()), (0, 0));
        assert!(snapshot.is_loaded());
    }
}
