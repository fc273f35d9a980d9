//! A release's records in the cluster: finding, adding, updating and removing them.

mod several;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::journal::StoredJournal;
use super::owner::{OwnRecords, delete_all};
use super::{Journal, Lock, MANAGER, Outcome, ReleaseVersion, StatusCode, StoreKind};
use crate::cluster::{ApiError, ApplyOptions, Cluster, ListScope, Patch};
use crate::manifest::apply::is_within;
use crate::manifest::{Fields, Object, ObjectId, Secrets};
use crate::plan::ReleaseId;
use crate::report::{Failure, Result};

/// A stored version. It is unpacked only when opened.
#[derive(Clone, Debug)]
pub struct Record {
    pub revision: u32,
    pub code: StatusCode,
    /// The Secret or ConfigMap that holds it.
    pub head: Object,
    parts: Vec<Object>,
    store: StoreKind,
    secrets: Secrets,
    encrypted: Option<Arc<super::masked::Encrypted>>,
    opened: Arc<OnceLock<Result<ReleaseVersion>>>,
}

#[derive(Clone, Debug)]
pub struct History {
    pub id: ReleaseId,
    /// `None` for a release with no records.
    pub store: Option<StoreKind>,
    /// Oldest first.
    pub records: Vec<Record>,
    /// The last run's.
    pub journal: Option<Journal>,
    /// The Lease of a run that is under way, or died.
    pub lease: Option<Object>,
    /// Parts whose head a crash kept from being written.
    strays: Vec<Object>,
    runs: Vec<super::RunEntry>,
}

impl Record {
    /// Whether the run that made it went through. Helm also calls a failed revision superseded.
    pub fn is_complete(&self) -> bool {
        let had_failed = || self.code == StatusCode::Superseded && self.open().is_ok_and(|it| it.tells_of_failure());
        self.code.is_complete() && !had_failed()
    }

    pub fn open(&self) -> Result<ReleaseVersion> {
        let open = || {
            let version = self.store.store().decode(&self.head, &self.parts);
            let version = version.map(|version| version.sharing(&self.secrets));
            version.inspect(|version| self.encrypted.iter().for_each(|it| it.tell_of(version))).map_err(|error| {
                let (name, namespace) = (self.head.id().short(), self.head.namespace().unwrap_or_default());
                Failure::refused(format!("cannot read the record {name}: {error:#}")).hint(format!(
                    "it is left as it is. Upgrade this plugin if the record is newer; if it is damaged, \
                     save a copy and then run `kubectl delete -n {namespace} {name}`"
                ))
            })
        };
        self.opened.get_or_init(open).clone()
    }

    /// The only way to change a record. It is refused unless the record still holds what was read.
    pub(super) async fn patch(&self, cluster: &Cluster, patch: Value) -> Result<Object> {
        let (id, mut current) = (self.head.id(), self.head.clone());
        let failed = |error: ApiError| error.during(format!("cannot update {}", id.short()));
        for _ in 0..5 {
            let mut conditional = Object::from(patch.clone());
            conditional.set(&["metadata", "resourceVersion"], current.resource_version());
            let conditional = Patch::Merge(conditional.json().clone());
            match cluster.writer(&OwnRecords).patch(&id, conditional, ApplyOptions::by(MANAGER)).await {
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                patched => return patched.map_err(failed),
            }
            match cluster.get(&id).await.map_err(failed)?.filter(|now| now.uid() == self.head.uid()) {
                // A label or an annotation of someone else's is no reason to stop.
                Some(now) if now.at("data") == self.head.at("data") => current = now,
                // The repeat of a patch whose reply was lost conflicts with that patch.
                Some(now) if is_within(&patch, now.json()) => return Ok(now),
                _ => break,
            }
        }
        let message = format!("another client, probably `helm`, has changed revision {} meanwhile", self.revision);
        Err(Failure::refused(message).hint("`history` shows how the release stands now"))
    }
}

impl History {
    pub fn empty(id: ReleaseId) -> Self {
        Self { id, store: None, records: Vec::new(), journal: None, lease: None, strays: Vec::new(), runs: Vec::new() }
    }

