//! The one cache of cluster reads, for the preview, `doctor` and the session.
//!
//! Asking it never waits. What is not loaded yet reads as unknown and is noted, so a pure function is run again after
//! each [`ClusterSnapshot::load`] until it asks for nothing new. That fetches in a few rounds exactly what was needed.
//!
//! It answers four questions, each through an index: what goes with an object (`dependents`), who uses it (`users`),
//! who waits for it (`waiters`), and which data it is the key to (`keys`). What is data by its nature is
//! [`crate::manifest::data`].
//!
//! `doctor` also has it `survey` whole kinds into an `inventory`, which the session keeps current (`watched`).

mod checkpoints;
mod dependents;
#[cfg(test)]
pub mod fake;
mod inventory;
mod keys;
mod load;
mod read;
mod recorded_needs;
mod releases;
mod shared;
mod survey;
mod users;
mod volumes;
mod waiters;
mod watched;

use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

pub use checkpoints::Wholeness;
pub use dependents::{Dependent, Link};
use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};
pub use keys::{Manifests, may_be_a_key};
pub use read::{Answer, Place, Read, Reason, Subject, Unknown};
pub use releases::Releases;
pub use survey::Sieve;
pub use users::UserIndex;

use crate::cluster::{ApiError, ApiVerb, Catalog, ListScope};
use crate::manifest::data::is_extension;
use crate::manifest::{ApiResource, Kind, Object, ObjectId};

type Listed = Rc<IndexMap<ObjectId, Object>>;

#[derive(Default)]
pub struct ClusterSnapshot {
    catalog: Arc<Catalog>,
    replies: Rc<shared::Replies>,
    /// The objects that were [read](Self::read) by name, with their managed fields.
    named: HashMap<ObjectId, Read<Option<Object>>>,
    /// Those that a question led to, such as the owner of a PVC.
    related: HashMap<ObjectId, Read<Option<Object>>>,
    lists: HashMap<ListScope, Read<Listed>>,
    /// By namespace. `None` is all of them.
    releases: HashMap<Option<String>, Read<Rc<Releases>>>,
    inventory: inventory::SeenObjects,
    /// The reads of objects and lists that were refused or failed.
    failed: IndexSet<Unknown>,
    wanted: RefCell<Wanted>,
    /// How many answers have lacked something that was not loaded yet.
    misses: Cell<u64>,
    dependents: Memo<(Option<String>, dependents::Breadth), dependents::DependentIndex>,
    contents: Memo<String, Answer<Object>>,
    users: Memo<users::Audience, (UserIndex, Vec<Unknown>)>,
    waiters: Memo<waiters::WaiterSearch, waiters::WaiterIndex>,
    pvcs: Memo<Option<String>, Read<Rc<volumes::PvcIndex>>>,
    pvs: Memo<(), Read<Rc<volumes::PvIndex>>>,
    data: Memo<Option<String>, Answer<Object>>,
}

#[derive(Default)]
struct Wanted {
    objects: IndexSet<ObjectId>,
    lists: IndexSet<ListScope>,
    releases: IndexSet<Option<String>>,
}

/// Indexes, each built once. One that was built from less than it needed lasts until the next round.
struct Memo<K, V>(RefCell<HashMap<K, (Rc<V>, Completeness)>>);

#[derive(Clone, Copy, PartialEq)]
enum Completeness {
    Whole,
    Partial,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Hash + Eq, V> Memo<K, V> {
    fn get(&self, snapshot: &ClusterSnapshot, key: K, build: impl FnOnce() -> V) -> Rc<V> {
        let known = self.0.borrow().get(&key).cloned();
        let (index, completeness) = known.unwrap_or_else(|| {
            let (before, index) = (snapshot.misses.get(), Rc::new(build()));
            let entry =
                (index, if snapshot.misses.get() == before { Completeness::Whole } else { Completeness::Partial });
            self.0.borrow_mut().insert(key, entry.clone());
            entry
        });
        if completeness == Completeness::Partial {
            snapshot.miss();
        }
        index
    }

    fn drop_if(&mut self, is_stale: fn(Completeness) -> bool) {
        self.0.get_mut().retain(|_, (_, completeness)| !is_stale(*completeness));
    }
}

impl ClusterSnapshot {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, ..Self::default() }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Whether everything that has been asked for is loaded.
    pub fn is_loaded(&self) -> bool {
        let wanted = self.wanted.borrow();
        wanted.objects.is_empty() && wanted.lists.is_empty() && wanted.releases.is_empty()
    }

    /// `None` if the object, or its whole kind, does not exist.
    pub fn get(&self, id: &ObjectId) -> Read<Option<Object>> {
        if let Some(read) = self.named.get(id).or_else(|| self.related.get(id)) {
            return read.clone();
        }
        if let Some(live) = self.seen_whole(id) {
            return Read::Known(Some(live.clone()));
        }
        let resource = match self.catalog.serving(id) {
            Ok(resource) => resource,
            Err(error) => return self.unserved(id, &error, None),
        };
        if let Some(Read::Known(listed)) = self.loaded_list(&ListScope::new(resource, id.namespace.as_deref())) {
            return Read::Known(listed.get(id).cloned());
        }
        self.wanted.borrow_mut().objects.insert(id.clone());
        self.miss();
        Read::Unknown(self.unknown_object(id, Reason::NotLoaded))
    }

