//! Fills the new volumes and swaps them in. Each stage of a handover goes by how things stand, and so can be taken
//! again after a kill. A PV is set to `Retain` before its PVC goes, and gets its policy back only once it is bound.

use std::cell::Cell;
use std::time::Duration;

use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{MOVER, await_gone, begin, discard, fill, mark_taken, stop, store};
use crate::cluster::{ApiError, ApplyOptions, Patch, Propagation};
use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::engine::execute::credentials::FILLER;
use crate::engine::execute::{delete, protect};
use crate::engine::recheck;
use crate::engine::volume_work::{Filling, SwapPreparation, TransferWork};
use crate::guard::{Cause, Change, Cleared, Delete, DeleteMode, Operation};
use crate::manifest::{Fields, Kind, Object, keys, pvc};
use crate::release::StepState;
use crate::release::checkpoint::{Handover, KeyWrite, PvKeeping, Transfer};
use crate::report::{Failure, Result};

const POLICY: &str = "persistentVolumeReclaimPolicy";
const NUDGE_PAUSE: Duration = Duration::from_millis(500);

pub async fn run(run: &StepContext<'_>, work: &TransferWork) -> Result<()> {
    let (release, mut transfer, mut handovers) =
        (run.preview.request.release(), work.transfer.clone(), work.handovers.clone());
    match &work.preparation {
        Some(preparation) => handovers.extend(prepare(run, work, preparation, &mut transfer).await?),
        None if transfer.is_swapped => {}
        None => drop(stop::stop(run, &work.standstill, false).await?),
    }
    run.journal.edit_step(run.step.index, |step| step.is_committed = true);
    run.journal.flush().await?;
    let swapped = async {
        // A write that fails may have been made all the same, so there is no way back from before this one.
        run.memory.retreat.take();
        transfer.store(&run.cluster, release).await?;
        let all = || transfer.outgoing.iter().chain(&transfer.incoming).zip(&handovers);
        try_join_all(all().map(|(handover, cleared)| let_go(run, handover, cleared))).await?;
        try_join_all(transfer.keys.iter().zip(&work.keys).map(|(write, cleared)| write_keys(run, write, cleared)))
            .await?;
        try_join_all(all().map(|(handover, cleared)| take_up(run, handover, cleared))).await?;
        if let Some(name) = &transfer.checkpoint {
            mark_taken(run, name).await?;
        }
        Transfer { is_swapped: true, ..transfer.clone() }.store(&run.cluster, release).await
    };
    if !transfer.is_swapped {
        swapped.await.map_err(|failure| {
            let doctor = release.command("doctor");
            failure.hint(format!("no data is lost. Run the same command again, or `{doctor} --fix unfinished-swap`"))
        })?;
    }
    run.memory.disturb();
    stop::start(run, &work.to_start, false).await?;
    run.journal.edit_step(run.step.index, |step| step.state = StepState::Done);
    Ok(())
}

