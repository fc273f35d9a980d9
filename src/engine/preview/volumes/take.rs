//! Taking a checkpoint: a snapshot of each PVC whose driver can make one, and a copy of any other.

use super::making::{Maker, Purpose};
use super::{inventory, standstill};
use crate::cluster::{ApiVerb, RbacPermission};
use crate::engine::preview::previewer::Previewer;
use crate::engine::volume_work::{Standstill, Take, VolumeWork};
use crate::engine::work::Course;
use crate::guard::{Change, Operation, VolumeChange};
use crate::manifest::pvc::Shape;
use crate::manifest::{Kind, Object, needs};
use crate::plan::{Intent, NewCheckpoint};
use crate::release::checkpoint::{Method, SavedVolume};
use crate::report::{Failure, Result, abridge};
use crate::snapshot::Read;

pub async fn resolve(cx: &mut Previewer<'_>, new: &NewCheckpoint, step_key: &str) -> Result<Course> {
    let (request, taker) = (cx.request, format!("{}-{step_key}", cx.request.run_id));
    if let Some(own) = cx.volumes.checkpoints.all.iter().find(|one| one.taker == taker && one.is_taken) {
        return Ok(Course::Skip(format!("the run being resumed took {}", own.name)));
    }
    if request.purges_history() && request.options.purges_data() {
        return Err(Failure::usage("a purge deletes the release's checkpoints, so it cannot take one")
            .hint("leave out --purge, or the checkpoint"));
    }
    let pvcs = if inventory::earlier_records(cx).is_empty() { Vec::new() } else { inventory::pvcs(cx).await? };
    let uncovered = other_data(cx).await?;
    if pvcs.is_empty() {
        return without_pvcs(cx, &uncovered);
    }
    if !uncovered.is_empty() {
        cx.report.warn(format!("a checkpoint holds PVCs, and not the data of {}", abridge(&uncovered, 5)));
    }
    let name = name_for(cx, new)?;
    let classes = snapshot_classes(cx, &pvcs).await?;
    let stops = |class: &Option<String>| class.is_none() || new.stays_stopped;
    let capture = |(pvc, class): (&Object, &Option<String>)| Change {
        id: pvc.id(),
        live: Some(pvc.clone()),
        operation: Operation::Volume(VolumeChange::Capture { stops: stops(class) }),
    };
    cx.clear_all(&Vec::from_iter(pvcs.iter().zip(&classes).map(capture))).await?;
    let still: Vec<_> = pvcs.iter().zip(&classes).filter(|(_, class)| stops(class)).map(|(pvc, _)| pvc.id()).collect();
    let standstill = standstill::of(cx, still, Vec::new()).await?;

    let workloads = cx.ask(inventory::workloads).await?;
    let mut maker = Maker::new(cx, &pvcs, workloads.clone()).await?;
    let (mut volumes, mut fillings) = (Vec::new(), Vec::new());
    for (pvc, class) in pvcs.iter().zip(classes) {
        let volume = SavedVolume::new(&name, pvc, if class.is_some() { Method::Snapshot } else { Method::Copy });
        let (holder, shape, purpose) = (volume.holder_id(), Shape::of_bound(pvc), Purpose::Checkpoint(&name));
        let how = match &class {
            Some(class) => format!("by a snapshot of the class {class}, which may take up to {}", shape.size),
            None => format!("by a copy to a new PVC of {shape}"),
        };
        cx.report.remark(format!("the checkpoint {name} keeps {} {how}", cx.shown(&pvc.id())));
        if class.is_some() && cx.projection.is_removed(&pvc.id()) {
            let message = format!("this run deletes {}, and its snapshot may go with it", cx.shown(&pvc.id()));
            cx.report.refuse(Failure::refused(message).hint("leave out --purge, or the checkpoint"));
        }
        fillings.extend(match &class {
            Some(class) => maker.snapshot(cx, (&pvc.id(), &holder), class, purpose).await?,
            None => maker.copy_in_use(cx, pvc, (&holder, &shape), purpose).await?,
        });
        volumes.push(volume);
    }
    tell_downtime(cx, new, &standstill, (&volumes, &workloads));
    warn_if_not_restorable(cx).await?;
    let leftovers = maker.finish(cx, &[]).await?;
    let record = inventory::record(cx, (name, taker), volumes, Vec::new()).await?;
    let take = Take { leftovers, record, standstill, stays_stopped: new.stays_stopped, fillings };
    Ok(VolumeWork::Take(Box::new(take)).into())
}

