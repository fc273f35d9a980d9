//! Which release an object belongs to.

use crate::manifest::{Object, keys};
use crate::plan::ReleaseId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ownership {
    Ours,
    Unstamped,
    Other(ReleaseId),
}

impl Ownership {
    pub fn of(object: &Object, release: &ReleaseId) -> Self {
        match owner_of(object) {
            None => Self::Unstamped,
            Some(owner) if owner == *release => Self::Ours,
            Some(owner) => Self::Other(owner),
        }
    }
}

/// By Helm's stamp or ours. Helm's comes first, as Helm leaves ours in place when it adopts an object.
pub fn owner_of(object: &Object) -> Option<ReleaseId> {
    let helm = object.annotation(keys::HELM_RELEASE).zip(object.annotation(keys::HELM_RELEASE_NAMESPACE));
    let own = object.label(keys::RELEASE).zip(object.annotation(keys::RELEASE_NAMESPACE));
    helm.or(own).map(|(name, namespace)| ReleaseId { name: name.to_owned(), namespace: namespace.to_owned() })
}

/// Our stamp. Hooks get it whatever store holds their release, since Helm's would make them ordinary objects.
pub fn stamp(object: &mut Object, release: &ReleaseId) {
    object.set_label(keys::RELEASE, &release.name);
    object.set_annotation(keys::RELEASE_NAMESPACE, &release.namespace);
}
