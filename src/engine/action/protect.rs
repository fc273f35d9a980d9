//! `protect-volume`: makes a claim's volume outlive the claim, and records whose it is on the volume itself.

use serde_json::json;

use super::Work;
use super::volumes::PROTECTOR;
use crate::cluster::{Patch, Verb};
use crate::engine::Done;
use crate::engine::preview::Previewer;
use crate::engine::runner::Run;
use crate::engine::wait::{self, Goal};
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::plan::Until;
use crate::release::{self, owner_of};
use crate::report::{Failure, Result};

pub async fn preview(cx: &mut Previewer<'_>, claims: &[ObjectId]) -> Result<Work> {
    cx.read(&claims.iter().map(Object::stub).collect::<Vec<_>>()).await?;
    for claim in claims {
        cx.need(Verb::Patch, claim);
        cx.need(Verb::List, claim);
        let is_an_operators = |object: &Object| object.is_custom();
        let may_come = cx.is_disturbed
            || cx.applied.values().any(|object| object.claim_ordinal(&claim.name).is_some() || is_an_operators(object));
        if !cx.will_exist(claim) && !may_come && !cx.is_unreadable(claim) {
            let known = cx
                .applied
                .values()
                .chain(cx.existing())
                .filter(|object| object.kind() == Kind::PersistentVolumeClaim)
                .map(Object::name);
            let failure = Failure::usage(format!(
                "protect-volume names the claim {}, which does not exist and which no earlier step creates",
                claim.name
            ));
            let failure = failure.suggest(&claim.name, known);
            cx.refuse(failure);
        }
    }
    if !cx.options.protect_claim_only {
        [Verb::Get, Verb::Patch].into_iter().for_each(|verb| cx.need(verb, &Kind::PersistentVolume.global("")));
    }
    Ok(Work::Protect(claims.to_vec()))
}

pub async fn run(run: &Run<'_>, claims: &[ObjectId]) -> Result<()> {
    let bound = Goal::Until(Until::JsonPath { path: ".status.phase".into(), value: Some("Bound".into()) });
    let waited = wait::for_targets(run, &claims.iter().map(Object::stub).collect::<Vec<_>>().into(), &bound).await;
    waited.map_err(|failure| {
        failure.hint("a claim may have no volume until a pod uses it: protect it after that pod is ready")
    })?;
    for id in claims {
        let failed = |error: crate::cluster::ApiError| error.during(format!("cannot protect {}", run.shown(id)));
        let claim = run.cluster.get(id).await.map_err(failed)?.unwrap_or_else(|| Object::stub(id));
        let volume = Kind::PersistentVolume.global(claim.text("spec.volumeName"));
        let detail = if run.options.protect_claim_only {
            "the claim only; its volume keeps its reclaim policy".to_owned()
        } else {
            let live = run.cluster.get(&volume).await.map_err(failed)?;
            let live = live.ok_or_else(|| Failure::failed(format!("the volume of {} is gone", run.shown(id))))?;
            run.cluster
                .patch(&volume, Patch::Merge(protection(run, id, &live).json().clone()), PROTECTOR)
                .await
                .map_err(failed)?;
            format!("volume {} set to Retain", volume.name)
        };
        let mark = Patch::Merge(json!({"metadata": {"labels": {keys::PROTECTED: "true"}}}));
        run.cluster.patch(id, mark, PROTECTOR).await.map_err(failed)?;
        run.did(id, Done::Protected, Some(detail));
    }
    Ok(())
}

pub fn protection(run: &Run<'_>, claim: &ObjectId, volume: &Object) -> Object {
    let mut patch = Object::from(json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}}));
    let first_policy =
        volume.annotation(keys::RECLAIM_POLICY).unwrap_or(volume.text("spec.persistentVolumeReclaimPolicy"));
    patch.set_label(keys::PROTECTED, "true");
    patch.set_annotation(keys::RECLAIM_POLICY, first_policy);
    patch.set_annotation(keys::CLAIM, &format!("{}/{}", claim.namespace.as_deref().unwrap_or_default(), claim.name));
    // A volume that another release's manifest defines stays that release's.
    if owner_of(volume).is_none() || volume.label(keys::PROTECTED).is_some() {
        release::stamp(&mut patch, run.release);
    }
    patch
}
