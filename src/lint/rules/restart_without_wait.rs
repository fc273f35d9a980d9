use foldhash::HashSet;
use itertools::Itertools;

use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::Object;
use crate::plan::{Awaited, Effect, Query, Targets, WaitMode};

pub const RULE: LintRule =
    LintRule { id: "restart-without-wait", summary: "A restart has no wait after it", doc: DOC, check };

const DOC: Doc = Doc {
    details: "
The rule reports a `rollout-restart` step when no later step of the phase waits for the same workload. This is
a warning.",
    why: "
A restart only sets an annotation on the workload. Without a wait, the phase succeeds even if the new pods
crash.",
    example: "
This phase ends before any new pod is ready.

```yaml
# lifecycle.yaml
manifest_plan:
  restart:
    - action: rollout-restart
      params: {resources: deployment/api}
```

Add `post: [{action: wait-ready}]` to the step.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for phase in scene.phases.iter().filter(|_| scene.plan.derivation.wait != WaitMode::None) {
        let (mut awaited, mut queries) = (HashSet::default(), Vec::new());
        let ids = |targets: &Targets| {
            let named = targets.queries.iter().filter_map(|query| scene.release.named_by(query));
            scene.release.resolve(targets).iter().map(Object::id).chain(named).unique().collect::<Vec<_>>()
        };
        let steps = phase.in_order().into_iter();
        for (step, effect) in steps.flat_map(|step| step.action.effects.iter().map(move |effect| (step, effect))).rev()
        {
            match effect {
                Effect::Wait(wait) if wait.until != Awaited::Gone => {
                    let targets = wait.new_targets();
                    awaited.extend(ids(&targets));
                    let may_find_any =
                        |query: &&Query| scene.release.named_by(query).is_none_or(|id| !id.known_kind().is_workload());
                    queries.extend(targets.queries.iter().filter(may_find_any).cloned());
                }
                Effect::Restart(targets) => {
                    let unawaited: Vec<_> = ids(targets).into_iter().filter(|id| !awaited.contains(id)).collect();
                    // A query may find anything, so a later one is taken to cover the restart.
                    let is_covered = !queries.is_empty() || unawaited.is_empty() && !awaited.is_empty();
                    if !is_covered && !targets.is_empty() {
                        let message = format!("`{}` does not wait after the step `{}`", phase.name, step.title());
                        let fix = "add `post: [{action: wait-ready}]` to the step";
                        faults.push(Fault::at(step.origin.clone(), message, fix).involving(unawaited));
                    }
                }
                _ => {}
            }
        }
    }
    faults
}
