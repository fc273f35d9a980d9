//! Who waits for whom, read from the manifests alone.

mod container;
mod detect;
mod index;
mod kubectl;
mod shell;
#[cfg(test)]
mod tests;
mod wait;

use std::collections::VecDeque;

pub use container::is_long_running;
pub use detect::{made_for, names_a_service, unreadable_annotation};
use foldhash::HashMap;
pub use index::Index;
pub use kubectl::{Kubectl, Operand};
pub use shell::{Repeat, ShellCommand, is_known};
pub use wait::{Firmness, Via, WaitEdge, WaitGoal};

use self::container::PodContainer;
use self::detect::migration;
use self::shell::ScriptReader;
use super::{Object, ObjectId, keys};

/// Edges lead from an object to those it cannot become ready, or finish, without.
#[derive(Debug, Default)]
pub struct WaitGraph {
    nodes: HashMap<ObjectId, WaitNode>,
    migration_waits: Vec<MigrationWait>,
}

/// An init container that seems to wait for what a post hook does to a database. It is no edge, since the Job need
/// not exist for the wait to end, but it does say which of the two has to start first.
#[derive(Debug)]
pub struct MigrationWait {
    pub waiter: ObjectId,
    pub container: String,
    pub job: ObjectId,
}

impl MigrationWait {
    fn among(objects: &[&Object]) -> Vec<Self> {
        let ordinary = objects.iter().filter(|object| object.annotation(keys::HELM_HOOK).is_none());
        let waiters: Vec<_> = ordinary.filter_map(|object| Some((object, migration::waiter_in(object)?))).collect();
        let jobs: Vec<_> = objects.iter().filter(|job| !waiters.is_empty() && migration::migrates(job)).collect();
        // If another Job migrates in time, that may be the one that is awaited.
        let Some(job) = jobs.first().filter(|_| jobs.iter().all(|job| migration::runs_late(job))) else {
            return Vec::new();
        };
        let wait = |(waiter, container): (&&Object, &str)| Self {
            waiter: waiter.id(),
            container: container.into(),
            job: job.id(),
        };
        waiters.into_iter().map(wait).collect()
    }
}

#[derive(Debug, Default)]
struct WaitNode {
    waits: Vec<WaitEdge>,
    /// Hooks of different events, and a plan's phases, may each have their own version of an object.
    versions: Vec<(Object, Conduct)>,
}

/// What one version of an object does, as far as its manifest shows.
#[derive(Debug, Default)]
pub struct Conduct {
    pub waits: Vec<WaitEdge>,
    /// The calls of kubectl in its containers, and in the scripts that they mount.
    pub kubectl: Vec<ShellCommand>,
    /// What those calls, or its operator, create that no manifest defines.
    pub makes: Vec<ObjectId>,
}

impl Conduct {
    const NONE: &Self = &Self { waits: Vec::new(), kubectl: Vec::new(), makes: Vec::new() };

    fn of(object: &Object, index: &Index<'_>, shell: &mut ScriptReader) -> Self {
        let mut conduct = Self { waits: detect::in_object(object, index), ..Self::default() };
        conduct.makes.extend(detect::made_for(object).filter(|made| index.get(made).is_none()));
        for container in PodContainer::all_of(object, index) {
            let commands = container.commands(shell);
            conduct.waits.extend(detect::in_container(&container, &commands));
            let made = commands.iter().filter_map(|command| detect::made_by(command, &container));
            conduct.makes.extend(made.filter(|made| index.get(made).is_none()));
            conduct.kubectl.extend(commands.into_iter().filter(|command| Kubectl::parse(command).is_some()));
        }
        let itself = [object.id()];
        conduct.waits.retain(|wait| wait.targets != itself);
        keep_firmest(&mut conduct.waits);
        conduct
    }
}

