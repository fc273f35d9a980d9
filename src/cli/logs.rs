//! `logs RELEASE`.

use std::cell::Cell;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use super::context::{Context, failed_to_read};
use super::follow::{Followed, Follower};
use crate::cluster::{ApiError, Cluster};
use crate::doctor::Reach;
use crate::doctor::checkup::live::{Assessment, LiveCheckup, LoggedContainer};
use crate::health::ContainerRef;
use crate::plan::ReleaseId;
use crate::plan::file::parse_duration;
use crate::release::History;
use crate::report::{Failure, FailureKind, Result, count};
use crate::ui::tree::log_line;

/// How many logs are read ahead of the one that is being printed.
const AT_ONCE: usize = 8;

/// Print the logs of all a release's pods and hooks, each line after its pod and container
///
/// The values of the release's Secrets, and of those that a pod uses, are masked. It exits 1 if a log cannot be read.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle logs db -n data --since 10m
  kubectl lifecycle logs db -f
  kubectl lifecycle logs db --previous")]
pub struct Args {
    /// The release's name
    pub release: String,
    /// Go on until Ctrl-C, with the pods that start and the containers that restart meanwhile
    #[arg(short, long)]
    follow: bool,
    /// Leave out the lines that are older than this
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    since: Option<Duration>,
    /// Print the logs of the instances before the last restart
    #[arg(short, long, conflicts_with = "follow")]
    previous: bool,
    /// Start with only the last lines of each container
    #[arg(long, value_name = "N")]
    tail: Option<usize>,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let release = cx.release(&args.release).await?;
    let cluster = cx.connect().await?;
    let logs = Logs { cx, cluster: &cluster, args: &args, unread: CancellationToken::new(), failures: Cell::new(0) };
    let printed = async { if args.follow { logs.follow(&release).await } else { logs.print(&release).await } };
    logs.unread.run_until_cancelled(printed).await.unwrap_or(Ok(()))
}

struct Logs<'a> {
    cx: &'a Context,
    cluster: &'a Cluster,
    args: &'a Args,
    /// Cancelled when stdout is closed, as by `head`.
    unread: CancellationToken,
    failures: Cell<usize>,
}

impl Logs<'_> {
    async fn print(&self, release: &ReleaseId) -> Result<()> {
        let examined = Assessment::of_releases(self.cluster, [release.clone()]);
        let (history, examined) = tokio::join!(History::load_existing(self.cluster, release), examined);
        let assessment = history.and_then(|it| examined?.remove(release).ok_or(it.absent())).map_err(failed_to_read)?;
        check_pods(&assessment)?;
        let has_log =
            |one: &&LoggedContainer| if self.args.previous { one.source.restarts > 0 } else { one.has_started };
        let containers: Vec<_> = assessment.containers().filter(has_log).collect();
        if containers.is_empty() {
            let verb = if self.args.previous { "restarted" } else { "started" };
            self.cx.ui.note(format!("no container of {} has {verb}, so there is no log", release.name));
        }
        assessment.tell_secrets();
        let read = async |container: &LoggedContainer| {
            let source = ContainerRef { previous: self.args.previous, ..container.source.clone() };
            let (mut reader, mut lines) = (self.cluster.log_reader(), Vec::new());
            (reader.since, reader.tail) = (self.args.since, self.args.tail);
            let outcome = reader.read(&source, |line| lines.push(line)).await;
            (source, lines, outcome)
        };
        let mut logs = futures::stream::iter(containers).map(read).buffered(AT_ONCE);
        while let Some((source, lines, outcome)) = logs.next().await {
            lines.iter().for_each(|line| self.write(&source, line));
            outcome.unwrap_or_else(|error| self.warn(&source, &error));
        }
        match self.failures.get() {
            0 => Ok(()),
            failures => Err(Failure::failed(format!("{} could not be read", count(failures, "log")))
                .hint("the warnings above name each container and give the reason")),
        }
    }

    async fn follow(&self, release: &ReleaseId) -> Result<()> {
        History::load_existing(self.cluster, release).await.map_err(failed_to_read)?;
        let mut live = LiveCheckup::new(self.cluster, Reach::Release(release.clone()));
        let (mut followed, mut followers) = (Followed::default(), FuturesUnordered::new());
        loop {
            let outcome = {
                let mut next = std::pin::pin!(live.next());
                loop {
                    tokio::select! {
                        outcome = &mut next => break outcome,
                        Some(ended) = followers.next() => ended?,
                    }
                }
            };
            match outcome {
                Err(failure) if failure.kind == FailureKind::Failed => continue,
                outcome => outcome.map_err(failed_to_read)?,
            }
            let Some(assessment) = live.assessment_of(release) else {
                self.cx.ui.note(format!("the release {} has been removed", release.name));
                return Ok(());
            };
            check_pods(&assessment)?;
            for follower in followed.update(assessment.containers()) {
                assessment.tell_secrets();
                followers.push(self.follow_one(follower));
            }
        }
    }

    async fn follow_one(&self, follower: Follower) -> Result<()> {
        let (mut reader, source, mut has_warned) = (self.cluster.log_reader(), follower.source(), false);
        (reader.since, reader.tail) = (self.args.since, self.args.tail);
        let warn_once = |error: &ApiError| {
            if !std::mem::replace(&mut has_warned, true) {
                self.warn(&source, error);
            }
        };
        let outcome = follower.run(reader, |_, line| self.write(&source, &line), warn_once).await;
        outcome.map_err(|error| failed_to_read(error.during("cannot read the logs")))
    }

    fn write(&self, source: &ContainerRef, line: &str) {
        if !self.cx.ui.write_while_read(&log_line(source, line, self.cx.ui.style)) {
            self.unread.cancel();
        }
    }

    fn warn(&self, source: &ContainerRef, error: &ApiError) {
        self.failures.set(self.failures.get() + 1);
        self.cx.ui.warn(format!("cannot read the log of {}/{}: {error}", source.pod, source.container));
    }
}

fn check_pods(assessment: &Assessment) -> Result<()> {
    match assessment.lacks_pods {
        true => Err(Failure::failed("cannot find the release's pods")
            .hint("check with `kubectl auth can-i list pods` that you may list pods in its namespace")
            .details(assessment.not_checked.clone())),
        false => Ok(()),
    }
}
