//! What the releases of one run share of a snapshot: each list and each access review is requested once.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::hash::Hash;
use std::rc::Rc;

use foldhash::HashMap;
use tokio::sync::OnceCell;

use super::{ClusterSnapshot, Listed, Releases};
use crate::cluster::{ApiError, Cluster, FirstPage, ListScope, RbacPermission};
use crate::manifest::{Object, ObjectId};
use crate::report::Result;

#[derive(Default)]
pub(super) struct Replies {
    /// How many releases read through them.
    readers: usize,
    pub lists: Once<ListScope, Result<Listed, ApiError>>,
    pub releases: Once<Option<String>, Result<Rc<Releases>>>,
    pages: Once<(ListScope, usize), Result<Rc<FirstPage>, ApiError>>,
    reviews: Once<RbacPermission, Result<bool, ApiError>>,
}

/// Whoever asks while a request is under way waits for its reply.
pub(super) struct Once<K, V>(RefCell<HashMap<K, Rc<OnceCell<V>>>>);

impl<K, V> Default for Once<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Hash + Eq, V: Clone> Once<K, V> {
    pub async fn get(&self, key: K, request: impl Future<Output = V>) -> V {
        let cell = self.0.borrow_mut().entry(key).or_default().clone();
        cell.get_or_init(|| request).await.clone()
    }
}

impl ClusterSnapshot {
    /// A snapshot for this many releases to [share](Self::share).
    pub fn for_releases(cluster: &Cluster, readers: usize) -> Self {
        Self { replies: Rc::new(Replies { readers, ..Replies::default() }), ..Self::new(cluster.catalog()) }
    }

    /// The same reads, for another release to put its own questions to.
    pub fn share(&self) -> Self {
        Self { replies: self.replies.clone(), ..Self::new(self.catalog.clone()) }
    }

    /// Those of `permissions` that the user lacks.
    pub async fn missing_permissions(
        &self,
        cluster: &Cluster,
        permissions: BTreeSet<RbacPermission>,
    ) -> Result<Vec<RbacPermission>, ApiError> {
        let may = async |one: &RbacPermission| self.replies.reviews.get(one.clone(), cluster.may(one)).await;
        cluster.missing_permissions(permissions, &may).await
    }
}

impl Replies {
    /// Like [`Cluster::get_all`]. A page is large, so it is kept only if another release can use it.
    pub async fn get_all<'a>(
        &self,
        cluster: &Cluster,
        objects: impl IntoIterator<Item = &'a Object>,
    ) -> std::collections::HashMap<ObjectId, Result<Object, ApiError>> {
        if self.readers < 2 {
            return cluster.get_all(objects).await;
        }
        let page = async |scope: &ListScope, limit: usize| {
            self.pages.get((scope.clone(), limit), cluster.first_page(scope, limit)).await
        };
        cluster.get_all_through(objects, self.readers, &page).await
    }
}
