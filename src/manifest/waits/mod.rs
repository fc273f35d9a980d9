//! Who waits for whom, read from the manifests alone.

mod container;
mod detect;
mod index;
mod kubectl;
mod resources;
mod shell;
#[cfg(test)]
mod tests;
mod wait;

use std::collections::{HashMap, VecDeque};

pub use detect::unreadable_annotation;
pub use index::Index;
pub use kubectl::{Kubectl, Operand};
pub use resources::{Resource, Resources};
pub use shell::{Command, Repeat, is_known};
pub use wait::{Awaited, Hold, Via, Wait};

use self::container::Container;
use self::shell::Shell;
use super::{Object, ObjectId};

/// Edges lead from an object to those it cannot become ready, or finish, without.
#[derive(Debug, Default)]
pub struct WaitGraph {
    nodes: HashMap<ObjectId, Node>,
}

#[derive(Debug, Default)]
struct Node {
    waits: Vec<Wait>,
    /// The calls of kubectl in its containers.
    kubectl: Vec<Command>,
}

impl WaitGraph {
    /// The objects must have been placed in their namespaces. They may be live ones.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let objects: Vec<_> = objects.into_iter().collect();
        let (index, mut shell, mut graph) = (Index::of(&objects), Shell::default(), Self::default());
        for object in &objects {
            let mut node = graph.nodes.remove(&object.id()).unwrap_or_default();
            node.waits.extend(detect::in_object(object, &index));
            for container in Container::all_of(object, &index) {
                let commands = container.commands(&mut shell);
                node.waits.extend(detect::in_container(&container, &commands));
                let made = commands.iter().filter_map(|command| detect::made_by(command, &container));
                made.filter(|made| index.get(made).is_none()).for_each(|made| graph.add_maker(made, object));
                node.kubectl.extend(commands.into_iter().filter(|command| Kubectl::parse(command).is_some()));
            }
            graph.nodes.insert(object.id(), node);
        }
        for (id, node) in &mut graph.nodes {
            node.waits.retain(|wait| wait.targets != std::slice::from_ref(id));
            node.waits.sort();
            node.waits.dedup_by(|weaker, kept| weaker.targets == kept.targets && weaker.until == kept.until);
        }
        graph
    }

    fn add_maker(&mut self, made: ObjectId, maker: &Object) {
        let waits = &mut self.nodes.entry(made).or_default().waits;
        match waits.first_mut() {
            Some(wait) if wait.targets.last() == Some(&maker.id()) => {}
            Some(wait) => wait.targets.push(maker.id()),
            None => waits.push(Wait { hold: Hold::Likely, ..Wait::on(maker.id(), Awaited::Exists, Via::Maker) }),
        }
    }

    /// What the object itself waits for. A target that is named need not be among the graph's objects.
    pub fn waits_of(&self, id: &ObjectId) -> &[Wait] {
        self.nodes.get(id).map_or(&[], |node| &node.waits)
    }

    /// The calls of kubectl in the object's containers, and in the scripts that they mount.
    pub fn kubectl_of(&self, id: &ObjectId) -> &[Command] {
        self.nodes.get(id).map_or(&[], |node| &node.kubectl)
    }

    /// The shortest chain of waits from `start` to another object that is a goal, both ends included.
    ///
    /// It does not go on through an object that only has to exist, as that one's own waits delay nobody.
    pub fn chain(&self, start: &ObjectId, is_goal: impl Fn(&ObjectId) -> bool) -> Option<Vec<ObjectId>> {
        let mut reached_from = HashMap::from([(start, None)]);
        let mut queue = VecDeque::from([start]);
        while let Some(current) = queue.pop_front() {
            for wait in self.waits_of(current).iter().filter(|wait| wait.hold != Hold::Never) {
                for next in wait.targets.iter().filter(|next| *next != start) {
                    if is_goal(next) {
                        let back = std::iter::successors(Some(current), |id| reached_from.get(id).copied().flatten());
                        let mut chain: Vec<_> = [next].into_iter().chain(back).cloned().collect();
                        chain.reverse();
                        return Some(chain);
                    }
                    if self.passes_through(wait, next) && !reached_from.contains_key(next) {
                        reached_from.insert(next, Some(current));
                        queue.push_back(next);
                    }
                }
            }
        }
        None
    }

    /// Whether whoever has this wait also waits for all that its `target` waits for.
    pub fn passes_through(&self, wait: &Wait, target: &ObjectId) -> bool {
        wait.until == Awaited::Ready || self.waits_of(target).first().is_some_and(|first| first.via == Via::Maker)
    }
}
