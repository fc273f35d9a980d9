//! Pods that wait for a Job look for it each time they start, long after the install.

use foldhash::HashSet;

use super::{Fault, Rule, Scene};
use crate::manifest::waits::Via;
use crate::manifest::{Fields, Kind, ObjectId, keys};
use crate::plan::Intent;

pub const RULE: Rule =
    Rule { id: "awaited-job-deleted", summary: "A Job that pods wait for is deleted by its policy or its TTL", check };

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    if scene.phases.iter().all(|phase| phase.intent != Intent::Deploy) {
        return Vec::new();
    }
    let (release, hooks) = (&scene.release, &scene.plan.bundle.hooks);
    let by_policy: HashSet<_> =
        hooks.iter().filter(|hook| hook.policy.on_success).map(|hook| hook.object.id()).collect();
    let removal = |job: &ObjectId| {
        let has_ttl = release.index.get(job)?.int("spec.ttlSecondsAfterFinished").is_some();
        match (by_policy.contains(job), has_ttl) {
            (true, _) => {
                Some(("its policy", format!("on {job}: set {}: \"before-hook-creation\"", keys::HELM_HOOK_POLICY)))
            }
            (_, true) => Some(("its TTL", format!("on {job}: remove spec.ttlSecondsAfterFinished"))),
            _ => None,
        }
    };
    let mut faults = Vec::new();
    for waiter in release.objects.iter().filter(|object| !object.kind().runs_once()) {
        let polls = release.graph.conduct_of(waiter).waits.iter().filter(|wait| wait.via != Via::Annotation);
        for wait in polls {
            let [job] = wait.targets.as_slice() else { continue };
            let Some((cause, fix)) = (job.known_kind() == Kind::Job).then(|| removal(job)).flatten() else { continue };
            let predicate = format!("waits for {job}, which {cause} deletes, so a pod that starts later waits forever");
            faults.push(Fault::of(waiter, predicate, fix).involving([job.clone()]));
        }
    }
    faults
}
