//! The repairs of `doctor` that act on objects.

use serde_json::json;

use super::protect::protection;
use super::volumes::{self, PROTECTOR};
use crate::cluster::{ApplyOptions, Patch};
use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::engine::work::ObjectRepair;
use crate::guard::Cleared;
use crate::manifest::{Fields, Object, ObjectId, keys};
use crate::release::MANAGER;
use crate::report::Result;

pub async fn run(run: &StepContext<'_>, repair: &ObjectRepair) -> Result<()> {
    let (ObjectRepair::DropFinalizers { cleared, .. }
    | ObjectRepair::Retain { pv: cleared, .. }
    | ObjectRepair::Rebind { pv: cleared, .. }) = repair;
    let Some(previewed) = &cleared.change().live else { return Ok(()) };
    match repair {
        ObjectRepair::DropFinalizers { finalizers, .. } => drop_finalizers(run, cleared, previewed, finalizers).await,
        ObjectRepair::Retain { pvc, .. } => retain(run, cleared, previewed, pvc).await,
        ObjectRepair::Rebind { pvc, .. } => {
            volumes::reserve(run, cleared, pvc.id(), previewed).await?;
            match run.cluster.get(pvc.id()).await? {
                Some(_) => volumes::confirm_rebound(run, pvc, previewed).await,
                None => Ok(()),
            }
        }
    }
}

async fn drop_finalizers(
    run: &StepContext<'_>,
    cleared: &Cleared,
    previewed: &Object,
    finalizers: &[String],
) -> Result<()> {
    let id = cleared.id();
    let Some(live) = run.cluster.get(id).await?.filter(|live| live.uid() == previewed.uid()) else { return Ok(()) };
    let mut left = live.texts("metadata.finalizers");
    left.retain(|finalizer| !finalizers.iter().any(|dropped| dropped == finalizer));
    let patch = Patch::Json(json!([
        {"op": "test", "path": "/metadata/uid", "value": live.uid()},
        {"op": "test", "path": "/metadata/finalizers", "value": live.at("metadata.finalizers")},
        {"op": "replace", "path": "/metadata/finalizers", "value": left},
    ]));
    match run.cluster.writer(cleared).patch(id, patch, ApplyOptions::by(MANAGER)).await {
        Err(error) if !error.is_not_found() => {
            return Err(error.during(format!("cannot remove the finalizers of {}", run.shown(id))));
        }
        _ => run.did(id, Done::Configured, Some(format!("without {}", finalizers.join(", ")))),
    }
    Ok(())
}

async fn retain(run: &StepContext<'_>, cleared: &Cleared, pv: &Object, pvc: &ObjectId) -> Result<()> {
    let mut patch = protection(run, pvc, pv);
    if run.release().name.is_empty() {
        patch.remove(&["metadata", "labels", keys::RELEASE]);
        patch.remove(&["metadata", "annotations", keys::RELEASE_NAMESPACE]);
    }
    let patched = run.cluster.writer(cleared).patch(&pv.id(), Patch::Merge(patch.json().clone()), PROTECTOR).await;
    patched.map_err(|error| error.during(format!("cannot retain the PV {}", pv.name())))?;
    run.did(&pv.id(), Done::Protected, Some("set to Retain".into()));
    Ok(())
}
