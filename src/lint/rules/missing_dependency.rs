use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::lint::order::{Stall, StallCause};

pub const RULE: LintRule = LintRule {
    id: "missing-dependency",
    summary: "A hook or step needs an object that is already deleted, or that only another phase creates",
    doc: DOC,
    check,
};

const DOC: Doc = Doc {
    details: "
The rule covers the same kinds as `late-dependency`. It reports only objects that the release defines.

This is an error. It is a warning if the need is not certain, or if one of the plan's own executables runs
first.",
    why: "
The pod can never start, so the phase fails at its timeout. In a post-delete hook, this shows only when
someone uninstalls the release.",
    example: "
The post-delete hook reads a Secret that the uninstall has already deleted.

```yaml
apiVersion: v1
kind: Secret
metadata: {name: login}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cleanup
  annotations: {helm.sh/hook: post-delete}
spec:
  template:
    spec:
      containers:
        - name: cleanup
          envFrom: [{secretRef: {name: login}}]
```

Make the Job a pre-delete hook, so that it runs while the Secret still exists.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    let stalls = scene.stalls.iter().filter(|stall| matches!(stall.cause, StallCause::Deleted(_) | StallCause::Absent));
    stalls.map(Stall::fault).collect()
}
