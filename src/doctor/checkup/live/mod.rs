//! A checkup that watches keep current. It makes no request while nothing changes.

mod assessment;
mod cached;
mod feed;
#[cfg(test)]
pub mod samples;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

pub use assessment::{Assessment, HealthVerdict};
pub use feed::WatchHealth;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
pub use tree::{LoggedContainer, Node, Role};

use self::cached::{CachedCheckup, Impact};
use self::feed::{Feed, WatchNews};
use super::{Checkup, Depth, Reach, WORKLOADS};
use crate::cluster::{Cluster, ListScope};
use crate::manifest::{Fields, Kind, Object, ObjectId, Selector, keys};
use crate::plan::ReleaseId;
use crate::report::Result;

/// Watched from the start, beside the workloads, since most releases have some. Other kinds follow the records.
const USUAL: [(&str, &str); 12] = [
    ("", "ConfigMap"),
    ("", "Secret"),
    ("", "Service"),
    ("", "ServiceAccount"),
    ("apiregistration.k8s.io", "APIService"),
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("networking.k8s.io", "Ingress"),
    ("networking.k8s.io", "IngressClass"),
    ("networking.k8s.io", "NetworkPolicy"),
    ("policy", "PodDisruptionBudget"),
    ("rbac.authorization.k8s.io", "Role"),
    ("rbac.authorization.k8s.io", "RoleBinding"),
];
/// Changes come in bursts, which are taken in together.
const BURST: Duration = Duration::from_millis(60);
const BETWEEN_READS: Duration = Duration::from_millis(400);
const AFTER_A_FAILURE: Duration = Duration::from_secs(3);
/// With changes in more namespaces than this, reading the whole cluster is cheaper.
const MOST_NAMESPACES: usize = 6;

pub struct LiveCheckup {
    cluster: Cluster,
    reach: Reach,
    feed: Feed,
    /// `None` has the whole reach. In a cluster, a namespace that was read again since has a checkup of its own.
    cached_checkups: BTreeMap<Option<String>, CachedCheckup>,
    /// The checkups to read again.
    due: BTreeSet<Option<String>>,
    is_reading: watch::Sender<bool>,
    next_read: Instant,
    next_look: Instant,
    assessed: Instant,
    /// The kinds that discovery has been asked about.
    sought: HashSet<(String, String)>,
    autoscalers: HashMap<ObjectId, [Value; 2]>,
}

impl LiveCheckup {
    pub fn new(cluster: &Cluster, reach: Reach) -> Self {
        let (now, (cached_checkups, sought, autoscalers)) = (Instant::now(), Default::default());
        let (cluster, feed, due) = (cluster.clone(), Feed::new(cluster), [None].into());
        Self {
            cluster,
            reach,
            feed,
            cached_checkups,
            due,
            is_reading: watch::Sender::new(true),
            next_read: now,
            next_look: now,
            assessed: now,
            sought,
            autoscalers,
        }
    }

    /// It changes even while [`Self::next`] waits for a server that is gone.
    pub fn link(&self) -> watch::Receiver<WatchHealth> {
        self.feed.link.subscribe()
    }

    /// Whether a read is due or under way, so that what was last returned may no longer hold.
    pub fn reading(&self) -> watch::Receiver<bool> {
        self.is_reading.subscribe()
    }

    fn tell_if_reading(&self) {
        let is_due = !self.due.is_empty();
        self.is_reading.send_if_modified(|is_reading| std::mem::replace(is_reading, is_due) != is_due);
    }

    /// Returns when there is something new to show. After a failure, the next call tries again.
    pub async fn next(&mut self) -> Result<()> {
        self.changed().await;
        self.catch_up().await
    }

    /// Waits until [`Self::catch_up`] has work. Safe to cancel.
    pub async fn changed(&mut self) {
        loop {
            let is_dirty = self.cached_checkups.values().any(|cached| cached.is_dirty);
            let deadlines = [
                (!self.due.is_empty()).then_some(self.next_read),
                is_dirty.then_some(self.next_look),
                self.patience().map(|patience| self.assessed + patience),
            ];
            tokio::select! {
                biased;
                () = sleep_until(deadlines.into_iter().flatten().min().unwrap_or(self.next_read)) => return,
                Some(change) = self.feed.changes.recv() => {
                    let soonest = Instant::now() + BURST;
                    self.next_look = if is_dirty { self.next_look } else { self.next_look.max(soonest) };
                    self.next_read = if self.due.is_empty() { self.next_read.max(soonest) } else { self.next_read };
                    self.take_in(change);
                    self.tell_if_reading();
                }
            }
        }
    }

