//! Every object that a plan defines, with what is known of it whatever the phase.

use foldhash::{HashMap, HashSet};

use super::rbac::RbacPermissions;
use super::wiring::Pods;
use crate::manifest::waits::{Index, WaitGraph};
use crate::manifest::{Fields, Kind, Object, ObjectId, needs};
use crate::plan::{Effect, Phase, Plan, Query, Targets};

pub struct Inventory<'a> {
    pub namespace: &'a str,
    /// Each version of each object, once.
    pub objects: Vec<&'a Object>,
    pub index: Index<'a>,
    pub graph: WaitGraph,
    pub rbac: RbacPermissions<'a>,
    pub pods: Pods<'a>,
    /// The CRDs, by the group and kind that they define.
    definitions: HashMap<(&'a str, &'a str), ObjectId>,
    /// The Namespaces that it defines, by name.
    namespaces: HashMap<&'a str, ObjectId>,
}

impl<'a> Inventory<'a> {
    pub fn of(plan: &'a Plan, phases: &[&'a Phase]) -> Self {
        let bundle = &plan.bundle;
        // The phases in hand go first, so that their versions of ConfigMaps and Roles are the ones read.
        let effects = phases.iter().copied().chain(plan.phases.values()).flat_map(Phase::effects);
        let all = effects.flat_map(Effect::manifests);
        let mut versions = HashMap::<_, Vec<&Object>>::default();
        let is_new = |object: &&'a Object| {
            let seen = versions.entry(object.id()).or_default();
            let is_new = !seen.iter().any(|seen| std::ptr::eq(seen.json(), object.json()));
            seen.extend(is_new.then_some(*object));
            is_new
        };
        let objects: Vec<_> = all.chain(bundle.all_objects()).chain(&bundle.crds).filter(is_new).collect();
        let of_kind = |kind| objects.iter().copied().filter(move |object| object.kind() == kind);
        let defined = |crd: &'a Object| ((crd.text("spec.group"), crd.text("spec.names.kind")), crd.id());
        let definitions = of_kind(Kind::CustomResourceDefinition).map(defined).collect();
        let namespaces = of_kind(Kind::Namespace).map(|namespace| (namespace.name(), namespace.id())).collect();
        let (index, graph) = (Index::of(&objects), WaitGraph::of(objects.iter().copied()));
        let rbac = RbacPermissions::of(&objects, &index);
        let pods = Pods::of(objects.iter().copied(), []);
        Self { namespace: &bundle.release.namespace, objects, index, graph, rbac, pods, definitions, namespaces }
    }

    /// What the API server wants to see before it accepts the object.
    pub fn prerequisites(&self, object: &Object) -> impl Iterator<Item = ObjectId> {
        let id = object.id();
        let namespace = id.namespace.as_deref().and_then(|name| self.namespaces.get(name)).cloned();
        let definition = self.definitions.get(&(id.group.as_str(), id.kind.as_str())).cloned();
        let service_account = (object.kind() == Kind::Pod).then(|| needs::service_account_of(object));
        [namespace, definition, service_account].into_iter().flatten()
    }

    /// What the objects that stay after a run depend on, and so must stay as well.
    pub fn needed_for_good(&self) -> HashSet<&ObjectId> {
        let lasting = self.objects.iter().filter(|object| !object.kind().runs_once());
        lasting.flat_map(|object| &self.graph.conduct_of(object).waits).flat_map(|wait| &wait.targets).collect()
    }

    /// Whether the object is there before any step runs, even if the release defines it too.
    pub fn is_given(&self, id: &ObjectId) -> bool {
        match id.known_kind() {
            Kind::Namespace => [self.namespace, "default", "kube-system", "kube-public"].contains(&id.name.as_str()),
            Kind::ServiceAccount => id.name == "default",
            _ => false,
        }
    }

    /// The targets from files, and those of the release's objects that the queries find.
    pub fn resolve(&self, targets: &Targets) -> Vec<Object> {
        let found = targets.queries.iter().flat_map(|query| self.found_by(query));
        targets.objects.iter().chain(found).cloned().collect()
    }

    /// The object that a `kind/name` query means, whether or not the release defines it.
    pub fn named_by(&self, query: &Query) -> Option<ObjectId> {
        let resource = self.index.resources.named(&query.resource.kind)?;
        Some(resource.id(query.namespace.as_deref().or(Some(self.namespace)), query.resource.name.as_deref()?))
    }

    fn found_by(&self, query: &Query) -> Vec<&'a Object> {
        if let Some(id) = self.named_by(query) {
            return self.index.get(&id).into_iter().collect();
        }
        let Some(resource) = self.index.resources.named(&query.resource.kind) else { return Vec::new() };
        let namespace = if resource.is_namespaced { query.namespace.as_deref().unwrap_or(self.namespace) } else { "" };
        let mut found = self.index.select(&resource.kind, namespace, &query.selector.clone().unwrap_or_default());
        // Deleting a workload's pods does not delete the workload.
        found.retain(|object| object.kind_name() == resource.kind);
        found
    }
}
