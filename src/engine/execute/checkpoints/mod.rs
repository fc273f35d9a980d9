//! Takes checkpoints, and moves data between volumes. Every write here is safe to repeat.

mod fill;
mod grow;
mod stop;
mod swap;

use std::time::Duration;

use futures::future::try_join_all;

use crate::cluster::{ApplyOptions, Propagation};
use crate::engine::context::StepContext;
use crate::engine::event::{Done, Event, Events};
use crate::engine::volume_work::{Filling, Leftovers, Retreat, Take, VolumeWork};
use crate::guard::Cleared;
use crate::manifest::{Kind, Object, ObjectId, keys};
use crate::release::Ownership;
use crate::release::checkpoint::{Checkpoint, Contents, SavedSecret, Transfer};
use crate::report::{Failure, Result};

/// The field manager of what is made here, which no apply of the release undoes.
const MOVER: ApplyOptions<'static> = ApplyOptions { manager: "kubectl-lifecycle-volumes", force: true };
/// How long a run that has failed or been interrupted may take to start its workloads again.
const RETREAT: Duration = Duration::from_secs(30);
const UNREMARKABLE: Duration = Duration::from_secs(5);

pub async fn run(run: &StepContext<'_>, work: &VolumeWork) -> Result<()> {
    let release = run.preview.request.release();
    let mut outcome = match work {
        VolumeWork::Undecided(_) => Ok(()),
        VolumeWork::Take(work) => take(run, work).await,
        VolumeWork::Transfer(work) => swap::run(run, work).await,
        VolumeWork::Recover(leftovers, workloads) => {
            discard(run, &leftovers.objects).await?;
            stop::start_and_await(run, workloads).await
        }
        VolumeWork::StartApplied(workloads) => stop::start(run, workloads, true).await.map(drop),
        VolumeWork::EndTransfer => {
            // From here on only the journal tells that the volumes are in place.
            run.journal.flush().await?;
            Transfer::forget(&run.cluster, release).await
        }
        VolumeWork::Grow(pvcs) => grow::request(run, pvcs).await,
        VolumeWork::AwaitGrowth(pvcs) => {
            try_join_all(pvcs.iter().map(|(id, size)| grow::wait(run, id, *size))).await.map(drop)
        }
        VolumeWork::Forget(checkpoints) => forget(run, checkpoints).await,
    };
    if let Err(failure) = &mut outcome {
        retreat(run, failure).await;
    }
    outcome
}

async fn take(run: &StepContext<'_>, work: &Take) -> Result<()> {
    begin(run, &work.leftovers, &work.fillings, &work.standstill.workloads).await?;
    let checkpoint = store(run, &work.record).await?;
    try_join_all(work.fillings.iter().map(|filling| fill::probe(run, filling))).await?;
    let stopped = stop::stop(run, &work.standstill, work.stays_stopped).await?;
    try_join_all(work.fillings.iter().map(|filling| fill::fill(run, filling))).await?;
    stop::check_still(run, &work.standstill, &stopped).await?;
    // Were the reply to the next write lost, a retreat would take the volumes of a checkpoint that counts as taken.
    if let Some(retreat) = run.memory.retreat.borrow_mut().as_mut() {
        retreat.made.clear();
    }
    mark_taken(run, &checkpoint.name).await?;
    let to_start = stop::running_before(&work.standstill.workloads);
    if !work.stays_stopped {
        stop::start_and_await(run, &to_start).await?;
    }
    run.memory.retreat.take();
    Ok(())
}

/// Clears the way, and notes how to get back.
async fn begin(
    run: &StepContext<'_>,
    leftovers: &Leftovers,
    fillings: &[Filling],
    workloads: &[Cleared],
) -> Result<()> {
    // So that the same command knows to carry on from here.
    run.journal.flush().await?;
    let made = fillings.iter().flat_map(Filling::made).cloned().collect();
    run.memory.retreat.replace(Some(Retreat { made, workloads: stop::running_before(workloads) }));
    discard(run, &leftovers.objects).await?;
    for name in &leftovers.checkpoints {
        Checkpoint::forget(&run.cluster, run.preview.request.release(), name).await?;
    }
    Ok(())
}

