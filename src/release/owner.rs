//! Which release an object belongs to, and as what.

use super::StoreKind;
use crate::cluster::{ApiError, ApiVerb, Authority, Cluster, Propagation};
use crate::manifest::{Object, ObjectId, keys};
use crate::plan::ReleaseId;

const BOOKKEEPING: &str = "kubectl-lifecycle.";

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

/// By Helm's ownership label or ours. Helm's comes first, as Helm leaves ours in place when it adopts an object.
pub fn owner_of(object: &Object) -> Option<ReleaseId> {
    let helm = object.annotation(keys::HELM_RELEASE).zip(object.annotation(keys::HELM_RELEASE_NAMESPACE));
    let own = object.label(keys::RELEASE).zip(object.annotation(keys::RELEASE_NAMESPACE));
    helm.or(own).map(|(name, namespace)| ReleaseId { name: name.to_owned(), namespace: namespace.to_owned() })
}

/// Our ownership label. Hooks get it whatever store holds their release, since Helm's would make them ordinary objects.
pub fn set_ownership_label(object: &mut Object, release: &ReleaseId) {
    object.set_label(keys::RELEASE, &release.name);
    object.set_annotation(keys::RELEASE_NAMESPACE, &release.namespace);
}

pub(super) fn is_own_label(key: &str) -> bool {
    key.starts_with("kubectl-lifecycle.dev/")
}

/// The name of one of the objects that we keep about a release: its Lease, or with a suffix a record or its journal.
pub(super) fn bookkeeping_name(release: &ReleaseId, suffix: &str) -> String {
    format!("{BOOKKEEPING}{}{suffix}", release.name)
}

/// Whether the object is a record, a journal or a lock, and so no part of what a release deploys.
pub fn is_bookkeeping(object: &Object) -> bool {
    names_bookkeeping(&object.id())
}

fn names_bookkeeping(id: &ObjectId) -> bool {
    [BOOKKEEPING, "sh.helm.release."].iter().any(|prefix| id.name.starts_with(prefix))
        || id.group == super::resources::GROUP
}

/// Whether the object is one of this release's records, its journal or its lock.
pub fn is_record_of(object: &Object, release: &ReleaseId) -> bool {
    let mut stores = StoreKind::ALL.into_iter().map(StoreKind::store).filter(|store| store.holder() == object.kind());
    is_bookkeeping(object)
        && (Ownership::of(object, release) == Ownership::Ours
            || stores.any(|store| store.label(object).is_some_and(|label| label.release == *release)))
}

/// The one exemption from the guards, which no code outside this module can name.
pub(super) struct OwnRecords;

impl Authority for OwnRecords {
    fn covers(&self, _: ApiVerb, id: &ObjectId) -> bool {
        names_bookkeeping(id)
    }
}

/// Deletes some of our own records.
pub(super) async fn delete_all(cluster: &Cluster, objects: &[Object]) -> Result<(), ApiError> {
    let writer = cluster.writer(&OwnRecords);
    let delete = async |object: &Object| writer.delete(&object.id(), object.uid(), Propagation::Background).await;
    cluster.try_each(objects, delete).await.map(drop)
}

/// Whether Helm or a run of ours made the object as a hook. What a controller makes only inherits the annotation.
pub fn is_hook(live: &Object) -> bool {
    [keys::HELM_HOOK, keys::RUN].iter().any(|key| live.annotation(key).is_some())
        && live.controller().is_none()
        && !is_bookkeeping(live)
}
