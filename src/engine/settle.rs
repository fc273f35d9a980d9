//! What a run waits for before its preview: another run's lock, and a namespace that is being deleted.

use std::time::Duration;

use tokio::time::Instant;

use super::event::Events;
use super::options::Options;
use crate::cluster::Cluster;
use crate::health;
use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::ReleaseId;
use crate::release::{History, Lock};
use crate::report::{Failure, Result, short_duration};

/// The release's history, once no other run holds its lock and its namespace is not on its way out.
pub async fn settled_history(
    cluster: &Cluster,
    release: &ReleaseId,
    options: &Options,
    events: &Events,
) -> Result<History> {
    let (mut history, is_terminating) = read(cluster, release).await?;
    if options.dry_run.is_some() {
        return Ok(history);
    }
    if is_terminating {
        let namespace = Kind::Namespace.global(&release.namespace);
        await_gone(cluster, &namespace, options.timeout.unwrap_or(Options::DEFAULT_TIMEOUT), events).await?;
        history = History::empty(release.clone());
    }
    if let Some(lease) = &history.lease {
        let (holder, left) = (Lock::holder(lease), short_duration(Lock::time_left(lease)));
        events.note(format!("{holder} holds the lock; waiting up to {left} to see whether that run is alive"));
        Lock::outwait(cluster, release, lease).await?;
    }
    Ok(history)
}

/// `None` if there is something to wait for or to report, which is left to [`settled_history`].
pub async fn history_if_settled(cluster: &Cluster, release: &ReleaseId) -> Option<History> {
    let (history, is_terminating) = read(cluster, release).await.ok()?;
    (history.lease.is_none() && !is_terminating).then_some(history)
}

/// The history, and whether the namespace is known to be terminating.
async fn read(cluster: &Cluster, release: &ReleaseId) -> Result<(History, bool)> {
    let namespace = Kind::Namespace.global(&release.namespace);
    let (history, live) = tokio::join!(History::load(cluster, release), cluster.get(&namespace));
    Ok((history?, live.is_ok_and(|live| live.is_some_and(|live| live.is_terminating()))))
}

async fn await_gone(cluster: &Cluster, namespace: &ObjectId, timeout: Duration, events: &Events) -> Result<()> {
    let (name, deadline, mut told) = (&namespace.name, Instant::now() + timeout, None);
    while let Some(live) = cluster.get(namespace).await?.filter(Object::is_terminating) {
        let why = health::deletion_blocker(&live).unwrap_or_default();
        if Instant::now() > deadline {
            return Err(Failure::failed(format!("the namespace {name} is still terminating: {why}"))
                .hint(format!("`kubectl lifecycle doctor -n {name}` shows what holds it")));
        }
        if told.replace(why.clone()).as_ref() != Some(&why) {
            events.note(format!("waiting for the namespace {name} to finish terminating. {why}").trim_end());
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}
