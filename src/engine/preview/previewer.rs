//! The cluster as a preview sees it: what is there now, and what the steps so far will have done to it.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Kept, Removal, Summary};
use crate::cluster::{ApiError, Cluster, Right, Scope, Verb};
use crate::engine::action::{Doomed, Write, overlay, sendable};
use crate::engine::{Events, Options, Request};
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::plan::{Query, ReleaseId, Targets};
use crate::release::{History, Ownership, Store, is_hook};
use crate::report::{Failure, Result};

pub struct Previewer<'a> {
    pub cluster: &'a Cluster,
    pub request: &'a Request,
    pub options: &'a Options,
    pub release: &'a ReleaseId,
    pub events: &'a Events,
    /// The objects that the release's records name.
    pub recorded: IndexMap<ObjectId, Object>,
    /// What the steps so far apply, as their manifests have it.
    pub applied: IndexMap<ObjectId, Object>,
    /// What the steps so far delete.
    pub removed: HashSet<ObjectId>,
    /// What the steps so far restart or scale.
    pub touched: HashSet<ObjectId>,
    /// The hooks that the steps so far run and leave behind.
    pub hooks_left: HashSet<ObjectId>,
    /// The CRDs that the steps so far create or change.
    pub new_definitions: Vec<Object>,
    /// Whether an earlier step runs something whose effects cannot be foreseen.
    pub is_disturbed: bool,
    /// The write that creates the release's namespace, which has to come first.
    pub own_namespace: Option<Write>,
    /// The deletion of the release's namespace, which has to come last.
    pub doomed_namespace: Option<Doomed>,
    pub summary: Summary,
    pub refusals: Vec<Failure>,
    pub rights: BTreeSet<Right>,
    /// `None` for an object that does not exist.
    live: HashMap<ObjectId, Option<Object>>,
    unreadable: HashSet<ObjectId>,
    /// The UIDs of the objects that count as the release's whatever their stamp, such as those that a repair is about.
    chosen: HashSet<String>,
    lists: HashMap<Scope, Result<Vec<Object>, ApiError>>,
    ever_recorded: OnceCell<Vec<Object>>,
}

impl<'a> Previewer<'a> {
    pub fn new(cluster: &'a Cluster, request: &'a Request, events: &'a Events) -> Result<Self> {
        let mut previewer = Self {
            cluster,
            request,
            options: &request.options,
            release: request.release(),
            events,
            recorded: IndexMap::new(),
            applied: IndexMap::new(),
            removed: HashSet::new(),
            touched: HashSet::new(),
            hooks_left: HashSet::new(),
            new_definitions: Vec::new(),
            is_disturbed: false,
            own_namespace: None,
            doomed_namespace: None,
            summary: Summary::default(),
            refusals: Vec::new(),
            rights: BTreeSet::new(),
            live: HashMap::new(),
            unreadable: HashSet::new(),
            chosen: request.chosen(),
            lists: HashMap::new(),
            ever_recorded: OnceCell::new(),
        };
        previewer.recorded = previewer.placed(&request.recorded()?).into_iter().map(|o| (o.id(), o)).collect();
        Ok(previewer)
    }

