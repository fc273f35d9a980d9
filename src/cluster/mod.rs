//! The only code that calls the API server.

mod access;
mod config;
mod dial;
mod discovery;
mod error;
mod error_texts;
mod exec;
mod flags;
mod kubeconfig;
mod login;
mod logs;
mod oidc;
mod pod;
mod proxy;
mod read;
mod request;
mod retry;
mod route;
mod share;
mod tls;
mod transport;
mod watch;
mod write;

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use access::{AccessQuestion, ApiVerb, RbacPermission};
pub use config::{Endpoint, Settings, contexts, current_context};
pub use discovery::Catalog;
pub use error::{ApiError, Status};
pub use exec::{OutputChannel, each_line};
pub use flags::ConnectionFlags;
use futures::StreamExt;
pub use logs::LogReader;
pub use read::{FirstPage, ListScope};
pub use retry::OUTAGE;
use tokio::sync::Semaphore;
use tokio::time::Instant;
pub use watch::WatchCache;
pub use write::{ApplyOptions, Authority, DeleteOutcome, Patch, Propagation, Writer};

use crate::manifest::Secrets;
use crate::report::Result;

/// Requests in flight at once, unless the user says otherwise.
pub const DEFAULT_CONCURRENCY: u16 = 64;

/// Receives the server's warnings, and word of a lost connection. Each is passed on once.
pub type Notices = Arc<dyn Fn(&str) + Send + Sync>;

/// The moment until which writes may be sent. A lock's heartbeat moves it on.
pub type Fence = tokio::sync::watch::Receiver<Instant>;

/// A connection to one cluster. Clones share it.
#[derive(Clone)]
pub struct Cluster {
    shared: Arc<Shared>,
    fence: Option<Fence>,
    /// Whether requests skip the queue, as a heartbeat must.
    is_urgent: bool,
    lane: transport::Lane,
}

struct Shared {
    settings: Settings,
    link: transport::ServerLink,
    catalog: Mutex<Arc<Catalog>>,
    concurrency: usize,
    permits: Semaphore,
    /// Until the server has answered once, a connection error means a wrong address, not an outage.
    has_answered: AtomicBool,
    refused_at: Mutex<Option<Instant>>,
    notices: Notices,
    noticed: Mutex<HashSet<String>>,
    warnings: Mutex<BTreeSet<String>>,
}

impl Cluster {
    /// Logs in, and asks the server which kinds it serves.
    pub async fn connect(settings: Settings, concurrency: usize, notices: Notices) -> Result<Self> {
        Ok(Self::connect_reading(settings, concurrency, notices, async |_| ()).await?.0)
    }

    /// Like [`Self::connect`], and does not keep `read` waiting for the answer. It may use [`Catalog::bookkeeping`] only.
    pub async fn connect_reading<T>(
        settings: Settings,
        concurrency: usize,
        notices: Notices,
        read: impl AsyncFnOnce(&Self) -> T,
    ) -> Result<(Self, T)> {
        let concurrency = concurrency.clamp(1, 1024);
        let shared = Shared {
            link: transport::ServerLink::open(&settings, notices.clone()).await?,
            settings,
            catalog: Arc::new(Catalog::bookkeeping()).into(),
            concurrency,
            permits: Semaphore::new(concurrency),
            has_answered: AtomicBool::new(false),
            refused_at: Mutex::default(),
            notices,
            noticed: Mutex::default(),
            warnings: Mutex::default(),
        };
        let cluster = Self { shared: Arc::new(shared), fence: None, is_urgent: false, lane: transport::Lane::Main };
        let Endpoint { context, server, .. } = cluster.endpoint();
        let (_, found) = tokio::try_join!(biased; cluster.discover(), async { Ok(read(&cluster).await) })
            .map_err(|error| error.during(format!("cannot use {server} (context {context})")))?;
        Ok((cluster, found))
    }

    pub fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    pub fn secrets(&self) -> &Secrets {
        &self.shared.settings.secrets
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.shared.settings.endpoint
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        locked(&self.shared.catalog).clone()
    }

    /// A handle whose writes wait while `fence` has passed, so that a run that was cut off cannot
    /// write after another has taken its lock.
    #[must_use]
    pub fn fenced(&self, fence: Fence) -> Self {
        Self { fence: Some(fence), ..self.clone() }
    }

    /// A handle whose requests wait for neither a fence nor a free slot.
    #[must_use]
    pub fn urgent(&self) -> Self {
        Self { fence: None, is_urgent: true, ..self.clone() }
    }

    /// An [urgent](Self::urgent) handle with a connection of its own.
    #[must_use]
    pub fn for_heartbeat(&self) -> Self {
        Self { lane: transport::Lane::Heartbeat, ..self.urgent() }
    }

    /// Runs `work` on every item, as many at once as requests may be. Results keep the items' order.
    pub async fn each<T, F: Future>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> F,
    ) -> Vec<F::Output> {
        let numbered = futures::stream::iter(items.into_iter().enumerate()).map(|(index, item)| {
            let outcome = work(item);
            async move { (index, outcome.await) }
        });
        let mut outcomes: Vec<_> = numbered.buffer_unordered(self.shared.concurrency).collect().await;
        outcomes.sort_by_key(|(index, _)| *index);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }

    /// Like [`Self::each`], and gives the first error once all the work has ended.
    pub async fn try_each<T, R, E, F: Future<Output = Result<R, E>>>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> F,
    ) -> Result<Vec<R>, E> {
        self.each(items, work).await.into_iter().collect()
    }

    /// Those that the server has sent so far.
    pub fn warnings(&self) -> BTreeSet<String> {
        locked(&self.shared.warnings).clone()
    }

    fn notice(&self, text: &str) {
        if locked(&self.shared.noticed).insert(text.to_owned()) {
            (self.shared.notices)(text);
        }
    }
}

/// Our locks guard plain values, which a panic elsewhere cannot leave half-changed.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An environment variable. As in Go, an empty one is not set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()).filter(|value| !value.is_empty())
}
