//! All that the rules go by, read in a few rounds however many releases there are.

mod backends;
mod bodies;
mod complaints;
mod examine;
mod incident;
pub mod live;
mod loaded;
mod logs;
mod reach;
mod references;
mod scan;
mod workloads;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use futures::future::try_join_all;

pub use backends::{Backend, backends_of, fault_of};
pub use examine::{held_by, workloads_everywhere};
pub use incident::Incident;
pub use loaded::LoadedRelease;
pub use reach::Reach;
pub(super) use references::{Link, MOST_HOPS};
pub(super) use scan::WORKLOADS;
pub(super) use workloads::Workload;

use crate::cluster::Cluster;
use crate::health::{ContainerRef, Health};
use crate::manifest::needs::{has_pvcs, mounts};
use crate::manifest::{Kind, Object, ObjectId, Secrets};
use crate::plan::ReleaseId;
use crate::release::{History, Lock, is_hook, owner_of};
use crate::report::{Failure, FailureKind, Result};
use crate::snapshot::{ClusterSnapshot, Read, Unknown};

/// How far a checkup looks.
#[derive(Clone, Copy, Debug)]
pub struct Depth {
    /// How far back restarts and logs count.
    pub window: Duration,
    /// Whether it lists every kind that the cluster has, for hooks and deleted objects that no record leads to.
    pub searches: bool,
}

impl Depth {
    /// Its cost does not depend on how many kinds there are.
    pub const QUICK: Self = Self { window: Duration::from_mins(15), searches: false };
    pub const SEARCHING: Self = Self { searches: true, ..Self::QUICK };
}

impl Default for Depth {
    fn default() -> Self {
        Self::SEARCHING
    }
}

#[derive(Default)]
pub struct Checkup {
    pub reach: Reach,
    pub depth: Depth,
    /// For a deleted release these include its neighbours, which may have taken over its hooks.
    pub(super) loaded_releases: Vec<LoadedRelease>,
    /// The releases whose latest record cannot be opened.
    pub damaged: Vec<(History, Failure)>,
    /// Every read. It has seen an object in full where a rule needs more than the metadata.
    pub(super) snapshot: ClusterSnapshot,
    lacks_records: bool,
    /// Whether it is read for every rule, and not only for the hooks.
    is_examined: bool,
    /// Where workloads were listed. `None` is everywhere.
    namespaces: Vec<Option<String>>,
    /// Each release's index in `loaded_releases`.
    positions: HashMap<ReleaseId, usize>,
    /// The release that records each ordinary object, as such an index.
    owners: HashMap<ObjectId, usize>,
    /// The releases that have run each hook, likewise.
    runners: HashMap<ObjectId, BTreeSet<usize>>,
    pub(super) workloads: BTreeMap<ObjectId, Workload>,
    pub(super) references: references::References,
    pub(super) samples: complaints::LogSamples,
    pub(super) health: HashMap<ObjectId, Health>,
    /// The container whose log tells what is wrong with an object.
    crashes: HashMap<ObjectId, ContainerRef>,
    logs: HashMap<ObjectId, Vec<String>>,
    pub(super) secrets: Secrets,
}

impl Checkup {
    /// Enough to tell which hooks there are, and what uses them.
    pub async fn of_hooks(cluster: &Cluster, reach: Reach) -> Result<Self> {
        let mut checkup = Self { reach, ..Self::default() }.opened(cluster).await?;
        checkup.read_releases(cluster).await?;
        if checkup.snapshot.all_seen().any(is_hook) {
            checkup.read_workloads(cluster).await?;
            checkup.read_users(cluster).await?;
        }
        Ok(checkup)
    }

    /// Enough for every rule, and for the states of all hooks.
    pub async fn of_all(cluster: &Cluster, reach: Reach) -> Result<Self> {
        Self::to_depth(cluster, reach, Depth::SEARCHING).await
    }