    pub fn store(&self) -> &'static dyn Store {
        self.request.draft.store.store()
    }

    /// Copies of the objects, in the namespaces that the server will put them in.
    pub fn placed<'o>(&self, objects: impl IntoIterator<Item = &'o Object>) -> Vec<Object> {
        let (catalog, mut objects) = (self.cluster.catalog(), Vec::from_iter(objects.into_iter().cloned()));
        objects.iter_mut().for_each(|object| catalog.place(object, &self.release.namespace));
        objects
    }

    /// The workloads and Secrets of every version that is kept, since a volume outlives the workload that claimed it.
    pub fn ever_recorded(&self) -> &[Object] {
        self.ever_recorded.get_or_init(|| {
            let versions = self.request.history.records.iter().filter_map(|record| record.open().ok());
            let objects = versions.filter_map(|version| version.objects().ok()).flatten();
            let bears_on_data = |object: &Object| object.pod_template().is_some() || object.kind() == Kind::Secret;
            self.placed(&objects.filter(bears_on_data).collect::<Vec<_>>())
        })
    }

    /// Reads those of the objects that have not been read yet.
    pub async fn read(&mut self, objects: &[Object]) -> Result<()> {
        let unread: Vec<_> = objects.iter().filter(|object| !self.live.contains_key(&object.id())).collect();
        let mut found = self.cluster.get_all(unread.iter().copied()).await;
        for id in unread.into_iter().map(Object::id) {
            match found.remove(&id).transpose() {
                Ok(live) => _ = self.live.entry(id).or_insert(live),
                Err(error) if error.is_forbidden() => {
                    self.live.insert(id.clone(), None);
                    self.unreadable.insert(id);
                }
                Err(error) => return Err(error.during(format!("cannot read {}", id.short()))),
            }
        }
        Ok(())
    }

    /// Takes objects that were listed as their own live state.
    pub fn remember(&mut self, objects: &[Object]) {
        for object in objects {
            self.live.entry(object.id()).or_default().get_or_insert_with(|| object.clone());
        }
    }

    /// The object as it is now, unless an earlier step deletes it. It must have been [read](Self::read).
    pub fn live(&self, id: &ObjectId) -> Option<&Object> {
        self.live.get(id)?.as_ref().filter(|_| !self.removed.contains(id))
    }

    /// The object as the current step will find it: `live`, with what an earlier step applies laid over it.
    pub fn foreseen(&self, id: &ObjectId, live: Option<&Object>) -> Option<Object> {
        let Some(applied) = self.applied.get(id) else { return live.cloned() };
        let mut foreseen = live.unwrap_or(applied).clone();
        overlay(foreseen.edit(), sendable(applied).ok()?.json());
        Some(foreseen)
    }

    pub fn existing(&self) -> impl Iterator<Item = &Object> {
        self.live.values().flatten()
    }

    pub fn is_unreadable(&self, id: &ObjectId) -> bool {
        self.unreadable.contains(id)
    }

    /// Whether the object will be there when the current step runs, as far as can be foreseen.
    pub fn will_exist(&self, id: &ObjectId) -> bool {
        self.applied.contains_key(id)
            || self.hooks_left.contains(id)
            || self.live(id).is_some_and(|live| !live.is_terminating())
    }

    /// A list, read once for the whole preview.
    pub async fn list(&mut self, scope: Scope) -> Result<Vec<Object>, ApiError> {
        if let Some(listed) = self.lists.get(&scope) {
            return listed.clone();
        }
        let listed = self.cluster.list(&scope).await;
        self.lists.entry(scope).or_insert(listed).clone()
    }

    /// Like [`Self::list`]. `None` if the user may not list the kind.
    pub async fn list_kind(&mut self, kind: Kind, namespace: Option<&str>) -> Result<Option<Vec<Object>>> {
        match self.list(self.cluster.scope(kind, namespace)?).await {
            Err(error) if error.is_forbidden() => Ok(None),
            listed => Ok(Some(listed?)),
        }
    }

    /// The targets' objects, read, and whatever their queries find now.
    pub async fn select(&mut self, targets: &Targets) -> Result<Vec<Object>> {
        let mut objects = self.placed(&targets.objects);
        self.read(&objects).await?;
        for query in &targets.queries {
            self.check_kind(query)?;
            let found = crate::engine::action::find(self.cluster, query).await?;
            self.remember(&found);
            let resource = self.cluster.catalog().named(&query.resource.kind).ok();
            let is_selected = |object: &&Object| {
                resource
                    .as_ref()
                    .is_some_and(|resource| resource.kind == object.kind_name() && resource.group == object.group())
                    && query.selects(object)
            };
            objects.extend(found.into_iter().chain(self.applied.values().filter(is_selected).cloned()));
        }
        Ok(objects.into_iter().unique_by(Object::id).collect())
    }

    /// A kind that is not served has no objects, unless its name is a slip for one that is.
    pub fn check_kind(&mut self, query: &Query) -> Result<()> {
        let (catalog, name) = (self.cluster.catalog(), query.resource.kind.to_lowercase());
        let defines = |crd: &Object| {
            let names = ["spec.names.plural", "spec.names.kind"].map(|path| crd.text(path).to_lowercase());
            let first = name.split('.').next().unwrap_or_default();
            names.iter().any(|known| known == first) || crd.texts("spec.names.shortNames").contains(&first)
        };
        let bundle = &self.request.plan.bundle;
        if catalog.named(&name).is_ok() || bundle.all_objects().chain(&bundle.crds).any(defines) {
            return Ok(());
        }
        if name == "all" {
            return Err(Failure::usage("`all` is a category, and `resources` takes kinds")
                .hint("list them: [deployments, services]"));
        }
        let may_be_in =
            |api: &&String| name.split_once('.').is_none_or(|(_, group)| api.split('/').next() == Some(group));
        if let Some(api) = catalog.dead.iter().find(may_be_in) {
            return Err(Failure::refused(format!(
                "cannot tell whether there are any `{name}`: the API {api} does not answer"
            ))
            .hint("mend that API, or name the kind with its own group, as in widgets.example.com"));
        }
        if let Some(served) = catalog.resembling(&name) {
            return Err(
                Failure::usage(format!("the server does not serve `{name}`")).hint(format!("did you mean `{served}`?"))
            );
        }
        self.events.warn(format!("the server does not serve `{name}` now, so there are no such objects"));
        Ok(())
    }

    pub fn ownership(&self, live: &Object) -> Ownership {
        if self.chosen.contains(live.uid()) { Ownership::Ours } else { Ownership::of(live, self.release) }
    }

    /// A hook that a deleted release had to leave behind is for whoever still runs it.
    pub async fn adopt_if_abandoned(&mut self, hook: &ObjectId) {
        let Some(live) = self.live(hook).filter(|live| is_hook(live)).cloned() else { return };
        if let Ownership::Other(owner) = self.ownership(&live)
            && History::load(self.cluster, &owner).await.is_ok_and(|history| !history.is_installed())
        {
            self.chosen.insert(live.uid().to_owned());
        }
    }

    /// Notes a right that a step needs. A kind that is not served yet cannot be asked about.
    pub fn need(&mut self, verb: Verb, id: &ObjectId) {
        self.need_on(verb, id, "");
    }

    pub fn need_on(&mut self, verb: Verb, id: &ObjectId, subresource: &'static str) {
        if let Ok(resource) = self.cluster.catalog().serving(id) {
            let name = Some(id.name.as_str()).filter(|name| !name.is_empty() && verb != Verb::List);
            self.rights.insert(Right::new(verb, &resource, id.namespace.as_deref(), name).on(subresource));
        }
    }

    pub fn refuse(&mut self, failure: Failure) {
        if !self.refusals.contains(&failure) {
            self.refusals.push(failure);
        }
    }

    pub fn remark(&mut self, remark: String) {
        if !self.summary.remarks.contains(&remark) {
            self.summary.remarks.push(remark);
        }
    }

    pub fn keep(&mut self, id: ObjectId, reason: impl Into<String>) {
        if !self.summary.kept.iter().any(|kept| kept.id == id) {
            self.summary.kept.push(Kept { id, reason: reason.into() });
        }
    }

    /// Lists the object for the user to agree to, and treats it as gone from here on.
    pub fn list_removal(&mut self, id: &ObjectId, is_data: bool, detail: Option<String>) {
        let live = self.live(id).filter(|_| self.options.dry_run.is_some()).cloned();
        self.summary.kept.retain(|kept| kept.id != *id);
        let uid = self.live(id).map(|live| live.uid().to_owned());
        self.summary.removals.push(Removal { id: id.clone(), is_data, detail, uid, live });
        self.applied.shift_remove(id);
        self.hooks_left.remove(id);
        self.removed.insert(id.clone());
    }

    /// `statefulset/db`, with its namespace if that is not the release's.
    pub fn shown(&self, id: &ObjectId) -> String {
        id.seen_from(&self.release.namespace)
    }

    /// `service/db (service.yaml:1)`.
    pub fn described(&self, object: &Object) -> String {
        let origin = object.origin.as_ref().map(|origin| format!(" ({origin})")).unwrap_or_default();
        format!("{}{origin}", self.shown(&object.id()))
    }
}
