//! Containers' logs.

use std::collections::BTreeSet;
use std::time::Duration;

use super::discovery::escaped;
use super::request::Request;
use super::{ApiError, Cluster};
use crate::health::ContainerRef;
use crate::manifest::{Kind, Mask, needs};

const MAX_TAIL_BYTES: usize = 4 << 20;

fn request(source: &ContainerRef, previous: bool) -> Request {
    let path = format!("/api/v1/namespaces/{}/pods/{}/log", escaped(&source.namespace), escaped(&source.pod));
    Request::get(path).param("container", &source.container).param("previous", previous).hasty()
}

fn text(line: &[u8]) -> String {
    String::from_utf8_lossy(line).trim_end().to_owned()
}

impl Cluster {
    /// The last `lines` lines, or with `None` the whole log, up to a few megabytes. The values of the
    /// Secrets that the pod uses are masked.
    pub async fn log_tail(&self, source: &ContainerRef, lines: Option<usize>) -> Result<Vec<String>, ApiError> {
        let (log, mask) = tokio::join!(self.read_log(source, lines), self.mask_for(source));
        Ok(mask.applied(log?).lines().map(str::to_owned).collect())
    }

    async fn mask_for(&self, source: &ContainerRef) -> Mask {
        let pod = self.get(&Kind::Pod.named(&source.namespace, &source.pod)).await.ok().flatten();
        let used = pod.iter().flat_map(needs::references).map(|need| need.id);
        let secrets: BTreeSet<_> = used.filter(|id| id.known_kind() == Kind::Secret).collect();
        let read = self.each(&secrets, |id| self.get(id)).await;
        Mask::for_logs(read.iter().flatten().flatten())
    }

    async fn read_log(&self, source: &ContainerRef, lines: Option<usize>) -> Result<String, ApiError> {
        let read = async |previous| {
            let request = request(source, previous).param_if("tailLines", lines).param("limitBytes", MAX_TAIL_BYTES);
            let log = text(&self.send(&request).await?.body);
            // The kubelet reports a log that it has lost as the log's text.
            Ok::<_, ApiError>(if log.starts_with("unable to retrieve container logs") { String::new() } else { log })
        };
        Ok(match read(source.previous).await {
            // The container may have restarted since its status was read, which swaps the two logs.
            Ok(log) if log.is_empty() && source.restarts > 0 => read(!source.previous).await.unwrap_or_default(),
            Err(_) if source.restarts > 0 => read(!source.previous).await?,
            other => other?,
        })
    }

    /// Passes on each line as it is written, until the container ends. No line is lost or repeated
    /// when the connection drops.
    pub async fn follow_log(&self, source: &ContainerRef, on_line: impl Fn(String)) -> Result<(), ApiError> {
        let mut passed_on = 0_usize;
        loop {
            let mut lines = self.stream(&request(source, source.previous).param("follow", true)).await?;
            for number in 0.. {
                match lines.next().await {
                    Ok(Some(line)) if number >= passed_on => {
                        passed_on += 1;
                        on_line(text(&line));
                    }
                    Ok(Some(_)) => {}
                    Ok(None) => return Ok(()),
                    Err(_) => break,
                }
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}
