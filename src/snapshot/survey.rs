//! The requests that fill the inventory.

use std::sync::atomic::{AtomicBool, Ordering};

use super::load::{by_id, list};
use super::{ClusterSnapshot, Read};
use crate::cluster::{Cluster, ListScope};
use crate::manifest::Object;
use crate::report::Result;

/// A list that is too large to keep, and which of its objects matter.
pub struct Sieve<'a> {
    pub scope: ListScope,
    pub keeps: &'a (dyn Fn(&Object) -> bool + Sync),
}

impl ClusterSnapshot {
    /// Sees what the `sieves` keep and all of the `whole` lists, in one round. Of a sieve's list itself, only a failure
    /// or its being empty is remembered.
    pub async fn survey(&mut self, cluster: &Cluster, sieves: &[Sieve<'_>], whole: &[ListScope]) -> Result<()> {
        let sifted = cluster.each(sieves, async |Sieve { scope, keeps }| {
            let is_empty = AtomicBool::new(true);
            let is_kept = |object: &Object| {
                is_empty.store(false, Ordering::Relaxed);
                keeps(object)
            };
            (list(cluster, scope, &is_kept).await, is_empty.into_inner())
        });
        let lists = |snapshot: &Self| Vec::from_iter(whole.iter().map(|scope| snapshot.list(scope)));
        let (sifted, listed) = tokio::join!(sifted, self.ask(cluster, lists));
        let listed = listed?;
        for (Sieve { scope, .. }, (sifted, is_empty)) in sieves.iter().zip(sifted) {
            let in_full = scope.clone().in_full();
            match sifted {
                Ok(objects) if !is_empty => {
                    for object in objects {
                        self.inventory.add(object, *scope == in_full);
                    }
                }
                empty_or_failed => self.store_list(in_full, empty_or_failed.map(by_id))?,
            }
        }
        for (scope, listed) in whole.iter().zip(listed) {
            if let Read::Known(objects) = listed {
                self.inventory.replace(scope, objects);
            }
        }
        Ok(())
    }

    /// Like [`Self::read`], and sees what it finds.
    pub async fn survey_each(&mut self, cluster: &Cluster, objects: &[Object]) -> Result<()> {
        self.read(cluster, objects).await?;
        for id in objects.iter().map(Object::id) {
            match self.named.get(&id) {
                Some(Read::Known(Some(live))) => self.inventory.add(live.clone(), true),
                Some(Read::Known(None)) => self.inventory.remove(&id),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn has_failed_to_list(&self, scope: &ListScope) -> bool {
        matches!(self.lists.get(&scope.clone().in_full()), Some(Read::Unknown(_)))
    }
}
