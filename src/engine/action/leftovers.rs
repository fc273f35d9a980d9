//! The hook objects that a release has left behind.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Doomed;
use crate::cluster::Scope;
use crate::engine::guard::removal::{Cause, condemn};
use crate::engine::preview::Previewer;
use crate::manifest::{Kind, Object, ObjectId, needs};
use crate::release::{History, Ownership, is_hook};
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

    let mut seen = HashSet::new();
    named.retain(|hook| {
        let id = hook.id();
        let is_left = |live: &Object| is_hook(live) && !matches!(cx.ownership(live), Ownership::Other(_));
        // Helm never deletes a CRD that is a hook, and neither do we.
        hook.kind() != Kind::CustomResourceDefinition
            && (cx.hooks_left.contains(&id) || cx.live(&id).is_some_and(is_left))
            && seen.insert(id)
    });
    let shared = shared(cx, &named).await?;
    named.retain(|hook| !shared.contains_key(&hook.id()));
    shared.into_iter().for_each(|(id, reason)| cx.keep(id, reason));
    condemn(cx, named, Cause::Attributed).await
}

/// Those of the hooks that something else depends on, each with the reason. Helm marks no hook as a release's, and
/// two releases of one chart share those with fixed names.
async fn shared(cx: &mut Previewer<'_>, hooks: &[Object]) -> Result<BTreeMap<ObjectId, String>> {
    const USERS: [Kind; 4] = [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::CronJob];
    let (cluster, namespace) = (cx.cluster, Some(cx.release.namespace.as_str()));
    if hooks.is_empty() {
        return Ok(BTreeMap::new());
    }
    let is_mountable = hooks.iter().any(|hook| !hook.kind().has_pods());
    let workloads = cluster.each(USERS.into_iter().filter(|_| is_mountable), |kind| cluster.list_kind(kind, namespace));
    let (neighbours, workloads) = tokio::join!(History::survey(cluster, namespace), workloads);
    let mut needed = HashMap::new();
    for other in neighbours?.iter().filter(|other| other.id != *cx.release && other.is_installed()) {
        let theirs = other.version(None).and_then(|version| version.hooks()).unwrap_or_default();
        let reason = format!("it is a hook of the release {} too", other.id.name);
        needed.extend(cx.placed(theirs.iter().map(|hook| &hook.object)).iter().map(|hook| (hook.id(), reason.clone())));
    }
    let stays = |user: &Object| {
        user.controller().is_none()
            && !cx.removed.contains(&user.id())
            && hooks.iter().all(|hook| hook.id() != user.id())
    };
    for user in workloads.into_iter().flatten().flatten().filter(stays) {
        needed.extend(needs::required(&user).map(|need| (need.id, format!("{} needs it", user.id().short()))));
    }
    // A Job that bears our stamp is this release's own run of it.
    let is_own_run = |hook: &Object| {
        hook.kind().runs_once() && cx.live(&hook.id()).is_none_or(|live| cx.ownership(live) == Ownership::Ours)
    };
    let reason_for =
        |hook: &Object| Some((hook.id(), needed.get(&hook.id()).or(needed.get(&hook.manifest_id()))?.clone()));
    Ok(hooks.iter().filter(|hook| !is_own_run(hook)).filter_map(reason_for).collect())
}

/// The hooks of every version that is kept, and the Jobs and custom actions of the plan.
fn ever_run(cx: &Previewer<'_>) -> Vec<Object> {
    let request = cx.request;
    let recorded =
        request.history.records.iter().filter_map(|record| record.open().and_then(|version| version.hooks()).ok());
    let hooks = request.plan.bundle.hooks.iter().cloned().chain(recorded.flatten());
    hooks.map(|hook| hook.object).chain(request.plan.bundle.jobs_of_steps()).collect()
}