    /// How soon time alone may change a verdict: a lock expires, a slow start is overdue, a certificate ends.
    fn patience(&self) -> Option<Duration> {
        let seconds =
            |(key, cached): (_, &CachedCheckup)| match cached.locks().find(|(id, _)| self.shows(key, &id.namespace)) {
                Some(_) => 2,
                None if cached.is_unsettled() => 10,
                None => 60,
            };
        self.cached_checkups.iter().map(seconds).min().map(Duration::from_secs)
    }

    pub async fn catch_up(&mut self) -> Result<()> {
        while let Ok(change) = self.feed.changes.try_recv() {
            self.take_in(change);
        }
        if self.patience().is_some_and(|patience| self.assessed.elapsed() >= patience) {
            self.assessed = Instant::now();
            let mut expired = Vec::new();
            for (key, cached) in &self.cached_checkups {
                let locks = cached.locks().filter(|(id, has_expired)| *has_expired && self.shows(key, &id.namespace));
                expired.extend(locks.map(|(id, _)| self.cached_for(id.namespace.clone())));
            }
            self.due.extend(expired);
            self.cached_checkups.values_mut().for_each(|cached| cached.is_dirty = true);
        }
        self.tell_if_reading();
        if !self.due.is_empty() && Instant::now() >= self.next_read {
            let outcome = self.read().await;
            self.feed.note_read(outcome.as_ref().err().map(|failure| failure.message.clone()));
            self.next_read = Instant::now() + if outcome.is_ok() { BETWEEN_READS } else { AFTER_A_FAILURE };
            outcome?;
        }
        let started = Instant::now();
        for cached in self.cached_checkups.values_mut().filter(|cached| cached.is_dirty) {
            cached.reassess(&self.cluster).await;
        }
        // In a large and busy cluster, judging must not take all the time there is.
        self.next_look = Instant::now() + (started.elapsed() * 3).min(Duration::from_secs(1));
        self.tell_if_reading();
        Ok(())
    }

    fn take_in(&mut self, change: WatchNews) {
        let (object, is_gone) = match change {
            WatchNews::Put(object) => (object, false),
            WatchNews::Gone(object) => (object, true),
            WatchNews::Missed => return self.due.extend([None]),
        };
        if object.kind() == Kind::HorizontalPodAutoscaler && !is_gone {
            // Its status has the latest metrics, and so changes every few seconds.
            let gist = ["spec", "status.conditions"].map(|field| object.at(field).clone());
            if self.autoscalers.insert(object.id(), gist.clone()) == Some(gist) {
                return;
            }
        }
        for key in Vec::from_iter(self.cached_checkups.keys().cloned()) {
            let Some(cached) = self.cached_checkups.get(&key) else { continue };
            let mut homes = Vec::from_iter(cached.homes_of(&object).into_iter().map(Some));
            if homes.is_empty() {
                homes.push(object.namespace().map(str::to_owned));
            }
            homes.retain(|home| self.shows(&key, home));
            let Some(cached) = self.cached_checkups.get_mut(&key).filter(|_| !homes.is_empty()) else { continue };
            match cached.take_in(&object, is_gone) {
                Impact::None => {}
                Impact::TakenIn => cached.is_dirty = true,
                Impact::Unclear => {
                    let keys: Vec<_> = homes.into_iter().map(|home| self.cached_for(home)).collect();
                    self.due.extend(keys);
                }
            }
        }
    }

    fn cached_for(&self, namespace: Option<String>) -> Option<String> {
        namespace.filter(|_| self.reach == Reach::Cluster)
    }

    /// Whether the checkup has the latest on the namespace.
    fn shows(&self, cached: &Option<String>, namespace: &Option<String>) -> bool {
        cached == namespace || cached.is_none() && !self.cached_checkups.contains_key(namespace)
    }

