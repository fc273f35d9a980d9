//! Whether a release's latest revision is the one that serves.

use super::{History, StatusCode};
use crate::manifest::apply::{is_within, sendable};
use crate::manifest::{Fields, Kind, Object, ObjectId};

/// True if each of its workloads that should have pods has a ready one from this revision.
pub fn is_serving(history: &History, live: impl Fn(&ObjectId) -> Option<Object>) -> bool {
    let Ok((code, objects)) = history.version(None).and_then(|latest| Ok((latest.status.code, latest.objects()?)))
    else {
        return false;
    };
    let workloads = objects.iter().filter(|object| object.kind().is_workload());
    let mut workloads: Vec<_> = workloads.map(|manifest| (manifest, live(&manifest.id()))).collect();
    workloads.retain(|(_, live)| live.as_ref().is_none_or(|live| live.int("spec.replicas") != Some(0)));
    if workloads.is_empty() || !workloads.iter().all(|(_, live)| live.as_ref().is_some_and(has_a_ready_new_pod)) {
        return false;
    }
    if code == StatusCode::Deployed {
        return true;
    }
    // A revision that did not finish may have stopped before it changed any pod.
    let earlier = history.rollback_target().and_then(|record| record.open().ok()?.objects().ok());
    let is_new = |manifest: &Object| {
        earlier
            .iter()
            .flatten()
            .all(|old| old.id() != manifest.id() || old.at("spec.template") != manifest.at("spec.template"))
    };
    let is_applied = |manifest: &Object, live: &Object| {
        sendable(manifest).is_ok_and(|sent| is_within(sent.at("spec.template"), live.at("spec.template")))
    };
    let changed: Vec<_> = workloads.iter().filter(|(manifest, _)| is_new(manifest)).collect();
    !changed.is_empty()
        && changed.iter().all(|(manifest, live)| live.as_ref().is_some_and(|live| is_applied(manifest, live)))
}

/// The status does not say which pods are ready. If more are ready than are outdated, one of them is new.
fn has_a_ready_new_pod(workload: &Object) -> bool {
    let fields = match workload.kind() {
        Kind::DaemonSet => ["currentNumberScheduled", "updatedNumberScheduled", "numberReady"],
        _ => ["replicas", "updatedReplicas", "readyReplicas"],
    };
    let [all, updated, ready] = fields.map(|field| workload.at("status").int(field).unwrap_or(0));
    ready > all - updated
}
