//! Watches that tell of changes, and of whether they still can.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::cluster::{ApiError, Cluster, ListScope};
use crate::manifest::Object;

/// Long, so that an idle client is all but silent. The connection's pings find a stall.
const TERM: Duration = Duration::from_secs(600);
/// A watch that takes longer to open again has lost its connection.
const REOPENING: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(2);

pub enum WatchNews {
    Put(Object),
    Gone(Object),
    /// Some changes will never be told.
    Missed,
}

/// Whether what is shown can be trusted to be current.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WatchHealth {
    /// Since when, and why, for each watch that is down. `None` stands for the reads.
    outages: BTreeMap<Option<usize>, (Timestamp, String)>,
    /// The kinds that may be listed and not watched.
    unwatched: BTreeSet<String>,
}

impl WatchHealth {
    /// `None` while all is current.
    pub fn caveat(&self) -> Option<String> {
        if let Some((since, reason)) = self.outages.values().min() {
            let since = since.to_zoned(jiff::tz::TimeZone::system());
            return Some(format!("stale since {}, reconnecting: {reason}", since.strftime("%H:%M:%S")));
        }
        let kinds = crate::report::abridge(&Vec::from_iter(&self.unwatched), 4);
        (!self.unwatched.is_empty()).then(|| format!("not live: you lack permission to watch {kinds}"))
    }
}

pub struct Feed {
    cluster: Cluster,
    watched: HashSet<ListScope>,
    sender: mpsc::Sender<WatchNews>,
    pub changes: mpsc::Receiver<WatchNews>,
    pub link: watch::Sender<WatchHealth>,
    tasks: JoinSet<()>,
}

impl Feed {
    pub fn new(cluster: &Cluster) -> Self {
        let (sender, changes) = mpsc::channel(1024);
        let (watched, link, tasks) = Default::default();
        Self { cluster: cluster.clone(), watched, sender, changes, link, tasks }
    }

    /// Once it returns, no change in these scopes goes untold. False if none of them was new.
    pub async fn cover(&mut self, scopes: impl IntoIterator<Item = ListScope>) -> bool {
        let new: Vec<_> = scopes.into_iter().filter(|scope| self.watched.insert(scope.clone())).collect();
        let versions = self.cluster.each(&new, |scope| self.cluster.present_version(scope)).await;
        for (scope, version) in new.iter().zip(versions) {
            // The checkup reports what may not be listed.
            if !version.as_ref().is_err_and(is_final) {
                let (cluster, sender, link) = (self.cluster.clone(), self.sender.clone(), self.link.clone());
                let watcher = Watcher { cluster, scope: scope.clone(), number: self.tasks.len(), sender, link };
                self.tasks.spawn(watcher.run(version.ok()));
            }
        }
        !new.is_empty()
    }

    /// With the reason why the last read failed, if it did.
    pub fn note_read(&self, failure: Option<String>) {
        note(&self.link, None, failure);
    }
}

fn is_final(error: &ApiError) -> bool {
    matches!(error.code(), Some(400 | 403..=405))
}

fn note(link: &watch::Sender<WatchHealth>, key: Option<usize>, outage: Option<String>) {
    link.send_if_modified(|link| {
        let before = link.outages.remove(&key);
        let since = before.as_ref().map_or_else(Timestamp::now, |(since, _)| *since);
        link.outages.extend(outage.map(|reason| (key, (since, reason))));
        link.outages.get(&key) != before.as_ref()
    });
}

struct Watcher {
    cluster: Cluster,
    scope: ListScope,
    number: usize,
    sender: mpsc::Sender<WatchNews>,
    link: watch::Sender<WatchHealth>,
}

impl Watcher {
    async fn run(self, mut version: Option<String>) {
        loop {
            let pause = match self.connection(&mut version).await {
                Ok(()) => PAUSE,
                Err(error) if is_final(&error) => {
                    note(&self.link, Some(self.number), None);
                    if error.is_forbidden() {
                        self.link.send_modify(|link| _ = link.unwatched.insert(self.scope.resource.plural.clone()));
                    }
                    return;
                }
                Err(error) => {
                    version.take_if(|_| error.code() == Some(410));
                    note(&self.link, Some(self.number), Some(error.to_string()));
                    RETRY
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// Passes on what one connection tells. With no `version` it starts from the present.
    async fn connection(&self, version: &mut Option<String>) -> Result<(), ApiError> {
        let mut from = match version.clone() {
            Some(from) => from,
            None => {
                let present = self.awaiting(self.cluster.present_version(&self.scope)).await?;
                _ = self.sender.send(WatchNews::Missed).await;
                version.insert(present).clone()
            }
        };
        let mut watch = self.awaiting(self.cluster.watch(&self.scope, &from, TERM)).await?;
        note(&self.link, Some(self.number), None);
        *version = loop {
            let change = match watch.next(&mut from).await {
                Ok(Some(seen)) if seen.is_gone => WatchNews::Gone(seen.object),
                Ok(Some(seen)) => WatchNews::Put(seen.object),
                Ok(None) => break Some(from),
                Err(_) => break None,
            };
            _ = self.sender.send(change).await;
        };
        Ok(())
    }

    /// A request is tried again for a minute before it fails, and the user should not wait that long to be told.
    async fn awaiting<T>(&self, request: impl Future<Output = T>) -> T {
        let mut request = std::pin::pin!(request);
        if let Ok(outcome) = tokio::time::timeout(REOPENING, &mut request).await {
            return outcome;
        }
        note(&self.link, Some(self.number), Some("the server does not answer".into()));
        request.await
    }
}
