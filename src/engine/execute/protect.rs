//! `protect-volume`: makes a PV outlive its PVC, and records whose it is on the PV itself.

use serde_json::json;

use super::volumes::PROTECTOR;
use crate::cluster::Patch;
use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::engine::work::Goal;
use crate::engine::{recheck, wait};
use crate::guard::{Change, Cleared, Safeguard};
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::plan::Until;
use crate::release::{self, owner_of};
use crate::report::{Failure, Result};

pub async fn run(run: &StepContext<'_>, pvcs: &[Cleared]) -> Result<()> {
    let bound = Goal::Until(Until::JsonPath { path: ".status.phase".into(), value: Some("Bound".into()) });
    let waited =
        wait::for_targets(run, &pvcs.iter().map(|pvc| Object::stub(pvc.id())).collect::<Vec<_>>().into(), &bound).await;
    waited.map_err(|failure| {
        failure.hint("a PVC may have no PV until a pod uses it: protect it after that pod is ready")
    })?;
    for cleared in pvcs {
        let id = cleared.id();
        let failed = |error: crate::cluster::ApiError| error.during(format!("cannot protect {}", run.shown(id)));
        let pvc = run.cluster.get(id).await.map_err(failed)?.unwrap_or_else(|| Object::stub(id));
        let pv = Kind::PersistentVolume.global(pvc.text("spec.volumeName"));
        // Only now is it known which PV the change reaches.
        let cleared = recheck::change(run, Change { live: Some(pvc), ..cleared.change().clone() }).await?;
        let writer = run.cluster.writer(&cleared);
        let detail = if !cleared.has(&Safeguard::RetainPv) {
            "the PVC only; its PV keeps its reclaim policy".to_owned()
        } else {
            let live = run.cluster.get(&pv).await.map_err(failed)?;
            let live = live.ok_or_else(|| Failure::failed(format!("the PV of {} is gone", run.shown(id))))?;
            writer
                .patch(&pv, Patch::Merge(protection(run, id, &live).json().clone()), PROTECTOR)
                .await
                .map_err(failed)?;
            format!("PV {} set to Retain", pv.name)
        };
        let mark = Patch::Merge(json!({"metadata": {"labels": {keys::PROTECTED: "true"}}}));
        writer.patch(id, mark, PROTECTOR).await.map_err(failed)?;
        run.did(id, Done::Protected, Some(detail));
    }
    Ok(())
}

pub fn protection(run: &StepContext<'_>, pvc: &ObjectId, pv: &Object) -> Object {
    let mut patch = Object::from(json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}}));
    let first_policy = pv.annotation(keys::RECLAIM_POLICY).unwrap_or(pv.text("spec.persistentVolumeReclaimPolicy"));
    patch.set_label(keys::PROTECTED, "true");
    patch.set_annotation(keys::RECLAIM_POLICY, first_policy);
    patch.set_annotation(keys::PVC, &format!("{}/{}", pvc.namespace.as_deref().unwrap_or_default(), pvc.name));
    // A PV that another release's manifest defines stays that release's.
    if owner_of(pv).is_none() || pv.label(keys::PROTECTED).is_some() {
        release::set_ownership_label(&mut patch, run.release());
    }
    patch
}