    /// All that the cluster knows of the release, in whichever store.
    pub async fn load(cluster: &Cluster, id: &ReleaseId) -> Result<Self> {
        let lease = Lock::lease_id(id);
        let (found, journal, lease) = tokio::join!(
            Self::find(cluster, Some(&id.namespace), Some(&id.name)),
            Journal::load(cluster, id),
            cluster.get(&lease),
        );
        let history = found?.into_iter().next().unwrap_or_else(|| Self::empty(id.clone()));
        Ok(Self { lease: lease.ok().flatten(), ..history }.with_journal(journal?))
    }

    fn with_journal(mut self, stored: StoredJournal) -> Self {
        match stored {
            StoredJournal::Absent => {}
            StoredJournal::Read(journal, runs) => {
                for record in self.records.iter_mut().filter(|_| journal.carried.encrypted.is_some()) {
                    (record.encrypted, record.opened) = (journal.carried.encrypted.clone(), Arc::default());
                }
                (self.journal, self.runs) = (Some(*journal), runs);
            }
            // It says which of a record's fields are secret and which passwords are retired, so none opens without it.
            StoredJournal::Damaged(failure) => {
                self.records.iter_mut().for_each(|record| record.opened = Arc::new(Err(failure.clone()).into()));
            }
        }
        self
    }

    /// Like [`Self::load`], for a release that must have a record.
    pub async fn load_existing(cluster: &Cluster, id: &ReleaseId) -> Result<Self> {
        let history = Self::load(cluster, id).await?;
        if history.records.is_empty() {
            let others = Self::list_latest(cluster, Some(&id.namespace)).await.unwrap_or_default();
            return Err(history.absent().suggest(&id.name, others.iter().map(|other| other.id.name.as_str())));
        }
        Ok(history)
    }

