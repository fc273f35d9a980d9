//! Checkpoints, and volumes that change. This file decides which such steps a run takes beside those of its phase.
//!
//! A restore, a clone and a migration are one operation: `restore`, `clone` and `migrate` only say which data goes to
//! which PVC, and `transfer` turns that into work.

mod clone;
mod deletion;
mod inventory;
pub mod keys;
mod making;
mod migrate;
mod pod;
mod quota;
mod restore;
mod standstill;
mod take;
mod transfer;

pub use deletion::with_release;

use self::migrate::Refit;
use super::previewer::Previewer;
use crate::engine::options::Origin;
use crate::engine::summary::ChangeKind;
use crate::engine::volume_work::VolumeWork;
use crate::engine::work::{Course, Task, Work};
use crate::guard::{Cleared, flags};
use crate::manifest::{Object, ObjectId};
use crate::plan::{Effect, Intent, NewCheckpoint, Step, TransferKind, VolumeEffect};
use crate::release::checkpoint::{Checkpoints, Transfer};
use crate::report::Result;

/// What the preview has found out about the release's volumes.
#[derive(Default)]
pub struct VolumePlan {
    checkpoints: Checkpoints,
    refit: Refit,
    /// The stopped workloads that start again once a step has applied them.
    awaiting_apply: Vec<Cleared>,
    has_transfer: bool,
    /// The names of the checkpoints that this run makes.
    new_names: Vec<String>,
}

impl From<VolumeWork> for Course {
    fn from(work: VolumeWork) -> Self {
        Work::Volumes(work).into()
    }
}

/// Has the snapshot list the checkpoints with its next reads.
pub fn ask_ahead(cx: &Previewer<'_>) {
    if cx.facts.touches_volumes() {
        _ = cx.snapshot.checkpoints(cx.request.release());
    }
}

/// Reads the checkpoints, and takes up a swap that an earlier run began.
pub async fn prepare(cx: &mut Previewer<'_>) -> Result<()> {
    let request = cx.request;
    if !cx.facts.touches_volumes() {
        return Ok(());
    }
    // If they cannot be read, a guard refuses the run.
    let checkpoints = cx.ask(|scene| scene.snapshot.checkpoints(request.release())).await?;
    cx.volumes.checkpoints = checkpoints.or_note(&mut Vec::new()).unwrap_or_default();
    let Some(Ok(transfer)) = &cx.volumes.checkpoints.transfer else { return Ok(()) };
    let moves = &mut cx.projection.volumes;
    moves.finishes_swap = transfer.run == request.run_id || request.phase.effects().any(is_transfer);
    moves.fitted.extend(transfer.incoming.iter().map(|one| one.to.id()));
    moves.vacated.extend(transfer.outgoing.iter().map(|one| one.from.id()).filter(|_| moves.finishes_swap));
    if moves.finishes_swap {
        moves.refilled.clone_from(&moves.fitted);
        moves.brings_keys = transfer.brings_keys;
    }
    Ok(())
}

fn is_transfer(effect: &Effect) -> bool {
    matches!(effect, Effect::Volumes(VolumeEffect::Transfer))
}

fn is_checkpoint(effect: &Effect) -> bool {
    matches!(effect, Effect::Volumes(VolumeEffect::Checkpoint(_)))
}

/// The swap that this run has begun already.
fn own_transfer<'a>(cx: &'a Previewer<'_>) -> Option<&'a Transfer> {
    cx.volumes.checkpoints.transfer.as_ref()?.as_ref().ok().filter(|_| cx.projection.volumes.finishes_swap)
}

/// The steps that come before the phase's own.
pub async fn opening_steps(cx: &mut Previewer<'_>) -> Result<Vec<Step>> {
    let (request, mut steps) = (cx.request, Vec::new());
    let (phase, options) = (&request.phase, &request.options.volumes);
    let (deploys, has_checkpoint) = (phase.intent == Intent::Deploy, phase.effects().any(is_checkpoint));
    let has_journalled = |kind: &TransferKind| {
        let mut steps = request.resumed.iter().flat_map(|journal| &journal.steps);
        steps.any(|step| step.action() == kind.action() && step.has_begun())
    };
    let begun = TransferKind::ALL.into_iter().find(has_journalled);
    let kind = match &options.origin {
        Some(Origin::Restore(_)) => Some(TransferKind::Restore),
        Some(Origin::Clone(_)) => Some(TransferKind::Clone),
        None => begun,
    };
    if deploys && cx.volumes.checkpoints.transfer.is_some() {
        standstill::await_applies(cx).await?;
    }
    let may_start = cx.facts.touches_volumes() && (deploys || has_checkpoint) && kind != Some(TransferKind::Restore);
    if may_start && own_transfer(cx).is_none() && !standstill::stopped_earlier(cx, deploys).is_empty() {
        steps.push(Step::start_workloads());
    }
    if options.checkpoint && !has_checkpoint {
        steps.push(Step::checkpoint(NewCheckpoint::default()));
    }
    if deploys && options.origin.is_none() && own_transfer(cx).is_none() && cx.facts.may_have_data() {
        cx.volumes.refit = migrate::survey(cx).await?;
    }
    if cx.volumes.refit.moves.is_empty() {
        steps.extend(kind.map(Step::transfer));
    }
    Ok(steps)
}