/// Writes a checkpoint's record, with the passwords as they are at this moment.
async fn store(run: &StepContext<'_>, (checkpoint, contents): &(Checkpoint, Contents)) -> Result<Checkpoint> {
    let (mut checkpoint, mut contents) =
        (Checkpoint { created: jiff::Timestamp::now(), ..checkpoint.clone() }, contents.clone());
    for saved in &mut contents.secrets {
        if let Some(live) = run.cluster.get(&saved.secret.id()).await? {
            *saved = SavedSecret::of(&live, saved.foreign_keys.take());
        }
    }
    checkpoint.store(&run.cluster, &contents).await.map(|()| checkpoint)
}

async fn mark_taken(run: &StepContext<'_>, name: &str) -> Result<()> {
    let Checkpoint { name, release, revision, .. } =
        Checkpoint::mark_taken(&run.cluster, run.preview.request.release(), name).await?;
    run.events.emit(Event::Checkpoint { release: release.name, name, revision });
    Ok(())
}

/// Deletes objects that were made on the way, pods first, and waits until they have gone.
async fn discard(run: &StepContext<'_>, objects: &[Cleared]) -> Result<()> {
    let (pods, rest): (Vec<_>, Vec<_>) = objects.iter().partition(|one| one.id().known_kind() == Kind::Pod);
    for batch in [pods, rest] {
        try_join_all(batch.into_iter().map(|cleared| discard_one(run, cleared))).await?;
    }
    Ok(())
}

async fn discard_one(run: &StepContext<'_>, cleared: &Cleared) -> Result<()> {
    match delete_made(run, cleared).await? {
        Some(live) => await_gone(run, &live).await,
        None => Ok(()),
    }
}

/// Gives the object, if it was there.
async fn delete_made(run: &StepContext<'_>, cleared: &Cleared) -> Result<Option<Object>> {
    let id = cleared.id();
    let is_made_here = |live: &Object| {
        [keys::SCRATCH, keys::CHECKPOINT].iter().any(|key| live.label(key).is_some())
            && Ownership::of(live, run.release()) == Ownership::Ours
    };
    let Some(live) = run.cluster.get(id).await?.filter(is_made_here) else { return Ok(None) };
    let deleted = run.cluster.writer(cleared).delete(id, live.uid(), Propagation::Background).await;
    deleted.map_err(|error| error.during(format!("cannot delete {}", run.shown(id))))?;
    Ok(Some(live))
}

async fn await_gone(run: &StepContext<'_>, live: &Object) -> Result<()> {
    let id = live.id();
    let is_gone = async || Ok(run.cluster.get(&id).await?.is_none_or(|now| now.uid() != live.uid()));
    // A pod takes a moment to go, which is not worth a line.
    let quiet = Events::quiet();
    if (StepContext { events: &quiet, ..run.clone() }).poll("", UNREMARKABLE, is_gone).await.is_ok() {
        return Ok(());
    }
    run.poll(&format!("{} to go", run.shown(&id)), run.timeout, is_gone).await
}

/// If `failure` came before the point of no return: starts the workloads on their old volumes, and removes the new.
pub async fn retreat(run: &StepContext<'_>, failure: &mut Failure) {
    // It stays noted until this is done, since an interrupt may come in between.
    let Some(Retreat { made, workloads }) = run.memory.retreat.borrow().clone() else { return };
    let made: Vec<_> = made.into_iter().map(|made| made.cleared).collect();
    let both = async { tokio::join!(stop::start(run, &workloads, false), discard(run, &made)) };
    let doctor = format!("`{} --fix unfinished-swap`", run.preview.request.release().command("doctor"));
    match tokio::time::timeout(RETREAT, both).await {
        Ok((Ok(_), Ok(()))) => {
            failure.details.push("the volumes are as they were, and no workload is left stopped".into())
        }
        Ok((Err(error), _) | (_, Err(error))) => {
            failure.hints.push(format!("{doctor} cleans up, which failed here: {error}"))
        }
        Err(_) => failure.hints.push(format!("{doctor} starts any workload that is still stopped")),
    }
    run.memory.retreat.take();
}

async fn forget(run: &StepContext<'_>, checkpoints: &[(String, Vec<ObjectId>)]) -> Result<()> {
    let release = run.preview.request.release();
    for (name, parts) in checkpoints {
        let left = run.cluster.try_each(parts, |id| run.cluster.get(id)).await?;
        let id = ObjectId::new("", "Checkpoint", None, name);
        if left.iter().flatten().any(|live| !live.is_terminating()) {
            run.did(&id, Done::Kept, Some("a volume of it stays".into()));
        } else {
            Checkpoint::forget(&run.cluster, release, name).await?;
            run.did(&id, Done::Deleted, None);
        }
    }
    Ok(())
}
