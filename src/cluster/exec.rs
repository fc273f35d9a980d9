//! Runs a command in a container.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::LocalBoxStream;
use futures::{Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::Resource;
use kube::api::AttachParams;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::dial::Versions;
use super::{ApiError, Cluster, Status};
use crate::manifest::{Fields, Object};

/// Longer lines are passed on in pieces.
const MAX_LINE: u64 = 64 << 10;
const KEEP_ALIVE: Duration = Duration::from_secs(30);

// The first byte of each frame is its channel.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum OutputChannel {
    Stdout,
    Stderr,
}

type InputChunks<'a> = LocalBoxStream<'a, io::Result<Vec<u8>>>;

impl Cluster {
    /// Sends it `input`, which stays open until the connection closes. The inner error is the command's own failure.
    /// Success does not show that either stream arrived whole.
    ///
    /// It is never retried, as the command may not be safe to repeat.
    pub async fn exec(
        &self,
        pod: &Object,
        container: &str,
        command: &[String],
        input: Option<InputChunks<'_>>,
        on_output: impl FnMut(OutputChannel, &[u8]) -> io::Result<()>,
    ) -> Result<Result<(), String>, ApiError> {
        let convert = |error| match error {
            kube::Error::Api(status) => {
                Status { code: status.code, message: status.message, ..Status::default() }.into()
            }
            other => ApiError::from_transport(&other),
        };
        // A WebSocket needs HTTP/1.1, so this cannot share the usual connection.
        let client = self.shared.link.session().await?.route.client(Versions::Http1);
        let params = AttachParams::default().container(container).stdin(input.is_some());
        let request = kube::core::Request::new(Pod::url_path(&(), pod.namespace())).exec(pod.name(), command, &params);
        let connection =
            client.connect(request.map_err(|error| ApiError::Broken(error.to_string()))?).await.map_err(convert)?;
        // kube's own loop stops reading while it sends, which deadlocks with a command that writes as it reads.
        let (sink, frames) = connection.into_stream().split();
        let frames = frames.try_filter(|frame| std::future::ready(frame.is_binary())).map_ok(|frame| frame.into_data());
        let status = tokio::select! {
            status = receive(frames, on_output) => status,
            error = send(sink, input) => Err(error),
        };
        let status = status.map_err(|error| ApiError::Broken(error.to_string()))?;
        Ok(if status.text("status") == "Success" { Ok(()) } else { Err(status.text("message").to_owned()) })
    }
}

/// Sends the input, and keeps an idle connection open. It returns only if the input cannot be read: a connection
/// that breaks is for [`receive`] to report, which may still get the command's status.
async fn send<M: From<Vec<u8>>>(mut sink: impl Sink<M> + Unpin, input: Option<InputChunks<'_>>) -> io::Error {
    let mut input = futures::stream::iter(input).flatten().chain(futures::stream::pending());
    loop {
        let frame = match tokio::time::timeout(KEEP_ALIVE, input.next()).await {
            Ok(Some(Ok(chunk))) => [&[STDIN], chunk.as_slice()].concat(),
            Ok(Some(Err(error))) => return io::Error::other(format!("cannot read its input: {error}")),
            // The server ignores a frame with no channel.
            Ok(None) | Err(_) => Vec::new(),
        };
        if sink.send(frame.into()).await.is_err() {
            return std::future::pending().await;
        }
    }
}

/// Passes on the output until the command's status arrives.
async fn receive(
    frames: impl Stream<Item = Result<Bytes, impl std::fmt::Display>>,
    mut on_output: impl FnMut(OutputChannel, &[u8]) -> io::Result<()>,
) -> io::Result<Value> {
    let mut frames = std::pin::pin!(frames);
    while let Some(frame) = frames.next().await {
        let frame = frame
            .map_err(|error| io::Error::other(format!("the connection broke before the command ended: {error}")))?;
        match frame.split_first() {
            Some((&STDOUT, bytes)) => on_output(OutputChannel::Stdout, bytes)?,
            Some((&STDERR, bytes)) => on_output(OutputChannel::Stderr, bytes)?,
            Some((&STATUS, json)) if !json.is_empty() => return Ok(serde_json::from_slice(json)?),
            _ => {}
        }
    }
    Err(io::Error::other("the connection closed before the command ended"))
}

/// Reads a program's output, which need not be UTF-8, to its end.
pub async fn each_line(output: Option<impl AsyncRead + Unpin>, on_line: &impl Fn(String)) {
    let Some(mut output) = output.map(BufReader::new) else { return };
    let mut line = Vec::new();
    while (&mut output).take(MAX_LINE).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0) {
        on_line(String::from_utf8_lossy(&std::mem::take(&mut line)).trim_end().to_owned());
    }
}
