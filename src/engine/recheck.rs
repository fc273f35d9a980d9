//! Asks the guards again just before a deletion, on fresh reads of what they looked at.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::Instant;

use super::context::StepContext;
use super::event::Done;
use crate::guard::{self, Cause, Change, Cleared, Judgement, Operation, Ruling, Scene};
use crate::manifest::{Kind, Object, ObjectId};
use crate::release::Ownership;
use crate::report::{Failure, Result};
use crate::snapshot::{ClusterSnapshot, Dependent, Link, Read};

/// A read is fresh for this long, unless code has run since. To repeat it sooner would slow every run, and leave a
/// gap all the same.
const FRESH: Duration = Duration::from_secs(2);

/// A cleared deletion, and the very object that it is for.
#[derive(Clone)]
pub struct PlannedDeletion {
    pub cleared: Cleared,
    pub live: Object,
    judged_at: Instant,
}

impl PlannedDeletion {
    pub fn new(run: &StepContext<'_>, cleared: &Cleared, live: Object) -> Self {
        Self { cleared: cleared.clone(), live, judged_at: run.preview.made_at }
    }

    /// Anyone may put anything in these, at any moment.
    fn is_container(&self) -> bool {
        matches!(self.live.kind(), Kind::Namespace | Kind::CustomResourceDefinition)
    }

    fn is_due(&self, run: &StepContext<'_>) -> bool {
        let is_own_hook = self.cleared.change().as_delete().is_some_and(|delete| delete.cause.is_hook_policy())
            && run.has_made(&self.live);
        !is_own_hook && (self.is_container() || !is_fresh(run, self.judged_at))
    }

    /// The same deletion, of the object as it is now. `None` if that has gone.
    fn now(&self, scene: &Scene<'_>) -> Option<Change> {
        let (id, mut delete) = (self.live.id(), self.cleared.change().as_delete()?.clone());
        // A role may allow `list` and not `get`.
        let listed = || scene.snapshot.list_named(&id.group, &id.kind, id.namespace.as_deref());
        let read = match scene.snapshot.get(&id) {
            Read::Unknown(_) => listed().map(|all| all.into_iter().find(|live| live.id() == id)),
            known => known,
        };
        let live = match read {
            Read::Known(live) => live.filter(|live| live.uid() == self.live.uid())?,
            Read::Unknown(unknown) => {
                delete.unread = Some(unknown);
                self.live.clone()
            }
        };
        delete.object = live.clone();
        Some(Change { id, live: Some(live), operation: Operation::Delete(delete) })
    }
}

fn is_fresh(run: &StepContext<'_>, read_at: Instant) -> bool {
    read_at.elapsed() < FRESH && run.memory.disturbed_at.get().is_none_or(|disturbed| disturbed < read_at)
}

/// Takes out of `planned` what the guards now keep, if any of the `next` to go was judged too long ago. It fails if they
/// refuse a deletion, or if one would take more than was shown.
pub async fn deletions(
    run: &StepContext<'_>,
    planned: &mut Vec<PlannedDeletion>,
    is_next: impl Fn(&PlannedDeletion) -> bool,
) -> Result<()> {
    let next = || planned.iter().filter(|one| is_next(one));
    if !next().any(|one| one.is_due(run)) {
        return Ok(());
    }
    if next().any(PlannedDeletion::is_container) {
        run.memory.disturb();
    }
    let objects: Vec<_> = planned.iter().map(|one| one.live.clone()).collect();
    let (changes, judgement) = ask(run, &objects, |scene| {
        let changes: Vec<_> = planned.iter().filter_map(|one| one.now(scene)).collect();
        (changes.iter().map(|change| change.id.clone()).collect::<Vec<_>>(), guard::judge(&changes, scene))
    })
    .await?;
    let Judgement { rulings, refusals, .. } = judgement;
    Failure::joined(&refusals).map_err(|failure| failure.context("the cluster has changed since the preview"))?;

    let mut rulings: std::collections::HashMap<_, _> = changes.into_iter().zip(rulings).collect();
    let mut kept = HashSet::new();
    for one in planned.iter_mut() {
        match rulings.remove(&one.live.id()) {
            Some(Ruling::Cleared(cleared)) => {
                check_within(run, &cleared, &one.cleared)?;
                let live = cleared.change().live.clone().unwrap_or_else(|| one.live.clone());
                *one = PlannedDeletion { cleared, live, judged_at: Instant::now() };
            }
            Some(Ruling::Kept(reason)) => keep(run, one, reason, &mut kept)?,
            // The deletion itself finds that it has gone, or was replaced.
            _ => one.judged_at = Instant::now(),
        }
    }
    for one in planned.iter() {
        if let Some(Cause::Along { with, .. }) = one.cleared.change().as_delete().map(|delete| &delete.cause)
            && kept.contains(with)
        {
            keep(run, one, format!("{} stays", run.shown(with)), &mut kept)?;
        }
    }
    planned.retain(|one| !kept.contains(&one.live.id()));
    Ok(())
}

