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
    let (workloads, secrets): (Vec<_>, Vec<_>) =
        ever.iter().filter(is_ours).cloned().partition(|object| object.pod_template().is_some());
    let mut namespaces: Vec<_> =
        workloads.iter().chain(cx.recorded.values()).filter_map(Object::namespace).map(str::to_owned).collect();
    namespaces.push(cx.release.namespace.clone());
    namespaces.sort();
    namespaces.dedup();

    let recorded = cx.recorded.keys().filter(|id| id.known_kind().is_data()).filter_map(|id| cx.live(id));
    let mut found: Vec<Object> = recorded.filter(|live| cx.ownership(live) != Ownership::Unstamped).cloned().collect();
    if cx.request.draft.store.is_helm() {
        // Those that are left by now were kept for a volume's sake, by this run or by an earlier pruning.
        found.extend(secrets.iter().filter_map(|secret| cx.live(&secret.id())).cloned());
    }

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
            } else if cx.request.history.records.is_empty() && cx.ownership(&object) == Ownership::Unstamped {
                cx.keep(object.id(), "data: no record shows whether it is this release's");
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

/// The workloads and Secrets of the release's records, read. Earlier versions matter to a purge, and where there are claims.
async fn ever_recorded(cx: &mut Previewer<'_>) -> Result<Vec<Object>> {
    let claims = cx.list_kind(Kind::PersistentVolumeClaim, Some(&cx.release.namespace)).await?;
    if !cx.options.purge && claims.is_none_or(|claims| claims.is_empty()) {
        return Ok(cx.recorded.values().filter(|object| object.pod_template().is_some()).cloned().collect());
    }
    let objects = cx.ever_recorded().to_vec();
    cx.read(&objects).await?;
    Ok(objects)
}