impl WaitGraph {
    /// The objects must have been placed in their namespaces. They may be live ones.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let objects: Vec<_> = objects.into_iter().collect();
        let (index, mut shell, mut graph) = (Index::of(&objects), ScriptReader::default(), Self::default());
        graph.migration_waits = MigrationWait::among(&objects);
        for object in objects {
            let conduct = Conduct::of(object, &index, &mut shell);
            conduct.makes.iter().for_each(|made| graph.add_maker(made, object.id()));
            let node = graph.nodes.entry(object.id()).or_default();
            node.waits.extend(conduct.waits.iter().cloned());
            node.versions.push((object.clone(), conduct));
        }
        graph.nodes.values_mut().for_each(|node| keep_firmest(&mut node.waits));
        graph
    }

    fn add_maker(&mut self, made: &ObjectId, maker: ObjectId) {
        let waits = &mut self.nodes.entry(made.clone()).or_default().waits;
        match waits.first_mut() {
            Some(wait) if wait.targets.last() == Some(&maker) => {}
            Some(wait) => wait.targets.push(maker),
            None => {
                waits.push(WaitEdge { hold: Firmness::Likely, ..WaitEdge::on(maker, WaitGoal::Exists, Via::Maker) })
            }
        }
    }

    /// What the object itself waits for. A target that is named need not be among the graph's objects.
    pub fn waits_of(&self, id: &ObjectId) -> &[WaitEdge] {
        self.nodes.get(id).map_or(&[], |node| &node.waits)
    }

    pub fn migration_waits(&self) -> &[MigrationWait] {
        &self.migration_waits
    }

    /// How many of the graph's objects have this identity.
    pub fn versions_of(&self, id: &ObjectId) -> usize {
        self.nodes.get(id).map_or(0, |node| node.versions.len())
    }

    /// Unlike [`Self::waits_of`], this tells apart objects that share an identity.
    pub fn conduct_of(&self, object: &Object) -> &Conduct {
        let versions = self.nodes.get(&object.id()).map_or(&[][..], |node| &node.versions);
        let found = match versions {
            [only] => Some(only),
            _ => versions.iter().find(|(version, _)| version == object),
        };
        found.map_or(Conduct::NONE, |(_, conduct)| conduct)
    }

    /// The shortest chain of waits from `start` to another object that is a goal, both ends included.
    ///
    /// It does not go on through an object that only has to exist, as that one's own waits delay nobody.
    pub fn chain(&self, start: &ObjectId, is_goal: impl Fn(&ObjectId) -> bool) -> Option<Vec<ObjectId>> {
        let mut reached_from = HashMap::from_iter([(start, None)]);
        let mut queue = VecDeque::from([start]);
        while let Some(current) = queue.pop_front() {
            for wait in self.waits_of(current).iter().filter(|wait| wait.hold != Firmness::Never) {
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

    /// For each object that has a [`Self::chain`] to a goal, the next link of a shortest one.
    ///
    /// This is one search for all objects, where `chain` is one for each. It also counts the waits for migrations.
    pub fn next_links(&self, is_goal: impl Fn(&ObjectId) -> bool) -> HashMap<&ObjectId, &ObjectId> {
        let (mut waiters, mut queue) = (HashMap::<_, Vec<_>>::default(), VecDeque::new());
        for (id, node) in &self.nodes {
            for wait in node.waits.iter().filter(|wait| wait.hold != Firmness::Never) {
                for target in &wait.targets {
                    if is_goal(target) {
                        queue.push_back((id, target));
                    } else if self.passes_through(wait, target) {
                        waiters.entry(target).or_default().push(id);
                    }
                }
            }
        }
        queue.extend(
            self.migration_waits.iter().filter(|wait| is_goal(&wait.job)).map(|wait| (&wait.waiter, &wait.job)),
        );
        // Sorted, so that the choice among equally short chains is the same on every run.
        queue.make_contiguous().sort();
        let mut next_links = HashMap::default();
        while let Some((id, next)) = queue.pop_front() {
            next_links.entry(id).or_insert_with(|| {
                queue.extend(waiters.remove(id).into_iter().flatten().map(|waiter| (waiter, id)));
                next
            });
        }
        next_links
    }

    /// Whether whoever has this wait also waits for all that its `target` waits for.
    fn passes_through(&self, wait: &WaitEdge, target: &ObjectId) -> bool {
        wait.until == WaitGoal::Ready || self.waits_of(target).first().is_some_and(|first| first.via == Via::Maker)
    }
}

fn keep_firmest(waits: &mut Vec<WaitEdge>) {
    waits.sort();
    waits.dedup_by(|weaker, kept| weaker.targets == kept.targets && weaker.until == kept.until);
}
