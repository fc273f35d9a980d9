//! How the PVCs differ from what the manifests now ask for: some can grow in place, and the rest need a new volume.

use serde_json::json;

use super::transfer::{Move, Source, Wish, inherit_marks};
use super::{applied_by, inventory};
use crate::cluster::{ApiVerb, ApplyOptions, Patch};
use crate::engine::options::DryRun;
use crate::engine::preview::previewer::Previewer;
use crate::engine::summary::{ChangeKind, Changed};
use crate::guard::{
    Change, Cleared, Consumer, DataMap, Operation, Scene, VolumeChange, flags, successions, successor_of,
};
use crate::manifest::pvc::{self, Shape};
use crate::manifest::{Fields, Kind, Object, ObjectId, Size};
use crate::release::MANAGER;
use crate::report::{Failure, Result, abridge};

#[derive(Default)]
pub struct Refit {
    pub moves: Vec<Move>,
    pub growths: Vec<Growth>,
    /// Those that would need a new volume, had the user asked for that.
    pub unfit: Vec<ObjectId>,
}

pub struct Growth {
    pub cleared: Cleared,
    pub size: Size,
    /// The PVC itself, or the StatefulSet that has its template.
    pub definer: ObjectId,
}

pub async fn survey(cx: &mut Previewer<'_>) -> Result<Refit> {
    let (applied, migrates) = (applied_by(cx, &cx.request.phase.in_order()), cx.allows(&flags::MIGRATE_VOLUMES));
    let mut refit = Refit::default();
    if !migrates && !applied.iter().any(|manifest| asks_for_other_volumes(cx, manifest)) {
        return Ok(refit);
    }
    let pvcs = inventory::pvcs(cx).await?;
    let ids: Vec<_> = pvcs.iter().map(Object::id).collect();
    let (targets, manifests) =
        (cx.ask(|scene| targets(&ids, &applied, scene)).await?, cx.facts.placed(&cx.request.plan.bundle.objects));
    for (live, target) in pvcs.iter().zip(targets) {
        let (id, now) = (live.id(), Shape::of(live));
        let Some(target) = target.filter(|target| migrates || *target == id) else { continue };
        let definers = if target == id { &applied } else { &manifests };
        let Some(mut to) = pvc::defined_by(definers, &target) else { continue };
        let definer = definers.iter().find(|it| it.id() == target || pvc::template_of(it, &target).is_some());
        let Some(definer) = definer.filter(|definer| migrates || asks_for_other_volumes(cx, definer)) else { continue };
        let mut wanted = Shape::of(&to).or_class_of(&now);
        let is_rollback = cx.request.rolled_back_to.is_some();
        if is_rollback && (wanted.size < now.size || definer.id() == id) {
            wanted.size = now.size;
        }
        if target == id && wanted == now {
            cx.projection.volumes.fitted.insert(id);
        } else if target == id
            && wanted.differs_only_in_size(&now)
            && wanted.size > now.size
            && can_grow(cx, live, wanted.size).await?
        {
            refit.growths.extend(growth(cx, live, wanted.size, definer.id()).await?);
        } else if migrates {
            to.set(&["spec"], wanted.pvc(&target).at("spec").clone());
            inherit_marks(cx, &mut to, live);
            refit.moves.push(Move { source: Source::Live(live.clone()), to });
        } else {
            refit.unfit.push(id);
        }
    }
    // A set's template changes only if all of its PVCs can follow.
    if !refit.unfit.is_empty() {
        cx.projection.volumes.fitted.clear();
    }
    let grown: Vec<_> =
        refit.growths.iter().map(|one| format!("{} to {}", cx.shown(one.cleared.id()), one.size)).collect();
    if !grown.is_empty() {
        cx.report.summary.consequences.push(format!("grows {}, which cannot be undone", abridge(&grown, 5)));
    }
    Ok(refit)
}

/// Whether the manifest of a PVC or a StatefulSet asks for another class, size or access mode than its object has.
fn asks_for_other_volumes(cx: &Previewer<'_>, manifest: &Object) -> bool {
    let Some(live) = cx.snapshot.found(&manifest.id()) else { return false };
    let differs = |wanted: Shape, now: Shape| wanted.or_class_of(&now) != now;
    match manifest.kind() {
        Kind::PersistentVolumeClaim => differs(Shape::of(manifest), Shape::of(live)),
        Kind::StatefulSet => {
            let mut pairs =
                manifest.items("spec.volumeClaimTemplates").iter().zip(live.items("spec.volumeClaimTemplates"));
            pairs.any(|(wanted, now)| differs(Shape::of(wanted), Shape::of(now)))
        }
        _ => false,
    }
}

