use super::Rule;
use super::wiring::faults;
use crate::explanation::Doc;
use crate::lint::wiring;

pub const RULE: Rule = Rule {
    id: "autoscaler",
    summary: "An autoscaler has no target, or its target lacks the requests that it needs",
    doc: DOC,
    check: |scene| faults(scene, wiring::autoscaler),
};

const DOC: Doc = Doc {
    details: "
The rule checks that the target of each HorizontalPodAutoscaler or KEDA ScaledObject is in the release. For a
utilization metric, it also checks that every container requests that resource. This is a warning.",
    why: "
Utilization is a percentage of the request. Without a request or a target the autoscaler does nothing, which
you may first notice under load.",
    example: "
The autoscaler uses CPU by default, and the container requests none.

```yaml
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 5
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers: [{name: web}]
```

Give every container a `resources.requests.cpu`.",
};
