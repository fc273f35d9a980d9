//! The HTTP client, and its replacement when a login expires.

use std::sync::Arc;

use base64::prelude::*;
use http::Uri;
use jiff::Timestamp;
use tokio::sync::Mutex;

use super::dial::Versions;
use super::kubeconfig::{ClusterEntry, UserEntry, embedded_or_file};
use super::login::{self, Credential};
use super::route::Route;
use super::{ApiError, Notices, Settings, locked};

/// The server allows 100 streams on a connection, and a watch holds one for long. The first few share the main
/// connection, which spares most runs a second handshake.
const WATCHES_ON_MAIN: usize = 24;
const WATCHES_ON_SPARE: usize = 90;

pub struct ServerLink {
    url: Uri,
    /// With its certificate authority embedded.
    pub cluster: ClusterEntry,
    /// Locked while logging in.
    user: Mutex<UserEntry>,
    notices: Notices,
    current: std::sync::Mutex<Arc<LoginSession>>,
}

pub struct LoginSession {
    pub client: kube::Client,
    /// What further clients are made from.
    pub route: Route,
    pub credential: Credential,
    /// For the lock's heartbeat alone, so that no other request can hold it up.
    heartbeat: std::sync::Mutex<Option<kube::Client>>,
    /// The main connection, then the spare ones. Each open stream holds a reference to its own.
    streaming: std::sync::Mutex<Vec<Arc<kube::Client>>>,
}

/// Which connection a request takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Main,
    /// A watch or a followed log.
    Stream,
    Heartbeat,
}

impl ServerLink {
    pub async fn open(settings: &Settings, notices: Notices) -> Result<Self, ApiError> {
        let (url, mut cluster, mut user) = (settings.url.clone(), settings.cluster.clone(), settings.user.clone());
        let file = std::mem::take(&mut cluster.certificate_authority);
        let authority = embedded_or_file("certificate-authority", &cluster.certificate_authority_data, &file);
        cluster.certificate_authority_data = BASE64_STANDARD.encode(authority.map_err(unusable)?.unwrap_or_default());
        let session = LoginSession::open(&url, &cluster, &mut user, &notices).await?;
        Ok(Self { url, cluster, user: user.into(), notices, current: Arc::new(session).into() })
    }

    /// The session in use, even if its credential has expired.
    pub fn latest(&self) -> Arc<LoginSession> {
        locked(&self.current).clone()
    }

    pub async fn session(&self) -> Result<Arc<LoginSession>, ApiError> {
        let session = self.latest();
        if session.credential.has_expired() {
            self.replace(&session, &mut *self.user.lock().await).await?;
        }
        Ok(self.latest())
    }

    /// For a credential that the server refused. False if logging in again cannot help.
    pub async fn renew(&self, stale: &Arc<LoginSession>) -> Result<bool, ApiError> {
        let mut user = self.user.lock().await;
        if !login::is_renewable(&user) && !stale.credential.has_expired() {
            return Ok(false);
        }
        self.replace(stale, &mut user).await.map(|()| true)
    }

    /// Logs in again, unless another request already replaced `stale`.
    async fn replace(&self, stale: &Arc<LoginSession>, user: &mut UserEntry) -> Result<(), ApiError> {
        if Arc::ptr_eq(&self.latest(), stale) {
            let session = LoginSession::open(&self.url, &self.cluster, user, &self.notices).await?;
            *locked(&self.current) = Arc::new(session);
        }
        Ok(())
    }
}

impl LoginSession {
    async fn open(
        url: &Uri,
        cluster: &ClusterEntry,
        user: &mut UserEntry,
        notices: &Notices,
    ) -> Result<Self, ApiError> {
        let mut credential = login::resolve(user, cluster, notices).await.map_err(ApiError::Login)?;
        if url.scheme_str() != Some("https") {
            // Anyone on the way could read it, so kubectl sends none.
            credential = Credential { user: user.impersonation(), expires: None };
        }
        // A credential that is stale on arrival is left to the server to refuse, or it would be renewed for ever.
        credential.expires.take_if(|expires| *expires <= Timestamp::now());
        let route = Route::new(url, cluster, &credential.user).map_err(unusable)?;
        let client = route.client(Versions::Any);
        let (heartbeat, streaming) = (None.into(), vec![Arc::new(client.clone())].into());
        Ok(Self { client, route, credential, heartbeat, streaming })
    }

    /// A stream must keep the result for as long as it is open.
    pub fn client_for(&self, lane: Lane) -> Arc<kube::Client> {
        let connect = || self.route.client(Versions::Any);
        match lane {
            Lane::Main => Arc::new(self.client.clone()),
            Lane::Heartbeat => Arc::new(locked(&self.heartbeat).get_or_insert_with(connect).clone()),
            Lane::Stream => {
                let mut clients = locked(&self.streaming);
                let limits = [WATCHES_ON_MAIN].into_iter().chain(std::iter::repeat(WATCHES_ON_SPARE));
                let free = clients.iter().zip(limits).find(|(client, limit)| Arc::strong_count(client) <= *limit);
                if let Some((client, _)) = free {
                    return client.clone();
                }
                let spare = Arc::new(connect());
                clients.push(spare.clone());
                spare
            }
        }
    }
}

fn unusable(reason: String) -> ApiError {
    ApiError::Login(format!("cannot use the kubeconfig: {reason}"))
}
