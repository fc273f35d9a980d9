//! How a release's objects stand, without waiting for them.

use std::collections::HashMap;

use super::context::TAIL_LINES;
use super::event::ObjectStatus;
use crate::cluster::Cluster;
use crate::health::{self, Health, State, Surroundings};
use crate::manifest::{Kind, Object};

/// Those with no readiness of their own are left out, unless they are missing.
pub async fn statuses(cluster: &Cluster, objects: &[Object], home: &str) -> Vec<ObjectStatus> {
    let mut objects = objects.to_vec();
    objects.iter_mut().for_each(|object| cluster.catalog().place(object, home));
    let mut live = cluster.get_all(&objects).await;
    let (mut areas, mut seen) = (Areas::default(), Vec::new());
    for id in objects.iter().map(Object::id) {
        let health = match live.remove(&id) {
            None => Health::new(State::Failed, "missing"),
            Some(Err(error)) => Health::new(State::NoStatus, "unknown").because(error.to_string()),
            Some(Ok(object)) if health::has_readiness(&object) || object.is_terminating() => {
                areas.assess(cluster, &object).await
            }
            Some(Ok(_)) => continue,
        };
        let log = match &health.crashed {
            Some(container) => cluster.log_tail(container, Some(TAIL_LINES)).await.unwrap_or_default(),
            None => Vec::new(),
        };
        seen.push(ObjectStatus::new(id.seen_from(home), health, log));
    }
    seen
}

/// The pods, claims and events of each namespace that has something unready.
#[derive(Default)]
struct Areas(HashMap<String, [Vec<Object>; 3]>);

impl Areas {
    async fn assess(&mut self, cluster: &Cluster, object: &Object) -> Health {
        let alone = health::assess(object, &Surroundings::default());
        let Some(namespace) = object.namespace().filter(|_| alone.state != State::Ready) else { return alone };
        if !self.0.contains_key(namespace) {
            let list = async |kind| cluster.list_kind(kind, Some(namespace)).await.unwrap_or_default();
            let read = tokio::join!(list(Kind::Pod), list(Kind::PersistentVolumeClaim), list(Kind::Event));
            self.0.insert(namespace.to_owned(), read.into());
        }
        let around = self.0.get(namespace).map(|[pods, claims, events]| Surroundings { pods, claims, events });
        health::assess(object, &around.unwrap_or_default())
    }
}