    /// Enough for every rule.
    pub async fn to_depth(cluster: &Cluster, reach: Reach, depth: Depth) -> Result<Self> {
        let mut checkup = Self { reach, depth, is_examined: true, ..Self::default() }.opened(cluster).await?;
        checkup.read_releases(cluster).await?;
        checkup.read_workloads(cluster).await?;
        checkup.read_users(cluster).await?;
        checkup.read_bodies(cluster).await?;
        checkup.examine(cluster).await?;
        Ok(checkup)
    }

    /// Examines releases of one cluster, each as if it were named alone, with one checkup for each of their namespaces.
    pub async fn of_releases(
        cluster: &Cluster,
        releases: impl IntoIterator<Item = ReleaseId>,
        depth: Depth,
    ) -> Result<Vec<Self>> {
        try_join_all(Reach::of_releases(releases).into_iter().map(|reach| Self::to_depth(cluster, reach, depth))).await
    }

    async fn opened(mut self, cluster: &Cluster) -> Result<Self> {
        (self.snapshot, self.secrets) = (ClusterSnapshot::new(cluster.catalog()), cluster.secrets().clone());
        let histories = match self.histories(cluster).await {
            // The workloads can be judged without the records. The hooks of a named release cannot.
            Err(failure) if failure.kind == FailureKind::Refused && (self.is_examined || !self.reach.is_by_name()) => {
                self.lacks_records = true;
                self.snapshot.deny_releases(self.reach.namespace().map(str::to_owned));
                Vec::new()
            }
            histories => histories?,
        };
        for history in histories {
            match LoadedRelease::open(history.clone(), self.snapshot.catalog()) {
                Ok(loaded) => self.add_release(loaded),
                Err(failure) => self.damaged.push((history, failure)),
            }
        }
        Ok(self)
    }

    async fn read_releases(&mut self, cluster: &Cluster) -> Result<()> {
        // What is left of a deleted release may be of any kind, and so may what holds up a namespace.
        let is_deleted = |release: &ReleaseId| self.loaded(release).is_none_or(|loaded| !loaded.is_installed());
        self.depth.searches |= !self.lacks_records && self.reach.release().is_some_and(is_deleted);
        self.scan(cluster).await?;
        if !self.depth.searches && self.reach.namespace().is_some_and(|namespace| self.is_terminating(namespace)) {
            self.depth.searches = true;
            self.scan(cluster).await?;
        }
        self.read_earlier_revisions(cluster).await;
        Ok(())
    }

    async fn histories(&mut self, cluster: &Cluster) -> Result<Vec<History>> {
        let mut named = None;
        if let Some(release) = self.reach.release() {
            let history = History::load(cluster, release).await?;
            if history.is_installed() {
                return Ok(vec![history]);
            }
            named = Some(history).filter(|history| !history.records.is_empty());
        }
        let namespace = self.reach.namespace();
        let leases = self.snapshot.ask(cluster, |snapshot| snapshot.locks(namespace));
        let has_journals = self.is_examined && !self.reach.is_by_name();
        let histories = async {
            match has_journals {
                true => History::list_with_journals(cluster, namespace).await,
                false => History::list_latest(cluster, namespace).await,
            }
        };
        let (histories, leases) = tokio::join!(histories, leases);
        let mut histories = histories?;
        self.snapshot.set_releases(namespace.map(str::to_owned), histories.clone());
        let mut leases: HashMap<_, _> = match leases? {
            Read::Known(leases) => leases.into_iter().map(|lease| (lease.id(), lease)).collect(),
            // It is reported as a gap.
            Read::Unknown(_) => HashMap::new(),
        };
        for history in &mut histories {
            history.lease = leases.remove(&Lock::lease_id(&history.id));
            if let Some(named) = named.take_if(|named| named.id == history.id) {
                *history = named;
            }
        }
        let Reach::Releases { namespace, sorted } = &self.reach else { return Ok(histories) };
        let (named, others): (Vec<_>, Vec<_>) = histories.into_iter().partition(|one| self.reach.names(&one.id));
        let mut histories = History::complete(cluster, namespace, named).await?;
        if histories.len() < sorted.len() || !histories.iter().all(History::is_installed) {
            histories.extend(others);
        }
        Ok(histories)
    }

