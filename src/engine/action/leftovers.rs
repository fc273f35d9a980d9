//! The hook objects that a release has left behind.

use std::collections::HashSet;

use super::Doomed;
use crate::engine::guard::removal::{Cause, condemn};
use crate::engine::preview::Previewer;
use crate::manifest::{Kind, Object, Selector, keys};
use crate::release::{Ownership, is_hook};
use crate::report::Result;

pub async fn preview(cx: &mut Previewer<'_>) -> Result<Vec<Doomed>> {
    let mut named = cx.placed(&ever_run(cx));
    cx.read(&named).await?;
    // A generated name is in no record, so those hooks are found by their stamp.
    let generated: HashSet<_> = named
        .iter()
        .filter(|hook| hook.has_generated_name())
        .map(|hook| (hook.kind(), hook.namespace().map(str::to_owned)))
        .collect();
    for (kind, namespace) in generated.into_iter().filter(|(kind, _)| *kind != Kind::Other) {
        let scope =
            cx.cluster.scope(kind, namespace.as_deref())?.labelled(Selector::equal(keys::RELEASE, &cx.release.name));
        let stamped = cx.list(scope).await.unwrap_or_default();
        cx.remember(&stamped);
        named.extend(stamped.into_iter().filter(|live| live.annotation(keys::RUN).is_some() && is_hook(live)));
    }
    named.extend(cx.hooks_left.iter().map(Object::stub));

    let mut seen = HashSet::new();
    named.retain(|hook| {
        let id = hook.id();
        let is_left = |live: &Object| is_hook(live) && !matches!(cx.ownership(live), Ownership::Other(_));
        // Helm never deletes a CRD that is a hook, and neither do we.
        hook.kind() != Kind::CustomResourceDefinition
            && (cx.hooks_left.contains(&id) || cx.live(&id).is_some_and(is_left))
            && seen.insert(id)
    });
    condemn(cx, named, Cause::Attributed).await
}

/// The hooks of every version that is kept, and the Jobs and custom actions of the plan.
fn ever_run(cx: &Previewer<'_>) -> Vec<Object> {
    let request = cx.request;
    let recorded =
        request.history.records.iter().filter_map(|record| record.open().and_then(|version| version.hooks()).ok());
    let hooks = request.plan.bundle.hooks.iter().cloned().chain(recorded.flatten());
    hooks.map(|hook| hook.object).chain(request.plan.bundle.jobs_of_steps()).collect()
}
