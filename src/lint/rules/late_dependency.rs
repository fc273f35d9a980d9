use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::lint::order::{Stall, StallCause};

pub const RULE: LintRule = LintRule {
    id: "late-dependency",
    summary: "A hook or step needs an object that the phase creates only later",
    doc: DOC,
    check,
};

const DOC: Doc = Doc {
    details: "
The rule covers ServiceAccounts, Secrets, ConfigMaps, PVCs, Roles and their bindings, PriorityClasses,
Namespaces and CRDs. An object that the release never defines is not reported, because a Job or another
release may supply it.

This is an error. It is a warning if one of the plan's own executables runs first, because that may create
anything.",
    why: "
The hook's pod cannot start without the object, and the object is created only after the hook has finished. An
upgrade often hides this, because the object is left from the previous revision. The first install on a new
cluster then hangs.",
    example: "
The pre-install hook runs as a ServiceAccount that is created after all pre-install hooks.

```yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: migrator}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-install}
spec:
  template:
    spec:
      serviceAccountName: migrator
      containers: [{name: migrate}]
```

Make the ServiceAccount a pre-install hook too, with a lower `helm.sh/hook-weight` than the Job's.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    let stalls = scene.stalls.iter().filter(|stall| !stall.is_wait && matches!(stall.cause, StallCause::Late(_)));
    stalls.map(Stall::fault).collect()
}
