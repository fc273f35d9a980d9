//! What one release puts in its cluster, as far as other releases are concerned.

use std::collections::BTreeSet;

use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::Bundle;

#[derive(Clone, Debug)]
pub struct Contents {
    /// The same for all the releases of one cluster.
    pub cluster: String,
    /// The objects that it would own.
    pub objects: Vec<Object>,
    pub hooks: Vec<Object>,
    /// What it creates only where that is missing: a chart's CRDs, and what `skip_if_exists` covers.
    pub shared: Vec<Object>,
    /// The Secrets that `create-credentials` fills.
    pub credentials: Vec<ObjectId>,
}

impl Contents {
    pub fn of(bundle: &Bundle, cluster: &str) -> Self {
        let (always, if_absent) = (bundle.applied_by_steps(false), bundle.applied_by_steps(true));
        let is_owned = |object: &Object| !bundle.is_plan() || always.contains(&object.id());
        let (objects, others): (Vec<_>, Vec<_>) = bundle.objects.iter().cloned().partition(is_owned);
        let shared = others.into_iter().filter(|object| if_absent.contains(&object.id()));
        Self {
            cluster: cluster.to_owned(),
            objects,
            hooks: bundle.hooks.iter().map(|hook| hook.object.clone()).chain(bundle.jobs_of_steps()).collect(),
            shared: shared.chain(bundle.crds.iter().cloned()).collect(),
            credentials: bundle.credentials().cloned().collect(),
        }
    }

    /// Takes the namespace off the custom resources that another release's CRD makes cluster-scoped.
    pub fn place_all(all: &mut [Option<Self>]) {
        let scopes = crate::manifest::Scopes::of(all.iter().flatten().flat_map(Self::definitions));
        for Self { objects, hooks, shared, .. } in all.iter_mut().flatten() {
            let every = objects.iter_mut().chain(hooks).chain(shared);
            every.filter(|object| object.is_custom() && !scopes.is_namespaced(object)).for_each(|it| it.place(None));
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().chain(&self.hooks).chain(&self.shared)
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Object> {
        self.all().filter(|object| object.kind() == Kind::CustomResourceDefinition)
    }

    /// Whether it runs pods, any of which may register kinds or hold finalizers.
    pub fn has_pods(&self) -> bool {
        self.all().any(|object| object.kind().has_pods())
    }

    /// The namespaces in which its bindings let it act. `None` if it may act anywhere, or that cannot be told.
    pub fn reach(&self) -> Option<BTreeSet<&str>> {
        let bindings = self.all().filter(|it| matches!(it.kind(), Kind::RoleBinding | Kind::ClusterRoleBinding));
        let namespaces: Option<BTreeSet<_>> = bindings.map(Object::namespace).collect();
        namespaces.filter(|namespaces| !namespaces.is_empty())
    }
}
