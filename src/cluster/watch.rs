//! Keeps a local copy of some objects current, through dropped connections and expired watches.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::read::slim;
use super::request::Lines;
use super::{ApiError, Cluster, ListScope, Status};
use crate::manifest::{Fields, Object, ObjectId};

/// How long each of a mirror's watches lasts.
const TERM: Duration = Duration::from_secs(25);
/// The server ends a watch after its term, so one that is silent for this much longer has stalled.
const OVERDUE: Duration = Duration::from_secs(10);
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
/// How often to list when watching is forbidden or keeps failing.
const POLL: Duration = Duration::from_secs(1);

type Filter = Arc<dyn Fn(&Object) -> bool + Send + Sync>;

type View = BTreeMap<ObjectId, Object>;

enum CacheUpdate {
    Listed(Vec<Object>),
    Put(Object),
    Gone(ObjectId),
    Refused(ApiError),
}

/// One watch for each scope that it follows. They end when it is dropped.
pub struct WatchCache {
    cluster: Cluster,
    /// `None` until the first list has arrived.
    views: HashMap<ListScope, Option<Result<View, ApiError>>>,
    sender: mpsc::Sender<(ListScope, CacheUpdate)>,
    changes: mpsc::Receiver<(ListScope, CacheUpdate)>,
    tasks: JoinSet<()>,
}

impl WatchCache {
    pub fn new(cluster: &Cluster) -> Self {
        let (sender, changes) = mpsc::channel(256);
        Self { cluster: cluster.clone(), views: HashMap::new(), sender, changes, tasks: JoinSet::new() }
    }

    /// Starts to keep the `wanted` objects of `scope`, unless that scope is followed already.
    pub fn follow(&mut self, scope: &ListScope, wanted: impl Fn(&Object) -> bool + Send + Sync + 'static) {
        if !self.views.contains_key(scope) {
            self.views.insert(scope.clone(), None);
            let (cluster, sender) = (self.cluster.clone(), self.sender.clone());
            self.tasks.spawn(CacheFeeder { cluster, scope: scope.clone(), wanted: Arc::new(wanted), sender }.run());
        }
    }

    /// `None` until the scope has been listed.
    pub fn view(&self, scope: &ListScope) -> Option<Result<&View, &ApiError>> {
        self.views.get(scope)?.as_ref().map(Result::as_ref)
    }

    /// The scope's objects, or none if they have not or cannot be read.
    pub fn objects(&self, scope: &ListScope) -> Vec<Object> {
        self.view(scope).and_then(Result::ok).map(|view| view.values().cloned().collect()).unwrap_or_default()
    }

    /// Waits for a change, and takes in all that have arrived. Safe to cancel.
    pub async fn changed(&mut self) {
        let mut batch = Vec::new();
        self.changes.recv_many(&mut batch, 1024).await;
        for (scope, change) in batch {
            match (self.views.entry(scope).or_default(), change) {
                (view, CacheUpdate::Listed(all)) => {
                    *view = Some(Ok(all.into_iter().map(|one| (one.id(), one)).collect()))
                }
                (view, CacheUpdate::Refused(error)) => *view = Some(Err(error)),
                (Some(Ok(view)), CacheUpdate::Put(object)) => _ = view.insert(object.id(), object),
                (Some(Ok(view)), CacheUpdate::Gone(id)) => _ = view.remove(&id),
                _ => {}
            }
        }
    }
}

struct CacheFeeder {
    cluster: Cluster,
    scope: ListScope,
    wanted: Filter,
    sender: mpsc::Sender<(ListScope, CacheUpdate)>,
}

#[derive(Deserialize)]
struct WatchEvent {
    #[serde(rename = "type")]
    kind: String,
    object: Value,
}

/// One connection's worth of changes.
pub struct Watch {
    scope: ListScope,
    lines: Lines,
    term: Duration,
}

pub struct WatchedObject {
    pub object: Object,
    pub is_gone: bool,
}

impl Cluster {
    /// The version from which a watch tells of every change that is yet to come.
    pub async fn present_version(&self, scope: &ListScope) -> Result<String, ApiError> {
        let page = self.page(&scope.clone().metadata_only().fail_fast(), 1, None).await?;
        Ok(page.metadata.text("resourceVersion").to_owned())
    }

    /// The changes after `version`, for as long as `term`.
    pub async fn watch(&self, scope: &ListScope, version: &str, term: Duration) -> Result<Watch, ApiError> {
        let request = scope.request().param("watch", true).param("allowWatchBookmarks", true);
        let request = request.param("timeoutSeconds", term.as_secs()).param("resourceVersion", version);
        let request = if scope.metadata_only { request.accept(METADATA) } else { request };
        Ok(Watch { scope: scope.clone(), lines: self.stream(&request).await?, term })
    }
}

impl Watch {
    /// `None` when the connection ends, and another can go on from `version`. After an error, changes are lost.
    pub async fn next(&mut self, version: &mut String) -> Result<Option<WatchedObject>, ApiError> {
        while let Ok(Ok(Some(line))) = tokio::time::timeout(self.term + OVERDUE, self.lines.next()).await {
            let event: WatchEvent =
                serde_json::from_slice(&line).map_err(|error| ApiError::Broken(error.to_string()))?;
            if event.kind == "ERROR" {
                return Err(Status::from_json(410, &event.object).into());
            }
            event.object.text("metadata.resourceVersion").clone_into(version);
            if event.kind != "BOOKMARK" {
                let object = slim(self.scope.object(event.object));
                return Ok(Some(WatchedObject { object, is_gone: event.kind == "DELETED" }));
            }
        }
        Ok(None)
    }
}

impl CacheFeeder {
    /// Only the caller's deadline ends a wait, so nothing but a refusal ends this.
    async fn run(self) {
        loop {
            match self.cluster.list_where(&self.scope, &*self.wanted).await {
                Ok((objects, mut version)) => {
                    self.report(CacheUpdate::Listed(objects)).await;
                    while self.watch(&mut version).await.is_ok() {}
                }
                // The kind's CRD is gone or not there yet, and so there are no objects.
                Err(error) if error.is_not_found() => self.report(CacheUpdate::Listed(Vec::new())).await,
                Err(error) if matches!(error.code(), Some(400..=403 | 405)) || matches!(error, ApiError::Login(_)) => {
                    return self.report(CacheUpdate::Refused(error)).await;
                }
                Err(_) => {}
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// `Ok` when the connection ends and the watch can go on from `version`.
    async fn watch(&self, version: &mut String) -> Result<(), ApiError> {
        let mut watch = self.cluster.watch(&self.scope, version, TERM).await?;
        while let Some(WatchedObject { object, is_gone }) = watch.next(version).await? {
            if (self.wanted)(&object) {
                self.report(if is_gone { CacheUpdate::Gone(object.id()) } else { CacheUpdate::Put(object) }).await;
            }
        }
        // Keeps a proxy that closes every stream at once from causing a busy loop.
        tokio::time::sleep(Duration::from_millis(50)).await;
        Ok(())
    }

    async fn report(&self, change: CacheUpdate) {
        // The receiver goes only with the mirror, which also ends this task.
        _ = self.sender.send((self.scope.clone(), change)).await;
    }
}
