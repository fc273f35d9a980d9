//! The data that a release made, or that its StatefulSets claimed.

use super::cascade::mounts;
use super::removal::describe_claim;
use crate::engine::preview::Previewer;
use crate::manifest::{Kind, Object, Selector, keys, needs};
use crate::plan::SourceKind;
use crate::release::Ownership;
use crate::report::Result;

/// The live claims and credentials of the release, and the other data that its records name.
pub async fn find(cx: &mut Previewer<'_>) -> Result<Vec<Object>> {
    let workloads = workloads(cx);
    let mut namespaces: Vec<_> =
        workloads.iter().chain(cx.recorded.values()).filter_map(Object::namespace).map(str::to_owned).collect();
    namespaces.push(cx.release.namespace.clone());
    namespaces.sort();
    namespaces.dedup();

    let recorded = cx.recorded.keys().filter(|id| id.known_kind().is_data()).filter_map(|id| cx.live(id));
    let mut found: Vec<Object> = recorded.filter(|live| cx.ownership(live) != Ownership::Unstamped).cloned().collect();
    for namespace in &namespaces {
        let claims = cx.list_kind(Kind::PersistentVolumeClaim, Some(namespace)).await?.unwrap_or_default();
        let credentials =
            cx.cluster.scope(Kind::Secret, Some(namespace))?.labelled(Selector::exists(keys::CREDENTIALS));
        for object in claims.into_iter().chain(cx.list(credentials).await.unwrap_or_default()) {
            let is_claimed = |set: &Object| set.namespace() == object.namespace() && is_claimed_by(&object, set);
            if cx.ownership(&object) == Ownership::Ours || workloads.iter().any(is_claimed) {
                found.push(object);
            } else if object.kind() != Kind::Secret && workloads.iter().any(|workload| mounts(workload, &object)) {
                cx.keep(object.id(), "data that the release did not make");
            }
        }
    }
    let mut seen = std::collections::HashSet::new();
    found.retain(|object| seen.insert(object.id()) && !cx.removed.contains(&object.id()));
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

/// The release's workloads, less any that another release or nobody owns now.
fn workloads(cx: &Previewer<'_>) -> Vec<Object> {
    let earlier =
        cx.request.history.records.iter().filter_map(|record| record.open().and_then(|version| version.objects()).ok());
    let all = if cx.options.purge {
        cx.placed(&earlier.flatten().collect::<Vec<_>>())
    } else {
        cx.recorded.values().cloned().collect()
    };
    let is_ours = |object: &Object| cx.live(&object.id()).is_none_or(|live| cx.ownership(live) == Ownership::Ours);
    all.into_iter().filter(|object| object.pod_template().is_some() && is_ours(object)).collect()
}

/// A chart may have made up the password that guards a volume, and would make up another on a
/// reinstall. So the Secrets of pods that mount one of `claims` stay as long as those do.
pub fn secrets_guarding(cx: &Previewer<'_>, claims: &[Object]) -> Vec<crate::manifest::ObjectId> {
    let is_chart = cx.request.plan.bundle.source.kind == SourceKind::Chart;
    let holders = cx.recorded.values().filter(|object| is_chart && claims.iter().any(|claim| mounts(object, claim)));
    let secrets = holders.flat_map(needs::required).map(|need| need.id).filter(|id| id.known_kind() == Kind::Secret);
    secrets.filter(|id| cx.recorded.contains_key(id) && cx.live(id).is_some()).collect()
}
