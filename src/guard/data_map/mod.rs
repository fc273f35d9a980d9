//! An application's data, before a run and after it. The data guards compare the two, whichever field makes the
//! difference.
//!
//! A map tells which workload mounts which PVC and where (`mounts`), which keys open the data (`keys`), what would
//! delete it (`threats`), and which fields of custom resources the server keeps (`fields`). Each part is worked out
//! when it is asked for, so a release with no data costs no read.

mod directory;
mod fields;
mod keys;
mod mounts;
mod pairs;
mod threats;

pub use fields::{dropped_fields, narrows};
use itertools::Itertools;
pub use keys::{KeyRole, KeyValue};
pub use mounts::Consumer;
pub use pairs::successor_of;
use serde_json::Value;
pub use threats::Threat;

use super::scene::Scene;
use crate::manifest::apply::{sendable, three_way};
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::snapshot::Read;

#[derive(Clone, Copy)]
pub struct DataMap<'a> {
    scene: &'a Scene<'a>,
    is_after: bool,
}

impl<'a> DataMap<'a> {
    /// The cluster as it is, and as the changes so far will leave it.
    pub fn around(scene: &'a Scene<'a>) -> [Self; 2] {
        [false, true].map(|is_after| Self { scene, is_after })
    }

    pub fn get(&self, id: &ObjectId) -> Read<Option<Object>> {
        let Scene { facts, snapshot, projection, .. } = self.scene;
        // A manifest that cannot be sent has failed its own step.
        let sent = |manifest: Option<&Object>| sendable(manifest?).ok();
        let applied = projection.applied().get(id).or(projection.hooks_left().get(id)).filter(|_| self.is_after);
        if self.is_after && projection.is_removed(id) {
            return Read::Known(sent(applied));
        }
        if let Some(forecast) = applied.and(projection.forecasts.get(id)) {
            return Read::Known(Some(forecast.clone()));
        }
        let recorded = sent(facts.recorded.get(id));
        snapshot.get(id).map(|live| match (live.filter(|live| !live.is_terminating()), sent(applied)) {
            (Some(live), Some(applied)) => {
                let earlier = recorded.as_ref().map_or(&Value::Null, Object::json);
                Some(three_way(live.json(), earlier, applied.json()).into())
            }
            // The data was written by what the record names, though someone has deleted that since.
            (live, applied) => applied.or(live).or(recorded),
        })
    }

    /// The application's objects of these kinds. One that the source no longer has is no part of it, even if it stays.
    pub fn members(&self, is_wanted: fn(Kind) -> bool) -> Vec<Object> {
        let Scene { facts, projection, .. } = self.scene;
        let recorded = facts.recorded.keys().filter(|id| !self.is_after || facts.is_wanted(id));
        let ids = recorded.chain(projection.applied().keys()).chain(projection.hooks_left().keys());
        let mut members = Vec::new();
        for id in ids.filter(|id| is_wanted(id.known_kind())).unique() {
            // A run that may not read an object of its own is refused for that.
            if let Read::Known(Some(object)) = self.get(id) {
                members.push(object);
            }
        }
        members
    }

    pub fn consumers(&self) -> Vec<Consumer> {
        self.members(|kind| kind.has_pods() && !kind.runs_once() || kind == Kind::CronJob)
            .into_iter()
            .map(Consumer::of)
            .collect()
    }
}

/// Each workload before the run, with the one that goes on in its place. A component that is simply removed has none.
pub fn successions<'c>(before: &'c [Consumer], after: &'c [Consumer]) -> Vec<(&'c Consumer, Vec<&'c Consumer>)> {
    let by_id =
        |all: &'c [Consumer]| all.iter().map(|one| (one.workload.id(), one)).collect::<foldhash::HashMap<_, _>>();
    let (earlier, later) = (by_id(before), by_id(after));
    let newcomers: Vec<_> = after.iter().filter(|one| !earlier.contains_key(&one.workload.id())).collect();
    let heirs = |old: &Consumer| match later.get(&old.workload.id()) {
        Some(same) => vec![*same],
        None => newcomers.iter().copied().filter(|new| new.resembles(old)).collect(),
    };
    before.iter().map(|old| (old, heirs(old))).filter(|(_, heirs)| !heirs.is_empty()).collect()
}
