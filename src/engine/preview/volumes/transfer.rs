//! The one operation behind a restore, a clone and a migration: fill a new volume, prove it, swap it in under the PVC's
//! name, and keep the old one as a checkpoint's PVC.

use super::inventory::{self, is_protected};
use super::making::{self, Maker, PVC, Purpose, SNAPSHOT, scratch_id};
use super::standstill;
use crate::cluster::ApiVerb;
use crate::engine::preview::previewer::Previewer;
use crate::engine::summary::{ChangeKind, Changed};
use crate::engine::volume_work::{Filling, SwapPreparation, TransferWork, VolumeWork};
use crate::engine::work::Course;
use crate::guard::{Cause, Change, Cleared, DeleteMode, Operation, VolumeChange};
use crate::health;
use crate::manifest::apply::sendable;
use crate::manifest::pvc::{self, Shape};
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::release::checkpoint::{Handover, KeyWrite, Method, PvKeeping, SavedVolume, Transfer};
use crate::release::set_ownership_label;
use crate::report::{Failure, Result};

/// Which data is to go where.
pub struct Wish {
    /// "the restore of before-2".
    pub title: String,
    pub moves: Vec<Move>,
    /// The live PVCs whose volumes become a checkpoint, and the names of the release's others.
    pub outgoing: Vec<Object>,
    pub left_out: Vec<String>,
    /// `None` if the data keeps the passwords that the release has.
    pub keys: Option<Vec<KeyWrite>>,
    /// The workloads that wrote the data.
    pub writers: Vec<Object>,
    /// Those that have to start again though none of their volumes changes.
    pub readers: Vec<Object>,
}

#[derive(Clone)]
pub struct Move {
    pub source: Source,
    /// The PVC as it is to be.
    pub to: Object,
}

#[derive(Clone)]
pub enum Source {
    Live(Object),
    Saved(SavedVolume),
}

impl Source {
    fn pvc(&self) -> &Object {
        match self {
            Self::Live(pvc) | Self::Saved(SavedVolume { pvc, .. }) => pvc,
        }
    }
}

pub async fn resolve(cx: &mut Previewer<'_>, wish: Wish) -> Result<Course> {
    if wish.moves.is_empty() {
        return Ok(Course::Skip("every volume is as it should be".into()));
    }
    let sources: Vec<_> = wish.moves.iter().map(|one| one.source.pvc().clone()).collect();
    let mut maker = Maker::new(cx, &sources, wish.writers).await?;
    let (mut fillings, mut incoming, mut arriving) = (Vec::new(), Vec::new(), Vec::new());
    for one in &wish.moves {
        let staging = scratch_id(cx, PVC, "incoming", &one.source.pvc().id());
        fillings.push(stages(cx, &mut maker, one, &staging).await?);
        let present = wish.outgoing.iter().find(|live| live.id() == one.to.id());
        making::check_admitted(cx, &one.to, present.is_some()).await;
        let predecessor = if let Source::Live(live) = &one.source { Some(live) } else { present };
        incoming.push(arrival(cx, &one.to, &staging, predecessor).await?);
        arriving.extend((staging.namespace.as_deref() != one.to.namespace()).then(|| one.to.clone()));
        report_change(cx, &one.to, present);
    }
    let leftovers = maker.finish(cx, &arriving).await?;

    let (name, mut kept, mut outgoing) = (inventory::next_name(cx), Vec::new(), Vec::new());
    for live in &wish.outgoing {
        let volume = SavedVolume::new(&name, live, Method::Original);
        outgoing.push(departure(cx, live, &volume, &name).await?);
        kept.push(volume);
    }
    let record = match kept.is_empty() {
        true => None,
        false => Some(inventory::record(cx, (name.clone(), cx.request.run_id.clone()), kept, wish.left_out).await?),
    };
    let transfer = Transfer {
        run: cx.request.run_id.clone(),
        title: wish.title,
        checkpoint: record.is_some().then_some(name),
        outgoing,
        incoming,
        brings_keys: wish.keys.is_some(),
        keys: wish.keys.unwrap_or_default(),
        is_swapped: false,
    };
    let copies_live_data = wish.moves.iter().any(|one| matches!(one.source, Source::Live(_)));
    let preparation = SwapPreparation { leftovers, record, fillings, copies_live_data };
    let work = work(cx, transfer, Some(preparation), wish.readers).await?;

    if let Some(name) = &work.transfer.checkpoint {
        let verb = if copies_live_data { "moves" } else { "replaces" };
        cx.report
            .summary
            .consequences
            .push(format!("{verb} the data (the present volumes become the checkpoint {name})"));
    }
    if let Some(names) = standstill::names(cx, &work.standstill.workloads) {
        let span = if copies_live_data { "for as long as the copy takes" } else { "while the volumes are swapped" };
        cx.report.summary.consequences.push(format!("causes downtime, by stopping {names} {span}"));
    }
    Ok(VolumeWork::Transfer(Box::new(work)).into())
}

