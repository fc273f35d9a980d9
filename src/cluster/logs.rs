//! Containers' logs.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use jiff::Timestamp;

use super::discovery::escaped;
use super::request::ApiRequest;
use super::{ApiError, Cluster};
use crate::health::ContainerRef;
use crate::manifest::{Kind, needs};

const MAX_TAIL_BYTES: usize = 4 << 20;
const MAX_SAMPLE_BYTES: usize = 512 << 10;
/// The kubelet reports a log that it has lost as the log's text.
const LOST: &str = "unable to retrieve container logs";
const RECONNECT: Duration = Duration::from_millis(250);

pub struct LogEnd {
    pub lines: Vec<String>,
    /// How many of the lines that were asked for are left out, at the start.
    pub left_out: usize,
}

fn request(source: &ContainerRef, previous: bool) -> ApiRequest {
    let path = format!("/api/v1/namespaces/{}/pods/{}/log", escaped(&source.namespace), escaped(&source.pod));
    ApiRequest::get(path).param("container", &source.container).param("previous", previous).fail_fast()
}

fn text(line: &[u8]) -> String {
    String::from_utf8_lossy(line).trim_end().to_owned()
}

impl Cluster {
    /// The last `lines` lines, or with `None` the whole log, up to a few megabytes. The values of the
    /// Secrets that the pod uses are masked.
    pub async fn log_tail(&self, source: &ContainerRef, lines: Option<usize>) -> Result<Vec<String>, ApiError> {
        let (log, ()) = tokio::join!(self.read_log(source, lines), self.learn_secrets_of(source));
        Ok(self.secrets().hide(&log?).lines().map(str::to_owned).collect())
    }

    /// The last `lines` lines, or all. Past a few megabytes it keeps the end, which tells how a container failed. The
    /// server can limit the bytes only from the start.
    pub async fn log_end(&self, source: &ContainerRef, lines: Option<usize>) -> Result<LogEnd, ApiError> {
        let (mut reader, mut kept, mut bytes, mut left_out) = (self.log_reader(), VecDeque::new(), 0, 0);
        reader.tail = lines;
        let keep = |line: String| {
            bytes += line.len() + 1;
            kept.push_back(line);
            while bytes > MAX_TAIL_BYTES && kept.len() > 1 {
                bytes -= kept.pop_front().map_or(0, |line| line.len() + 1);
                left_out += 1;
            }
        };
        reader.read(source, keep).await?;
        Ok(LogEnd { lines: kept.into(), left_out })
    }

    /// Up to `lines` of the last `window`, each with its time, in one request. Nothing in them is masked.
    pub async fn recent_log(
        &self,
        source: &ContainerRef,
        window: Duration,
        lines: usize,
    ) -> Result<Vec<(Timestamp, String)>, ApiError> {
        let request = request(source, false).param("timestamps", true).param("sinceSeconds", window.as_secs().max(1));
        let body = self.send(&request.param("tailLines", lines).param("limitBytes", MAX_SAMPLE_BYTES)).await?.body;
        // The limit may have cut the last line, and a secret value in it.
        let whole = body.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let timed = |line: &[u8]| {
            let line = text(line);
            let (time, rest) = line.split_once(' ')?;
            Some((time.parse().ok()?, rest.to_owned()))
        };
        Ok(whole.filter_map(timed).collect())
    }

    pub fn log_reader(&self) -> LogReader {
        LogReader { cluster: self.clone(), since: None, tail: None, follows: false, position: Position::default() }
    }

    /// Those of the pod, and of the Secrets that it uses.
    pub async fn learn_secrets_of(&self, source: &ContainerRef) {
        let pod = self.get(&Kind::Pod.named(&source.namespace, &source.pod)).await.ok().flatten();
        let used = pod.iter().flat_map(needs::references).map(|need| need.id);
        let secrets: BTreeSet<_> = used.filter(|id| id.known_kind() == Kind::Secret).collect();
        let read = self.each(&secrets, |id| self.get(id)).await;
        self.secrets().add_objects(read.iter().flatten().flatten().chain(&pod));
    }

