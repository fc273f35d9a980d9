//! What is known of a run without reading the cluster.

use std::cell::OnceCell;
use std::collections::HashMap;

use foldhash::HashSet;
use indexmap::IndexMap;

use super::others::Others;
use super::permissions::Permissions;
use crate::cluster::Catalog;
use crate::manifest::data::{may_have_data, may_hold_data};
use crate::manifest::{Object, ObjectId};
use crate::plan::{Effect, Intent, Phase, Plan, ReleaseId, SourceKind};
use crate::release::{GivenWords, History, ReleaseVersion};
use crate::snapshot::{Manifests, UserIndex};

pub struct RunFacts<'a> {
    pub plan: &'a Plan,
    pub phase: &'a Phase,
    pub history: &'a History,
    /// The version that the source would add.
    pub draft: &'a ReleaseVersion,
    pub permissions: &'a Permissions,
    /// The objects that this run must leave, each with the reason.
    pub spared: &'a HashMap<ObjectId, String>,
    pub others: &'a Others,
    pub purpose: Motive,
    pub rolled_back_to: Option<u32>,
    /// The context's name, unless a flag has pointed it at another server.
    pub context: Option<&'a str>,
    pub server: &'a str,
    pub catalog: &'a Catalog,
    /// The objects that the release's records name, in the namespaces that the server puts them in.
    pub recorded: IndexMap<ObjectId, Object>,
    pub derived: Derived,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motive {
    /// The user named the phase or the revision.
    Asked,
    /// `doctor` chose this ordinary run as a fix.
    Fix,
    /// It returns to how things were before a run that has just failed.
    Undo,
    /// It works on a release in any state, and changes a status only by a step.
    Repair,
}

/// What takes long to work out, and is often not needed.
#[derive(Default)]
pub struct Derived {
    ever_recorded: OnceCell<Vec<Object>>,
    ever_run: OnceCell<Vec<Object>>,
    manifests: OnceCell<IndexMap<ObjectId, Object>>,
    credentials: OnceCell<HashSet<ObjectId>>,
    wanted: OnceCell<HashSet<ObjectId>>,
    resources: OnceCell<Vec<ObjectId>>,
    given_words: OnceCell<GivenWords>,
    current_users: OnceCell<UserIndex>,
    earlier_users: OnceCell<UserIndex>,
}

impl RunFacts<'_> {
    pub fn release(&self) -> &ReleaseId {
        &self.plan.bundle.release
    }

    /// Copies of the objects, in the namespaces that the server will put them in.
    pub fn placed<'o>(&self, objects: impl IntoIterator<Item = &'o Object>) -> Vec<Object> {
        self.catalog.placed(objects.into_iter().cloned(), &self.release().namespace)
    }

    /// The objects of every revision that is kept, oldest first.
    pub fn ever_recorded(&self) -> &[Object] {
        self.derived.ever_recorded.get_or_init(|| {
            let versions = self.history.readable();
            self.placed(&versions.filter_map(|version| version.objects().ok()).flatten().collect::<Vec<_>>())
        })
    }

    /// The hooks of every revision that is kept, and the Jobs and custom actions of the plan.
    pub fn ever_run(&self) -> &[Object] {
        self.derived.ever_run.get_or_init(|| {
            let recorded = self.history.readable().filter_map(|version| version.hooks().ok());
            let hooks = self.plan.bundle.hooks.iter().cloned().chain(recorded.flatten()).map(|hook| hook.object);
            self.catalog.placed(hooks.chain(self.plan.bundle.jobs_of_steps()), &self.release().namespace)
        })
    }

    /// The objects and hooks of the source, else of the records.
    pub fn manifests(&self) -> &IndexMap<ObjectId, Object> {
        self.derived.manifests.get_or_init(|| {
            let bundle = &self.plan.bundle;
            let own = self.placed(bundle.jobs_of_steps().iter().chain(bundle.all_objects()));
            self.recorded.values().cloned().chain(own).map(|object| (object.id(), object)).collect()
        })
    }

    /// Whether a `create-credentials` step of the plan fills the Secret.
    pub fn is_credentials(&self, secret: &ObjectId) -> bool {
        self.derived.credentials.get_or_init(|| self.plan.bundle.credentials().cloned().collect()).contains(secret)
    }

    /// Whether the source has the object.
    pub fn is_wanted(&self, id: &ObjectId) -> bool {
        let wanted = || self.placed(self.plan.bundle.all_objects()).iter().map(Object::id).collect();
        self.derived.wanted.get_or_init(wanted).contains(id)
    }

    /// The recorded custom resources of the kinds that may be data.
    pub fn recorded_resources(&self) -> &[ObjectId] {
        let ids = || self.recorded.keys().filter(|id| may_hold_data(&id.group, &id.kind)).cloned().collect();
        self.derived.resources.get_or_init(ids)
    }

    /// Whether the manifests, recorded or new, name any.
    pub fn may_have_data(&self) -> bool {
        self.recorded.values().chain(self.plan.bundle.all_objects()).any(may_have_data)
    }

    /// Whether the release's checkpoints, or a swap of its volumes, may bear on the run.
    pub fn touches_volumes(&self) -> bool {
        self.may_have_data() || self.purges_release() || self.phase.effects().any(|it| matches!(it, Effect::Volumes(_)))
    }

    pub fn purges_release(&self) -> bool {
        self.phase.intent == Intent::Remove && self.permissions.purges_data()
    }

    /// Whether the Secret has a value that neither the latest revision's chart nor its values spell out.
    pub fn looks_generated(&self, secret: &Object) -> bool {
        let words = || self.history.readable().next_back().map(|latest| GivenWords::of(&latest)).unwrap_or_default();
        self.plan.bundle.source.kind == SourceKind::Chart && !self.derived.given_words.get_or_init(words).spell(secret)
    }

    /// `statefulset/db`, with its namespace if that is not the release's.
    pub fn shown(&self, id: &ObjectId) -> String {
        id.seen_from(&self.release().namespace)
    }

    /// `service/db (service.yaml:1)`.
    pub fn described(&self, object: &Object) -> String {
        let origin = object.origin.as_ref().map(|origin| format!(" ({origin})")).unwrap_or_default();
        format!("{}{origin}", self.shown(&object.id()))
    }
}

impl Manifests for RunFacts<'_> {
    fn current(&self) -> &UserIndex {
        let all = || self.recorded.values().cloned().chain(self.placed(self.plan.bundle.all_objects()));
        self.derived.current_users.get_or_init(|| UserIndex::of(all()))
    }

    fn earlier(&self) -> &UserIndex {
        self.derived.earlier_users.get_or_init(|| UserIndex::of(self.ever_recorded().iter().cloned()))
    }
}
