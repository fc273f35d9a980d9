//! While many releases are previewed and nothing is written, a list or an access review is asked for only once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::request::{Reply, Request};
use super::{ApiError, Cluster, locked};

pub(super) type Replies = Mutex<HashMap<Request, Arc<OnceCell<Result<Bytes, ApiError>>>>>;

/// The replies are forgotten when the last of these is dropped, which must be before the first write.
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

    pub(super) fn shares_reads(&self) -> bool {
        Weak::strong_count(&locked(&self.shared.replies)) > 0
    }

    /// Like [`Self::send`], for a request that changes nothing and that nobody polls.
    pub(super) async fn send_shared(&self, request: Request) -> Result<Reply, ApiError> {
        let replies = locked(&self.shared.replies).upgrade();
        let Some(cell) = replies.map(|all| locked(&all).entry(request.clone()).or_default().clone()) else {
            return self.send(&request).await;
        };
        let body = cell.get_or_init(|| async { Ok(self.send(&request).await?.body) }).await;
        body.clone().map(|body| Reply { body })
    }
}
