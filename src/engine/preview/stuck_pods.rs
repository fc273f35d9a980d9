//! A StatefulSet never replaces a pod that is broken on an outdated revision, so a fix must delete it.

use super::previewer::Previewer;
use crate::cluster::ApiVerb;
use crate::guard::{Cause, Change, Cleared, DeleteMode};
use crate::health::{self, State, Surroundings};
use crate::manifest::{Fields, Kind, Object};
use crate::release::Outcome;
use crate::report::Result;
use crate::snapshot::Read;

/// Judges and lists the pods that will be stuck once `set` is changed. `changes_template` makes all of them outdated.
pub async fn resolve(cx: &mut Previewer<'_>, set: &Object, changes_template: bool) -> Result<Vec<Cleared>> {
    let waits_in_order =
        set.text("spec.podManagementPolicy") != "Parallel" && set.text("spec.updateStrategy.type") != "OnDelete";
    let state_of = |object| health::assess(object, &Surroundings::default()).state;
    if set.kind() != Kind::StatefulSet || !waits_in_order || state_of(set) == State::Ready {
        return Ok(Vec::new());
    }
    let scope = cx.cluster.pod_scope(set)?;
    let pods = match cx.ask(|scene| scene.snapshot.list(&scope)).await? {
        Read::Known(pods) => pods,
        Read::Unknown(unknown) => {
            cx.report.not_checked.insert(unknown);
            return Ok(Vec::new());
        }
    };
    let has_failed_before = cx.request.history.journal.as_ref().is_some_and(|last| last.outcome == Outcome::Failed);
    let is_broken = |pod: &&Object| match health::assess(pod, &Surroundings::default()).state {
        State::Ready => false,
        state => has_failed_before || !health::is_merely_starting(pod, state),
    };
    let stuck = match changes_template {
        true => pods.iter().filter(|pod| set.has_pod(pod) && !pod.is_terminating()).filter(is_broken).collect(),
        false => health::stuck_pods(set, &pods),
    };
    let stuck = stuck.into_iter().filter(|pod| !cx.projection.is_removed(&pod.id()));
    let changes: Vec<Change> =
        stuck.map(|pod| cx.scene().deletion_of_live(pod, Cause::StuckPod, DeleteMode::WithDependents)).collect();
    let cleared: Vec<_> = cx.clear_all(&changes).await?.into_iter().flatten().collect();
    for pod in &cleared {
        cx.list_along(pod);
        cx.need(ApiVerb::Delete, pod.id());
        cx.list_removal(
            pod,
            Some(format!("broken on an outdated revision, so {} would never replace it", set.id().short())),
        );
    }
    Ok(cleared)
}