/// The migration, if `step` is the first to apply what needs it. The hooks before it still find the application running.
pub fn step_before(cx: &Previewer<'_>, step: &Step) -> Option<Step> {
    let moves = &cx.volumes.refit.moves;
    let steps = Step::in_order(std::slice::from_ref(step));
    let needs_it = |manifest: &Object| moves.iter().any(|one| is_about(manifest, &one.to.id()));
    let is_due = !moves.is_empty() && !cx.volumes.has_transfer && applied_by(cx, &steps).iter().any(needs_it);
    is_due.then(|| Step::transfer(TransferKind::Migrate))
}

fn is_about(manifest: &Object, pvc: &ObjectId) -> bool {
    manifest.id() == *pvc || crate::manifest::needs::mounts(manifest, pvc)
}

/// The manifests that the steps apply whether or not their objects exist.
fn applied_by(cx: &Previewer<'_>, steps: &[&Step]) -> Vec<Object> {
    let effects = steps.iter().filter(|step| !step.skip_if_exists).flat_map(|step| &step.action.effects);
    cx.facts.placed(effects.filter(|effect| matches!(effect, Effect::Apply(_))).flat_map(Effect::manifests))
}

pub async fn resolve(cx: &mut Previewer<'_>, effect: &VolumeEffect) -> Result<Course> {
    match effect {
        VolumeEffect::Checkpoint(new) => Ok(VolumeWork::Undecided(new.clone()).into()),
        VolumeEffect::DeleteCheckpoints(choice) => deletion::resolve(cx, choice).await,
        VolumeEffect::Start => standstill::recover(cx).await,
        VolumeEffect::Transfer => {
            cx.volumes.has_transfer = true;
            if let Some(begun) = own_transfer(cx).cloned() {
                return transfer::resume(cx, begun).await;
            }
            let wish = match &cx.request.options.volumes.origin {
                Some(Origin::Restore(open)) => restore::wish(cx, open).await?,
                Some(Origin::Clone(open)) => clone::wish(cx, open).await?,
                None => migrate::wish(cx).await?,
            };
            transfer::resolve(cx, wish).await
        }
    }
}

/// An apply, with the growth of its PVCs around it and the start of its stopped workloads after it.
pub fn around_apply(cx: &mut Previewer<'_>, objects: &[Object], apply: Work) -> Course {
    let VolumePlan { refit, awaiting_apply, .. } = &mut cx.volumes;
    if refit.growths.is_empty() && awaiting_apply.is_empty() {
        return apply.into();
    }
    let objects = cx.facts.placed(objects);
    let growths: Vec<_> = refit.growths.extract_if(.., |one| objects.iter().any(|it| it.id() == one.definer)).collect();
    let stopped: Vec<_> = awaiting_apply.extract_if(.., |one| objects.iter().any(|it| it.id() == *one.id())).collect();
    let of_sets = growths.iter().filter(|one| one.definer != *one.cleared.id());
    let mut works = vec![Work::Volumes(VolumeWork::Grow(of_sets.map(|one| (one.cleared.clone(), one.size)).collect()))];
    works.extend([apply, Work::Volumes(VolumeWork::StartApplied(stopped))]);
    works.push(Work::Volumes(VolumeWork::AwaitGrowth(
        growths.iter().map(|it| (it.cleared.id().clone(), it.size)).collect(),
    )));
    Course::Run(works)
}

/// Settles what depends on the whole run: whether a checkpoint is called for, and where the record of a swap ends.
pub async fn conclude(cx: &mut Previewer<'_>, tasks: &mut [Task]) -> Result<()> {
    for index in 0..tasks.len() {
        if let Some([task, later @ ..]) = tasks.get_mut(index..)
            && let [Work::Volumes(VolumeWork::Undecided(new))] = task.works()
        {
            let is_idle = cx.request.phase.intent == Intent::Deploy && !changes_anything(cx, task, later);
            task.course = match is_idle {
                true => Course::Skip("nothing changes".into()),
                false => take::resolve(cx, &new.clone(), &task.key).await?,
            };
        }
    }
    let may_end = cx.request.phase.intent != Intent::Operate || cx.volumes.has_transfer;
    if may_end && (cx.volumes.has_transfer || cx.volumes.checkpoints.transfer.is_some()) {
        let bears_on_it = |work: &Work| matches!(work, Work::Apply(_) | Work::Delete(_) | Work::Volumes(_));
        let last = tasks.iter_mut().rfind(|task| !task.is_skipped() && task.works().iter().any(bears_on_it));
        if let Some(Task { course: Course::Run(works), .. }) = last {
            works.push(Work::Volumes(VolumeWork::EndTransfer));
        }
    }
    if let Some(unfit) = cx.volumes.refit.unfit.first().filter(|_| !cx.allows(&flags::MIGRATE_VOLUMES)) {
        let hint = format!("--migrate-volumes carries the data of {} to a volume that fits", cx.shown(unfit));
        cx.report.refusals.last_mut().into_iter().for_each(|failure| failure.hints.push(hint.clone()));
    }
    Ok(())
}

/// A hook or a command may change the data though no object changes. Those in the checkpoint's own `post` do not count.
fn changes_anything(cx: &Previewer<'_>, checkpoint: &Task, later: &[Task]) -> bool {
    let summary = &cx.report.summary;
    let acts = |work: &Work| work.runs_code() || matches!(work, Work::Rollout(_) | Work::LateRollout { .. });
    let mut later = later.iter().skip_while(|task| task.depth > checkpoint.depth).filter(|task| !task.is_skipped());
    summary.changes.iter().any(|change| change.kind != ChangeKind::Unchanged)
        || !summary.removals.is_empty()
        || later.any(|task| task.works().iter().any(acts))
}
