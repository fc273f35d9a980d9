//! What exists and what is ready, at one moment of a timeline.
//!
//! Readiness spreads from each object to those that watch it, so a whole walk is linear in the waits.

use foldhash::HashMap;

use super::stall::StallCause;
use super::timeline::{PhaseStage, Present, Timeline};
use crate::lint::release::Inventory;
use crate::manifest::ObjectId;
use crate::manifest::waits::{Via, WaitEdge, WaitGoal};

pub struct WalkState<'a> {
    release: &'a Inventory<'a>,
    timeline: &'a Timeline,
    /// The index of the current moment.
    pub now: usize,
    /// Each object that exists, with the waits that still hold it.
    present: HashMap<&'a ObjectId, Vec<&'a WaitEdge>>,
    watchers: HashMap<&'a ObjectId, Vec<&'a ObjectId>>,
    /// The moments at which each object is created.
    creations: HashMap<&'a ObjectId, Vec<usize>>,
    deletions: HashMap<&'a ObjectId, &'a PhaseStage>,
}

impl<'a> WalkState<'a> {
    pub fn new(release: &'a Inventory<'a>, timeline: &'a Timeline, present: &'a Present) -> Self {
        let present = present.iter().map(|id| (id, Vec::new())).collect();
        let (watchers, creations, deletions) = Default::default();
        Self { release, timeline, now: 0, present, watchers, creations, deletions }
    }

    pub fn expect(&mut self, id: &'a ObjectId, moment: usize) {
        self.creations.entry(id).or_default().push(moment);
    }

    pub fn exists(&self, id: &ObjectId) -> bool {
        self.present.contains_key(id)
    }

    /// The waits that keep an object from being ready.
    pub fn holding(&self, id: &ObjectId) -> &[&'a WaitEdge] {
        self.present.get(id).map_or(&[], Vec::as_slice)
    }

    /// Why the object is not there. `None` if it is, or if it is not the release's to supply.
    pub fn absence(&self, id: &ObjectId) -> Option<StallCause> {
        if self.exists(id) || self.release.is_given(id) {
            return None;
        }
        let moments = self.creations.get(id).map_or(&[][..], Vec::as_slice);
        let next = moments.get(moments.partition_point(|moment| *moment <= self.now));
        match (next.and_then(|next| self.timeline.0.get(*next)), self.deletions.get(id)) {
            (Some(next), _) => Some(StallCause::Late(next.stage.clone())),
            (None, Some(stage)) => Some(StallCause::Deleted((*stage).clone())),
            (None, None) => self.release.index.get(id).map(|_| StallCause::Absent),
        }
    }

    /// Makes objects exist together, each held by its waits until those are met.
    pub fn create(&mut self, objects: Vec<(&'a ObjectId, Vec<&'a WaitEdge>)>) {
        let ids: Vec<_> = objects.iter().map(|(id, _)| *id).collect();
        for (id, waits) in objects {
            for target in waits.iter().flat_map(|wait| &wait.targets) {
                self.watchers.entry(target).or_default().push(id);
            }
            self.present.insert(id, waits);
        }
        let watchers = ids.iter().flat_map(|id| self.watchers.get(id)).flatten().copied();
        self.settle(watchers.chain(ids.iter().copied()).collect());
    }

    pub fn delete(&mut self, id: &'a ObjectId, stage: &'a PhaseStage) {
        if self.present.remove(id).is_some() {
            self.deletions.insert(id, stage);
        }
    }

    /// Drops the waits that are now met, and passes each new readiness on.
    fn settle(&mut self, mut due: Vec<&'a ObjectId>) {
        while !due.is_empty() {
            // In rounds, so that an object with many waits is looked at once for all that arrive together.
            let round: indexmap::IndexSet<_> = due.drain(..).collect();
            for id in round {
                let held = self.holding(id);
                let unmet: Vec<_> = held.iter().copied().filter(|wait| !self.is_met(wait)).collect();
                if unmet.len() < held.len() {
                    due.extend(self.watchers.get(id).into_iter().flatten().filter(|_| unmet.is_empty()));
                    self.present.insert(id, unmet);
                }
            }
        }
    }

    fn is_met(&self, wait: &WaitEdge) -> bool {
        wait.targets.iter().any(|target| match self.absence(target) {
            None => wait.until == WaitGoal::Exists || self.holding(target).is_empty(),
            Some(StallCause::Late(_)) => false,
            // Nothing polls for these: the annotation asks only for an order, and other pods may serve a Service.
            Some(_) => matches!(wait.via, Via::Annotation | Via::Selector),
        })
    }
}
