//! What an apply would make of an object: as the server says, or else as far as can be told here.

use super::Preparation;
use super::candidate::Candidate;
use super::check::apply_over_own;
use super::fields::{self, owned, sendable};
use crate::cluster::{ApiError, ApplyOptions};
use crate::engine::preview::Previewer;
use crate::manifest::{Fields, Kind, Object};
use crate::report::Result;

/// What is kept of a dry run. The reply itself is large, and kept only for a diff or a guard.
pub struct Forecast {
    pub changes_content: bool,
    pub changes_owners: bool,
    pub after: Option<Object>,
}

/// `None` where the server was not asked.
pub async fn dry_run(cx: &Previewer<'_>, candidate: &Candidate) -> Option<Result<Forecast, ApiError>> {
    let Candidate { write, is_checkable: true, .. } = candidate else { return None };
    let options = ApplyOptions { manager: cx.store().manager(), force: write.force, dry_run: true };
    Some(apply_over_own(cx.cluster, &write.object, options).await.map(|after| forecast(cx, candidate, after)))
}

/// Completes `after` with what the write's preparations will do, which a dry run cannot.
fn forecast(cx: &Previewer<'_>, candidate: &Candidate, mut after: Object) -> Forecast {
    let Candidate { live, write, manifest, .. } = candidate;
    let manager = cx.store().manager();
    for preparation in &write.preparations {
        match (preparation, live) {
            (Preparation::Fold(_), _) => drop_removed(cx, &mut after, &write.object),
            (Preparation::HandOverReplicas, Some(live)) => after.set(&["spec", "replicas"], live.int("spec.replicas")),
            _ => {}
        }
    }
    let changes_owners =
        live.as_ref().is_none_or(|live| !owned(live, manager, "Apply").eq(owned(&after, manager, "Apply")));
    after.remove(&["metadata", "managedFields"]);
    let after = after.essence();
    let changes_content = live.as_ref().is_none_or(|live| live.essence() != after);
    let is_wanted =
        cx.options.dry_run.is_some() || live.is_some() && manifest.kind().is_workload() && has_state(manifest);
    Forecast { changes_content, changes_owners, after: is_wanted.then_some(after) }
}

fn has_state(workload: &Object) -> bool {
    workload.kind() == Kind::StatefulSet || crate::manifest::needs::claims(workload).next().is_some()
}

fn drop_removed(cx: &Previewer<'_>, after: &mut Object, wanted: &Object) {
    if let Some(Ok(old)) = cx.recorded.get(&wanted.id()).map(sendable) {
        fields::drop_removed(after.edit(), old.json(), wanted.json());
    }
}

/// A forecast made here, for when the server gives none.
pub fn guess(cx: &Previewer<'_>, candidate: &Candidate) -> Forecast {
    let mut after = candidate.live.clone().unwrap_or_else(|| candidate.write.object.clone());
    fields::overlay(after.edit(), candidate.write.object.json());
    drop_removed(cx, &mut after, &candidate.write.object);
    Forecast { changes_owners: true, ..forecast(cx, candidate, after) }
}