    /// The object, if it was [read](Self::read) and found.
    pub fn found(&self, id: &ObjectId) -> Option<&Object> {
        if let Read::Known(live) = self.named.get(id)? { live.as_ref() } else { None }
    }

    /// Whether the object was [read](Self::read), whatever came of it.
    pub fn was_read(&self, id: &ObjectId) -> bool {
        self.named.contains_key(id)
    }

    /// Whether an attempt to [read](Self::read) the object was refused.
    pub fn is_unreadable(&self, id: &ObjectId) -> bool {
        matches!(self.named.get(id), Some(Read::Unknown(_)))
    }

    /// All that were [read](Self::read) and found.
    pub fn all_found(&self) -> impl Iterator<Item = &Object> {
        self.named.keys().filter_map(|id| self.found(id))
    }

    /// Takes an object from a list as if it had been read by name.
    pub fn remember(&mut self, live: &Object) {
        if self.found(&live.id()).is_none() {
            self.named.insert(live.id(), Read::Known(Some(live.clone())));
        }
    }

    pub fn list(&self, scope: &ListScope) -> Read<Vec<Object>> {
        let Some(listed) = self.loaded_list(scope) else {
            self.wanted.borrow_mut().lists.insert(scope.clone());
            self.miss();
            return Read::Unknown(unknown_list(scope, Reason::NotLoaded));
        };
        let is_within =
            |object: &&Object| scope.namespace.is_none() || object.namespace() == scope.namespace.as_deref();
        listed.clone().map(|listed| listed.values().filter(is_within).cloned().collect())
    }

    /// With no namespace: in all of them.
    pub fn list_kind(&self, kind: Kind, namespace: Option<&str>) -> Read<Vec<Object>> {
        self.list_named(kind.group(), kind.name(), namespace)
    }

    pub fn list_named(&self, group: &str, kind: &str, namespace: Option<&str>) -> Read<Vec<Object>> {
        match self.catalog.preferred(group, kind) {
            Ok(resource) => self.list(&ListScope::new(resource, namespace)),
            Err(error) => self.unserved(&ObjectId::new(group, kind, namespace, ""), &error, Vec::new()),
        }
    }

    /// Every read that was refused or failed.
    pub fn unknowns(&self) -> Vec<Unknown> {
        let mut unknowns = Vec::from_iter(self.failed.iter().cloned());
        unknowns.sort_by(|a, b| a.subject().resource.cmp(&b.subject().resource));
        unknowns
    }

    /// Also for a read of what a snapshot does not hold, such as a log.
    pub fn note_failure(&mut self, unknown: Unknown) -> Unknown {
        self.failed.insert(unknown.clone());
        unknown
    }

    fn drop_indexes(&mut self, is_stale: fn(Completeness) -> bool) {
        self.dependents.drop_if(is_stale);
        self.contents.drop_if(is_stale);
        self.users.drop_if(is_stale);
        self.waiters.drop_if(is_stale);
        self.pvcs.drop_if(is_stale);
        self.pvs.drop_if(is_stale);
        self.data.drop_if(is_stale);
    }

    /// A list of every namespace serves for any one of them.
    fn loaded_list(&self, scope: &ListScope) -> Option<&Read<Listed>> {
        let everywhere = || self.lists.get(&scope.clone().everywhere()).filter(|read| matches!(read, Read::Known(_)));
        self.lists.get(scope).or_else(everywhere)
    }

    /// The custom kinds that can be listed.
    fn custom_kinds(&self) -> impl Iterator<Item = Arc<ApiResource>> {
        self.catalog.listable().into_iter().filter(|resource| is_extension(&resource.group))
    }

    /// The APIs that do not answer, and so may have objects of any kind.
    fn dead_apis(&self) -> impl Iterator<Item = Unknown> {
        self.catalog.dead.iter().map(|api| {
            let resource = format!("the kinds of {api}");
            let subject = Subject { verb: ApiVerb::List, kind: Kind::Other, resource, place: Place::Cluster };
            Unknown::new(subject, Reason::Failed("that API does not answer".into()))
        })
    }

    /// A kind that is not served has no objects, unless its API merely does not answer.
    fn unserved<T>(&self, id: &ObjectId, error: &ApiError, none: T) -> Read<T> {
        if error.is_not_found() { Read::Known(none) } else { Read::Unknown(self.unknown_object(id, error.into())) }
    }

    fn unknown_object(&self, id: &ObjectId, reason: Reason) -> Unknown {
        let resource = self.catalog.serving(id).map_or_else(|_| id.kind.clone(), |resource| resource.plural.clone());
        let place = id.namespace.clone().map_or(Place::Cluster, Place::Namespace);
        Unknown::new(Subject { verb: ApiVerb::Get, kind: id.known_kind(), resource, place }, reason)
    }

    fn miss(&self) {
        self.misses.set(self.misses.get() + 1);
    }
}

fn unknown_list(scope: &ListScope, reason: Reason) -> Unknown {
    let ListScope { resource, namespace, .. } = scope;
    let everywhere = if resource.is_namespaced { Place::AllNamespaces } else { Place::Cluster };
    let place = namespace.clone().map_or(everywhere, Place::Namespace);
    Unknown::new(
        Subject { verb: ApiVerb::List, kind: resource.known_kind(), resource: resource.plural.clone(), place },
        reason,
    )
}
