//! While many releases are previewed and nothing is written, a list or an access review is asked for only once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::read::FirstPage;
use super::request::{Reply, Request};
use super::{ApiError, Cluster, Scope, locked};

type Cache<K, V> = Mutex<HashMap<K, Arc<OnceCell<Result<V, ApiError>>>>>;

#[derive(Default)]
pub(super) struct Replies {
    bodies: Cache<Request, Bytes>,
    /// By their size. These are kept parsed, since every release looks for its own objects in them.
    pages: Cache<(Scope, usize), Arc<FirstPage>>,
}

/// Each release holds one. The replies are forgotten when the last is dropped, which must be before the first write.
#[must_use]
pub struct SharedReads {
    _replies: Arc<Replies>,
}

impl Cluster {
    pub fn share_reads(&self) -> SharedReads {
        let mut current = locked(&self.shared.replies);
        let replies = current.upgrade().unwrap_or_default();
        *current = Arc::downgrade(&replies);
        SharedReads { _replies: replies }
    }

    pub(super) fn releases_sharing_reads(&self) -> usize {
        Weak::strong_count(&locked(&self.shared.replies))
    }

    /// Like [`Self::send`], for a request that changes nothing and that nobody polls.
    pub(super) async fn send_shared(&self, request: Request) -> Result<Reply, ApiError> {
        let send = async { Ok(self.send(&request).await?.body) };
        Ok(Reply { body: self.once(|replies| &replies.bodies, request.clone(), send).await? })
    }

    pub(super) async fn shared_page(&self, scope: &Scope, limit: usize) -> Result<Arc<FirstPage>, ApiError> {
        let read = async { self.first_page(scope, limit).await.map(Arc::new) };
        self.once(|replies| &replies.pages, (scope.clone(), limit), read).await
    }

    async fn once<K: Hash + Eq, V: Clone>(
        &self,
        cache: fn(&Replies) -> &Cache<K, V>,
        key: K,
        read: impl Future<Output = Result<V, ApiError>>,
    ) -> Result<V, ApiError> {
        let replies = locked(&self.shared.replies).upgrade();
        match replies.map(|replies| locked(cache(&replies)).entry(key).or_default().clone()) {
            Some(cell) => cell.get_or_init(|| read).await.clone(),
            None => read.await,
        }
    }
}
