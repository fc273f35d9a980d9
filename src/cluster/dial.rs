//! Opens connections: TCP, then the proxy, then TLS.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use http::{HeaderValue, Uri, header};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::Body;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::time::{Interval, MissedTickBehavior};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use super::proxy::{self, Protocol, Proxy};

const TCP_TIMEOUT: Duration = Duration::from_secs(5);
/// For the proxy's handshake and that of TLS.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const PING_INTERVAL: Duration = Duration::from_secs(4);
/// On a slow link the answer to a ping waits behind the data, so it is silence that ends a connection, not this.
const PING_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_SILENT_SECONDS: usize = 8;
/// In bytes a second. A large body gets the time that it takes to send on a link this slow.
pub const SLOWEST_UPLOAD: usize = 16 << 10;
/// The API server says nothing until it has a whole frame, which may be this long.
const MAX_FRAME: usize = 256 << 10;

type Carrier = MaybeHttpsStream<TokioIo<TcpStream>>;
pub type HttpClient = Client<BoxCloneSyncService<Uri, Wire, BoxError>, Body>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Versions {
    /// A WebSocket needs this.
    Http1,
    /// HTTP/2 if the server has it, so that concurrent requests share one handshake.
    Any,
}

/// The way to one server.
#[derive(Clone)]
pub struct Dialer {
    tls: ClientConfig,
    server_name: Option<ServerName<'static>>,
    proxy: Option<Proxy>,
    /// Plain HTTP is handed to an HTTP proxy request by request, and not tunnelled.
    is_forwarded: bool,
}

impl Dialer {
    pub fn new(url: &Uri, tls: ClientConfig, server_name: &str, proxy: Option<Proxy>) -> Result<Self, String> {
        let name = (!server_name.is_empty()).then(|| ServerName::try_from(server_name.to_owned())).transpose();
        let server_name = name.map_err(|_| format!("the tls-server-name `{server_name}` is not a host's name"))?;
        let is_forwarded =
            url.scheme_str() == Some("http") && proxy.as_ref().is_some_and(|proxy| proxy.protocol != Protocol::Socks);
        Ok(Self { tls, server_name, proxy, is_forwarded })
    }

    /// A client with a connection of its own, which opens at the first request.
    pub fn client(&self, versions: Versions) -> HttpClient {
        let dialer = self.clone();
        let connect = tower::service_fn(move |url| dialer.clone().dial(url, versions));
        Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .http2_keep_alive_interval(PING_INTERVAL)
            .http2_keep_alive_timeout(PING_TIMEOUT)
            .http2_keep_alive_while_idle(true)
            .build(BoxCloneSyncService::new(connect))
    }

    /// Adds the login that a forwarding proxy wants with each request.
    pub fn addressed(&self, mut request: http::Request<Body>) -> http::Request<Body> {
        if let Some(login) = self.proxy_login().filter(|_| self.is_forwarded) {
            request.headers_mut().insert(header::PROXY_AUTHORIZATION, login);
        }
        request
    }

    fn proxy_login(&self) -> Option<HeaderValue> {
        let (user, password) = self.proxy.as_ref()?.login.as_ref()?;
        proxy::basic(user, password).try_into().ok()
    }

    async fn dial(self, url: Uri, versions: Versions) -> Result<Wire, BoxError> {
        let dialer = self.clone();
        let carrier = tower::service_fn(move |url| Box::pin(dialer.clone().carry(url)));
        let opening = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.secured(carrier, versions).oneshot(url));
        let stream = opening.await.map_err(|_| "the connection did not open in time")??;
        let clock = stream.connected().is_negotiated_h2().then(|| {
            let second = Duration::from_secs(1);
            let mut clock = tokio::time::interval_at(tokio::time::Instant::now() + second, second);
            // Time in which this process was stopped or busy is no silence of the server's.
            clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
            clock
        });
        Ok(Wire { stream, is_forwarded: self.is_forwarded, clock, silent_seconds: 0, uploading: 0, excused_seconds: 0 })
    }

    fn secured<C>(&self, carrier: C, versions: Versions) -> HttpsConnector<C> {
        let mut tls = HttpsConnectorBuilder::new().with_tls_config(self.tls.clone()).https_or_http();
        if let Some(name) = self.server_name.clone() {
            tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        match versions {
            Versions::Http1 => tls.enable_http1().wrap_connector(carrier),
            Versions::Any => tls.enable_all_versions().wrap_connector(carrier),
        }
    }

    /// A stream that reaches the server, with no TLS to it yet.
    async fn carry(self, url: Uri) -> Result<Carrier, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(TCP_TIMEOUT));
        let Some(Proxy { protocol, address, login }) = self.proxy.clone() else {
            return Ok(MaybeHttpsStream::Http(tcp.oneshot(url).await?));
        };
        let failed = |error: &(dyn std::error::Error + 'static)| {
            let name = address.authority().map_or("", |authority| authority.as_str());
            BoxError::from(format!("the proxy {name} failed: {}", super::ApiError::from_transport(error)))
        };
        if protocol == Protocol::Socks {
            let socks = SocksV5::new(address.clone(), tcp);
            let socks = login.into_iter().fold(socks, |socks, (user, password)| socks.with_auth(user, password));
            return Ok(MaybeHttpsStream::Http(socks.oneshot(url).await.map_err(|error| failed(&error))?));
        }
        // As in Go, an HTTPS proxy is held to the same certificate authority as the server.
        let to_proxy = Self { server_name: None, ..self.clone() }.secured(tcp, Versions::Http1);
        if self.is_forwarded {
            return to_proxy.oneshot(address.clone()).await.map_err(|error| failed(&*error));
        }
        let tunnel = self.proxy_login().into_iter().fold(Tunnel::new(address.clone(), to_proxy), Tunnel::with_auth);
        tunnel.oneshot(url).await.map_err(|error| failed(&error))
    }
}

/// An open connection. Over HTTP/2, where pings keep the server talking, it fails once nothing arrives, which ends a stall.
pub struct Wire {
    stream: MaybeHttpsStream<Carrier>,
    is_forwarded: bool,
    clock: Option<Interval>,
    silent_seconds: usize,
    /// The bytes of large writes that a slow link would still be carrying.
    uploading: usize,
    /// How much of the silence those explain.
    excused_seconds: usize,
}

impl Connection for Wire {
    fn connected(&self) -> Connected {
        self.stream.connected().proxy(self.is_forwarded)
    }
}

impl Read for Wire {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if read.is_ready() {
            (self.silent_seconds, self.excused_seconds) = (0, 0);
            return read;
        }
        while self.clock.as_mut().is_some_and(|clock| clock.poll_tick(cx).is_ready()) {
            self.silent_seconds += 1;
            self.excused_seconds += usize::from(self.uploading > 0);
            self.uploading = self.uploading.saturating_sub(SLOWEST_UPLOAD);
        }
        if self.silent_seconds > MAX_SILENT_SECONDS + self.excused_seconds.min(MAX_FRAME / SLOWEST_UPLOAD) {
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, "the server stopped answering")));
        }
        Poll::Pending
    }
}

impl Write for Wire {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        if let Poll::Ready(Ok(count)) = written
            && bytes.len() > SLOWEST_UPLOAD
        {
            self.uploading = self.uploading.saturating_add(count);
        }
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
