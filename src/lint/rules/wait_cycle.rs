use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::lint::order::{Stall, StallCause};

pub const RULE: LintRule =
    LintRule { id: "wait-cycle", summary: "Objects wait for each other, so no order can start them", doc: DOC, check };

const DOC: Doc = Doc {
    details: "
Waits are transitive. A pod that probes a Service waits for the workload behind it, and so for whatever that
workload waits for. Lint reports a chain of waits that leads back to where it began.

This is an error. It is a warning if one of the waits is not certain, for example because it can give up.",
    why: "
Every object in the cycle stays unready until the timeout. Changing hook weights or the order of steps does
not help.",
    example: "
Each Job waits for the other.

```yaml
apiVersion: batch/v1
kind: Job
metadata: {name: schema}
spec:
  template:
    spec:
      initContainers:
        - name: wait
          command: [kubectl, wait, --for=condition=complete, job/seed]
      containers: [{name: schema}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: seed}
spec:
  template:
    spec:
      initContainers:
        - name: wait
          command: [kubectl, wait, --for=condition=complete, job/schema]
      containers: [{name: seed}]
```

Remove one of the two waits.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    scene.stalls.iter().filter(|stall| stall.cause == StallCause::Cycle).map(Stall::fault).collect()
}
