//! Who waits for whom, read from the manifests alone.

use std::collections::{HashMap, VecDeque};

use super::{Object, ObjectId, needs};

/// Edges lead from an object to those it cannot become ready, or finish, without.
#[derive(Debug, Default)]
pub struct WaitGraph {
    edges: HashMap<ObjectId, Vec<ObjectId>>,
}

impl WaitGraph {
    /// The objects must have been placed in their namespaces.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let edges =
            objects.into_iter().map(|object| (object.id(), needs::required(object).map(|need| need.id).collect()));
        Self { edges: edges.collect() }
    }

    /// The shortest chain of waits from `start` to another object that is a goal, both ends included.
    pub fn chain(&self, start: &ObjectId, is_goal: impl Fn(&ObjectId) -> bool) -> Option<Vec<ObjectId>> {
        let mut reached_from = HashMap::from([(start, None)]);
        let mut queue = VecDeque::from([start]);
        while let Some(current) = queue.pop_front() {
            if current != start && is_goal(current) {
                let back = std::iter::successors(Some(current), |id| reached_from.get(id).copied().flatten());
                let mut chain: Vec<_> = back.cloned().collect();
                chain.reverse();
                return Some(chain);
            }
            for next in self.edges.get(current).into_iter().flatten() {
                reached_from.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    Some(current)
                });
            }
        }
        None
    }
}
