//! The repairs of `doctor` that act on objects. Those of a record are in [`amend`](crate::engine::amend).

use serde_json::json;

use super::volumes::{self, PROTECTOR};
use super::{Work, protect};
use crate::cluster::{ApplyOptions, Patch, Verb};
use crate::engine::guard::removal::{Cause, condemn};
use crate::engine::preview::Previewer;
use crate::engine::runner::Run;
use crate::engine::{Done, amend};
use crate::manifest::{Fields, Kind, Object, keys};
use crate::plan::Mend;
use crate::release::MANAGER;
use crate::report::{Failure, Result};

pub async fn preview(cx: &mut Previewer<'_>, mend: &Mend) -> Result<Work> {
    match mend {
        Mend::Record(amendment) => return amend::preview(cx, amendment),
        Mend::Discard(objects) => return discard(cx, objects).await,
        Mend::DropFinalizers { object, finalizers } => {
            let Some(live) = still_there(cx, &[object]).await?.pop() else {
                return Ok(Work::Skip("it has gone by itself".into()));
            };
            drop_finalizers(cx, live, finalizers).await?;
        }
        Mend::Retain { claim, volume } | Mend::Rebind { claim, volume } => {
            let Some(live) = still_there(cx, &[volume]).await?.pop() else {
                return Err(Failure::refused(format!("the volume {} is gone", volume.name()))
                    .hint("run again to see how things stand now"));
            };
            if live.at("spec.claimRef") != volume.at("spec.claimRef") {
                cx.refuse(changed(cx, &live));
            }
            cx.need(Verb::Patch, &volume.id());
            let what = if matches!(mend, Mend::Retain { .. }) { "will outlive" } else { "will be reserved for" };
            cx.remark(format!("the volume {} {what} {}", volume.name(), cx.shown(claim)));
        }
    }
    Ok(Work::Mend(mend.clone()))
}

/// The objects as they are now. What was judged about one does not hold for another of its name.
async fn still_there(cx: &mut Previewer<'_>, judged: &[&Object]) -> Result<Vec<Object>> {
    cx.read(&judged.iter().copied().cloned().collect::<Vec<_>>()).await?;
    let mut found = Vec::new();
    for object in judged {
        match cx.live(&object.id()).cloned() {
            Some(live) if live.uid() != object.uid() => cx.refuse(changed(cx, &live)),
            None if cx.is_unreadable(&object.id()) => cx.need(Verb::Get, &object.id()),
            live => found.extend(live),
        }
    }
    Ok(found)
}

fn changed(cx: &Previewer<'_>, live: &Object) -> Failure {
    Failure::refused(format!("{} has changed since it was examined", cx.shown(&live.id())))
        .hint("run again to see how it stands now")
}

async fn discard(cx: &mut Previewer<'_>, objects: &[(Object, String)]) -> Result<Work> {
    let live = still_there(cx, &objects.iter().map(|(object, _)| object).collect::<Vec<_>>()).await?;
    let doomed = condemn(cx, live, Cause::Named).await?;
    let reasons: std::collections::HashMap<_, _> = objects.iter().map(|(object, why)| (object.id(), why)).collect();
    for removal in cx.summary.removals.iter_mut().filter(|removal| removal.detail.is_none()) {
        removal.detail = reasons.get(&removal.id).map(|why| (*why).clone());
    }
    Ok(if doomed.is_empty() { Work::Skip("nothing to delete".into()) } else { Work::Delete(doomed) })
}

/// The object then goes, and with it whatever it owns, so this is judged as its deletion.
async fn drop_finalizers(cx: &mut Previewer<'_>, live: Object, finalizers: &[String]) -> Result<()> {
    let (id, refusals) = (live.id(), cx.refusals.len());
    if live.kind() == Kind::Namespace {
        // What it holds is being deleted whatever becomes of these finalizers.
        cx.list_removal(&id, false, None);
    } else if !condemn(cx, vec![live], Cause::Named).await?.iter().any(|doomed| doomed.id == id)
        && cx.refusals.len() == refusals
    {
        cx.refuse(
            Failure::refused(format!("{} is kept, so its finalizers stay", cx.shown(&id)))
                .hint("start its controller again, or remove what keeps it, as listed above"),
        );
    }
    cx.need(Verb::Patch, &id);
    cx.summary.consequences.push(format!(
        "removes {} from {}, so the cleanup that this stands for never runs",
        finalizers.join(" and "),
        cx.shown(&id)
    ));
    cx.summary.to_type = Some(id.name.clone());
    Ok(())
}

pub async fn run(run: &Run<'_>, mend: &Mend) -> Result<()> {
    match mend {
        Mend::Record(_) | Mend::Discard(_) => {}
        Mend::DropFinalizers { object, finalizers } => {
            let id = object.id();
            if let Some(live) = run.cluster.get(&id).await?.filter(|live| live.uid() == object.uid()) {
                let mut left = live.texts("metadata.finalizers");
                left.retain(|finalizer| !finalizers.iter().any(|dropped| dropped == finalizer));
                let patch = Patch::Json(json!([
                    {"op": "test", "path": "/metadata/uid", "value": live.uid()},
                    {"op": "test", "path": "/metadata/finalizers", "value": live.at("metadata.finalizers")},
                    {"op": "replace", "path": "/metadata/finalizers", "value": left},
                ]));
                match run.cluster.patch(&id, patch, ApplyOptions::by(MANAGER)).await {
                    Err(error) if !error.is_not_found() => {
                        return Err(error.during(format!("cannot remove the finalizers of {}", run.shown(&id))));
                    }
                    _ => run.did(&id, Done::Configured, Some(format!("without {}", finalizers.join(", ")))),
                }
            }
        }
        Mend::Retain { claim, volume } => {
            let mut patch = protect::protection(run, claim, volume);
            if run.release.name.is_empty() {
                patch.remove(&["metadata", "labels", keys::RELEASE]);
                patch.remove(&["metadata", "annotations", keys::RELEASE_NAMESPACE]);
            }
            let patched = run.cluster.patch(&volume.id(), Patch::Merge(patch.json().clone()), PROTECTOR).await;
            patched.map_err(|error| error.during(format!("cannot retain the volume {}", volume.name())))?;
            run.did(&volume.id(), Done::Protected, Some("set to Retain".into()));
        }
        Mend::Rebind { claim, volume } => {
            volumes::free_all(run, &[(claim.clone(), volume.clone())]).await?;
            if run.cluster.get(claim).await?.is_some() {
                volumes::confirm_rebound(run, claim, volume).await?;
            }
        }
    }
    Ok(())
}
