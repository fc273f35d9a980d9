//! How a release's objects stand, without waiting for them.

use std::collections::{BTreeMap, BTreeSet};

use super::context::TAIL_LINES;
use super::event::ObjectStatus;
use crate::cluster::Cluster;
use crate::health::{self, Health, State, Surroundings};
use crate::manifest::{Kind, Object};
use crate::report::Result;
use crate::snapshot::{ClusterSnapshot, Read, Unknown};

pub struct Statuses {
    /// Without the objects that have no readiness of their own, unless they are missing.
    pub objects: Vec<ObjectStatus>,
    /// Whether every object is known to be there, and none is known not to be ready.
    pub is_healthy: bool,
    pub not_checked: Vec<String>,
}

pub async fn statuses(cluster: &Cluster, objects: &[Object], home: &str) -> Result<Statuses> {
    let (mut snapshot, objects) =
        (ClusterSnapshot::new(cluster.catalog()), cluster.catalog().placed(objects.iter().cloned(), home));
    snapshot.read(cluster, &objects).await?;
    let is_unready = |live: &&Object| {
        health::has_readiness(live) && health::assess(live, &Surroundings::default()).state != State::Ready
    };
    let namespaces: BTreeSet<_> =
        snapshot.all_found().filter(is_unready).filter_map(Object::namespace).map(str::to_owned).collect();
    let area = |snapshot: &ClusterSnapshot, namespace: &str| {
        [Kind::Pod, Kind::PersistentVolumeClaim, Kind::Event]
            .map(|kind| snapshot.list_kind(kind, Some(namespace)).or_note(&mut Vec::new()))
    };
    let areas: BTreeMap<_, _> = snapshot
        .ask(cluster, |snapshot| namespaces.iter().map(|name| (name.as_str(), area(snapshot, name))).collect())
        .await?;
    let around = |live: &Object| match live.namespace().and_then(|namespace| areas.get(namespace)) {
        Some(area) => {
            let [pods, claims, events] = area.each_ref().map(|list| list.as_deref().unwrap_or_default());
            Surroundings { pods, claims, events, lacks_pods: area[0].is_none() }
        }
        None => Surroundings::default(),
    };

    let (mut seen, mut is_healthy) = (Vec::new(), true);
    for id in objects.iter().map(Object::id) {
        let health = match snapshot.get(&id) {
            Read::Known(None) => Health::new(State::Failed, "missing"),
            Read::Known(Some(live)) if health::has_readiness(&live) || live.is_terminating() => {
                health::assess(&live, &around(&live))
            }
            Read::Known(Some(_)) => continue,
            Read::Unknown(unknown) => Health::new(State::NoStatus, "unknown").because(unknown.to_string()),
        };
        is_healthy &= matches!(health.state, State::Ready | State::NoStatus) && !snapshot.is_unreadable(&id);
        let log = match &health.crashed {
            Some(container) => cluster
                .log_tail(container, Some(TAIL_LINES))
                .await
                .unwrap_or_else(|error| vec![format!("(not read: {error})")]),
            None => Vec::new(),
        };
        seen.push(ObjectStatus::new(id.seen_from(home), health, log));
    }
    Ok(Statuses { objects: seen, is_healthy, not_checked: Unknown::sentences(&snapshot.unknowns()) })
}
