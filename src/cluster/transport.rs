//! The HTTP client, and its replacement when a login expires.

use std::sync::Arc;
use std::time::Duration;

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use jiff::Timestamp;
use kube::client::ConfigExt;
use tokio::sync::Mutex;

use super::{ApiError, locked, login};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that answers no ping within twice this is dropped, which ends a stall.
const PING_INTERVAL: Duration = Duration::from_secs(4);
/// The server allows 100 streams on a connection, and a watch holds one for long. The first few share the main
/// connection, which spares most runs a second handshake.
const WATCHES_ON_MAIN: usize = 24;
const WATCHES_ON_SPARE: usize = 90;

pub struct Link {
    base: kube::Config,
    current: Mutex<Arc<Session>>,
}

pub struct Session {
    pub client: kube::Client,
    /// With the credential resolved.
    pub config: kube::Config,
    expires: Option<Timestamp>,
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

impl Link {
    pub async fn open(mut base: kube::Config) -> Result<Self, ApiError> {
        base.default_retry = false;
        base.connect_timeout = Some(CONNECT_TIMEOUT);
        let agent = concat!("kubectl-lifecycle/", env!("CARGO_PKG_VERSION"));
        base.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(agent)));
        Ok(Self { current: Mutex::new(Arc::new(Session::open(base.clone()).await?)), base })
    }

    pub async fn session(&self) -> Result<Arc<Session>, ApiError> {
        let session = self.current.lock().await.clone();
        if session.expires.is_some_and(|expires| expires <= Timestamp::now()) {
            self.renew(&session).await?;
            return Ok(self.current.lock().await.clone());
        }
        Ok(session)
    }

    /// Logs in again, unless another request already replaced `stale`. False if that cannot help.
    pub async fn renew(&self, stale: &Arc<Session>) -> Result<bool, ApiError> {
        if !login::is_renewable(&self.base.auth_info) {
            return Ok(false);
        }
        let mut current = self.current.lock().await;
        if Arc::ptr_eq(&current, stale) {
            *current = Arc::new(Session::open(self.base.clone()).await?);
        }
        Ok(true)
    }
}

impl Session {
    async fn open(mut config: kube::Config) -> Result<Self, ApiError> {
        // A credential that is stale on arrival is left to the server to refuse, or it would be renewed for ever.
        let expires = login::resolve(&mut config.auth_info).await?.filter(|expires| *expires > Timestamp::now());
        let client = connect(&config)?;
        let (heartbeat, streaming) = (None.into(), vec![Arc::new(client.clone())].into());
        Ok(Self { client, config, expires, heartbeat, streaming })
    }

    /// A stream must keep the result for as long as it is open.
    pub fn client_for(&self, lane: Lane) -> Result<Arc<kube::Client>, ApiError> {
        match lane {
            Lane::Main => Ok(Arc::new(self.client.clone())),
            Lane::Heartbeat => {
                let mut own = locked(&self.heartbeat);
                let client = own.clone().map_or_else(|| connect(&self.config), Ok)?;
                Ok(Arc::new(own.insert(client).clone()))
            }
            Lane::Stream => {
                let mut clients = locked(&self.streaming);
                let limits = [WATCHES_ON_MAIN].into_iter().chain(std::iter::repeat(WATCHES_ON_SPARE));
                let free = clients.iter().zip(limits).find(|(client, limit)| Arc::strong_count(client) <= *limit);
                if let Some((client, _)) = free {
                    return Ok(client.clone());
                }
                let spare = Arc::new(connect(&self.config)?);
                clients.push(spare.clone());
                Ok(spare)
            }
        }
    }
}

/// A client with a connection of its own, which opens at the first request.
fn connect(config: &kube::Config) -> Result<kube::Client, ApiError> {
    let client = if config.proxy_url.is_some() { kube::Client::try_from(config.clone()) } else { direct(config) };
    client.map_err(|error| ApiError::Login(format!("cannot use the kubeconfig: {error}")))
}

/// `kube`'s own client speaks HTTP/1.1 and delays small packets, so each concurrent request would
/// pay for a connection. This one multiplexes them over HTTP/2.
fn direct(config: &kube::Config) -> kube::Result<kube::Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let mut tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = rustls::pki_types::ServerName::try_from(name).map_err(|error| kube::Error::Service(error.into()))?;
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .http2_keep_alive_interval(PING_INTERVAL)
        .http2_keep_alive_timeout(PING_INTERVAL)
        .build::<_, kube::client::Body>(tls.enable_all_versions().wrap_connector(tcp));
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, config.default_namespace.clone()))
}