/// All that can be undone. It ends with the workloads stopped, and gives the leave to hand the new PVs over.
async fn prepare(
    run: &StepContext<'_>,
    work: &TransferWork,
    preparation: &SwapPreparation,
    transfer: &mut Transfer,
) -> Result<Vec<Cleared>> {
    let (fillings, standstill) = (preparation.fillings.concat(), &work.standstill);
    let fill_all = || {
        try_join_all(preparation.fillings.iter().map(async |stages| {
            for stage in stages {
                fill::fill(run, stage).await?;
            }
            Ok::<_, Failure>(())
        }))
    };
    begin(run, &preparation.leftovers, &fillings, &standstill.workloads).await?;
    if preparation.copies_live_data {
        try_join_all(fillings.iter().map(|filling| fill::probe(run, filling))).await?;
        let stopped = stop::stop(run, standstill, false).await?;
        fill_all().await?;
        stop::check_still(run, standstill, &stopped).await?;
    } else {
        fill_all().await?;
        let is_passing = |cleared: &Cleared| transfer.incoming.iter().all(|one| one.from.id() != *cleared.id());
        let made = fillings.iter().flat_map(Filling::made).map(|made| made.cleared.clone());
        discard(run, &Vec::from_iter(made.filter(is_passing))).await?;
        stop::stop(run, standstill, false).await?;
    }
    delete_finished_pods(run, work).await?;
    for handover in &mut transfer.outgoing {
        let live = run.cluster.get(&handover.from.id()).await?.filter(|live| !live.is_terminating());
        let live = live.filter(|live| live.text("spec.volumeName") == handover.pv);
        let shown = run.shown(&handover.from.id());
        note_volume(handover, &live.ok_or_else(|| Failure::failed(format!("{shown} was replaced since the preview")))?);
    }
    let mut cleared = Vec::new();
    for handover in &mut transfer.incoming {
        let live = run.cluster.get(&handover.from.id()).await?.filter(|live| live.text("status.phase") == "Bound");
        let live =
            live.ok_or_else(|| Failure::failed(format!("{} has lost its volume", run.shown(&handover.from.id()))))?;
        note_volume(handover, &live);
        // Only now is it known which PV the change reaches.
        cleared.push(recheck::change(run, Change::of_handover(handover, Some(live))).await?);
    }
    if let Some(record) = &preparation.record {
        store(run, record).await?;
    }
    Ok(cleared)
}

/// Takes from the PVC that has the volume now what the next one has to say of it too.
fn note_volume(handover: &mut Handover, live: &Object) {
    live.text("spec.volumeName").clone_into(&mut handover.pv);
    handover.to.set(&["spec", "volumeName"], handover.pv.as_str());
    handover.to.set(&["spec", "storageClassName"], live.text("spec.storageClassName"));
    for (key, driver) in pvc::PROVISIONER.into_iter().filter_map(|key| Some((key, live.annotation(key)?))) {
        handover.to.set_annotation(key, driver);
    }
}

/// Those that were listed, and those of the hooks that this run has made since.
async fn delete_finished_pods(run: &StepContext<'_>, work: &TransferWork) -> Result<()> {
    let mut deletions = Vec::new();
    for pod in stop::mounting(run, &work.standstill.pvcs).await? {
        let is_it = |cleared: &&Cleared| cleared.change().live.as_ref().is_some_and(|listed| listed.uid() == pod.uid());
        let job = pod
            .controller()
            .map(|job| (Kind::Job.named(pod.namespace().unwrap_or_default(), job.text("name")), job.text("uid")));
        let is_own_hook = run.has_made(&pod) || job.is_some_and(|(id, uid)| run.uid_made(&id).as_deref() == Some(uid));
        if let Some(listed) = work.finished_pods.iter().find(is_it) {
            deletions.push(listed.clone());
        } else if is_own_hook {
            let (cause, mode) = (Cause::Picked, DeleteMode::WithDependents);
            let delete = Delete { object: pod.clone(), cause, mode, successor: None, unread: None };
            deletions.push(
                recheck::change(run, Change { id: pod.id(), live: Some(pod), operation: Operation::Delete(delete) })
                    .await?,
            );
        } else if !pod.is_terminating() {
            let message = format!("{} has appeared since the preview, and holds on to its PVC", run.shown(&pod.id()));
            return Err(Failure::failed(message).hint("run again to see what would be deleted now"));
        }
    }
    delete::run(run, &deletions).await
}

async fn pv_of(run: &StepContext<'_>, handover: &Handover) -> Result<Object> {
    let pv = run.cluster.get(&Kind::PersistentVolume.global(&handover.pv)).await?;
    pv.ok_or_else(|| Failure::failed(format!("the PV {} has gone", handover.pv)))
}

fn is_for(pv: &Object, pvc: &Object) -> bool {
    (pv.filled("spec.claimRef.namespace"), pv.text("spec.claimRef.name")) == (pvc.namespace(), pvc.name())
}