/// Judges a change again, now that more is known of its object.
pub async fn change(run: &StepContext<'_>, change: Change) -> Result<Cleared> {
    let mut judgement = ask(run, &[], |scene| guard::judge(std::slice::from_ref(&change), scene)).await?;
    Failure::joined(&judgement.refusals)?;
    let cleared = judgement.rulings.pop().and_then(Ruling::cleared);
    cleared.ok_or_else(|| Failure::failed(format!("{} may no longer be changed", run.shown(&change.id))))
}

async fn ask<T>(run: &StepContext<'_>, objects: &[Object], question: impl Fn(&Scene<'_>) -> T) -> Result<T> {
    let catalog = run.cluster.catalog();
    let mut snapshot = {
        let mut reads = run.memory.reads.borrow_mut();
        reads.take_if(|(_, read_at)| !is_fresh(run, *read_at));
        reads.get_or_insert_with(|| (ClusterSnapshot::new(catalog.clone()), Instant::now())).0.share()
    };
    snapshot.read(&run.cluster, objects).await?;
    let facts = run.preview.request.facts(&run.cluster, &catalog)?;
    let answer = |snapshot: &ClusterSnapshot| {
        question(&Scene { facts: &facts, snapshot, projection: &run.memory.projection.borrow(), together: None })
    };
    snapshot.ask(&run.cluster, answer).await
}

fn keep(run: &StepContext<'_>, deletion: &PlannedDeletion, reason: String, kept: &mut HashSet<ObjectId>) -> Result<()> {
    let id = deletion.live.id();
    if deletion.cleared.change().as_delete().is_some_and(|delete| delete.cause.has_successor()) {
        return Err(not_deleted(run, &id, &reason));
    }
    if kept.insert(id.clone()) {
        run.events.warn(format!("{} stays after all: {reason}", run.shown(&id)));
        run.did(&id, Done::Kept, Some(reason));
    }
    Ok(())
}

fn check_within(run: &StepContext<'_>, now: &Cleared, shown: &Cleared) -> Result<()> {
    let known: HashSet<_> = shown.taken().iter().map(|one| one.object.uid()).collect();
    let is_newcomer = |Dependent { object, link }: &&Dependent| {
        let is_expected = object.is_terminating() || Ownership::of(object, run.release()) == Ownership::Ours;
        !(known.contains(object.uid()) || matches!(link, Link::Content | Link::Instance) && is_expected)
    };
    let reason = match (now.taken().iter().find(is_newcomer), now.data()) {
        (Some(one), _) => format!("{} would go with it, and was not shown", run.shown(&one.object.id())),
        (None, Some(data)) if shown.data().is_none() && now.taken().is_empty() => format!("it is data now: {data}"),
        _ => return Ok(()),
    };
    Err(not_deleted(run, now.id(), &reason))
}

fn not_deleted(run: &StepContext<'_>, id: &ObjectId, reason: &str) -> Failure {
    Failure::failed(format!("{} was not deleted: {reason}", run.shown(id)))
        .hint("run again to see what would be deleted now")
}
