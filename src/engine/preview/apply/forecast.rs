//! What an apply would make of an object: as the server says, or else as far as can be told here.

use serde_json::Value;

use super::candidate::Candidate;
use crate::cluster::{ApiError, ApplyOptions, Patch};
use crate::engine::preview::previewer::Previewer;
use crate::engine::server_apply::apply_over_own;
use crate::engine::work::Preparation;
use crate::manifest::apply::{merge_patch, sendable, three_way};
use crate::manifest::managers::owned;
use crate::manifest::{Fields, Kind, Object, needs};

/// What is kept of a dry run. The reply itself is large, and kept only for a diff or a guard.
pub struct Forecast {
    pub changes_content: bool,
    pub changes_owners: bool,
    pub after: Option<Object>,
}

/// `None` where the server was not asked.
pub async fn dry_run(cx: &Previewer<'_>, candidate: &Candidate) -> Option<Result<Forecast, ApiError>> {
    let Candidate { sending, live, is_checkable: true, .. } = candidate else { return None };
    let mut answer = apply_over_own(cx.cluster.dry_run(), &sending.object, &sending.installers, sending.force).await;
    // A dry run of the apply knows nothing of the preparations. It finds the conflicts, and a patch to what the
    // preparations and the apply will give together has the server default and validate that.
    let reshapes = |preparation: &Preparation| {
        matches!(preparation, Preparation::MergeManagers(_) | Preparation::SwitchStrategy { .. })
    };
    let is_open = answer.as_ref().map_or_else(
        |error| error.code() == Some(422),
        |_| sending.installers.has_claims() || cx.facts.recorded.get(&sending.object.id()) != Some(&candidate.manifest),
    );
    if let Some(live) = live.as_ref().filter(|_| is_open && sending.preparations.iter().any(reshapes)) {
        let patch = merge_patch(live.json(), outcome(candidate, live, &sending.installers.manifest(live)).json());
        answer = cx.cluster.dry_run().patch(&live.id(), Patch::Merge(patch), ApplyOptions::by(cx.manager())).await;
    }
    Some(answer.map(|after| forecast(cx, candidate, after)))
}

/// A forecast made here, for when the server gives none.
pub fn guess(cx: &Previewer<'_>, candidate: &Candidate) -> Forecast {
    let recorded = cx.facts.recorded.get(&candidate.manifest.id()).and_then(|recorded| sendable(recorded).ok());
    let old = recorded.as_ref().map_or(&Value::Null, Object::json);
    let after =
        candidate.live.as_ref().map_or_else(|| candidate.sending.object.clone(), |live| outcome(candidate, live, old));
    Forecast { changes_owners: true, ..forecast(cx, candidate, after) }
}

fn outcome(candidate: &Candidate, live: &Object, old: &Value) -> Object {
    let mut after = Object::from(three_way(live.json(), old, candidate.sending.object.json()));
    for preparation in &candidate.sending.preparations {
        if let Preparation::SwitchStrategy { field, .. } = preparation {
            after.remove(&["spec", field, "rollingUpdate"]);
        }
    }
    after
}

fn forecast(cx: &Previewer<'_>, candidate: &Candidate, mut after: Object) -> Forecast {
    let (Candidate { live, sending, manifest, .. }, manager) = (candidate, cx.manager());
    if let Some(live) =
        live.as_ref().filter(|_| sending.preparations.iter().any(|one| matches!(one, Preparation::HandOverReplicas)))
    {
        after.set(&["spec", "replicas"], live.int("spec.replicas"));
    }
    let changes_owners =
        live.as_ref().is_none_or(|live| !owned(live, manager, "Apply").eq(owned(&after, manager, "Apply")));
    after.remove(&["metadata", "managedFields"]);
    let after = after.essence();
    let changes_content = live.as_ref().is_none_or(|live| live.essence() != after);
    let may_lose_something = |live: &Object| match manifest.kind() {
        Kind::Secret => !cx.scene().holds(live) || sending.installers.has_claims(),
        kind => kind.is_workload() && (has_state(live) || has_state(manifest)),
    };
    Forecast {
        changes_content,
        changes_owners,
        after: (cx.keeps_versions() || live.as_ref().is_some_and(may_lose_something)).then_some(after),
    }
}

fn has_state(workload: &Object) -> bool {
    workload.kind() == Kind::StatefulSet || needs::mounted_pvcs(workload).next().is_some()
}
