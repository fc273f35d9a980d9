use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::lint::order::{Stall, StallCause};
use crate::manifest::waits::MigrationWait;
use crate::manifest::{ObjectId, keys};
use crate::plan::WaitMode;

pub const RULE: LintRule = LintRule {
    id: "wait-deadlock",
    summary: "A workload or Job waits for something that starts only after it",
    doc: DOC,
    check,
};

const DOC: Doc = Doc {
    details: "
Lint plays each phase through, and tracks what exists and what is ready at each step. It reports a wait for an
object that the phase starts only after that wait has ended.

This is an error. It is a warning if `--wait auto` gets past it, because `helm --wait` still hangs. It is also
a warning if the wait is not certain: it is under an `if`, it can give up, it is in a main container, or one
of the plan's own executables runs first.",
    why: "
Helm runs post-install hooks only after `--wait` has seen every workload ready. A workload that waits for such
a hook never becomes ready, so the install hangs until its timeout.",
    example: "
The Deployment waits for a Job that Helm starts only after the Deployment is ready.

```yaml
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
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: post-install}
spec:
  template:
    spec:
      containers: [{name: migrate}]
```

Remove `helm.sh/hook` from the Job, so that it is created together with the Deployment.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    let stalls = scene.stalls.iter().filter(|stall| stall.is_wait && matches!(stall.cause, StallCause::Late(_)));
    stalls.map(Stall::fault).chain(on_migrations(scene)).collect()
}

/// A wait that names no Job is only ever likely. Before a run it matters only if that waits as Helm does.
fn on_migrations(scene: &LintScene<'_>) -> Vec<Fault> {
    let how = scene.plan.derivation;
    if scene.plan.bundle.is_plan() || scene.live.is_some() && how.wait != WaitMode::BeforeHooks {
        return Vec::new();
    }
    let is_told = |waiter: &ObjectId| scene.stalls.iter().any(|stall| stall.waiter_id().as_ref() == Some(waiter));
    let fault = |MigrationWait { waiter, container, job }: &MigrationWait| {
        let object = scene.release.index.get(waiter).filter(|_| !is_told(waiter))?;
        let hook = scene.hooks().find(|hook| hook.object.id() == *job)?;
        let predicate = format!(
            "has the init container {container}, which seems to wait for the migrations of {job}, a post hook. \
             `--wait auto` gets past this, but `helm --wait` would hang"
        );
        let fix = format!(
            "on {}: remove {}, or make it a pre hook if its database exists by then",
            hook.object.id(),
            keys::HELM_HOOK
        );
        Some(Fault::of(object, predicate, fix).involving([job.clone()]))
    };
    scene.release.graph.migration_waits().iter().filter_map(fault).collect()
}
