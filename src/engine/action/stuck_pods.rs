//! A StatefulSet never replaces a pod that is broken on an outdated revision, so a fix must delete it.

use super::Doomed;
use crate::cluster::{Propagation, Verb};
use crate::engine::Done;
use crate::engine::guard::cascade;
use crate::engine::guard::removal::Cause;
use crate::engine::preview::Previewer;
use crate::engine::runner::Run;
use crate::health::{self, State, Surroundings};
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::report::Result;

/// Lists the pods that will be stuck once `set` is changed. `changes_template` makes all its pods outdated.
pub async fn preview(cx: &mut Previewer<'_>, set: &Object, changes_template: bool) -> Result<Vec<Doomed>> {
    let waits_in_order =
        set.text("spec.podManagementPolicy") != "Parallel" && set.text("spec.updateStrategy.type") != "OnDelete";
    let is_healthy = health::assess(set, &Surroundings::default()).state == State::Ready;
    if set.kind() != Kind::StatefulSet || !waits_in_order || is_healthy {
        return Ok(Vec::new());
    }
    let pods = cx.list(cx.cluster.pod_scope(set)?).await.unwrap_or_default();
    let has_failed_before =
        cx.request.history.journal.as_ref().is_some_and(|last| last.outcome == crate::release::Outcome::Failed);
    let is_broken = |pod: &&Object| match health::assess(pod, &Surroundings::default()).state {
        State::Ready => false,
        state => has_failed_before || !health::is_merely_starting(pod, state),
    };
    let stuck = match changes_template {
        true => pods.iter().filter(|pod| set.has_pod(pod) && !pod.is_terminating()).filter(is_broken).collect(),
        false => health::stuck_pods(set, &pods),
    };
    let mut doomed = Vec::new();
    for pod in stuck.into_iter().filter(|pod| !cx.removed.contains(&pod.id())).collect::<Vec<_>>() {
        // With a new template, the claims of all the set's pods have been judged already.
        let along = if changes_template { Vec::new() } else { vec![Doomed::of(pod)] };
        for claim in cascade::of_deletion(cx, along, Cause::Named).await?.into_iter().filter(|one| one.is_data) {
            cx.list_removal(&claim.id, true, claim.detail);
        }
        cx.need(Verb::Delete, &pod.id());
        cx.list_removal(
            &pod.id(),
            false,
            Some(format!("broken on an outdated revision, so {} would never replace it", set.id().short())),
        );
        doomed.push(Doomed::of(pod));
    }
    Ok(doomed)
}

/// Deletes those of the previewed pods that are still stuck, once the controller has the new template.
pub async fn run(run: &Run<'_>, set: &ObjectId, pods: &[Doomed]) -> Result<()> {
    if pods.is_empty() {
        return Ok(());
    }
    let has_seen = |set: &Object| set.int("status.observedGeneration") >= set.int("metadata.generation");
    run.poll(&format!("{} to see its new template", set.short()), run.timeout, async || {
        Ok(run.cluster.get(set).await?.is_none_or(|set| has_seen(&set)))
    })
    .await?;
    let Some(set) = run.cluster.get(set).await? else { return Ok(()) };
    let current = run.cluster.pods_of(&set).await?;
    let was_listed =
        |pod: &&Object| pods.iter().filter_map(|one| one.live.as_ref()).any(|listed| listed.uid() == pod.uid());
    for pod in health::stuck_pods(&set, &current).into_iter().filter(was_listed) {
        run.cluster.delete(&pod.id(), pod.uid(), Propagation::Background).await?;
        run.did(&pod.id(), Done::Deleted, Some("stuck on an outdated revision".into()));
    }
    Ok(())
}
