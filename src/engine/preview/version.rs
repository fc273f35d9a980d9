//! The version that a deploying run adds.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::previewer::Previewer;
use crate::engine::options::Options;
use crate::guard::flags;
use crate::manifest::apply::{is_within, sendable};
use crate::manifest::{Fields, Object, ObjectId, yaml};
use crate::release::{Membership, ReleaseVersion, RunOptions};

pub fn next(cx: &Previewer<'_>) -> ReleaseVersion {
    let request = cx.request;
    if let (Some(_), Ok(unfinished)) = (&request.resumed, request.history.version(None)) {
        return unfinished;
    }
    let mut version = request.draft.clone();
    let spec = Arc::make_mut(&mut version.spec);
    spec.version = request.history.next_revision();
    spec.options = RunOptions {
        disable_hooks: request.plan.derivation.no_hooks,
        recreate: request.plan.derivation.recreate,
        timeout: cx.request.options.timeout.unwrap_or(Options::DEFAULT_TIMEOUT).as_secs(),
        purge: cx.allows(&flags::PURGE),
        dry_run: false,
    };
    if spec.own_plan().is_some() {
        spec.manifest = yaml::to_stream(objects(cx).values().map(Object::json));
    }
    version.status.version = spec.version;
    let earlier = request.history.current().ok().flatten().filter(|_| request.rolled_back_to.is_none());
    version.labels.extend(earlier.into_iter().flat_map(|earlier| earlier.labels).chain(request.options.labels.clone()));
    if request.rolled_back_to.is_some() {
        // Which stack a release is in does not go back with its revision.
        version.labels.retain(|key, _| !Membership::is_label(key));
        version.labels.extend(Membership::of(&request.history).iter().flat_map(Membership::labels));
    }
    version.labels.retain(|_, value| value != "null");
    version
}

/// What a plan's revision records: the earlier objects, as this run leaves them.
pub fn objects(cx: &Previewer<'_>) -> IndexMap<ObjectId, Object> {
    let mut objects = carried_over(cx);
    // A deleted release's record still names what its delete removed.
    objects
        .retain(|id, _| !cx.projection.is_removed(id) && (cx.request.history.is_installed() || cx.live(id).is_some()));
    objects.extend(cx.projection.applied().clone());
    objects
}

/// The recorded objects. A failed revision names all that it meant to apply, so its word counts only where the
/// cluster bears it out.
pub fn carried_over(cx: &Previewer<'_>) -> IndexMap<ObjectId, Object> {
    let history = &cx.request.history;
    if history.latest().is_none_or(|latest| latest.code.is_complete()) {
        return cx.facts.recorded.clone();
    }
    let complete = history.records.iter().rfind(|record| record.code.is_complete());
    let complete = complete.and_then(|record| record.open().ok()?.objects().ok()).unwrap_or_default();
    let complete: HashMap<_, _> = cx.facts.placed(&complete).into_iter().map(|object| (object.id(), object)).collect();
    let settled = |(id, attempted): (&ObjectId, &Object)| {
        let live = cx.live(id);
        let was_applied =
            live.zip(sendable(attempted).ok()).is_some_and(|(live, sent)| is_within(sent.json(), live.json()));
        let earlier = complete.get(id).filter(|_| !was_applied);
        let object = earlier.or((live.is_some() || cx.snapshot.is_unreadable(id)).then_some(attempted))?;
        Some((id.clone(), object.clone()))
    };
    cx.facts.recorded.iter().filter_map(settled).collect()
}