    async fn read_log(&self, source: &ContainerRef, lines: Option<usize>) -> Result<String, ApiError> {
        let read = async |previous| {
            let request = request(source, previous).param_if("tailLines", lines).param("limitBytes", MAX_TAIL_BYTES);
            let log = text(&self.send(&request).await?.body);
            Ok::<_, ApiError>(if log.starts_with(LOST) { String::new() } else { log })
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
        self.learn_secrets_of(source).await;
        let mut passed_on = 0_usize;
        loop {
            let mut lines = self.stream(&request(source, source.previous).param("follow", true)).await?;
            for number in 0.. {
                match lines.next().await {
                    Ok(Some(line)) if number >= passed_on => {
                        passed_on += 1;
                        on_line(self.secrets().hide(&text(&line)));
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

/// Reads a log of any length a line at a time, with the values of the pod's Secrets masked.
pub struct LogReader {
    cluster: Cluster,
    /// Leaves out the lines that are older.
    pub since: Option<Duration>,
    /// Starts this many lines before the end.
    pub tail: Option<usize>,
    /// Goes on until the container ends.
    pub follows: bool,
    position: Position,
}

/// The time of the last line that was passed on, and how many lines had that time.
#[derive(Clone, Copy, Debug, Default)]
struct Position(Option<(Timestamp, usize)>);

impl Position {
    fn advance(&mut self, time: Timestamp) {
        self.0 = Some((time, self.0.filter(|(last, _)| *last == time).map_or(1, |(_, lines)| lines + 1)));
    }

    /// Whether a line that is read again from before this position had been passed on.
    fn skips(&mut self, time: Timestamp) -> bool {
        match &mut self.0 {
            Some((last, _)) if time < *last => return true,
            Some((last, lines @ 1..)) if time == *last => *lines -= 1,
            _ => self.0 = None,
        }
        self.0.is_some()
    }
}

impl LogReader {
    /// A later call, as for the container's next instance, goes on after the last line of this one.
    pub async fn read(&mut self, source: &ContainerRef, mut on_line: impl FnMut(String)) -> Result<(), ApiError> {
        self.read_timed(source, |_, line| on_line(line)).await
    }

    /// Like [`Self::read`], with the time at which each line was written.
    pub async fn read_timed(
        &mut self,
        source: &ContainerRef,
        mut on_line: impl FnMut(Option<Timestamp>, String),
    ) -> Result<(), ApiError> {
        self.cluster.learn_secrets_of(source).await;
        let secrets = self.cluster.secrets().clone();
        let mut previous = source.previous;
        loop {
            let request = request(source, previous).param("timestamps", true).param("follow", self.follows);
            let request = match self.position.0 {
                Some((time, _)) => request.param("sinceTime", time.strftime("%Y-%m-%dT%H:%M:%SZ")),
                None => request
                    .param_if("sinceSeconds", self.since.map(|since| since.as_secs().clamp(1, i32::MAX as u64)))
                    .param_if("tailLines", self.tail),
            };
            let (mut lines, mut repeated) = (self.cluster.stream(&request).await?, self.position);
            loop {
                let line = match lines.next().await {
                    Ok(Some(line)) => text(&line),
                    Ok(None) => return Ok(()),
                    Err(_) => break,
                };
                let (time, rest) = line.split_once(' ').unwrap_or((&line, ""));
                match time.parse() {
                    Ok(time) if repeated.skips(time) => {}
                    Ok(time) => {
                        self.position.advance(time);
                        on_line(Some(time), secrets.hide(rest));
                    }
                    // The node keeps one dead container, so the crash to look at is now the current one.
                    Err(_) if line.starts_with(LOST) && previous => {
                        previous = false;
                        break;
                    }
                    Err(_) if line.starts_with(LOST) => {
                        return Err(ApiError::Broken("the node no longer has it".into()));
                    }
                    Err(_) => on_line(None, secrets.hide(&line)),
                }
            }
            tokio::time::sleep(RECONNECT).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_is_read_again_goes_on_after_the_last_line_wherever_it_was_cut() {
        let times = [1, 2, 2, 2, 3, 3, 5].map(|second| Timestamp::from_second(second).unwrap());
        for cut in 0..=times.len() {
            let mut position = Position::default();
            times[..cut].iter().for_each(|time| position.advance(*time));
            let rest: Vec<_> = times.into_iter().filter(|time| !position.skips(*time)).collect();
            assert_eq!(rest, times[cut..]);
        }
    }
}
