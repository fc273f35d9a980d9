//! What the records of the releases in a namespace, or in all, say about hooks and Secrets.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::read::{Place, Subject};
use super::{ClusterSnapshot, Read, Reason, Unknown, UserIndex};
use crate::cluster::{Catalog, Verb};
use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::ReleaseId;
use crate::release::History;

pub struct Releases {
    histories: Vec<History>,
    catalog: Arc<Catalog>,
    hooks: OnceCell<Hooks>,
    users: OnceCell<UserIndex>,
}

#[derive(Default)]
struct Hooks {
    /// Indexes into `histories`.
    recorders: HashMap<ObjectId, Vec<usize>>,
    damaged: Vec<usize>,
}

impl Releases {
    pub(super) fn new(histories: Vec<History>, catalog: Arc<Catalog>) -> Self {
        Self { histories, catalog, hooks: OnceCell::new(), users: OnceCell::new() }
    }

    pub fn is_installed(&self, release: &ReleaseId) -> bool {
        self.histories.iter().any(|history| history.id == *release && history.is_installed())
    }

    pub fn all(&self) -> &[History] {
        &self.histories
    }

    /// The releases, installed or not, whose latest revision has this hook.
    pub fn recording(&self, hook: &ObjectId) -> impl Iterator<Item = &History> {
        self.hooks().recorders.get(hook).into_iter().flatten().filter_map(|index| self.histories.get(*index))
    }

    /// Those whose latest record cannot be read, and so may have any hook.
    pub fn damaged(&self) -> impl Iterator<Item = &History> {
        self.hooks().damaged.iter().filter_map(|index| self.histories.get(*index))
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

    fn hooks(&self) -> &Hooks {
        self.hooks.get_or_init(|| {
            let mut all = Hooks::default();
            for (index, history) in self.histories.iter().enumerate() {
                let Ok(hooks) = history.version(None).and_then(|version| version.hooks()) else {
                    all.damaged.push(index);
                    continue;
                };
                for hook in self.placed(hooks.into_iter().map(|hook| hook.object), history) {
                    all.recorders.entry(hook.id()).or_default().push(index);
                }
            }
            all
        })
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

    /// For a caller that was refused the records of a namespace, or of all.
    pub fn deny_releases(&mut self, namespace: Option<String>) {
        self.releases.insert(namespace.clone(), unknown(namespace, Reason::Forbidden));
    }
}

fn unknown<T>(namespace: Option<String>, reason: Reason) -> Read<T> {
    let place = namespace.map_or(Place::AllNamespaces, Place::Namespace);
    let resource = "the Secrets that hold release records".into();
    Read::Unknown(Unknown::new(Subject { verb: Verb::List, kind: Kind::Secret, resource, place }, reason))
}
