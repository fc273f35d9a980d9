//! Keeps a local copy of some objects current, through dropped connections and expired watches.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::read::slim;
use super::{ApiError, Cluster, Scope, Status};
use crate::manifest::{Fields, Object, ObjectId};

/// The server ends each watch after this long, so one that is silent for much longer has stalled.
const WATCH_SECONDS: u64 = 25;
const STALLED: Duration = Duration::from_secs(WATCH_SECONDS + 10);
/// How often to list when watching is forbidden or keeps failing.
const POLL: Duration = Duration::from_secs(1);

type Filter = Arc<dyn Fn(&Object) -> bool + Send + Sync>;

type View = BTreeMap<ObjectId, Object>;

enum Change {
    Listed(Vec<Object>),
    Put(Object),
    Gone(ObjectId),
    Refused(ApiError),
}

/// One watch for each scope that it follows. They end when it is dropped.
pub struct Mirror {
    cluster: Cluster,
    /// `None` until the first list has arrived.
    views: HashMap<Scope, Option<Result<View, ApiError>>>,
    sender: mpsc::Sender<(Scope, Change)>,
    changes: mpsc::Receiver<(Scope, Change)>,
    tasks: JoinSet<()>,
}

impl Mirror {
    pub fn new(cluster: &Cluster) -> Self {
        let (sender, changes) = mpsc::channel(256);
        Self { cluster: cluster.clone(), views: HashMap::new(), sender, changes, tasks: JoinSet::new() }
    }

    /// Starts to keep the `wanted` objects of `scope`, unless that scope is followed already.
    pub fn follow(&mut self, scope: &Scope, wanted: impl Fn(&Object) -> bool + Send + Sync + 'static) {
        if !self.views.contains_key(scope) {
            self.views.insert(scope.clone(), None);
            let (cluster, sender) = (self.cluster.clone(), self.sender.clone());
            self.tasks.spawn(Watcher { cluster, scope: scope.clone(), wanted: Arc::new(wanted), sender }.run());
        }
    }

    /// `None` until the scope has been listed.
    pub fn view(&self, scope: &Scope) -> Option<Result<&View, &ApiError>> {
        self.views.get(scope)?.as_ref().map(Result::as_ref)
    }

    /// The scope's objects, or none if they have not or cannot be read.
    pub fn objects(&self, scope: &Scope) -> Vec<Object> {
        self.view(scope).and_then(Result::ok).map(|view| view.values().cloned().collect()).unwrap_or_default()
    }

    /// Waits for a change, and takes in all that have arrived. Safe to cancel.
    pub async fn changed(&mut self) {
        let mut batch = Vec::new();
        self.changes.recv_many(&mut batch, 1024).await;
        for (scope, change) in batch {
            match (self.views.entry(scope).or_default(), change) {
                (view, Change::Listed(all)) => *view = Some(Ok(all.into_iter().map(|one| (one.id(), one)).collect())),
                (view, Change::Refused(error)) => *view = Some(Err(error)),
                (Some(Ok(view)), Change::Put(object)) => _ = view.insert(object.id(), object),
                (Some(Ok(view)), Change::Gone(id)) => _ = view.remove(&id),
                _ => {}
            }
        }
    }
}

struct Watcher {
    cluster: Cluster,
    scope: Scope,
    wanted: Filter,
    sender: mpsc::Sender<(Scope, Change)>,
}

#[derive(Deserialize)]
struct WatchEvent {
    #[serde(rename = "type")]
    kind: String,
    object: Value,
}

impl Watcher {
    /// Only the caller's deadline ends a wait, so nothing but a refusal ends this.
    async fn run(self) {
        loop {
            match self.cluster.list_where(&self.scope, &*self.wanted).await {
                Ok((objects, mut version)) => {
                    self.report(Change::Listed(objects)).await;
                    while self.watch(&mut version).await.is_ok() {}
                }
                // The kind's CRD is gone or not there yet, and so there are no objects.
                Err(error) if error.is_not_found() => self.report(Change::Listed(Vec::new())).await,
                Err(error) if matches!(error.code(), Some(400..=403 | 405)) || matches!(error, ApiError::Login(_)) => {
                    return self.report(Change::Refused(error)).await;
                }
                Err(_) => {}
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// `Ok` when the connection ends and the watch can go on from `version`.
    async fn watch(&self, version: &mut String) -> Result<(), ApiError> {
        let request = self.scope.request().param("watch", true).param("allowWatchBookmarks", true);
        let request = request.param("timeoutSeconds", WATCH_SECONDS).param("resourceVersion", &version);
        let mut lines = self.cluster.stream(&request).await?;
        while let Ok(Ok(Some(line))) = tokio::time::timeout(STALLED, lines.next()).await {
            let event: WatchEvent =
                serde_json::from_slice(&line).map_err(|error| ApiError::Broken(error.to_string()))?;
            if event.kind == "ERROR" {
                return Err(Status::from_json(410, &event.object).into());
            }
            event.object.text("metadata.resourceVersion").clone_into(version);
            let object = slim(self.scope.object(event.object));
            match event.kind.as_str() {
                "ADDED" | "MODIFIED" if (self.wanted)(&object) => self.report(Change::Put(object)).await,
                "DELETED" if (self.wanted)(&object) => self.report(Change::Gone(object.id())).await,
                _ => {}
            }
        }
        // Keeps a proxy that closes every stream at once from causing a busy loop.
        tokio::time::sleep(Duration::from_millis(50)).await;
        Ok(())
    }

    async fn report(&self, change: Change) {
        // The receiver goes only with the mirror, which also ends this task.
        _ = self.sender.send((self.scope.clone(), change)).await;
    }
}
