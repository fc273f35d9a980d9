//! The hook objects that a release has left behind.

use std::collections::HashSet;

use itertools::Itertools;

use super::Doomed;
use crate::cluster::Scope;
use crate::engine::guard::removal::{Cause, condemn};
use crate::engine::guard::shared;
use crate::engine::preview::Previewer;
use crate::manifest::needs::mounts;
use crate::manifest::{Kind, Object};
use crate::release::{Ownership, is_hook};
use crate::report::Result;

pub async fn preview(cx: &mut Previewer<'_>) -> Result<Vec<Doomed>> {
    let mut named = cx.placed(&ever_run(cx));
    cx.read(&named).await?;
    // A generated name is in no record, so those hooks are found by their prefix.
    let prefixes: HashSet<_> = named.iter().filter(|hook| hook.has_generated_name()).map(Object::id).collect();
    for prefix in &prefixes {
        let Ok(resource) = cx.cluster.catalog().serving(prefix) else { continue };
        let mut made = cx.list(Scope::new(resource, prefix.namespace.as_deref())).await.unwrap_or_default();
        made.retain(|live| live.manifest_id() == *prefix);
        cx.remember(&made);
        named.extend(made);
    }
    named.extend(cx.hooks_left.iter().map(Object::stub));

    for id in named.iter().map(Object::id) {
        if cx.is_unreadable(&id) {
            cx.keep(id, "if it is there: it may not be read");
        } else {
            cx.adopt_if_abandoned(&id).await;
        }
    }
    let mut seen = HashSet::new();
    named.retain(|hook| {
        let id = hook.id();
        let is_left = |live: &Object| is_hook(live) && !matches!(cx.ownership(live), Ownership::Other(_));
        // Helm never deletes a CRD that is a hook, and neither do we.
        hook.kind() != Kind::CustomResourceDefinition
            && (cx.hooks_left.contains(&id) || cx.live(&id).is_some_and(is_left))
            && seen.insert(id)
    });
    let shared = shared::find(cx, &named).await?;
    named.retain(|hook| !shared.contains_key(&hook.id()));
    shared.into_iter().for_each(|(id, reason)| cx.keep(id, reason));
    condemn(cx, named, Cause::Attributed).await
}

/// Adds the release's Jobs that mount a doomed claim. Even a finished pod keeps its claim from going.
pub async fn with_those_in_the_way(cx: &mut Previewer<'_>, mut doomed: Vec<Doomed>) -> Result<Vec<Doomed>> {
    if doomed.iter().all(|one| one.id.known_kind() != Kind::PersistentVolumeClaim) {
        return Ok(doomed);
    }
    let is_in_the_way = |job: &Object| job.kind().runs_once() && doomed.iter().any(|claim| mounts(job, &claim.id));
    let jobs: Vec<_> = cx.placed(&ever_run(cx)).into_iter().filter(is_in_the_way).unique_by(Object::id).collect();
    cx.read(&jobs).await?;
    let is_left = |job: &Object| cx.hooks_left.contains(&job.id()) || cx.live(&job.id()).is_some_and(is_hook);
    let left = jobs.into_iter().filter(is_left).collect();
    doomed.extend(condemn(cx, left, Cause::Attributed).await?);
    Ok(doomed)
}

/// The hooks of every version that is kept, and the Jobs and custom actions of the plan.
fn ever_run(cx: &Previewer<'_>) -> Vec<Object> {
    let request = cx.request;
    let recorded =
        request.history.records.iter().filter_map(|record| record.open().and_then(|version| version.hooks()).ok());
    let hooks = request.plan.bundle.hooks.iter().cloned().chain(recorded.flatten());
    hooks.map(|hook| hook.object).chain(request.plan.bundle.jobs_of_steps()).collect()
}
