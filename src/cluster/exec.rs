//! Runs a command in a container.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::time::Duration;

use bytes::Bytes;
use futures::{Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::Resource;
use kube::api::AttachParams;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

use super::dial::Versions;
use super::{ApiError, Cluster, Status};
use crate::manifest::{Fields, Object};

/// Longer lines are passed on in pieces.
const MAX_LINE: u64 = 64 << 10;
/// How much of a stream is in memory at once.
const CHUNK: usize = 64 << 10;
const KEEP_ALIVE: Duration = Duration::from_secs(30);

// The first byte of each frame is its channel.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const CLOSE: u8 = 255;

impl Cluster {
    /// Feeds it `input`, and copies its standard output to `output`. Any other output is passed on line by line. The inner error is the command's own failure.
    ///
    /// It is never retried, as the command may not be safe to repeat.
    pub async fn exec(
        &self,
        pod: &Object,
        container: &str,
        command: &[String],
        (input, output): (Option<Box<dyn Read>>, Option<&mut dyn Write>),
        on_line: impl Fn(String),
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
        if input.is_some() && !connection.supports_stream_close() {
            return Ok(Err("this server cannot end a command's input, which takes Kubernetes 1.30 or later".into()));
        }
        // kube's own loop stops reading while it sends, which deadlocks with a command that writes as it reads.
        let (sink, frames) = connection.into_stream().split();
        let frames = frames.try_filter(|frame| std::future::ready(frame.is_binary())).map_ok(|frame| frame.into_data());
        let ((to_stdout, stdout), (to_stderr, stderr)) = (tokio::io::duplex(CHUNK), tokio::io::duplex(CHUNK));
        let has_sent_all = Cell::new(input.is_none());
        let exchange = async {
            tokio::select! {
                status = receive(frames, output, [to_stdout, to_stderr]) => status,
                error = send(sink, input, &has_sent_all) => Err(error),
            }
        };
        let (status, ..) = tokio::join!(exchange, each_line(Some(stdout), &on_line), each_line(Some(stderr), &on_line));
        let status = status.map_err(|error| ApiError::Broken(error.to_string()))?;
        Ok(match status.text("status") {
            "Success" if has_sent_all.get() => Ok(()),
            "Success" => Err("it ended before it had read all of its input".into()),
            _ => Err(status.text("message").to_owned()),
        })
    }
}

/// Sends the input, and then keeps an idle connection open. It returns only if the input cannot be read: a connection
/// that breaks is for [`receive`] to report, which may still get the command's status.
async fn send<M: From<Vec<u8>>>(
    mut sink: impl Sink<M> + Unpin,
    input: Option<Box<dyn Read>>,
    has_sent_all: &Cell<bool>,
) -> io::Error {
    if let Some(mut input) = input {
        loop {
            let mut frame = vec![STDIN];
            match input.by_ref().take(CHUNK as u64).read_to_end(&mut frame) {
                Ok(0) => break has_sent_all.set(true),
                Ok(_) if sink.send(frame.into()).await.is_ok() => {}
                Ok(_) => break,
                Err(error) => return io::Error::other(format!("cannot read its input: {error}")),
            }
        }
        _ = sink.send(vec![CLOSE, STDIN].into()).await;
    }
    loop {
        tokio::time::sleep(KEEP_ALIVE).await;
        // The server ignores a frame with no channel.
        _ = sink.send(Vec::new().into()).await;
    }
}

/// Passes on the output until the command's status arrives.
async fn receive(
    frames: impl Stream<Item = Result<Bytes, impl std::fmt::Display>>,
    mut output: Option<&mut dyn Write>,
    [mut stdout, mut stderr]: [DuplexStream; 2],
) -> io::Result<Value> {
    let mut frames = std::pin::pin!(frames);
    while let Some(frame) = frames.next().await {
        let frame = frame
            .map_err(|error| io::Error::other(format!("the connection broke before the command ended: {error}")))?;
        match (frame.split_first(), &mut output) {
            (Some((&STDOUT, bytes)), Some(file)) => {
                file.write_all(bytes).map_err(|error| io::Error::other(format!("cannot save its output: {error}")))?;
            }
            (Some((&STDOUT, bytes)), None) => stdout.write_all(bytes).await?,
            (Some((&STDERR, bytes)), _) => stderr.write_all(bytes).await?,
            (Some((&STATUS, json)), _) if !json.is_empty() => return Ok(serde_json::from_slice(json)?),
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
