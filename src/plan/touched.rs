//! What a phase has applied, restarted or scaled up to some step.
//!
//! All the waits of a phase share one log, so that a long plan does not copy its objects into each.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Deletion, Effect, Query, Targets};
use crate::manifest::Object;

#[derive(Clone, Debug)]
pub enum Touch {
    Add(Targets),
    Remove(Targets),
}

/// The log up to `end`. An earlier wait has covered the part before `start`.
#[derive(Clone, Debug)]
pub struct Touched {
    pub(super) log: Arc<[Touch]>,
    pub(super) start: usize,
    pub(super) end: usize,
}

/// The outcome of a log, with the objects in the order that they were last touched.
#[derive(Default)]
pub(super) struct Tally {
    objects: BTreeMap<usize, Object>,
    /// The keys of `objects`, by name, since a query such as `deployment/web` gives no more than that for sure.
    by_name: HashMap<String, Vec<usize>>,
    pub queries: Vec<Query>,
    added: usize,
}

impl Touch {
    pub fn of(effect: &Effect) -> Option<Self> {
        match effect {
            Effect::Delete(Deletion::Named(targets)) => Some(Self::Remove(targets.clone())),
            Effect::Apply(_) | Effect::Restart(_) | Effect::Scale { .. } => effect.targets().map(Self::Add),
            _ => None,
        }
    }
}

impl Touched {
    pub(super) fn whole(targets: Targets) -> Self {
        Self { log: [Touch::Add(targets)].into(), start: 0, end: 1 }
    }

    pub fn all(&self) -> Targets {
        self.replay(0)
    }

    pub fn since_last_wait(&self) -> Targets {
        self.replay(self.start)
    }

    fn replay(&self, start: usize) -> Targets {
        let mut tally = Tally::default();
        self.log.get(start..self.end).into_iter().flatten().for_each(|touch| tally.note(touch));
        Targets { objects: tally.objects.into_values().collect(), queries: tally.queries }
    }
}

impl Tally {
    pub fn note(&mut self, touch: &Touch) {
        let (Touch::Add(targets) | Touch::Remove(targets)) = touch;
        for object in &targets.objects {
            self.forget(object.name(), |known| known.id() == object.id());
        }
        for query in &targets.queries {
            query.resource.name.iter().for_each(|name| self.forget(name, |known| query.resource.names(known)));
        }
        self.queries.retain(|query| !targets.queries.contains(query));
        if let Touch::Add(targets) = touch {
            self.queries.extend(targets.queries.iter().cloned());
            for object in &targets.objects {
                self.added += 1;
                self.by_name.entry(object.name().to_owned()).or_default().push(self.added);
                self.objects.insert(self.added, object.clone());
            }
        }
    }

    pub fn objects(&self) -> impl ExactSizeIterator<Item = &Object> {
        self.objects.values()
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.queries.is_empty()
    }

    fn forget(&mut self, name: &str, is_meant: impl Fn(&Object) -> bool) {
        let Some(namesakes) = self.by_name.get_mut(name) else { return };
        namesakes.retain(|key| !(self.objects.get(key).is_some_and(&is_meant) && self.objects.remove(key).is_some()));
    }
}
