//! What an apply would make of an object: as the server says, or else as far as can be told here.

use super::candidate::Candidate;
use crate::cluster::{ApiError, ApplyOptions};
use crate::engine::preview::previewer::Previewer;
use crate::engine::server_apply::apply_over_own;
use crate::engine::work::Preparation;
use crate::manifest::apply::{self as fields, owned, sendable};
use crate::manifest::{Fields, Kind, Object};

/// What is kept of a dry run. The reply itself is large, and kept only for a diff or a guard.
pub struct Forecast {
    pub changes_content: bool,
    pub changes_owners: bool,
    pub after: Option<Object>,
}

/// `None` where the server was not asked.
pub async fn dry_run(cx: &Previewer<'_>, candidate: &Candidate) -> Option<Result<Forecast, ApiError>> {
    let Candidate { sending, is_checkable: true, .. } = candidate else { return None };
    let options = ApplyOptions { manager: cx.manager(), force: sending.force };
    Some(
        apply_over_own(cx.cluster.dry_run(), &sending.object, options)
            .await
            .map(|after| forecast(cx, candidate, after)),
    )
}

/// Completes `after` with what the write's preparations will do, which a dry run cannot.
fn forecast(cx: &Previewer<'_>, candidate: &Candidate, mut after: Object) -> Forecast {
    let Candidate { live, sending, manifest, .. } = candidate;
    let manager = cx.manager();
    for preparation in &sending.preparations {
        match (preparation, live) {
            (Preparation::MergeManagers(_), _) => drop_removed(cx, &mut after, &sending.object),
            (Preparation::HandOverReplicas, Some(live)) => after.set(&["spec", "replicas"], live.int("spec.replicas")),
            _ => {}
        }
    }
    let changes_owners =
        live.as_ref().is_none_or(|live| !owned(live, manager, "Apply").eq(owned(&after, manager, "Apply")));
    after.remove(&["metadata", "managedFields"]);
    let after = after.essence();
    let changes_content = live.as_ref().is_none_or(|live| live.essence() != after);
    let is_wanted = cx.is_dry_run()
        || manifest.kind().is_workload() && live.as_ref().is_some_and(|live| has_state(live) || has_state(manifest));
    Forecast { changes_content, changes_owners, after: is_wanted.then_some(after) }
}

fn has_state(workload: &Object) -> bool {
    workload.kind() == Kind::StatefulSet || crate::manifest::needs::claims(workload).next().is_some()
}

fn drop_removed(cx: &Previewer<'_>, after: &mut Object, wanted: &Object) {
    if let Some(Ok(old)) = cx.facts.recorded.get(&wanted.id()).map(sendable) {
        fields::drop_removed(after.edit(), old.json(), wanted.json());
    }
}

/// A forecast made here, for when the server gives none.
pub fn guess(cx: &Previewer<'_>, candidate: &Candidate) -> Forecast {
    let mut after = candidate.live.clone().unwrap_or_else(|| candidate.sending.object.clone());
    fields::overlay(after.edit(), candidate.sending.object.json());
    drop_removed(cx, &mut after, &candidate.sending.object);
    Forecast { changes_owners: true, ..forecast(cx, candidate, after) }
}
