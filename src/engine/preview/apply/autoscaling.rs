//! A workload's replica count, where an autoscaler decides it.

use std::collections::{BTreeSet, HashMap};

use super::candidate::Candidate;
use crate::engine::preview::previewer::Previewer;
use crate::engine::work::Preparation;
use crate::manifest::managers::owned;
use crate::manifest::{Fields, Kind, Object};
use crate::report::Result;

fn may_be_scaled(object: &Object) -> bool {
    matches!(object.kind(), Kind::Deployment | Kind::StatefulSet | Kind::ReplicaSet)
}

/// Has the snapshot list the autoscalers of the recorded workloads with its next reads.
pub fn ask_ahead(cx: &Previewer<'_>) {
    for workload in cx.facts.recorded.values().filter(|object| may_be_scaled(object)) {
        _ = cx.snapshot.list_kind(Kind::HorizontalPodAutoscaler, workload.namespace());
    }
}

pub async fn prepare(cx: &mut Previewer<'_>, candidates: &mut [Candidate], peers: &[Object]) -> Result<()> {
    let workloads: Vec<_> = candidates.iter_mut().filter(|one| may_be_scaled(&one.manifest)).collect();
    if workloads.is_empty() {
        return Ok(());
    }
    let namespaces: BTreeSet<_> = workloads.iter().filter_map(|one| one.live.as_ref()?.namespace()).collect();
    let list = |scene: &crate::guard::Scene<'_>| {
        Vec::from_iter(
            namespaces.iter().map(|namespace| scene.snapshot.list_kind(Kind::HorizontalPodAutoscaler, Some(namespace))),
        )
    };
    let mut unknown = Vec::new();
    let listed: Vec<_> =
        cx.ask(list).await?.into_iter().filter_map(|read| read.or_note(&mut unknown)).flatten().collect();
    let mut scalers = HashMap::<_, Vec<_>>::new();
    let planned = peers
        .iter()
        .chain(&cx.request.plan.bundle.objects)
        .filter(|other| matches!(other.kind(), Kind::HorizontalPodAutoscaler | Kind::Other));
    for scaler in planned.chain(&listed) {
        scaler
            .filled("spec.scaleTargetRef.name")
            .into_iter()
            .for_each(|name| scalers.entry(name).or_default().push(scaler));
    }

    for Candidate { live, sending, manifest, .. } in workloads {
        let owns_count = |live: &Object| {
            let mut fields = ["Apply", "Update"].into_iter().flat_map(|operation| owned(live, cx.manager(), operation));
            fields.any(|fields| fields["f:spec"].get("f:replicas").is_some())
        };
        let (sets_count, owns_count) = (manifest.int("spec.replicas").is_some(), live.as_ref().is_some_and(owns_count));
        let scales_it = |scaler: &&&Object| {
            scaler.filled("spec.scaleTargetRef.kind").is_none_or(|kind| kind == manifest.kind_name())
                && scaler.namespace() == manifest.namespace()
        };
        match scalers.get(manifest.name()).into_iter().flatten().find(scales_it).map(|scaler| scaler.id().short()) {
            Some(scaler) if sets_count => {
                cx.report.warn(format!(
                    "{} sets `replicas`, though {scaler} scales it; remove that field from the manifest",
                    cx.shown(&manifest.id())
                ));
            }
            Some(_) if owns_count => sending.preparations.push(Preparation::HandOverReplicas),
            // An autoscaler that cannot be seen would find its workload at one replica.
            None if owns_count && !sets_count => cx.report.not_checked.extend(unknown.iter().cloned()),
            _ => {}
        }
    }
    Ok(())
}
