//! A clone: a first install whose PVCs start with the data of another release's checkpoint.

use super::inventory::known;
use super::transfer::{Move, Source, Wish};
use super::{keys, restore};
use crate::engine::preview::previewer::Previewer;
use crate::guard::{Consumer, successor_of};
use crate::manifest::pvc::{self, Shape};
use crate::manifest::{Object, ObjectId, needs};
use crate::release::checkpoint::OpenCheckpoint;
use crate::report::{Failure, Result, abridge};

/// The workloads of the checkpoint's revision, each with the one of `objects` that takes its place.
pub fn pairs(open: &OpenCheckpoint, objects: &[Object], release: &str) -> Result<Vec<(Consumer, Option<Consumer>)>> {
    let hooks = open.version.hooks()?.into_iter().map(|hook| hook.object);
    let is_lasting = |object: &Object| object.pod_template().is_some() && !object.kind().runs_once();
    let mut pairs = Vec::new();
    for old in open.version.objects()?.into_iter().chain(hooks).filter(is_lasting).map(Consumer::of) {
        let new = objects.iter().filter(|object| is_lasting(object)).cloned().map(Consumer::of);
        let renamed = old.workload.name().replacen(&open.checkpoint.release.name, release, 1);
        let (namesakes, others): (Vec<_>, Vec<_>) =
            new.partition(|new| [&renamed, old.workload.name()].contains(&new.workload.name()));
        let mut heirs = if namesakes.is_empty() {
            others.into_iter().filter(|new| new.resembles(&old)).collect()
        } else {
            namesakes
        };
        let has_data = open.checkpoint.volumes.iter().any(|volume| needs::mounts(&old.workload, &volume.pvc.id()));
        if heirs.len() > 1 && has_data {
            let names: Vec<_> = heirs.iter().map(|heir| heir.workload.id().short()).collect();
            return Err(unclear(&format!("{} may be any of {}", old.workload.id().short(), abridge(&names, 5))));
        }
        let heir = heirs.pop().filter(|_| heirs.is_empty());
        pairs.push((old, heir));
    }
    Ok(pairs)
}

fn unclear(reason: &str) -> Failure {
    Failure::refused(format!("cannot tell which data goes where: {reason}"))
        .hint("install from the same source and values as the checkpoint's release, and change it afterwards")
}

pub async fn wish(cx: &mut Previewer<'_>, open: &OpenCheckpoint) -> Result<Wish> {
    let (checkpoint, objects) = (&open.checkpoint, cx.facts.placed(cx.request.plan.bundle.all_objects()));
    let title = format!("the clone of {}/{}", checkpoint.release.name, checkpoint.name);
    if !checkpoint.left_out.is_empty() {
        return Err(
            checkpoint.not_whole(&format!("a migration kept it, and it lacks {}", abridge(&checkpoint.left_out, 5)))
        );
    }
    restore::check_whole(cx, checkpoint).await?;
    let pairs = pairs(open, &objects, &cx.facts.release().name)?;
    let saved: Vec<_> = checkpoint.volumes.iter().map(|volume| volume.pvc.id()).collect();
    let mut moves: Vec<Move> = Vec::new();
    for volume in &checkpoint.volumes {
        let id = volume.pvc.id();
        let Some(target) = target_of(cx, (&id, &saved), &pairs, open)? else {
            cx.report.warn(format!("nothing here takes the place of the PVC {}, so its data is left out", id.name));
            continue;
        };
        let Some(mut to) = pvc::defined_by(&objects, &target) else {
            return Err(unclear(&format!("the PVC {} is not one that this release creates", target.name)));
        };
        if moves.iter().any(|one| one.to.id() == target) {
            return Err(unclear(&format!("two PVCs would become {}", target.name)));
        }
        if known(cx.ask(|scene| scene.snapshot.pvc(&target)).await?, "which PVCs are there")?.is_some() {
            let message = format!("{} exists, and a clone never replaces data", cx.shown(&target));
            cx.report.refuse(Failure::refused(message).hint("choose another name or namespace for the release"));
            continue;
        }
        let shape = Shape::of(&to).or_class_of(&Shape::of(&volume.pvc));
        to.set(&["spec"], crate::manifest::Fields::at(&shape.pvc(&target), "spec").clone());
        moves.push(Move { source: Source::Saved(volume.clone()), to });
    }
    if moves.is_empty() && cx.report.refusals.is_empty() {
        return Err(unclear("no workload here is like those of the checkpoint"));
    }
    let mut writes = Vec::new();
    for secret in &cx.request.inherited {
        cx.read(std::slice::from_ref(secret)).await?;
        let live = known(cx.snapshot.get(&secret.id()), "which passwords are there")?;
        cx.report.remark(format!("{} gets the passwords of {}", cx.shown(&secret.id()), checkpoint.release.name));
        writes.push(keys::write(cx, secret, live.as_ref())?);
    }
    let writers = pairs.into_iter().map(|(old, _)| old.workload).collect();
    Ok(Wish {
        title,
        moves,
        outgoing: Vec::new(),
        left_out: Vec::new(),
        keys: Some(writes),
        writers,
        readers: Vec::new(),
    })
}

/// `None` for the PVC of a component or a replica that the new release does not have.
fn target_of(
    cx: &Previewer<'_>,
    (id, saved): (&ObjectId, &[ObjectId]),
    pairs: &[(Consumer, Option<Consumer>)],
    open: &OpenCheckpoint,
) -> Result<Option<ObjectId>> {
    let mut users = pairs.iter().filter(|(old, _)| needs::mounts(&old.workload, id)).peekable();
    if users.peek().is_none() {
        let release = cx.facts.release();
        let name = id.name.replacen(&open.checkpoint.release.name, &release.name, 1);
        return Ok(Some(id.known_kind().named(&release.namespace, &name)).filter(|target| cx.facts.is_wanted(target)));
    }
    let mut found = None;
    for (old, heir) in users.filter_map(|(old, heir)| Some((old, heir.as_ref()?))) {
        let shown = heir.workload.id().short();
        let target = successor_of(id, saved, old, heir)
            .filter(|target| found.as_ref().is_none_or(|other| other == target))
            .ok_or_else(|| {
                unclear(&format!("{shown} would not find the files of the PVC {} where they were", id.name))
            })?;
        if heir.volumes.iter().any(|volume| heir.has(volume, &target)) {
            found = Some(target);
        }
    }
    Ok(found)
}