    /// Every release in a namespace, or in all, without its superseded records, its journal or its Lease.
    pub async fn list_latest(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Self>> {
        let (found, superseded) =
            tokio::join!(Self::find(cluster, namespace, None), Self::with_superseded(cluster, namespace));
        let mut found: Vec<_> = found?.into_iter().filter(|history| !history.records.is_empty()).collect();
        // Deleting a stuck record by hand can leave a release with superseded ones alone.
        let seen: BTreeSet<_> = found.iter().map(|history| history.id.clone()).collect();
        let hidden = cluster
            .try_each(superseded.difference(&seen), |id| Self::find(cluster, Some(&id.namespace), Some(&id.name)));
        found.extend(hidden.await?.concat());
        found.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(found)
    }

    async fn with_superseded(cluster: &Cluster, namespace: Option<&str>) -> BTreeSet<ReleaseId> {
        let listed = cluster.each(StoreKind::ALL, async |kind| {
            let store = kind.store();
            let scope = kind.scope(cluster, namespace, store.superseded()).ok()?.metadata_only();
            let records = cluster.list(&scope).await.ok()?;
            Some(records.iter().filter_map(|record| Some(store.label(record)?.release)).collect::<Vec<_>>())
        });
        listed.await.into_iter().flatten().flatten().collect()
    }

    async fn find(cluster: &Cluster, namespace: Option<&str>, name: Option<&str>) -> Result<Vec<Self>> {
        let records = |kind: StoreKind| kind.scope(cluster, namespace, kind.store().selector(name));
        let mut found = Self::list(cluster, &StoreKind::ALL, records).await.map_err(unreadable)?;
        // Should two stores know a name, ours wins, and then the one that Helm would use.
        let rank = |store: Option<_>| {
            (store.is_none(), store != Some(StoreKind::Own), store != Some(StoreKind::helm_default()))
        };
        found.sort_by_key(|history| (history.id.clone(), rank(history.store)));
        found.dedup_by(|later, first| later.id == first.id);
        Ok(found)
    }

    /// The releases in each store's `scope`.
    pub(super) async fn list(
        cluster: &Cluster,
        kinds: &[StoreKind],
        scope: impl Fn(StoreKind) -> Result<ListScope, ApiError>,
    ) -> Result<Vec<Self>, ApiError> {
        let listed = cluster.try_each(kinds, async |&kind| match cluster.list(&scope(kind)?).await {
            Err(error) if error.is_forbidden() && kind == StoreKind::HelmConfigMaps => Ok(Vec::new()),
            listed => listed.map(|objects| Self::group(kind, objects, cluster.secrets())),
        });
        Ok(listed.await?.concat())
    }

    /// A release with this one revision.
    #[cfg(test)]
    pub fn fixture(version: &ReleaseVersion) -> Self {
        Self::group(version.store, version.store.store().encode(version).unwrap(), &version.secrets).remove(0)
    }

    fn group(store: StoreKind, objects: Vec<Object>, secrets: &Secrets) -> Vec<Self> {
        let mut revisions = BTreeMap::<_, (Option<_>, Vec<_>)>::new();
        for (label, object) in objects.into_iter().filter_map(|object| Some((store.store().label(&object)?, object))) {
            let (head, parts) = revisions.entry((label.release, label.revision)).or_default();
            match label.code {
                Some(code) => *head = Some((code, object)),
                None => parts.push(object),
            }
        }
        let mut histories = BTreeMap::new();
        for ((id, revision), (head, parts)) in revisions {
            let history = histories.entry(id.clone()).or_insert_with(|| Self::empty(id));
            match head {
                Some((code, head)) => {
                    history.store = Some(store);
                    let (secrets, opened) = (secrets.clone(), Arc::default());
                    history.records.push(Record {
                        revision,
                        code,
                        head,
                        parts,
                        store,
                        secrets,
                        encrypted: None,
                        opened,
                    });
                }
                None => history.strays.extend(parts),
            }
        }
        histories.into_values().collect()
    }

    /// Refuses if another run or Helm has touched the release since this history was read.
    pub async fn check_unchanged(&self, cluster: &Cluster) -> Result<()> {
        let (change, stored) = tokio::try_join!(self.change_elsewhere(cluster), Journal::load(cluster, &self.id))?;
        let journal = if let StoredJournal::Read(journal, _) = stored { Some(journal) } else { None };
        let has_run = journal.as_ref().map(|now| now.started) != self.journal.as_ref().map(|then| then.started);
        let who = match journal.as_ref().filter(|_| has_run) {
            Some(journal) => &journal.holder,
            None if has_run || change.is_some() => "another client",
            None => return Ok(()),
        };
        let message = format!("{who} has changed the release {} since the preview", self.id.name);
        Err(Failure::refused(message).hint("run again to see what would change now"))
    }

    /// What someone has done to the latest revision since this history was read. Helm knows nothing of our lock.
    pub async fn change_elsewhere(&self, cluster: &Cluster) -> Result<Option<String>> {
        let kinds = if self.store.is_some() { self.store.as_slice() } else { &StoreKind::ALL };
        let ReleaseId { name, namespace } = &self.id;
        let records = |kind: StoreKind| kind.scope(cluster, Some(namespace), kind.store().selector(Some(name)));
        let found =
            Self::list(cluster, kinds, |kind| records(kind).map(ListScope::metadata_only)).await.map_err(unreadable)?;
        Ok(match (self.latest(), found.iter().find_map(Self::latest)) {
            (_, Some(now)) if now.revision >= self.next_revision() => Some(format!("added revision {}", now.revision)),
            (Some(then), Some(now)) if now.head.uid() == then.head.uid() => {
                (now.code != then.code).then(|| format!("marked revision {} {}", now.revision, now.code))
            }
            (Some(then), _) => Some(format!("removed revision {}", then.revision)),
            (None, _) => None,
        })
    }

    /// Who holds the lock, if that run seems to be alive.
    pub fn holder(&self) -> Option<&str> {
        self.lease.as_ref().filter(|lease| !Lock::has_expired(lease)).map(Lock::holder)
    }

    /// All that is kept about the release: its records, its journal and its lock.
    pub fn bookkeeping(&self) -> impl Iterator<Item = ObjectId> {
        let records = self.records.iter().flat_map(|record| record.parts.iter().chain([&record.head])).map(Object::id);
        records.chain([Journal::secret_id(&self.id), Lock::lease_id(&self.id)]).chain(super::resources::ids(self))
    }

    /// The latest runs, oldest first.
    pub fn runs(&self) -> &[super::RunEntry] {
        &self.runs
    }

    pub fn latest(&self) -> Option<&Record> {
        self.records.last()
    }

    /// The revisions whose records open, oldest first. A preview names the others through [`Self::damage_met`].
    pub fn readable(&self) -> impl DoubleEndedIterator<Item = ReleaseVersion> {
        self.records.iter().filter_map(|record| record.open().ok())
    }

    /// Why each record that has been needed so far could not be opened.
    pub fn damage_met(&self) -> impl Iterator<Item = &Failure> {
        self.records.iter().filter_map(|record| record.opened.get()?.as_ref().err())
    }

    /// Whether the last run was killed or interrupted, and the release has had no other revision since.
    pub fn cut_short(&self) -> Option<&Journal> {
        self.journal.as_ref().filter(|journal| {
            matches!(journal.outcome, Outcome::Running | Outcome::Interrupted) && journal.revision == self.revision()
        })
    }

    /// The last run, if it has not succeeded. One that was killed after its last step never told anyone, and has left its lock.
    pub fn unfinished(&self) -> Option<&Journal> {
        self.journal.as_ref().filter(|journal| journal.is_unfinished() || self.has_lock_of(journal))
    }

    pub fn has_lock_of(&self, journal: &Journal) -> bool {
        self.lease.as_ref().is_some_and(|lease| Lock::holder(lease) == journal.holder)
    }

    /// The latest.
    pub fn revision(&self) -> Option<u32> {
        self.latest().map(|latest| latest.revision)
    }

    /// The latest version, opened.
    pub fn current(&self) -> Result<Option<ReleaseVersion>> {
        self.latest().map(Record::open).transpose()
    }

    /// The version numbered `revision`, or else the latest.
    pub fn version(&self, revision: Option<u32>) -> Result<ReleaseVersion> {
        let Some(wanted) = revision else { return self.current()?.ok_or_else(|| self.absent()) };
        let record = self.records.iter().find(|record| record.revision == wanted).ok_or_else(|| {
            Failure::usage(format!("the release {} has no revision {wanted}", self.id.name))
                .hint(format!("`{}` lists those that are kept", self.id.command("history")))
        });
        record?.open()
    }

    pub fn absent(&self) -> Failure {
        Failure::refused(format!("there is no release {} in the namespace {}", self.id.name, self.id.namespace))
            .hint("`kubectl lifecycle list -A` shows the releases; `run init` installs one")
    }

    /// The release as its objects know it.
    pub fn target(&self) -> ReleaseId {
        let latest = self.latest().filter(|_| self.is_installed()).and_then(|record| record.open().ok());
        latest.map_or_else(|| self.id.clone(), |version| version.target())
    }

    /// Whether the release has a record and has not been deleted.
    pub fn is_installed(&self) -> bool {
        self.latest().is_some_and(|latest| latest.code != StatusCode::Uninstalled)
    }

    pub fn deployed(&self) -> Option<&Record> {
        self.records.iter().rfind(|record| record.code == StatusCode::Deployed)
    }

    /// The last successful version before the latest, or for a deleted release the one that was deleted, unless it had failed.
    pub fn rollback_target(&self) -> Option<&Record> {
        let (latest, earlier) = self.records.split_last()?;
        let had_failed = || latest.open().is_ok_and(|it| it.tells_of_failure());
        let deleted = (latest.code == StatusCode::Uninstalled && !had_failed()).then_some(latest);
        deleted.or(earlier.iter().rfind(|record| record.code.is_successful() && record.is_complete()))
    }

    pub fn next_revision(&self) -> u32 {
        self.latest().map_or(1, |latest| latest.revision.saturating_add(1))
    }

    /// The objects that the release may have in the cluster: those of its last complete version and of
    /// every attempt since, each in its latest form.
    pub fn objects(&self) -> Result<Vec<Object>> {
        let mut objects = indexmap::IndexMap::<ObjectId, Object>::new();
        for record in self.records.iter().skip(self.records.iter().rposition(Record::is_complete).unwrap_or(0)) {
            // Only the latest must be readable. A preview names the others as not checked.
            match record.open().and_then(|version| version.objects()) {
                Ok(recorded) => objects.extend(recorded.into_iter().map(|object| (object.id(), object))),
                Err(failure) if record.revision.saturating_add(1) == self.next_revision() => return Err(failure),
                Err(_) => {}
            }
        }
        Ok(objects.into_values().collect())
    }

    /// Stores a new version. Only one run can store a given revision.
    pub async fn add(&mut self, cluster: &Cluster, version: &ReleaseVersion) -> Result<()> {
        let mut parts = version.store.store().encode(version)?;
        let doing = format!("cannot record revision {} of {}", version.revision(), self.id.name);
        let Some(head) = parts.pop() else { return Ok(()) };
        let strays = std::mem::take(&mut self.strays);
        let create = |object| cluster.writer(&OwnRecords).create(object, ApplyOptions::by(MANAGER));
        let write = async {
            delete_all(cluster, &strays).await?;
            let parts = cluster.try_each(&parts, create).await?;
            Ok::<_, ApiError>((create(&head).await?, parts))
        };
        let (head, parts) = write.await.map_err(|error| match error.is_already_exists() {
            true => Failure::refused(format!("{doing}: another client has just recorded it"))
                .hint("run again once it has finished"),
            false => error.during(&doing),
        })?;
        let secrets = cluster.secrets().clone();
        let opened = Arc::new(OnceLock::from(Ok(ReleaseVersion { secrets: secrets.clone(), ..version.clone() })));
        let (revision, code, store) = (version.revision(), version.status.code, version.store);
        self.records.push(Record { revision, code, head, parts, store, secrets, encrypted: None, opened });
        self.store = Some(store);
        Ok(())
    }

    /// Stores the status of a version that is stored already.
    pub async fn update(&mut self, cluster: &Cluster, version: &ReleaseVersion) -> Result<()> {
        let Some(record) = self.records.iter_mut().find(|record| record.revision == version.revision()) else {
            return Err(self.absent());
        };
        record.head = record.patch(cluster, record.store.store().status_patch(version)?).await?;
        record.code = version.status.code;
        let secrets = record.secrets.clone();
        record.opened = Arc::new(OnceLock::from(Ok(ReleaseVersion { secrets, ..version.clone() })));
        Ok(())
    }

    /// Takes the oldest records beyond `most` out of the history, for [`Self::discard`]. Zero keeps all.
    /// The one to roll back to is spared, and so is any that cannot be read.
    pub fn take_excess(&mut self, most: usize) -> Vec<Record> {
        let mut excess = if most == 0 { 0 } else { self.records.len().saturating_sub(most) };
        let spared = [self.latest(), self.deployed()].map(|record| record.map(|record| record.revision));
        let is_excess = |record: &mut Record| {
            let goes = excess > 0 && !spared.contains(&Some(record.revision)) && record.open().is_ok();
            excess -= usize::from(goes);
            goes
        };
        self.records.extract_if(.., is_excess).collect()
    }

    /// Takes every readable record out of the history, for [`Self::discard`].
    pub fn take_all(&mut self) -> Vec<Record> {
        self.records.extract_if(.., |record| record.open().is_ok()).collect()
    }

    /// Deletes records. Heads go before their parts and the newest goes last, so a crash leaves none half there.
    pub async fn discard(&mut self, cluster: &Cluster, records: Vec<Record>) -> Result<()> {
        let mut heads: Vec<_> = records.iter().map(|record| record.head.clone()).collect();
        let newest = Vec::from_iter(heads.pop());
        let parts = records.into_iter().flat_map(|record| record.parts).chain(self.strays.drain(..)).collect();
        for objects in [heads, newest, parts] {
            delete_all(cluster, &objects)
                .await
                .map_err(|error| error.during(format!("cannot delete the records of the release {}", self.id.name)))?;
        }
        Ok(())
    }
}

fn unreadable(error: ApiError) -> Failure {
    error.during("cannot read the release records")
}
