use super::Rule;
use super::wiring::faults;
use crate::explanation::Doc;
use crate::lint::wiring;

pub const RULE: Rule = Rule {
    id: "no-endpoints",
    summary: "A Service's selector matches no workload",
    doc: DOC,
    check: |scene| faults(scene, wiring::no_endpoints),
};

const DOC: Doc = Doc {
    details: "
The rule compares each Service's selector with the pod templates of the release. It is a warning if a workload
has nearly those labels, and otherwise info. It is never an error, because another release may supply the
pods.",
    why: "
Kubernetes accepts a selector that matches nothing. The install succeeds, and every request to the Service
fails.",
    example: "
The selector has a typo.

```yaml
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: wbe}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web}]
```

Make the selector match the labels of the pod template.",
};