/// Carries on with a swap that has begun. It was agreed to then, and the only way is forward.
pub async fn resume(cx: &mut Previewer<'_>, transfer: Transfer) -> Result<Course> {
    cx.report.remark(format!("finishing {}, which was cut short", transfer.title));
    Ok(VolumeWork::Transfer(Box::new(work(cx, transfer, None, Vec::new()).await?)).into())
}

async fn work(
    cx: &mut Previewer<'_>,
    transfer: Transfer,
    preparation: Option<SwapPreparation>,
    readers: Vec<Object>,
) -> Result<TransferWork> {
    let stopped = standstill::stopped_earlier(cx, true);
    let moves = &mut cx.projection.volumes;
    moves.vacated.extend(transfer.outgoing.iter().map(|one| one.from.id()));
    moves.refilled.extend(transfer.incoming.iter().map(|one| one.to.id()));
    moves.fitted.extend(transfer.incoming.iter().map(|one| one.to.id()));
    moves.brings_keys = transfer.brings_keys;

    let (mut handovers, mut pvcs) = (Vec::new(), Vec::new());
    let known_incoming = transfer.incoming.iter().filter(|_| preparation.is_none());
    for handover in transfer.outgoing.iter().chain(known_incoming).filter(|_| !transfer.is_swapped) {
        let id = handover.from.id();
        let live = inventory::known(cx.ask(|scene| scene.snapshot.pvc(&id)).await?, "how far the swap has got")?;
        // One that is on its way out has been judged, by the run that deleted it.
        let is_due = |live: &Object| {
            live.text("spec.volumeName") == handover.pv && (preparation.is_some() || !live.is_terminating())
        };
        handovers.extend(cx.clear(Change::of_handover(handover, live.filter(is_due))).await?);
    }
    for handover in transfer.outgoing.iter().chain(&transfer.incoming) {
        let pv = Kind::PersistentVolume.global("");
        let (from, to) = (handover.from.id(), handover.to.id());
        let needs = [(ApiVerb::Get, &pv), (ApiVerb::Patch, &pv), (ApiVerb::Delete, &from), (ApiVerb::Get, &to)];
        for (verb, id) in needs.into_iter().chain([(ApiVerb::Create, &to), (ApiVerb::Patch, &to)]) {
            cx.need(verb, id);
        }
    }
    pvcs.extend(transfer.outgoing.iter().map(|one| one.from.id()));
    pvcs.extend(
        transfer.incoming.iter().map(|one| one.to.id()).filter(|id| !cx.projection.volumes.vacated.contains(id)),
    );
    let finished_pods = finished_pods(cx, &pvcs, preparation.is_some()).await?;
    let standstill = match transfer.is_swapped {
        true => standstill::of(cx, Vec::new(), stopped).await?,
        false => standstill::of(cx, pvcs, [readers, stopped].concat()).await?,
    };
    let to_start = standstill::defer_start(cx, &standstill.workloads);

    let mut keys = Vec::new();
    for write in &transfer.keys {
        let id = write.secret.id();
        cx.read(std::slice::from_ref(&write.secret)).await?;
        for verb in [ApiVerb::Get, ApiVerb::Create, ApiVerb::Patch] {
            cx.need(verb, &id);
        }
        let live = cx.live(&id).cloned();
        keys.extend(cx.clear(Change { id, live, operation: Operation::Volume(VolumeChange::Keys) }).await?);
    }
    Ok(TransferWork { preparation, transfer, standstill, handovers, keys, finished_pods, to_start })
}