/// The custom resources that stand for data.
async fn other_data(cx: &mut Previewer<'_>) -> Result<Vec<String>> {
    let data = cx.ask(|scene| scene.release_data()).await?.found;
    Ok(data.iter().filter(|one| one.kind() != Kind::PersistentVolumeClaim).map(|one| cx.shown(&one.id())).collect())
}

fn without_pvcs(cx: &Previewer<'_>, uncovered: &[String]) -> Result<Course> {
    let name = &cx.request.release().name;
    if !uncovered.is_empty() {
        let message = format!("a checkpoint holds PVCs, and the data of {name} is in {}", abridge(uncovered, 5));
        return Err(Failure::refused(message).hint("use that operator's own backup"));
    }
    if cx.request.phase.intent == Intent::Operate {
        return Err(Failure::refused(format!("{name} has no PVC with a volume, so there is nothing to keep"))
            .hint("`rollback` returns its objects to any revision in its history"));
    }
    Ok(Course::Skip("the release has no PVC with a volume".into()))
}

fn name_for(cx: &mut Previewer<'_>, new: &NewCheckpoint) -> Result<String> {
    let Some(given) = new.name.as_ref().map(|name| name.0.clone()) else { return Ok(inventory::next_name(cx)) };
    if inventory::reserve_name(cx, &given) != given {
        return Err(Failure::refused(format!("{} already has a checkpoint {given}", cx.request.release().name))
            .hint("choose another name; a checkpoint is never overwritten"));
    }
    Ok(given)
}

/// For each PVC, the class of its snapshot. `None` means a copy.
async fn snapshot_classes(cx: &mut Previewer<'_>, pvcs: &[Object]) -> Result<Vec<Option<String>>> {
    let reads = cx.ask(|scene| Vec::from_iter(pvcs.iter().map(|pvc| inventory::snapshot_class(pvc, scene)))).await?;
    let mut classes = Vec::new();
    for read in reads {
        classes.push(match read {
            Read::Known(class) => class,
            Read::Unknown(unknown) => {
                cx.report.warn(format!(
                    "the volumes are copied, since it is not known whether they have snapshots: {unknown}"
                ));
                None
            }
        });
    }
    Ok(classes)
}

fn tell_downtime(
    cx: &mut Previewer<'_>,
    new: &NewCheckpoint,
    standstill: &Standstill,
    (volumes, workloads): (&[SavedVolume], &[Object]),
) {
    let stopped = standstill::names(cx, &standstill.workloads);
    match (stopped, new.stays_stopped) {
        (None, _) => cx.report.remark("there is no downtime for the checkpoint".into()),
        (Some(names), true) => {
            cx.report.summary.consequences.push(format!("stops {names} until the next update or restore"))
        }
        (Some(names), false) => {
            cx.report
                .summary
                .consequences
                .push(format!("causes downtime, by stopping {names} for as long as the copy takes"));
        }
    }
    let running = |volume: &&SavedVolume| !standstill.pvcs.contains(&volume.pvc.id());
    let spans = |workload: &&Object| {
        volumes.iter().filter(running).filter(|it| needs::mounts(workload, &it.pvc.id())).count() > 1
    };
    for workload in workloads.iter().filter(spans) {
        let shown = cx.shown(&workload.id());
        cx.report.warn(format!(
            "the snapshots of the PVCs of {shown} are not of one moment. If its data spans them, stop or quiesce it first"
        ));
    }
}

async fn warn_if_not_restorable(cx: &mut Previewer<'_>) -> Result<()> {
    let pvs = Kind::PersistentVolume.global("");
    let needed =
        [ApiVerb::Get, ApiVerb::Patch].into_iter().filter_map(|verb| RbacPermission::of(verb, &pvs, cx.facts.catalog));
    let missing = cx.snapshot.missing_permissions(cx.cluster, needed.collect()).await?;
    if !missing.is_empty() {
        let missing = abridge(&missing, 2);
        cx.report.warn(format!("you could not restore this checkpoint yourself: that needs permission to {missing}"));
    }
    Ok(())
}
