//! Stops workloads so that their volumes stand still, and starts them again.

use futures::future::try_join_all;

use crate::cluster::{ApplyOptions, Patch, Propagation};
use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::engine::volume_work::Standstill;
use crate::engine::wait;
use crate::engine::work::Goal;
use crate::guard::Cleared;
use crate::health::{self, State, Surroundings};
use crate::manifest::stopped::{STOPPER, StopNote};
use crate::manifest::{Fields, Kind, Object, ObjectId, keys, needs};
use crate::report::{Failure, Result};

/// Those that the user has not stopped on purpose.
pub fn running_before(workloads: &[Cleared]) -> Vec<Cleared> {
    let is_deliberate = |live: &Object| StopNote::on(live).is_some_and(|note| note.is_deliberate);
    workloads.iter().filter(|one| !one.change().live.as_ref().is_some_and(is_deliberate)).cloned().collect()
}

/// Returns once no pod has any of the PVCs. Gives the workloads as they are then.
pub async fn stop(run: &StepContext<'_>, standstill: &Standstill, is_deliberate: bool) -> Result<Vec<Object>> {
    let stopped = try_join_all(standstill.workloads.iter().map(|one| stop_one(run, one, is_deliberate))).await?;
    if let Some(pod) = mounting(run, &standstill.pvcs).await?.iter().find(|pod| health::is_running(pod)) {
        let what = format!("{} to end, as it has the volume", run.shown(&pod.id()));
        run.poll(&what, run.timeout, async || {
            Ok(!mounting(run, &standstill.pvcs).await?.iter().any(health::is_running))
        })
        .await?;
    }
    Ok(stopped.into_iter().flatten().collect())
}

async fn stop_one(run: &StepContext<'_>, cleared: &Cleared, is_deliberate: bool) -> Result<Option<Object>> {
    let (id, shown) = (cleared.id(), run.shown(cleared.id()));
    let next = |live: &Object| {
        StopNote::next_to_stop(
            live,
            is_deliberate,
            health::assess(live, &Surroundings::default()).state == State::Ready,
        )
    };
    let mut has_written = false;
    while let Some(patched) = patch(run, cleared, next).await? {
        has_written = true;
        if patched.kind() == Kind::StatefulSet {
            run.poll(&format!("{shown} to let go of its PVCs"), run.timeout, async || has_let_go(run, &patched).await)
                .await?;
        }
    }
    let Some(workload) = run.cluster.get(id).await? else { return Ok(None) };
    if workload.kind() != Kind::CronJob {
        run.poll(&format!("{shown} to stop"), run.timeout, async || has_no_pods(run, cleared, &workload).await).await?;
    }
    if has_written {
        run.memory.restarted.borrow_mut().insert(id.clone());
        run.did(id, Done::Scaled, Some("stopped".into()));
    }
    Ok(run.cluster.get(id).await?)
}

/// Whether the controller has seen the change, and no PVC would follow a pod that goes.
async fn has_let_go(run: &StepContext<'_>, set: &Object) -> Result<bool> {
    let generation = set.int("metadata.generation");
    if run.cluster.get(&set.id()).await?.is_some_and(|now| now.int("status.observedGeneration") < generation) {
        return Ok(false);
    }
    let follows_pod = |pvc: &Object| pvc.items("metadata.ownerReferences").iter().any(|owner| owner["kind"] == "Pod");
    let pvcs = run.cluster.list_kind(Kind::PersistentVolumeClaim, set.namespace()).await?;
    Ok(!pvcs.iter().any(|pvc| set.pvc_ordinal(pvc.name()).is_some() && follows_pod(pvc)))
}

/// A StatefulSet scales down past no more than one broken pod, and a restore is wanted when all of them are broken.
async fn has_no_pods(run: &StepContext<'_>, cleared: &Cleared, workload: &Object) -> Result<bool> {
    let pods = run.cluster.pods_of(workload).await?;
    let is_broken = |pod: &&Object| pod.holding("Ready").is_none() && !pod.is_terminating();
    for pod in pods.iter().filter(is_broken).filter(|_| workload.kind() == Kind::StatefulSet && pods.len() > 1) {
        run.cluster.writer(cleared).delete(&pod.id(), pod.uid(), Propagation::Background).await?;
    }
    Ok(!pods.iter().any(|pod| workload.kind() == Kind::StatefulSet || health::is_running(pod)))
}

