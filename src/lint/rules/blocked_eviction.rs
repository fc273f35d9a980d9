use super::Rule;
use super::wiring::faults;
use crate::explanation::Doc;
use crate::lint::wiring;

pub const RULE: Rule = Rule {
    id: "blocked-eviction",
    summary: "A PodDisruptionBudget allows no eviction even with all its pods ready",
    doc: DOC,
    check: |scene| faults(scene, wiring::blocked_eviction),
};

const DOC: Doc = Doc {
    details: "
The rule compares `minAvailable` or `maxUnavailable` with the replicas of the workloads that the budget
selects. This is a warning.",
    why: "
`kubectl drain` can never evict those pods, so node upgrades hang.",
    example: "
The budget requires the only replica to stay available.

```yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: web}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web}]
```

Add a replica, or set `maxUnavailable: 1` instead.",
};
