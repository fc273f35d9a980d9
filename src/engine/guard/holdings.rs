//! The data that a release made, or that its StatefulSets claimed.

use itertools::Itertools;

use super::removal::describe_claim;
use crate::engine::preview::Previewer;
use crate::manifest::needs::mounts;
use crate::manifest::{Kind, Object, Selector, keys};
use crate::release::Ownership;
use crate::report::Result;

/// The live claims and credentials of the release, and the other data that its records name.
pub async fn find(cx: &mut Previewer<'_>) -> Result<Vec<Object>> {
    let ever = ever_recorded(cx).await?;
    // The name of a workload that the release once had may be another's by now.
    let is_ours = |object: &&Object| cx.live(&object.id()).is_none_or(|live| cx.ownership(live) == Ownership::Ours);
    let (workloads, others): (Vec<_>, Vec<_>) =
        ever.iter().filter(is_ours).cloned().partition(|object| object.pod_template().is_some());
    let mut namespaces: Vec<_> =
        workloads.iter().chain(cx.recorded.values()).filter_map(Object::namespace).map(str::to_owned).collect();
    namespaces.push(cx.release.namespace.clone());
    namespaces.sort();
    namespaces.dedup();

    let recorded = cx.recorded.keys().filter(|id| id.known_kind().is_data()).filter_map(|id| cx.live(id));
    let mut found: Vec<Object> = recorded.filter(|live| cx.ownership(live) != Ownership::Unstamped).cloned().collect();
    // A chart's Secret that pruning kept for a volume's sake is in no later version.
    let is_dropped = |object: &&Object| cx.request.draft.store.is_helm() && !cx.recorded.contains_key(&object.id());
    found.extend(others.iter().filter(is_dropped).filter_map(|secret| cx.live(&secret.id())).cloned());
    for namespace in &namespaces {
        let claims = cx.list_kind(Kind::PersistentVolumeClaim, Some(namespace)).await?.unwrap_or_default();
        let credentials =
            cx.cluster.scope(Kind::Secret, Some(namespace))?.labelled(Selector::exists(keys::CREDENTIALS));
        for object in claims.into_iter().chain(cx.list(credentials).await.unwrap_or_default()) {
            let is_claimed = |set: &Object| set.namespace() == object.namespace() && is_claimed_by(&object, set);
            if cx.ownership(&object) == Ownership::Ours || workloads.iter().any(is_claimed) {
                found.push(object);
            } else if object.kind() != Kind::Secret && workloads.iter().any(|workload| mounts(workload, &object.id())) {
                cx.keep(object.id(), "data that the release did not make");
            }
        }
    }
    let found: Vec<_> =
        found.into_iter().unique_by(Object::id).filter(|object| !cx.removed.contains(&object.id())).collect();
    for id in cx.request.plan.bundle.credentials().filter(|id| found.iter().all(|object| object.id() != **id)) {
        if cx.live(id).is_some() {
            cx.keep(id.clone(), "data: credentials that the release did not make");
        }
    }
    cx.remember(&found);
    Ok(found)
}

/// Tells the user which data a delete leaves.
pub async fn list_as_kept(cx: &mut Previewer<'_>) -> Result<()> {
    for object in find(cx).await? {
        let what = match object.kind() {
            Kind::PersistentVolumeClaim => describe_claim(cx, &object).await.0,
            Kind::Secret => "generated credentials".to_owned(),
            kind => format!("a {}", kind.name().to_lowercase()),
        };
        cx.keep(object.id(), format!("data: {what}"));
    }
    Ok(())
}

/// The name alone could be anyone's. The controller also puts the set's selector labels on its claims.
fn is_claimed_by(claim: &Object, stateful_set: &Object) -> bool {
    let labels = Selector::from_labels(crate::manifest::Fields::at(stateful_set, "spec.selector.matchLabels"));
    claim.kind() == Kind::PersistentVolumeClaim
        && stateful_set.claim_ordinal(claim.name()).is_some()
        && labels.is_none_or(|labels| labels.matches(claim))
}

/// The objects of the release's records, read. A purge goes back through every version that is kept.
async fn ever_recorded(cx: &mut Previewer<'_>) -> Result<Vec<Object>> {
    if !cx.options.purge {
        return Ok(cx.recorded.values().cloned().collect());
    }
    let versions = cx.request.history.records.iter().filter_map(|record| record.open().ok());
    let mut objects: Vec<_> = versions.filter_map(|version| version.objects().ok()).flatten().collect();
    objects.retain(|object| object.pod_template().is_some() || object.kind() == Kind::Secret);
    let objects = cx.placed(&objects);
    cx.read(&objects).await?;
    Ok(objects)
}