/// For each PVC, the one in which the application will look for its files. `None` if that is not clear.
fn targets(pvcs: &[ObjectId], applied: &[Object], scene: &Scene<'_>) -> Vec<Option<ObjectId>> {
    let before = DataMap::around(scene)[0].consumers();
    let is_applied = |workload: &Object| applied.iter().any(|manifest| manifest.id() == workload.id());
    let staying =
        before.iter().map(|old| &old.workload).filter(|it| scene.facts.is_wanted(&it.id()) && !is_applied(it));
    let is_lasting = |manifest: &&Object| manifest.pod_template().is_some() && !manifest.kind().runs_once();
    let after: Vec<_> = applied.iter().filter(is_lasting).chain(staying).cloned().map(Consumer::of).collect();
    let successions = successions(&before, &after);
    let target = |pvc: &ObjectId| {
        let users =
            successions.iter().filter(|(old, _)| old.volumes.iter().any(|it| old.ordinal_of(it, pvc).is_some()));
        let mut found: Vec<_> =
            users.flat_map(|(old, heirs)| heirs.iter().map(|heir| successor_of(pvc, pvcs, old, heir))).collect();
        found.dedup();
        match found.as_slice() {
            [] => Some(pvc.clone()),
            [only] => only.clone(),
            _ => None,
        }
    };
    pvcs.iter().map(target).collect()
}

/// The server knows, even for a user who may not read the class.
async fn can_grow(cx: &mut Previewer<'_>, pvc: &Object, size: Size) -> Result<bool> {
    if cx.request.options.dry_run == Some(DryRun::Client) {
        let class = Kind::StorageClass.global(pvc.text("spec.storageClassName"));
        let class = cx.ask(|scene| scene.snapshot.get(&class)).await?.or_note(&mut Vec::new());
        return Ok(class.is_none_or(|class| class.is_some_and(|class| class.flag("allowVolumeExpansion"))));
    }
    let patch = Patch::Merge(json!({"spec": {"resources": {"requests": {"storage": size.to_string()}}}}));
    match cx.cluster.dry_run().patch(&pvc.id(), patch, ApplyOptions::by(MANAGER)).await {
        Ok(_) => Ok(true),
        Err(error) if error.lacks_permission() => Ok(true),
        Err(error) if error.is_not_expandable() => Ok(false),
        Err(error) => Err(Failure::refused(format!("{} cannot grow: {}", cx.shown(&pvc.id()), error.explanation()))
            .hint("ask an administrator of the cluster about that policy or quota")),
    }
}

async fn growth(cx: &mut Previewer<'_>, live: &Object, size: Size, definer: ObjectId) -> Result<Option<Growth>> {
    let id = live.id();
    cx.need(ApiVerb::Get, &id);
    cx.need(ApiVerb::Patch, &id);
    cx.projection.volumes.fitted.insert(id.clone());
    if definer != id {
        let mut after = live.essence();
        after.set(&["spec", "resources", "requests", "storage"], size.to_string());
        let versions = cx.keeps_versions().then(|| (Some(live.essence()), after));
        cx.report.summary.changes.push(Changed { id: id.clone(), kind: ChangeKind::Update, validated: true, versions });
    }
    let change = Change { id, live: Some(live.clone()), operation: Operation::Volume(VolumeChange::Grow) };
    Ok(cx.clear(change).await?.map(|cleared| Growth { cleared, size, definer }))
}

pub async fn wish(cx: &mut Previewer<'_>) -> Result<Wish> {
    let moves = cx.volumes.refit.moves.clone();
    let outgoing: Vec<_> = moves
        .iter()
        .filter_map(|one| if let Source::Live(live) = &one.source { Some(live.clone()) } else { None })
        .collect();
    for (index, one) in moves.iter().enumerate() {
        if moves.iter().take(index).any(|other| other.to.id() == one.to.id()) {
            let message = format!("the data of two PVCs would go to {}", cx.shown(&one.to.id()));
            cx.report.refuse(Failure::refused(message).hint("give each of them a PVC of its own"));
        }
    }
    let staying = inventory::pvcs(cx).await?.into_iter().filter(|pvc| outgoing.iter().all(|it| it.id() != pvc.id()));
    let left_out = staying.map(|pvc| pvc.name().to_owned()).collect();
    let writers = cx.ask(inventory::workloads).await?;
    Ok(Wish {
        title: "a migration of volumes".into(),
        moves,
        outgoing,
        left_out,
        keys: None,
        writers,
        readers: Vec::new(),
    })
}