    /// A hook that no latest revision lists may be an earlier one's, as when its name holds the revision.
    async fn read_earlier_revisions(&mut self, cluster: &Cluster) {
        let unowned = self.snapshot.all_seen().filter(|live| is_hook(live) && self.owning_release(live).is_none());
        let namespaces: HashSet<_> = unowned.filter_map(Object::namespace).collect();
        let is_partial = |loaded: &LoadedRelease| loaded.history.records.len() < loaded.version.revision() as usize;
        let is_wanted = |loaded: &LoadedRelease| {
            !self.reach.names(loaded.id()) && is_partial(loaded) && namespaces.contains(loaded.id().namespace.as_str())
        };
        let wanted: Vec<_> = self.loaded_releases.iter().enumerate().filter(|(_, loaded)| is_wanted(loaded)).collect();
        let read = cluster.each(wanted, async |(index, loaded)| {
            Some((
                index,
                LoadedRelease::open(History::load(cluster, loaded.id()).await.ok()?, self.snapshot.catalog())
                    .ok()?
                    .ever_run,
            ))
        });
        for (index, ever_run) in read.await.into_iter().flatten() {
            for id in ever_run.keys() {
                self.runners.entry(id.clone()).or_default().insert(index);
            }
            if let Some(loaded) = self.loaded_releases.get_mut(index) {
                loaded.ever_run.extend(ever_run);
            }
        }
    }

    pub(super) fn add_release(&mut self, mut loaded: LoadedRelease) {
        let index = self.loaded_releases.len();
        self.positions.insert(loaded.id().clone(), index);
        for id in loaded.ever_run.keys() {
            self.runners.entry(id.clone()).or_default().insert(index);
        }
        for id in loaded.objects.iter().map(Object::id) {
            if loaded.is_installed() || !self.owners.contains_key(&id) {
                self.owners.insert(id, index);
            }
        }
        // A cluster may keep the records of many deleted releases. Only their PVs can still be of interest.
        if !loaded.is_installed() && !self.reach.names(loaded.id()) {
            loaded.objects.retain(|object| object.kind().is_data() || has_pvcs(object));
            loaded.objects.shrink_to_fit();
        }
        self.loaded_releases.push(loaded);
    }

    /// What could not be read, and so was not checked.
    pub fn gaps(&self) -> Vec<String> {
        self.unread().iter().map(|sentence| format!("not checked: {sentence}")).collect()
    }

    pub(super) fn unread(&self) -> Vec<String> {
        [self.failed_reads(), self.unreadable_certificates(self.loaded_releases())].concat()
    }

    fn failed_reads(&self) -> Vec<String> {
        // First those that a rule depends on.
        const TELLING: [Kind; 4] = [Kind::Pod, Kind::Event, Kind::PersistentVolume, Kind::APIService];
        let mut failed = self.snapshot.unknowns();
        failed.sort_by_key(|read| !TELLING.contains(&read.subject().kind));
        let records = self.lacks_records.then(|| "you lack permission to list the release records".to_owned());
        records.into_iter().chain(Unknown::sentences(&failed)).collect()
    }

    /// If not, there may be releases that the checkup knows nothing of.
    pub fn has_read_records(&self) -> bool {
        !self.lacks_records
    }

    /// Whether neither the records nor the pods could be read, so that to have found nothing means nothing.
    pub fn is_blind(&self) -> bool {
        self.lacks_records && self.snapshot.is_blind(Kind::Pod, self.reach.namespace())
    }

    /// A namespace that is gone may still have left PVs and RBAC permissions behind, so it is examined all the same.
    pub fn lacks_its_namespace(&self) -> bool {
        self.reach.namespace().is_some_and(|name| self.is_missing(&Kind::Namespace.global(name)))
    }

