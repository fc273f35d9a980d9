//! Runs a command in a container.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, AttachParams};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::{ApiError, Cluster, Status};
use crate::manifest::Object;

/// Longer lines are passed on in pieces.
const MAX_LINE: u64 = 64 << 10;

impl Cluster {
    /// Passes on the output line by line. The inner error is the command's own failure.
    ///
    /// It is never retried, as the command may not be safe to repeat.
    pub async fn exec(
        &self,
        pod: &Object,
        container: &str,
        command: &[String],
        on_line: impl Fn(String),
    ) -> Result<Result<(), String>, ApiError> {
        let convert = |error| match error {
            kube::Error::Api(status) => {
                Status { code: status.code, message: status.message, ..Status::default() }.into()
            }
            other => ApiError::from_transport(&other),
        };
        // A WebSocket needs HTTP/1.1, so this cannot share the usual connection.
        let client = kube::Client::try_from(self.shared.link.session().await?.config.clone()).map_err(convert)?;
        let pods: Api<Pod> = Api::namespaced(client, pod.namespace().unwrap_or_default());
        let params = AttachParams::default().container(container);
        let mut process = pods.exec(pod.name(), command, &params).await.map_err(convert)?;
        let ending = process.take_status();
        tokio::join!(each_line(process.stdout(), &on_line), each_line(process.stderr(), &on_line));
        let status = futures::future::OptionFuture::from(ending).await.flatten();
        let status = status.ok_or_else(|| ApiError::Broken("the connection closed before the command ended".into()))?;
        Ok(if status.status.as_deref() == Some("Success") { Ok(()) } else { Err(status.message.unwrap_or_default()) })
    }
}

/// Reads a program's output, which need not be UTF-8, to its end.
pub async fn each_line(output: Option<impl AsyncRead + Unpin>, on_line: &impl Fn(String)) {
    let Some(mut output) = output.map(BufReader::new) else { return };
    let mut line = Vec::new();
    while (&mut output).take(MAX_LINE).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0) {
        on_line(String::from_utf8_lossy(&std::mem::take(&mut line)).trim_end().to_owned());
    }
}
