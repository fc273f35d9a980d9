//! What the records of the releases in a namespace, or in all, say about hooks and Secrets.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::read::{Place, Subject};
use super::recorded_needs::{RecordedNeed, needs_of};
use super::{ClusterSnapshot, Read, Reason, Unknown, UserIndex};
use crate::cluster::{ApiVerb, Catalog, ListScope};
use crate::manifest::{Kind, Object, ObjectId, Selector, keys};
use crate::plan::ReleaseId;
use crate::release::History;
use crate::report::Result;

pub struct Releases {
    histories: Vec<History>,
    catalog: Arc<Catalog>,
    positions: HashMap<ReleaseId, usize>,
    hooks: OnceCell<RecordIndex<()>>,
    needs: OnceCell<RecordIndex<RecordedNeed>>,
    users: OnceCell<UserIndex>,
}

/// What the latest records say of each object. The numbers are indexes into `histories`.
struct RecordIndex<T> {
    entries: HashMap<ObjectId, Vec<(usize, T)>>,
    damaged: Vec<usize>,
}

impl Releases {
    pub(super) fn new(histories: Vec<History>, catalog: Arc<Catalog>) -> Self {
        let positions = histories.iter().enumerate().map(|(index, history)| (history.id.clone(), index)).collect();
        Self { histories, catalog, positions, hooks: OnceCell::new(), needs: OnceCell::new(), users: OnceCell::new() }
    }

    pub fn get(&self, release: &ReleaseId) -> Option<&History> {
        self.histories.get(*self.positions.get(release)?)
    }

    pub fn is_installed(&self, release: &ReleaseId) -> bool {
        self.get(release).is_some_and(History::is_installed)
    }

    pub fn all(&self) -> &[History] {
        &self.histories
    }

    /// The releases, installed or not, whose latest revision has this hook.
    pub fn recording<'a>(&'a self, hook: &ObjectId) -> impl Iterator<Item = &'a History> + use<'a> {
        self.hooks().entries.get(hook).into_iter().flatten().filter_map(|(index, ())| self.histories.get(*index))
    }

    /// Those whose latest record cannot be read, and so may have any hook.
    pub fn damaged(&self) -> impl Iterator<Item = &History> {
        self.hooks().damaged.iter().filter_map(|index| self.histories.get(*index))
    }

    /// A recorded workload, or a hook that is yet to run, that needs the object.
    pub fn need_of(&self, target: &ObjectId) -> Option<&RecordedNeed> {
        self.needs().entries.get(target)?.first().map(|(_, need)| need)
    }

    /// Those whose latest record cannot be read, and so may need anything.
    pub fn with_unknown_needs(&self) -> impl Iterator<Item = &History> {
        self.needs().damaged.iter().filter_map(|index| self.histories.get(*index))
    }

    fn needs(&self) -> &RecordIndex<RecordedNeed> {
        self.needs.get_or_init(|| self.index(|history| needs_of(history, &self.catalog)))
    }

    /// What the objects and hooks of each latest revision refer to.
    pub(super) fn users(&self) -> &UserIndex {
        self.users.get_or_init(|| {
            let manifests = self.histories.iter().filter_map(|history| {
                let version = history.version(None).ok()?;
                let hooks = version.hooks().ok()?.into_iter().map(|hook| hook.object);
                Some(self.placed(version.objects().ok()?.into_iter().chain(hooks), history))
            });
            UserIndex::of(manifests.flatten())
        })
    }

    fn hooks(&self) -> &RecordIndex<()> {
        let hooks_of = |history: &History| {
            let hooks = history.version(None)?.hooks()?.into_iter().map(|hook| hook.object);
            Ok(self.placed(hooks, history).iter().map(|hook| (hook.id(), ())).collect())
        };
        self.hooks.get_or_init(|| self.index(hooks_of))
    }

    fn index<T>(&self, entries_of: impl Fn(&History) -> Result<Vec<(ObjectId, T)>>) -> RecordIndex<T> {
        let mut all = RecordIndex { entries: HashMap::default(), damaged: Vec::new() };
        for (index, history) in self.histories.iter().enumerate() {
            let Ok(entries) = entries_of(history) else {
                all.damaged.push(index);
                continue;
            };
            for (id, entry) in entries {
                all.entries.entry(id).or_default().push((index, entry));
            }
        }
        all
    }

    fn placed(&self, objects: impl Iterator<Item = Object>, history: &History) -> Vec<Object> {
        self.catalog.placed(objects, &history.id.namespace)
    }
}

impl ClusterSnapshot {
    /// With no namespace: those of the whole cluster. The answer for one namespace may have others too.
    pub fn releases(&self, namespace: Option<&str>) -> Read<Rc<Releases>> {
        let key = namespace.map(str::to_owned);
        let everywhere = || self.releases.get(&None).filter(|read| matches!(read, Read::Known(_)));
        self.releases.get(&key).or_else(everywhere).cloned().unwrap_or_else(|| {
            self.wanted.borrow_mut().releases.insert(key.clone());
            self.miss();
            unknown(key, Reason::NotLoaded)
        })
    }

    /// The Leases of the runs that are under way or have died. With no namespace: in all of them.
    pub fn locks(&self, namespace: Option<&str>) -> Read<Vec<Object>> {
        let Ok(resource) = self.catalog.of(Kind::Lease) else { return self.list_kind(Kind::Lease, namespace) };
        let all = ListScope::new(resource, namespace);
        // A survey may have found that there are no Leases at all.
        let is_loaded = self.loaded_list(&all).is_some();
        self.list(&if is_loaded { all } else { all.labelled(Selector::exists(keys::RELEASE)) })
    }

    /// For a caller that was refused the records of a namespace, or of all.
    pub fn deny_releases(&mut self, namespace: Option<String>) {
        self.releases.insert(namespace.clone(), unknown(namespace, Reason::Forbidden));
    }
}

fn unknown<T>(namespace: Option<String>, reason: Reason) -> Read<T> {
    let place = namespace.map_or(Place::AllNamespaces, Place::Namespace);
    let resource = "the Secrets that hold release records".into();
    Read::Unknown(Unknown::new(Subject { verb: ApiVerb::List, kind: Kind::Secret, resource, place }, reason))
}