/// Even a finished pod keeps its PVC from going.
async fn finished_pods(cx: &mut Previewer<'_>, pvcs: &[ObjectId], is_listed: bool) -> Result<Vec<Cleared>> {
    let users =
        cx.ask(|scene| Vec::from_iter(pvcs.iter().flat_map(|pvc| scene.snapshot.workloads_using(pvc).found))).await?;
    let mut cleared = Vec::new();
    for pod in users.iter().filter(|user| user.kind() == Kind::Pod && !health::is_running(user)) {
        if pod.label(keys::SCRATCH).is_some() || cx.projection.is_removed(&pod.id()) || !is_listed {
            continue;
        }
        let change = cx.scene().deletion_of_live(pod, Cause::Picked, DeleteMode::WithDependents);
        let Some(deletion) = cx.clear(change).await? else { continue };
        cx.need(ApiVerb::Delete, &pod.id());
        cx.list_removal(&deletion, Some("it has finished, and would keep its PVC from being swapped".into()));
        cleared.push(deletion);
    }
    Ok(cleared)
}

/// From the source to a proved volume under the PVC `staging`.
async fn stages(cx: &mut Previewer<'_>, maker: &mut Maker, one: &Move, staging: &ObjectId) -> Result<Vec<Filling>> {
    let (of, shape, mut stages) = (one.source.pvc().id(), Shape::of(&one.to), Vec::new());
    let tell = |cx: &mut Previewer<'_>, how: String| {
        cx.report.remark(format!("{} gets a new volume of {shape}, {how}", cx.shown(&one.to.id())));
    };
    let volume = match &one.source {
        Source::Saved(volume) => volume,
        Source::Live(live) => {
            tell(cx, format!("by a copy of {} ({})", cx.shown(&of), Shape::of_bound(live)));
            return Ok(Vec::from_iter(maker.copy_in_use(cx, live, (staging, &shape), Purpose::Scratch).await?));
        }
    };
    let (mut holder, saved) = (volume.holder_id(), Shape::of(&volume.pvc));
    let (mut source, mut is_snapshot) = (saved.pvc(&holder), volume.method == Method::Snapshot);
    tell(cx, format!("{} {}", if is_snapshot { "from" } else { "by a copy of" }, cx.shown(&holder)));
    // A raw block volume has no files to copy.
    if !is_snapshot && saved.is_block {
        let class = |scene: &crate::guard::Scene<'_>| {
            let live = scene.snapshot.pvc(&holder).or_note(&mut Vec::new()).flatten()?;
            inventory::snapshot_class(&live, scene).or_note(&mut Vec::new()).flatten()
        };
        if let Some(class) = cx.ask(class).await? {
            let snapshot = scratch_id(cx, SNAPSHOT, "passing", &of);
            stages.extend(maker.snapshot(cx, (&holder, &snapshot), &class, Purpose::Scratch).await?);
            (holder, is_snapshot) = (snapshot, true);
        }
    }
    if is_snapshot && saved.class == shape.class && saved.is_block == shape.is_block && saved.size <= shape.size {
        stages.extend(maker.volume_from_snapshot(cx, (&holder, &of), (staging, &shape)).await?);
        return Ok(stages);
    }
    // Only its own driver can read a snapshot, and only into a volume that is large enough.
    if is_snapshot {
        source = saved.pvc(&scratch_id(cx, PVC, "passing", &of));
        stages.extend(maker.volume_from_snapshot(cx, (&holder, &of), (&source.id(), &saved)).await?);
    }
    stages.extend(maker.copy(cx, (&source, &of), (staging, &shape), Purpose::Scratch).await?);
    Ok(stages)
}

