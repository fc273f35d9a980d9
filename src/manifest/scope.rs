//! Which kinds live in a namespace, as far as that is known without a cluster.

use super::resources::BUILT_IN;
use super::{Fields, Kind, Object};

/// The built-in kinds and those of some CRDs. Any other kind is taken to be namespaced until the
/// cluster's discovery says otherwise.
#[derive(Debug, Default)]
pub struct Scopes {
    cluster_scoped: Vec<(String, String)>,
}

impl Scopes {
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let cluster_scoped = objects
            .into_iter()
            // Not by `kind`, which works out an identity that placing the object then discards.
            .filter(|object| Kind::of(object.group(), object.kind_name()) == Kind::CustomResourceDefinition)
            .filter(|crd| crd.text("spec.scope") == "Cluster")
            .map(|crd| (crd.text("spec.group").to_owned(), crd.text("spec.names.kind").to_owned()))
            .collect();
        Self { cluster_scoped }
    }

    pub fn is_namespaced(&self, object: &Object) -> bool {
        let (group, kind) = (object.group(), object.kind_name());
        let is_defined = |(defined_group, defined): &(String, String)| defined == kind && defined_group == group;
        let is_built_in = |&(own_group, own, _, is_namespaced): &(&str, &str, &str, bool)| {
            !is_namespaced && own == kind && (own_group == group || !object.is_custom())
        };
        !(BUILT_IN.iter().any(is_built_in) || self.cluster_scoped.iter().any(is_defined))
    }

    pub fn place(&self, object: &mut Object, namespace: &str) {
        object.place(self.is_namespaced(object).then_some(namespace));
    }
}

/// Puts each object that names no namespace in `namespace`, unless its kind has none.
pub fn place_all(objects: &mut [Object], namespace: &str) {
    let scopes = Scopes::of(&*objects);
    objects.iter_mut().for_each(|object| scopes.place(object, namespace));
}

impl Object {
    /// Gives the object `namespace` unless it names one. `None`, for a cluster-scoped kind, drops it.
    pub fn place(&mut self, namespace: Option<&str>) {
        match namespace {
            None => _ = self.remove(&["metadata", "namespace"]),
            Some(namespace) if self.namespace().is_none() => self.set(&["metadata", "namespace"], namespace),
            Some(_) => {}
        }
    }
}
