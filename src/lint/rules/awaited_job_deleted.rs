use foldhash::HashSet;

use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::waits::Via;
use crate::manifest::{Fields, Kind, ObjectId, keys};
use crate::plan::Intent;

pub const RULE: LintRule = LintRule {
    id: "awaited-job-deleted",
    summary: "A Job that pods wait for is deleted by its policy or its TTL",
    doc: DOC,
    check,
};

const DOC: Doc = Doc {
    details: "
The rule reports a workload that waits for a Job which has the `hook-succeeded` delete policy or
`ttlSecondsAfterFinished`. This is a warning.",
    why: "
An init container looks for the Job every time a pod starts, not only during the install. Once the Job is
deleted, a pod that is rescheduled or added waits forever.",
    example: "
Pods that start more than a minute after the migration never get past their init container.

```yaml
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  ttlSecondsAfterFinished: 60
  template:
    spec:
      containers: [{name: migrate}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  template:
    spec:
      initContainers:
        - name: wait
          command: [kubectl, wait, --for=condition=complete, job/migrate]
      containers: [{name: api}]
```

Remove `ttlSecondsAfterFinished` from the Job.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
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
