//! The whole histories of several releases of a namespace, in a few lists however many they are.

use std::collections::{BTreeMap, HashMap};

use super::History;
use crate::cluster::Cluster;
use crate::manifest::{Kind, Selector, keys};
use crate::release::{Journal, StoreKind};
use crate::report::Result;

/// More names than this would make a request's URL too long for some proxies.
const MOST_NAMES: usize = 100;

impl History {
    /// Like [`Self::list_latest`], with the journals.
    pub async fn list_with_journals(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Self>> {
        let journals = cluster.scope(Kind::Secret, namespace)?.labelled(Selector::missing(keys::REVISION));
        let journals = journals.field("type", "=", keys::RECORD_TYPE);
        let (histories, journals) = tokio::join!(Self::list_latest(cluster, namespace), cluster.list(&journals));
        let histories = histories?;
        let journals: HashMap<_, _> =
            journals.map_err(super::unreadable)?.into_iter().map(|it| (it.id(), it)).collect();
        let with_journal = |history: Self| {
            let stored = Journal::stored_in(journals.get(&Journal::secret_id(&history.id)));
            history.with_journal(stored)
        };
        Ok(histories.into_iter().map(with_journal).collect())
    }

    /// Adds the superseded records and the journals to what [`Self::list_latest`] found in the namespace.
    pub async fn complete(cluster: &Cluster, namespace: &str, latest: Vec<Self>) -> Result<Vec<Self>> {
        let mut lists = Vec::new();
        for some in latest.chunks(MOST_NAMES) {
            // Journals are among our own records, whichever store has the revisions.
            let own = Selector::any_of(some.iter().map(|one| Selector::equal(keys::RELEASE, &one.id.name)));
            let own = cluster.scope(StoreKind::Own.store().holder(), Some(namespace))?.labelled(own);
            lists.push((StoreKind::Own, own.field("type", "=", keys::RECORD_TYPE)));
            for kind in StoreKind::ALL.into_iter().filter(|kind| kind.is_helm()) {
                let held = some.iter().filter(|one| one.store == Some(kind));
                if let Some(selector) = Selector::any_of(held.map(|one| kind.store().selector(Some(&one.id.name)))) {
                    lists.push((kind, kind.scope(cluster, Some(namespace), selector)?));
                }
            }
        }
        let listed = cluster.try_each(&lists, |(_, scope)| cluster.list(scope)).await.map_err(super::unreadable)?;

        let (mut stored, mut whole) = (HashMap::new(), BTreeMap::new());
        for ((kind, _), objects) in lists.iter().zip(listed) {
            stored.extend(objects.iter().map(|object| (object.id(), object.clone())));
            for history in Self::group(*kind, objects, cluster.secrets()) {
                whole.insert((history.id.clone(), history.store), history);
            }
        }
        let mut completed = Vec::new();
        for one in latest {
            // It has no records left if it was purged between the two reads.
            if let Some(history) = whole.remove(&(one.id.clone(), one.store)) {
                let journal = Journal::stored_in(stored.get(&Journal::secret_id(&one.id)));
                completed.push(Self { lease: one.lease, ..history }.with_journal(journal));
            }
        }
        Ok(completed)
    }
}