/// The pods that name any of the PVCs, other than our own.
pub async fn mounting(run: &StepContext<'_>, pvcs: &[ObjectId]) -> Result<Vec<Object>> {
    let mut pods = Vec::new();
    let has_one = |pod: &Object| pod.label(keys::SCRATCH).is_none() && pvcs.iter().any(|pvc| needs::mounts(pod, pvc));
    for namespace in std::collections::BTreeSet::from_iter(pvcs.iter().map(|pvc| pvc.namespace.as_deref())) {
        pods.extend(run.cluster.list_where(&run.cluster.scope(Kind::Pod, namespace)?, &has_one).await?.0);
    }
    Ok(pods)
}

/// Fails if anything may have written to the volumes since the workloads `stopped`.
pub async fn check_still(run: &StepContext<'_>, standstill: &Standstill, stopped: &[Object]) -> Result<()> {
    let mut disturber =
        mounting(run, &standstill.pvcs).await?.iter().find(|pod| health::is_running(pod)).map(Object::id);
    for then in stopped {
        let now = run.cluster.get(&then.id()).await?;
        if now.is_some_and(|now| {
            now.uid() != then.uid() || now.int("metadata.generation") != then.int("metadata.generation")
        }) {
            disturber = Some(then.id());
        }
    }
    disturber.map_or(Ok(()), |id| {
        Err(Failure::failed(format!(
            "{} was started or changed during the copy, so the copy cannot be trusted",
            run.shown(&id)
        ))
        .hint("pause whatever did that, such as a GitOps controller, and run again"))
    })
}

/// Gives those that were ready when they were stopped.
pub async fn start(run: &StepContext<'_>, workloads: &[Cleared], is_applied: bool) -> Result<Vec<Object>> {
    let start_one = async |cleared: &Cleared| {
        let live = run.cluster.get(cleared.id()).await?;
        let Some(note) = live.as_ref().and_then(StopNote::on) else { return Ok(None) };
        while patch(run, cleared, |live| StopNote::next_to_start(live, is_applied)).await?.is_some() {}
        run.did(cleared.id(), Done::Scaled, Some("started".into()));
        Ok::<_, Failure>(live.filter(|live| note.was_ready && live.kind().is_workload()))
    };
    Ok(run.cluster.try_each(workloads, start_one).await?.into_iter().flatten().collect())
}

/// The steps that follow expect the application to be as they found it. One that was broken is not waited for, since
/// those steps may be its repair.
pub async fn start_and_await(run: &StepContext<'_>, workloads: &[Cleared]) -> Result<()> {
    let started = start(run, workloads, false).await?;
    run.memory.retreat.take();
    run.memory.disturb();
    wait::for_targets(run, &started.into(), &Goal::Ready { insists: false }).await
}

/// Sends the patch that is due for the workload as it is now, if any.
async fn patch(
    run: &StepContext<'_>,
    cleared: &Cleared,
    next: impl Fn(&Object) -> Option<Object>,
) -> Result<Option<Object>> {
    let id = cleared.id();
    for _ in 0..20 {
        let Some(live) = run.cluster.get(id).await? else { return Ok(None) };
        let Some(mut patch) = next(&live) else { return Ok(None) };
        patch.set(&["metadata", "resourceVersion"], live.resource_version());
        match run.cluster.writer(cleared).patch(id, Patch::Merge(patch.json().clone()), ApplyOptions::by(STOPPER)).await
        {
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error.during(format!("cannot stop or start {}", run.shown(id)))),
            Ok(patched) if next(&patched).is_none_or(|again| again.at("spec") != patch.at("spec")) => {
                return Ok(Some(patched));
            }
            // A webhook has put the field back.
            Ok(_) => break,
        }
    }
    Err(Failure::failed(format!("cannot stop or start {}: something keeps changing it", run.shown(id))))
}