    async fn read(&mut self) -> Result<()> {
        let workloads = WORKLOADS.map(|kind| (kind.group(), kind.name()));
        let usual = workloads.into_iter().chain(USUAL).chain([Kind::Lease, Kind::Event].map(|k| (k.group(), k.name())));
        let scopes: Vec<_> =
            usual.filter_map(|(group, kind)| self.scope(group, kind, self.reach.namespace())).collect();
        self.feed.cover(scopes).await;
        if self.due.contains(&None) || self.due.len() > MOST_NAMESPACES {
            self.due = [None].into();
        }
        // The search for leftovers takes a request for each kind, so it waits until there is a first verdict.
        let depth = if self.cached_checkups.is_empty() { Depth::QUICK } else { Depth::SEARCHING };
        let read = self.cluster.try_each(self.due.clone(), async |key| {
            let reach = key.clone().map_or_else(|| self.reach.clone(), Reach::Namespace);
            CachedCheckup::read(&self.cluster, reach, depth).await.map(|cached| (key, cached))
        });
        let cached_checkups = read.await?;
        if std::mem::take(&mut self.due).contains(&None) {
            self.cached_checkups.clear();
            self.assessed = Instant::now();
        }
        for (key, cached) in cached_checkups {
            // A kind that was not served or not watched yet may have changed unseen.
            if self.cover(&cached.checkup).await? || !cached.checkup.depth.searches {
                self.due.insert(key.clone());
            }
            self.cached_checkups.insert(key, cached);
        }
        Ok(())
    }

    /// Watches all that the releases record. False if that was so already.
    async fn cover(&mut self, checkup: &Checkup) -> Result<bool> {
        let recorded = checkup
            .loaded_releases()
            .flat_map(|loaded| loaded.objects.iter().chain(loaded.hooks.iter().map(|h| &h.object)));
        let place = |object: &Object| self.reach.namespace().map(|own| object.namespace().unwrap_or(own).to_owned());
        let mut kinds = HashSet::new();
        for object in recorded {
            kinds.insert((object.group(), object.kind_name(), place(object)));
            kinds.extend(object.kind().has_pods().then(|| ("", Kind::Pod.name(), place(object))));
        }
        let (catalog, mut is_new) = (self.cluster.catalog(), false);
        for (group, kind, _) in kinds.iter().filter(|(group, kind, _)| catalog.preferred(group, kind).is_err()) {
            is_new |= self.sought.insert(((*group).to_owned(), (*kind).to_owned()));
        }
        if is_new {
            self.cluster.discover().await?;
        }
        let scopes: Vec<_> =
            kinds.iter().filter_map(|(group, kind, at)| self.scope(group, kind, at.as_deref())).collect();
        Ok(self.feed.cover(scopes).await)
    }

    fn scope(&self, group: &str, kind: &str, namespace: Option<&str>) -> Option<ListScope> {
        let scope = ListScope::new(self.cluster.catalog().preferred(group, kind).ok()?, namespace);
        Some(match scope.resource.known_kind() {
            Kind::Secret | Kind::ConfigMap | Kind::CustomResourceDefinition => scope.metadata_only(),
            Kind::Lease => scope.labelled(Selector::exists(keys::RELEASE)),
            Kind::Event if !self.reach.is_by_name() => scope.field("type", "=", "Warning"),
            _ => scope,
        })
    }

    /// One for each release, and one for the findings that belong to none.
    pub fn assessments(&self) -> Vec<Rc<Assessment>> {
        let (mut all, mut strays) = (Vec::new(), Vec::new());
        for (key, cached) in &self.cached_checkups {
            let is_shown = |one: &&Rc<Assessment>| self.shows(key, &one.subject.namespace().map(str::to_owned));
            all.extend(cached.assessments.iter().filter(is_shown).cloned());
            strays.extend(cached.strays.iter().filter(|one| self.shows(key, &one.namespace)).cloned());
        }
        all.extend(Assessment::of_strays(self.reach.clone(), strays).map(Rc::new));
        all
    }

    pub fn assessment_of(&self, release: &ReleaseId) -> Option<Rc<Assessment>> {
        self.cached_checkups.get(&None)?.assessments.iter().find(|one| one.release() == Some(release)).cloned()
    }

    /// That of the whole reach, once it has been read.
    pub fn checkup(&self) -> Option<&Checkup> {
        self.cached_checkups.get(&None).map(|cached| &cached.checkup)
    }

    /// The reads that failed.
    pub fn not_checked(&self) -> Vec<String> {
        self.checkup().map(Checkup::unread).unwrap_or_default()
    }
}