    /// The named releases that have left neither a record nor a hook with their ownership label.
    pub fn untraced(&self) -> BTreeSet<&ReleaseId> {
        let mut untraced: BTreeSet<_> = self.reach.named().iter().filter(|id| self.loaded(id).is_none()).collect();
        for (history, _) in &self.damaged {
            untraced.remove(&history.id);
        }
        for release in self.unrecorded_releases().into_keys() {
            untraced.remove(release);
        }
        if !untraced.is_empty() {
            let hooks = self.snapshot.all_seen().filter(|live| self.is_hook_in_reach(live));
            for owner in hooks.filter_map(|hook| self.owning_release(hook)) {
                untraced.remove(&owner);
            }
        }
        untraced
    }

    /// Refuses a named release that there is no trace of.
    pub fn check_known(&self) -> Result<()> {
        let Some(release) = self.untraced().pop_first() else { return Ok(()) };
        if self.lacks_records {
            let ReleaseId { name, namespace } = release;
            let message = format!("you lack permission to read the release records in {namespace}");
            return Err(Failure::refused(format!("{message}, and no workload there is labelled as one of {name}"))
                .hint("leave out the release's name to check the workloads of the whole namespace"));
        }
        let failure =
            Failure::refused(format!("there is no release {} in the namespace {}", release.name, release.namespace));
        Err(failure.suggest(&release.name, self.loaded_releases.iter().map(|loaded| loaded.id().name.as_str())).hint(
            "leave out the release's name to check the whole namespace, including what `helm uninstall` left in it",
        ))
    }

    /// Refuses a named release whose latest record cannot be opened.
    pub fn check_readable(&self) -> Result<()> {
        let damaged = self.damaged.iter().find(|(history, _)| self.reach.names(&history.id));
        damaged.map_or(Ok(()), |(_, failure)| Err(failure.clone()))
    }

    /// The releases that were asked about.
    pub fn loaded_releases(&self) -> impl Iterator<Item = &LoadedRelease> {
        self.loaded_releases.iter().filter(|loaded| self.reach.includes(loaded.id()))
    }

    pub(super) fn loaded(&self, release: &ReleaseId) -> Option<&LoadedRelease> {
        self.loaded_releases.get(*self.positions.get(release)?)
    }

    /// The releases with a hook, in any revision that was read, that the live object may have been made from.
    pub(super) fn runners_of(&self, live: &Object) -> impl Iterator<Item = &LoadedRelease> {
        let indexes = [live.id(), live.manifest_id()].into_iter().filter_map(|id| self.runners.get(&id)).flatten();
        BTreeSet::from_iter(indexes).into_iter().filter_map(|index| self.loaded_releases.get(*index))
    }

    /// The release whose manifest has the object.
    pub(super) fn recorder(&self, id: &ObjectId) -> Option<&LoadedRelease> {
        self.loaded_releases.get(*self.owners.get(id)?)
    }

    /// The release that an object is part of: by record, by ownership label, as a hook, or through a workload of that release.
    pub(super) fn release_of(&self, object: &Object) -> Option<&LoadedRelease> {
        let id = object.id();
        let brings = |workload: &Object| {
            workload.namespace() == object.namespace()
                && match object.kind() {
                    Kind::PersistentVolumeClaim => mounts(workload, &id),
                    Kind::Pod => self.snapshot.seen(&workload.id()).is_some_and(|live| live.has_pod(object)),
                    _ => false,
                }
        };
        let known = self.recorder(&id).or_else(|| self.loaded(&owner_of(object)?));
        let known = known.or_else(|| self.runners_of(object).next());
        if known.is_some() || !matches!(object.kind(), Kind::PersistentVolumeClaim | Kind::Pod) {
            return known;
        }
        self.loaded_releases.iter().find(|loaded| loaded.lasting().any(brings))
    }

    pub(super) fn is_missing(&self, id: &ObjectId) -> bool {
        self.snapshot.seen(id).is_none() && !self.snapshot.is_unreadable(id)
    }

    /// Nothing can be created in it, a lock included.
    pub fn is_terminating(&self, namespace: &str) -> bool {
        self.snapshot.seen(&Kind::Namespace.global(namespace)).is_some_and(Object::is_terminating)
    }
}
