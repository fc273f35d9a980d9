use super::Rule;
use super::wiring::among_pods;
use crate::explanation::Doc;
use crate::lint::wiring;

pub const RULE: Rule = Rule {
    id: "no-endpoints",
    summary: "A Service's selector matches no pod and no workload",
    doc: DOC,
    remedies: &[],
    check: |checkup| among_pods(checkup, wiring::no_endpoints),
};

const DOC: Doc = Doc {
    details: "
The finding names the workload with the nearest labels. It does not report ExternalName Services, Services
with no selector, workloads that are scaled to zero, or pods that an operator has yet to start.

It is an error, and `status` then reports `healthy: false`. It is a warning if the pods may set that label on
themselves, or if the operator of a ready custom resource may start such pods.",
    why: "
Every pod is ready and the rollout succeeded, yet each request to the Service fails.",
    example: "
The Service selects `app=wbe`, and the pods have `app=web`. `doctor` names both. Correct the selector in the
source, then update:

```text
$ kubectl lifecycle doctor shop -n shop
$ kubectl lifecycle run update -f ./shop -n shop
```",
};
