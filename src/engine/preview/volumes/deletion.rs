//! Deleting checkpoints: by name, all but the newest few, or with their release.

use std::collections::BTreeSet;

use super::inventory::certain;
use crate::engine::preview::delete;
use crate::engine::preview::previewer::Previewer;
use crate::engine::volume_work::VolumeWork;
use crate::engine::work::{Course, Work};
use crate::guard::{Cause, DeleteMode, Scene};
use crate::manifest::{Kind, Object, keys};
use crate::plan::CheckpointChoice;
use crate::release::Ownership;
use crate::release::checkpoint::{Checkpoints, Method};
use crate::report::{Failure, Result, abridge};
use crate::snapshot::{Answer, Wholeness};

pub async fn resolve(cx: &mut Previewer<'_>, choice: &CheckpointChoice) -> Result<Course> {
    let (checkpoints, history) = (cx.volumes.checkpoints.clone(), &cx.request.history);
    let mut names = Vec::new();
    match choice {
        CheckpointChoice::Named(name) if checkpoints.names().any(|own| own == name.0) => names.push(name.0.clone()),
        CheckpointChoice::Named(name) => {
            return checkpoints.named(&name.0, &history.id).map(|_| Course::Run(Vec::new()));
        }
        CheckpointChoice::AllButNewest(most) => {
            let states =
                cx.ask(|scene| Vec::from_iter(checkpoints.all.iter().map(|one| scene.snapshot.wholeness(one)))).await?;
            let mut kept = 0;
            for (one, state) in checkpoints.all.iter().zip(states).rev() {
                // One that cannot be restored must not take the place of one that can.
                if kept < *most && !matches!(state, Wholeness::Broken(_)) {
                    kept += usize::from(state == Wholeness::Whole);
                } else if one.precedes_open_failure(history) {
                    cx.report.remark(format!("{} stays: its run failed, and no update has succeeded since", one.name));
                } else {
                    names.push(one.name.clone());
                }
            }
        }
    }
    if !cx.request.options.purges_data() {
        return Err(Failure::refused("a checkpoint is data, so it is not deleted")
            .hint("--yes alone never destroys data: add --purge if you mean to destroy it"));
    }
    let mut parts = certain(cx.ask(|scene| parts_of(&names, &checkpoints, scene)).await?, "what the checkpoints hold")?;
    // A checkpoint stays whole if a guard keeps any part of it, and may then hold back another.
    while let Some((name, reason)) = cx.ask(|scene| first_held_back(&parts, scene)).await? {
        if matches!(choice, CheckpointChoice::Named(_)) {
            let failure = Failure::refused(format!("the checkpoint {name} has to stay: {reason}"));
            return Err(failure.hint("delete what needs it first"));
        }
        cx.report.remark(format!("{name} stays: {reason}"));
        parts.retain(|part| part.label(keys::CHECKPOINT) != Some(&name));
        names.retain(|other| *other != name);
    }
    if names.is_empty() {
        return Ok(Course::Skip("no checkpoint to delete".into()));
    }
    let deletions = delete::purged(cx, &parts).await?;
    Ok(Course::Run(vec![Work::Delete(deletions), forget(cx, names, &parts)]))
}

fn first_held_back(parts: &[Object], scene: &Scene<'_>) -> Option<(String, String)> {
    let changes: Vec<_> =
        parts.iter().map(|it| scene.deletion_of_live(it, Cause::Purged, DeleteMode::WithDependents)).collect();
    parts.iter().zip(crate::guard::judge(&changes, scene).rulings).find_map(|(part, ruling)| match ruling {
        crate::guard::Ruling::Kept(reason) => Some((part.label(keys::CHECKPOINT)?.to_owned(), reason)),
        _ => None,
    })
}

/// The VolumeSnapshots and PVCs that hold the data of these checkpoints.
fn parts_of(names: &[String], checkpoints: &Checkpoints, scene: &Scene<'_>) -> Answer<Object> {
    let (release, mut answer) = (scene.facts.release(), Answer::new());
    let volumes = || checkpoints.all.iter().filter(|one| names.contains(&one.name)).flat_map(|one| &one.volumes);
    let may_have_snapshots = volumes().any(|it| it.method == Method::Snapshot)
        || checkpoints.damaged.iter().any(|(name, _)| names.contains(name));
    let namespaces: BTreeSet<_> =
        volumes().filter_map(|it| it.pvc.namespace()).chain([release.namespace.as_str()]).collect();
    for namespace in namespaces {
        let pvcs = scene.snapshot.list_kind(Kind::PersistentVolumeClaim, Some(namespace));
        for listed in
            may_have_snapshots.then(|| scene.snapshot.volume_snapshots(release, namespace)).into_iter().chain([pvcs])
        {
            answer.found.extend(listed.or_note(&mut answer.unknown).into_iter().flatten());
        }
    }
    let is_part = |live: &Object| names.iter().any(|name| live.label(keys::CHECKPOINT) == Some(name));
    answer.found.retain(|live| is_part(live) && scene.ownership(live) == Ownership::Ours);
    answer
}

fn forget(cx: &mut Previewer<'_>, names: Vec<String>, parts: &[Object]) -> Work {
    let plural = if names.len() == 1 { "" } else { "s" };
    cx.report.summary.consequences.push(format!("deletes the checkpoint{plural} {}", abridge(&names, 12)));
    let with_parts = |name: String| {
        let own = parts.iter().filter(|part| part.label(keys::CHECKPOINT) == Some(&name)).map(Object::id).collect();
        (name, own)
    };
    Work::Volumes(VolumeWork::Forget(names.into_iter().map(with_parts).collect()))
}

/// For the release's own purge: what its checkpoints hold, and the work that removes their records afterwards.
pub async fn with_release(cx: &mut Previewer<'_>) -> Result<(Vec<Object>, Option<Work>)> {
    let checkpoints = cx.volumes.checkpoints.clone();
    let names: Vec<_> = checkpoints.names().map(str::to_owned).collect();
    if names.is_empty() || !cx.request.options.purges_data() {
        return Ok((Vec::new(), None));
    }
    let parts = certain(cx.ask(|scene| parts_of(&names, &checkpoints, scene)).await?, "what the checkpoints hold")?;
    let work = forget(cx, names, &parts);
    Ok((parts, Some(work)))
}
