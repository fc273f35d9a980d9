//! The feeds that a session's screen needs at present. Each ends when nothing shows it any more.

use std::task::Poll;

use futures::StreamExt;
use futures::stream::SelectAll;
use tokio::sync::watch;

use super::feeds::{self, MessageFeed};
use crate::cluster::Cluster;
use crate::doctor::Reach;
use crate::doctor::checkup::live::{Assessment, LoggedContainer};
use crate::manifest::ObjectId;
use crate::plan::ReleaseId;
use crate::ui::screen::{LogScope, LogSource, Message, SessionState};

/// A feed, and what it is of.
struct Slot<K>(Option<(K, MessageFeed)>);

impl<K> Default for Slot<K> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq> Slot<K> {
    /// Replaces the feed if something else is wanted. What the old one has not delivered goes with it.
    fn keep(&mut self, wanted: Option<K>, start: impl FnOnce(&K) -> MessageFeed) {
        if self.0.as_ref().map(|(key, _)| key) != wanted.as_ref() {
            self.0 = wanted.map(|key| (start(&key).fuse().boxed_local(), key)).map(|(feed, key)| (key, feed));
        }
    }

    fn feed(&mut self) -> Option<&mut MessageFeed> {
        self.0.as_mut().map(|(_, feed)| feed)
    }
}

#[derive(Default)]
pub struct Subscriptions {
    releases: Slot<Reach>,
    release: Slot<ReleaseId>,
    log: Slot<LogSource>,
    merged_log: Slot<LogScope>,
    /// By its resource version too, so that it is read again when a watch tells of a change.
    object: Slot<(ObjectId, String)>,
    /// Those that end by themselves.
    pub others: SelectAll<MessageFeed>,
    wants_events: watch::Sender<bool>,
    merged_containers: watch::Sender<Vec<LoggedContainer>>,
    /// The UIDs of the records whose secrets were last learned.
    learned_records: Vec<String>,
    turn: usize,
}

impl Subscriptions {
    pub fn keep(&mut self, cluster: &Cluster, session: &SessionState) {
        let (open, wants_events, merged) = (session.open_release(), session.wants_events(), session.merged_log());
        if let Some(open) = open {
            self.learn_secrets_of(open);
        }
        self.wants_events.send_if_modified(|wanted| std::mem::replace(wanted, wants_events) != wants_events);
        if let Some(merged) = merged.filter(|merged| merged.containers != *self.merged_containers.borrow()) {
            self.merged_containers.send_replace(merged.containers.clone());
        }
        self.releases.keep(Some(session.reach()), |reach| feeds::releases(cluster.clone(), reach.clone()));
        self.release.keep(open.and_then(|assessment| assessment.release().cloned()), |id| {
            feeds::release(cluster.clone(), id.clone(), self.wants_events.subscribe())
        });
        self.log.keep(session.wanted_log().cloned(), |source| feeds::log(cluster.clone(), source.clone()));
        self.merged_log.keep(merged.map(|merged| merged.scope.clone()), |_| {
            feeds::merged_log(cluster.clone(), self.merged_containers.subscribe())
        });
        self.object.keep(session.wanted_object(), |(id, _)| feeds::object(cluster.clone(), id.clone()));
    }

    /// Before any of its logs or objects is read, and again when it has other records.
    fn learn_secrets_of(&mut self, release: &Assessment) {
        let uids = || release.history.iter().flat_map(|history| &history.records).map(|record| record.head.uid());
        if !uids().eq(&self.learned_records) {
            release.tell_secrets();
            self.learned_records = uids().map(str::to_owned).collect();
        }
    }

    /// The next [`Self::keep`] reads everything again.
    pub fn forget(&mut self) {
        (self.releases, self.release, self.object) = Default::default();
    }

    /// The feeds take turns, so that a torrent of log lines cannot hold up a run.
    pub async fn next(&mut self) -> Message {
        // A feed whose messages are ready never waits, and the lock's heartbeat shares this thread.
        tokio::task::coop::consume_budget().await;
        self.turn += 1;
        let mut slots =
            [self.releases.feed(), self.release.feed(), self.log.feed(), self.merged_log.feed(), self.object.feed()];
        let (others, turn, count) = (&mut self.others, self.turn, slots.len() + 1);
        std::future::poll_fn(|task| {
            for offset in 0..count {
                let polled = match slots.get_mut((turn + offset) % count) {
                    Some(slot) => slot.as_mut().map(|feed| feed.poll_next_unpin(task)),
                    None => Some(others.poll_next_unpin(task)),
                };
                if let Some(Poll::Ready(Some(message))) = polled {
                    return Poll::Ready(message);
                }
            }
            Poll::Pending
        })
        .await
    }
}
