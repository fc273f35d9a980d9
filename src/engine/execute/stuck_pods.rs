//! A StatefulSet never replaces a pod that is broken on an outdated revision, so a fix must delete it.

use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::engine::recheck::{self, PlannedDeletion};
use crate::engine::work::propagation_of;
use crate::guard::Cleared;
use crate::health;
use crate::manifest::{Fields, Object, ObjectId};
use crate::report::Result;

/// Deletes those of the previewed pods that are still stuck, once the controller has the new template.
pub async fn run(run: &StepContext<'_>, set: &ObjectId, pods: &[Cleared]) -> Result<()> {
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
    let mut planned = Vec::new();
    let is_restarted = run.memory.restarted.borrow().contains(&set.id());
    for pod in health::stuck_pods(&set, &current) {
        let is_it = |cleared: &&Cleared| {
            cleared
                .change()
                .live
                .as_ref()
                .is_some_and(|listed| listed.uid() == pod.uid() || is_restarted && listed.id() == pod.id())
        };
        planned.extend(pods.iter().find(is_it).map(|cleared| PlannedDeletion::new(run, cleared, pod.clone())));
    }
    recheck::deletions(run, &mut planned, |_| true).await?;
    for PlannedDeletion { cleared, live: pod, .. } in &planned {
        run.cluster.writer(cleared).delete(&pod.id(), pod.uid(), propagation_of(cleared)).await?;
        run.did(&pod.id(), Done::Deleted, Some("stuck on an outdated revision".into()));
    }
    Ok(())
}