async fn patch_pv(run: &StepContext<'_>, cleared: &Cleared, pv: &Object, patch: Value) -> Result<Object> {
    let patched = run.cluster.writer(cleared).patch(&pv.id(), Patch::Merge(patch), MOVER).await;
    patched.map_err(|error| error.during(format!("cannot change the PV {}", pv.name())))
}

/// Frees the PV of its PVC, and reserves it for the next.
async fn let_go(run: &StepContext<'_>, handover: &Handover, cleared: &Cleared) -> Result<()> {
    let (pv, Handover { from, to, .. }) = (pv_of(run, handover).await?, handover);
    if is_for(&pv, to) {
        return Ok(());
    }
    if !is_for(&pv, from) {
        return Err(Failure::failed(format!("the PV {} has been given to another PVC", pv.name())));
    }
    let policy = pv.annotation(keys::POLICY_BEFORE_SWAP).unwrap_or(pv.at("spec").text(POLICY));
    let retain = json!({"metadata": {"annotations": {keys::POLICY_BEFORE_SWAP: policy}}, "spec": {POLICY: "Retain"}});
    if patch_pv(run, cleared, &pv, retain).await?.at("spec")[POLICY] != "Retain" {
        return Err(Failure::failed(format!("the PV {} does not take the reclaim policy Retain", pv.name())));
    }
    if let Some(live) = run.cluster.get(&from.id()).await?.filter(|live| live.text("spec.volumeName") == handover.pv) {
        let deleted = run.cluster.writer(cleared).delete(&live.id(), live.uid(), Propagation::Background).await;
        deleted.map_err(|error| error.during(format!("cannot delete {}", run.shown(&live.id()))))?;
        await_gone(run, &live).await?;
    }
    let claim = json!({"namespace": to.namespace(), "name": to.name(), "uid": null, "resourceVersion": null});
    patch_pv(run, cleared, &pv, json!({"spec": {"claimRef": claim}})).await.map(drop)
}

/// Creates the next PVC, and gives the PV its policy back once the two are bound.
async fn take_up(run: &StepContext<'_>, handover: &Handover, cleared: &Cleared) -> Result<()> {
    let (id, shown) = (handover.to.id(), run.shown(&handover.to.id()));
    if pv_of(run, handover).await?.annotation(keys::POLICY_BEFORE_SWAP).is_none() {
        return Ok(());
    }
    // A PVC that comes before the controller has seen the PV's change is left until its next round, 15 s later.
    let is_free = async || Ok(matches!(pv_of(run, handover).await?.text("status.phase"), "Available" | "Bound"));
    run.poll(&format!("the PV {} to be free", handover.pv), run.timeout, is_free).await?;
    let other = run.cluster.get(&id).await?;
    if let Some(other) = other.as_ref().and_then(|live| live.filled("spec.volumeName")).filter(|pv| *pv != handover.pv)
    {
        return Err(Failure::failed(format!("{shown} has been created meanwhile, on the PV {other}"))
            .hint("if that volume holds nothing that you need, stop its pod and delete that PVC"));
    }
    create_pvc(run, handover, cleared).await.map_err(|error| error.during(format!("cannot create {shown}")))?;
    await_bound(run, handover, cleared).await?;

    let mut pv = pv_of(run, handover).await?;
    let policy = pv.annotation(keys::POLICY_BEFORE_SWAP).unwrap_or("Retain").to_owned();
    pv.set(&["spec", POLICY], policy.as_str());
    let mut patch = match handover.keeping {
        PvKeeping::AsItWas => json!({"spec": {POLICY: policy}}).into(),
        PvKeeping::Retained => json!({}).into(),
        PvKeeping::Protected => protect::protection(run, &id, &pv),
    };
    patch.set(&["metadata", "annotations", keys::POLICY_BEFORE_SWAP], Value::Null);
    patch_pv(run, cleared, &pv, patch.json().clone()).await?;
    run.did(&id, Done::Created, Some(format!("on the PV {}", handover.pv)));
    Ok(())
}

