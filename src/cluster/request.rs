//! Sends one request: the queue, the fence, retries, a fresh login, and the server's warnings.

use std::io::Read;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio::time::Instant;
use tokio_util::io::StreamReader;

use super::dial::SLOWEST_UPLOAD;
use super::retry::{self, RetryState};
use super::transport::Lane;
use super::{ApiError, Cluster, Status, locked};

/// For the start of a reply, and for each pause in it. A little over the longest that admission webhooks may take.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(35);
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(8);
/// How long after a refused connection the server may still be starting.
const STARTUP: Duration = Duration::from_secs(8);
/// How long a heartbeat gets to open the fence again, however long it has been shut.
const RENEWAL: Duration = Duration::from_secs(6);
/// A line of a stream that grows past this is passed on in pieces.
const MAX_LINE: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ApiRequest {
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    accept: &'static str,
    body: Option<(&'static str, Bytes)>,
    is_write: bool,
    fails_fast: bool,
}

pub(super) struct Reply {
    pub body: Bytes,
}

impl ApiRequest {
    pub fn get(path: impl Into<String>) -> Self {
        let (method, path, accept) = (Method::GET, path.into(), "application/json, */*");
        Self { method, path, query: Vec::new(), accept, body: None, is_write: false, fails_fast: false }
    }

    pub fn write(method: Method, path: String, content_type: &'static str, body: &serde_json::Value) -> Self {
        // The server reads an apply as YAML.
        let body = crate::manifest::yaml::json_as_yaml(body);
        Self { method, body: Some((content_type, body.into())), is_write: true, ..Self::get(path) }
    }

    pub fn param(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    pub fn param_if(self, name: &'static str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value { self.param(name, value) } else { self }
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn fail_fast(self) -> Self {
        Self { fails_fast: true, ..self }
    }

    /// For a request that has a body and changes nothing.
    pub fn harmless(self) -> Self {
        Self { is_write: false, ..self }
    }

    pub fn dry_run(self, is_dry: bool) -> Self {
        if is_dry { self.param("dryRun", "All").harmless().fail_fast() } else { self }
    }

    fn build(&self, compressed: bool) -> Result<http::Request<Body>, ApiError> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        let uri = if query.is_empty() { self.path.clone() } else { format!("{}?{query}", self.path) };
        let mut builder = http::Request::builder().method(&self.method).uri(uri).header(header::ACCEPT, self.accept);
        builder = builder.header(header::ACCEPT_ENCODING, if compressed { "gzip" } else { "identity" });
        let request = match &self.body {
            Some((kind, body)) => builder.header(header::CONTENT_TYPE, *kind).body(body.clone().into()),
            None => builder.body(Body::empty()),
        };
        request.map_err(|error| ApiError::Malformed(error.to_string()))
    }
}

impl Reply {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        serde_json::from_slice(&self.body)
            .map_err(|error| ApiError::Malformed(format!("it is not the JSON expected ({:?})", error.classify())))
    }
}

/// A reply that is read a line at a time.
pub(super) struct Lines {
    body: Pin<Box<dyn AsyncBufRead + Send>>,
    /// Counts this stream against its connection.
    _connection: Arc<kube::Client>,
}

impl Lines {
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, ApiError> {
        let mut line = Vec::new();
        let read = (&mut self.body).take(MAX_LINE).read_until(b'\n', &mut line).await;
        Ok((read.map_err(|error| ApiError::from_transport(&error))? > 0).then_some(line))
    }
}

impl Cluster {
    pub(super) async fn send(&self, request: &ApiRequest) -> Result<Reply, ApiError> {
        self.send_noting_repeats(request).await.map_err(|(error, _)| error)
    }

    /// An error comes with whether an earlier attempt may have been carried out.
    pub(super) async fn send_noting_repeats(&self, request: &ApiRequest) -> Result<Reply, (ApiError, bool)> {
        // The slot is held through pauses too, so a server that asks for less load gets less.
        let _slot = if self.is_urgent { None } else { self.shared.permits.acquire().await.ok() };
        let mut retries = 0;
        let outcome = self.persist(request, self.lane, &mut retries, |response, _| self.read_whole(response)).await;
        outcome.map(|body| Reply { body }).map_err(|error| (error, retries > 0))
    }

    pub(super) async fn stream(&self, request: &ApiRequest) -> Result<Lines, ApiError> {
        let open = |response: http::Response<Body>, connection| async {
            let chunks = response.into_body().map_err(std::io::Error::other).into_data_stream();
            Ok(Lines { body: Box::pin(StreamReader::new(chunks)), _connection: connection })
        };
        self.persist(request, Lane::Stream, &mut 0, open).await
    }

    async fn persist<T, F: Future<Output = Result<T, ApiError>>>(
        &self,
        request: &ApiRequest,
        lane: Lane,
        retries: &mut u32,
        finish: impl Fn(http::Response<Body>, Arc<kube::Client>) -> F,
    ) -> Result<T, ApiError> {
        let (started, mut logins) = (Instant::now(), 0);
        loop {
            self.pass_fence(request).await?;
            let session = self.shared.link.session().await?;
            let client = session.client_for(lane);
            let attempt = async { finish(self.exchange(&client, request, lane).await?, client).await };
            let error = match attempt.await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            if error.code() == Some(401) && logins < 2 {
                logins += 1;
                if self.shared.link.renew(&session).await? {
                    continue;
                }
            }
            let pause = retry::pause(&error, self.retry_state(&error, request, *retries, started));
            let Some(pause) = pause.filter(|_| self.shared.settings.retries) else { return Err(error) };
            if started.elapsed() > Duration::from_secs(2) {
                self.notice(&format!("retrying: {error}"));
            }
            *retries += 1;
            tokio::time::sleep(pause).await;
        }
    }

    /// Limits one wait for the server, and not a whole reply, which on a slow link takes as long as it takes.
    async fn in_time<T>(&self, upload: usize, wait: impl Future<Output = T>) -> Result<T, ApiError> {
        let usual =
            if self.shared.has_answered.load(Ordering::Relaxed) { REQUEST_TIMEOUT } else { FIRST_REQUEST_TIMEOUT };
        let limit = self.shared.settings.request_timeout.unwrap_or(usual);
        if limit.is_zero() {
            return Ok(wait.await);
        }
        let outcome = tokio::time::timeout(limit + Duration::from_secs((upload / SLOWEST_UPLOAD) as u64), wait).await;
        outcome.map_err(|_| ApiError::Broken("the server did not answer in time".into()))
    }

    fn retry_state(&self, error: &ApiError, request: &ApiRequest, attempts: u32, started: Instant) -> RetryState {
        let mut refused_at = locked(&self.shared.refused_at);
        if matches!(error, ApiError::Unreachable(_)) {
            *refused_at = Some(Instant::now());
        }
        RetryState {
            attempts,
            elapsed: started.elapsed(),
            has_answered: self.shared.has_answered.load(Ordering::Relaxed),
            has_just_restarted: refused_at.is_some_and(|moment| moment.elapsed() < STARTUP),
            fails_fast: request.fails_fast,
        }
    }

    async fn pass_fence(&self, request: &ApiRequest) -> Result<(), ApiError> {
        let Some(mut fence) = self.fence.clone().filter(|_| request.is_write) else { return Ok(()) };
        // Counted from when the fence passed, so that the writes of a run that is giving up do not each wait anew.
        let deadline = (*fence.borrow() + retry::OUTAGE).max(Instant::now() + RENEWAL);
        match tokio::time::timeout_at(deadline, fence.wait_for(|until| *until > Instant::now())).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(_)) => Err(ApiError::Broken("the release's lock was lost".into())),
            Err(_) => Err(ApiError::Broken("the release's lock has not been renewed for a minute".into())),
        }
    }

    async fn exchange(
        &self,
        client: &kube::Client,
        request: &ApiRequest,
        lane: Lane,
    ) -> Result<http::Response<Body>, ApiError> {
        let (settings, started) = (&self.shared.settings, Instant::now());
        let built = request.build(lane != Lane::Stream && !settings.cluster.disable_compression)?;
        let log = settings.on_request.as_ref().map(|log| (log, format!("{} {}", built.method(), built.uri())));
        let sent = self.in_time(request.body.as_ref().map_or(0, |(_, body)| body.len()), client.send(built)).await;
        let sent = sent.and_then(|sent| sent.map_err(|error| ApiError::from_transport(&error)));
        if let Some((log, asked)) = log {
            let answer = sent.as_ref().map_or_else(ToString::to_string, |response| response.status().to_string());
            log(&format!("{asked}: {answer} in {}ms", started.elapsed().as_millis()));
        }
        let response = sent?;
        for warning in warnings(response.headers()) {
            self.notice(&warning);
            super::locked(&self.shared.warnings).insert(warning.clone());
            settings.on_warning.iter().for_each(|listener| listener(&warning));
        }
        let code = response.status();
        if code.is_success() {
            self.shared.has_answered.store(true, Ordering::Relaxed);
            return Ok(response);
        }
        let retry_after =
            response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Status { retry_after, ..Status::from_reply(code, &self.read_whole(response).await?) }.into())
    }

    async fn read_whole(&self, response: http::Response<Body>) -> Result<Bytes, ApiError> {
        let is_compressed = response.headers().get(header::CONTENT_ENCODING).is_some_and(|coding| coding == "gzip");
        let (mut body, mut bytes) = (response.into_body(), Vec::new());
        while let Some(frame) = self.in_time(0, body.frame()).await? {
            let frame = frame.map_err(|error| ApiError::from_transport(&error))?;
            bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
        if !is_compressed {
            return Ok(bytes.into());
        }
        let mut plain = Vec::new();
        let unpacked = flate2::read::GzDecoder::new(bytes.as_slice()).read_to_end(&mut plain);
        unpacked.map(|_| plain.into()).map_err(|error| ApiError::Broken(error.to_string()))
    }
}

/// The texts of `Warning: 299 - "text"` headers.
fn warnings(headers: &HeaderMap) -> impl Iterator<Item = String> {
    headers.get_all(header::WARNING).into_iter().filter_map(|value| {
        let value = String::from_utf8_lossy(value.as_bytes());
        Some(value.split_once('"')?.1.strip_suffix('"')?.replace("\\\"", "\""))
    })
}