/// The new PV is as safe as the `predecessor`'s was.
async fn arrival(
    cx: &mut Previewer<'_>,
    to: &Object,
    staging: &ObjectId,
    predecessor: Option<&Object>,
) -> Result<Handover> {
    let id = to.id();
    let mut manifest = cx.facts.manifests().get(&id).filter(|_| cx.facts.is_wanted(&id)).map(sendable).transpose()?;
    let mut to = to.clone();
    if let Some(manifest) = &mut manifest {
        if let Some(field) = ["volumeName", "selector"].into_iter().find(|field| !manifest.at("spec")[field].is_null())
        {
            let message = format!("{} cannot get a new volume, since its manifest sets `{field}`", cx.shown(&id));
            cx.report
                .refuse(Failure::refused(message).hint("`run init --from-checkpoint` installs the data elsewhere"));
        }
        if !crate::release::is_hook(manifest) {
            cx.request.draft.store.store().stamp(manifest, cx.facts.release());
        }
        without_marks_of(&mut to, manifest);
    }
    let keeping = match predecessor {
        Some(live) => keeping_of(cx, live).await?,
        None if is_protected(&to) => PvKeeping::Protected,
        None => PvKeeping::AsItWas,
    };
    Ok(Handover { pv: String::new(), from: Object::stub(staging), to, manifest, keeping })
}

/// Takes away the labels and annotations that `definition` has.
pub fn without_marks_of(pvc: &mut Object, definition: &Object) {
    for field in ["labels", "annotations"] {
        for key in definition.at("metadata")[field].as_object().into_iter().flat_map(|marks| marks.keys()) {
            pvc.remove(&["metadata", field, key]);
        }
    }
}

/// Adds the labels and annotations that the `old` PVC has from elsewhere than its manifest or template.
pub fn inherit_marks(cx: &Previewer<'_>, to: &mut Object, old: &Object) {
    let mut own = pvc::unbound(old);
    let live_sets = cx.snapshot.all_found().filter(|live| live.kind() == Kind::StatefulSet);
    for definition in [pvc::defined_by(cx.facts.recorded.values(), &old.id()), pvc::defined_by(live_sets, &old.id())] {
        without_marks_of(&mut own, &definition.unwrap_or_else(|| Object::stub(&old.id())));
    }
    for field in ["labels", "annotations"] {
        for (key, value) in own.at("metadata")[field].as_object().into_iter().flatten() {
            if to.at("metadata")[field].get(key).is_none() {
                to.set(&["metadata", field, key], value.clone());
            }
        }
    }
}

async fn departure(cx: &mut Previewer<'_>, live: &Object, volume: &SavedVolume, checkpoint: &str) -> Result<Handover> {
    let mut to = Shape::of(live).pvc(&volume.holder_id());
    set_ownership_label(&mut to, cx.facts.release());
    to.set_label(keys::CHECKPOINT, checkpoint);
    if is_protected(live) {
        to.set_label(keys::PROTECTED, "true");
    }
    making::check_admitted(cx, &to, false).await;
    let keeping = keeping_of(cx, live).await?;
    Ok(Handover { pv: volume.pv.clone(), from: Object::stub(&live.id()), to, manifest: None, keeping })
}

async fn keeping_of(cx: &mut Previewer<'_>, pvc: &Object) -> Result<PvKeeping> {
    let id = Kind::PersistentVolume.global(pvc.text("spec.volumeName"));
    // Without permission to read it, the run is refused with all else that is missing.
    Ok(match cx.ask(|scene| scene.snapshot.get(&id)).await?.or_note(&mut Vec::new()) {
        Some(Some(pv)) if is_protected(&pv) => PvKeeping::Protected,
        Some(Some(pv)) if pv.text("spec.persistentVolumeReclaimPolicy") != "Retain" => PvKeeping::AsItWas,
        Some(None) => {
            let message = format!("{} has lost its PV, so there is nothing to keep of it", cx.shown(&pvc.id()));
            return Err(Failure::refused(message).hint("stop its workload, delete that PVC, and run again"));
        }
        _ => PvKeeping::Retained,
    })
}

fn report_change(cx: &mut Previewer<'_>, to: &Object, present: Option<&Object>) {
    let kind = if present.is_some() { ChangeKind::Update } else { ChangeKind::Create };
    let versions = cx.keeps_versions().then(|| {
        let mut after = to.clone();
        after.set(&["spec", "volumeName"], "(a new volume)");
        let before = present.map(|live| {
            let mut before = pvc::unbound(live);
            before.set(&["spec", "volumeName"], live.text("spec.volumeName"));
            before
        });
        (before, after)
    });
    cx.report.summary.changes.push(Changed { id: to.id(), kind, validated: true, versions });
}