/// The controller can lose a race with our writes, and then tries again only after 15 s or when the PVC changes. The
/// workload is down meanwhile, so an annotation comes and goes to prompt it.
async fn await_bound(run: &StepContext<'_>, handover: &Handover, cleared: &Cleared) -> Result<()> {
    let (id, changed_at) = (handover.to.id(), Cell::new(Instant::now()));
    let is_bound = async || {
        let Some(pvc) = run.cluster.get(&id).await? else { return Ok(false) };
        let is_bound = pvc.text("status.phase") == "Bound" && pvc.text("spec.volumeName") == handover.pv;
        let is_marked = pvc.annotation(keys::AWAITING_BINDING).is_some();
        let is_due = if is_bound { is_marked } else { changed_at.get().elapsed() > NUDGE_PAUSE };
        if is_due {
            let toggle = json!({"metadata": {"annotations": {keys::AWAITING_BINDING: (!is_marked).then_some("true")}}});
            run.cluster.writer(cleared).patch(&id, Patch::Merge(toggle), MOVER).await?;
            changed_at.set(Instant::now());
        }
        Ok(is_bound)
    };
    run.poll(&format!("{} to be bound", run.shown(&id)), run.timeout, is_bound).await
}

/// The release's field manager gets the manifest's fields, so that its next apply finds no conflict. Ours shares the
/// volume and the class, so that the same apply does not try to remove them.
async fn create_pvc(
    run: &StepContext<'_>,
    Handover { to, manifest, .. }: &Handover,
    cleared: &Cleared,
) -> Result<(), ApiError> {
    let (writer, mut own) = (run.cluster.writer(cleared), to.clone());
    if let Some(mut manifest) = manifest.clone() {
        own.remove(&["spec"]);
        for field in ["volumeName", "storageClassName"] {
            manifest.set(&["spec", field], to.at("spec")[field].clone());
            own.set(&["spec", field], to.at("spec")[field].clone());
        }
        despite_quota(run, async || writer.apply(&manifest, ApplyOptions::forced(run.preview.request.manager())).await)
            .await?;
    }
    despite_quota(run, async || writer.apply(&own, MOVER).await).await.map(drop)
}

/// A quota takes a moment to notice what has just been deleted.
pub async fn despite_quota(
    run: &StepContext<'_>,
    write: impl AsyncFn() -> Result<Object, ApiError>,
) -> Result<Object, ApiError> {
    let deadline = Instant::now() + run.timeout.min(Duration::from_secs(30));
    loop {
        match write().await {
            Err(error) if error.is_over_quota() && Instant::now() < deadline => {
                tokio::time::sleep(Duration::from_millis(250)).await
            }
            outcome => return outcome,
        }
    }
}

async fn write_keys(run: &StepContext<'_>, KeyWrite { secret, manifest }: &KeyWrite, cleared: &Cleared) -> Result<()> {
    let (id, writer, filler) = (secret.id(), run.cluster.writer(cleared), ApplyOptions::by(FILLER));
    let written = async {
        if let Some(manifest) = manifest {
            writer.apply(manifest, ApplyOptions::forced(run.preview.request.manager())).await?;
        }
        if secret.at("data").as_object().is_none_or(|data| data.is_empty()) {
            return Ok(());
        }
        let mut patch = json!({"data": secret.at("data")});
        if let Some(mark) = secret.label(keys::CREDENTIALS) {
            patch["metadata"] = json!({"labels": {keys::CREDENTIALS: mark}});
        }
        match writer.patch(&id, Patch::Merge(patch), filler).await {
            Err(error) if error.is_not_found() => writer.create(secret, filler).await.map(drop),
            patched => patched.map(drop),
        }
    };
    written.await.map_err(|error: ApiError| error.during(format!("cannot write {}", run.shown(&id))))?;
    run.did(&id, Done::Configured, Some("with the values that open the data".into()));
    Ok(())
}
