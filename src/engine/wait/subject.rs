//! What a wait is about: one watch for each kind and namespace, and how each object stands by itself.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::{ListScope, WatchCache};
use crate::engine::context::StepContext;
use crate::engine::queries::scope_of;
use crate::engine::work::Goal;
use crate::health::{self, Health, State, Surroundings};
use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::Query;
use crate::report::Result;

const REDISCOVERY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum WaitSubject {
    /// With a `uid`, another object of the same name does not count.
    One {
        id: ObjectId,
        uid: Option<String>,
    },
    All(Query),
    /// The pods of a workload that has been deleted.
    PodsOf(Object),
}

/// How one object stands.
pub struct Seen {
    pub label: String,
    pub object: Option<Object>,
    pub health: Health,
    /// It is not ready, and is not waited for any longer.
    pub is_excused: bool,
}

pub struct Subjects {
    /// Each with where it is watched. `None` while the server does not serve its kind.
    list: Vec<(WaitSubject, Option<ListScope>)>,
    mirror: WatchCache,
    discovered: Instant,
}

impl Subjects {
    pub async fn follow(run: &StepContext<'_>, subjects: Vec<WaitSubject>) -> Result<Self> {
        let list = subjects.into_iter().map(|subject| (subject, None)).collect();
        let mut subjects = Self { list, mirror: WatchCache::new(&run.cluster), discovered: Instant::now() };
        if !subjects.start_watches(run) {
            run.cluster.discover().await?;
            subjects.start_watches(run);
        }
        Ok(subjects)
    }

    pub async fn changed(&mut self) {
        self.mirror.changed().await;
    }

    /// False if some kind is not served.
    fn start_watches(&mut self, run: &StepContext<'_>) -> bool {
        let (catalog, mut groups) = (run.cluster.catalog(), HashMap::<ListScope, Vec<usize>>::new());
        for (index, (subject, _)) in self.list.iter_mut().enumerate().filter(|(_, (_, scope))| scope.is_none()) {
            let scope = match subject {
                WaitSubject::One { id, .. } => catalog.serving(id).ok().map(|resource| {
                    *id = resource.id(id.namespace.as_deref(), &id.name);
                    ListScope::new(resource, id.namespace.as_deref())
                }),
                WaitSubject::All(query) => scope_of(&run.cluster, query),
                WaitSubject::PodsOf(owner) => run.cluster.scope(Kind::Pod, owner.namespace()).ok(),
            };
            scope.into_iter().for_each(|scope| groups.entry(scope).or_default().push(index));
        }
        for (scope, members) in groups {
            let subjects: Vec<_> = members.iter().filter_map(|index| Some(self.list.get(*index)?.0.clone())).collect();
            // The server does the narrowing where it can, which matters in a crowded namespace.
            let scope = match subjects.as_slice() {
                [WaitSubject::One { id, .. }] => scope.named(&id.name),
                [WaitSubject::PodsOf(owner)] => scope.labelled(owner.pod_selector()),
                _ => scope,
            };
            self.mirror.follow(&scope, concerns(subjects));
            members.into_iter().for_each(|index| self.list[index].1 = Some(scope.clone()));
        }
        self.list.iter().all(|(_, scope)| scope.is_some())
    }

    /// `None` until every watch has its first list.
    pub async fn look(&mut self, run: &StepContext<'_>, goal: &Goal) -> Result<Option<Vec<Seen>>> {
        if self.list.iter().any(|(_, scope)| scope.is_none()) && self.discovered.elapsed() > REDISCOVERY {
            self.discovered = Instant::now();
            _ = run.cluster.discover().await;
            self.start_watches(run);
        }
        let mut seen = Vec::new();
        for (subject, scope) in &self.list {
            let view = match scope.as_ref().map(|scope| self.mirror.view(scope)) {
                Some(None) => return Ok(None),
                Some(Some(Ok(view))) => Some(view),
                Some(Some(Err(_))) if matches!(subject, WaitSubject::PodsOf(_)) => {
                    run.events.warn("you lack permission to list pods, so they are not waited for");
                    None
                }
                Some(Some(Err(error))) => return Err(error.clone().during("cannot watch what the step waits for")),
                None => None,
            };
            let all = view.into_iter().flat_map(|view| view.values());
            let (found, label): (Vec<_>, _) = match subject {
                WaitSubject::One { id, uid } => {
                    let live = view
                        .and_then(|view| view.get(id))
                        .filter(|live| uid.as_ref().is_none_or(|uid| uid == live.uid()));
                    (Vec::from_iter(live), run.shown(id))
                }
                // How a pod ends when it is replaced says nothing of its successor.
                WaitSubject::All(query) => (
                    all.filter(|live| matches!(goal, Goal::Gone) || !live.is_terminating()).collect(),
                    query.to_string(),
                ),
                WaitSubject::PodsOf(owner) => (all.filter(|pod| owner.has_pod(pod)).collect(), String::new()),
            };
            let one = |label, object: Option<&Object>| Seen {
                label,
                health: alone(goal, object),
                object: object.cloned(),
                is_excused: false,
            };
            seen.extend(found.iter().map(|object| one(run.shown(&object.id()), Some(object))));
            seen.extend((found.is_empty() && !matches!(goal, Goal::Gone)).then(|| one(label, None)));
        }
        Ok(Some(seen))
    }
}

fn concerns(subjects: Vec<WaitSubject>) -> impl Fn(&Object) -> bool + Send + Sync + 'static {
    let (mut names, mut owners, mut takes_all) = (HashSet::new(), Vec::new(), false);
    for subject in subjects {
        match subject {
            WaitSubject::One { id, .. } => _ = names.insert(id.name.clone()),
            WaitSubject::PodsOf(owner) => owners.push(owner),
            WaitSubject::All(_) => takes_all = true,
        }
    }
    move |object| takes_all || names.contains(object.name()) || owners.iter().any(|owner| owner.has_pod(object))
}

/// How an object stands, judged without its pods and events.
fn alone(goal: &Goal, object: Option<&Object>) -> Health {
    match (goal, object) {
        (Goal::Completed, None) => {
            Health::new(State::Failed, "gone").because("it was deleted before its result was seen")
        }
        (_, None) => Health::new(State::Blocked, "not found"),
        (_, Some(object)) => among(goal, object, &Surroundings::default()),
    }
}

pub fn among(goal: &Goal, object: &Object, around: &Surroundings<'_>) -> Health {
    match goal {
        Goal::Gone if object.is_terminating() => {
            Health { cause: health::deletion_blocker(object), ..Health::new(State::Blocked, "terminating") }
        }
        Goal::Gone => Health::new(State::Progressing, "still there"),
        Goal::Completed => health::completion(object, around),
        Goal::Ready { .. } if object.skips_wait() => Health::new(State::Ready, "not awaited"),
        Goal::Ready { .. } => health::assess(object, around),
        Goal::Until(until) => match (until.check(object), health::assess(object, around)) {
            (Ok(()), _) => Health::new(State::Ready, until.to_string()),
            // The user's condition may well be one of trouble, so only a final failure ends the wait early.
            (Err(reason), health) => Health {
                state: if health.state == State::Failed && object.kind().runs_once() {
                    State::Failed
                } else {
                    State::Blocked
                },
                summary: format!("not yet {until}"),
                cause: Some(health.cause.iter().fold(reason, |reason, cause| format!("{reason}; {cause}"))),
                ..health
            },
        },
    }
}
