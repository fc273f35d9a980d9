use super::Rule;
use super::wiring::alone;
use crate::explanation::Doc;
use crate::lint::wiring;

pub const RULE: Rule = Rule {
    id: "autoscaler",
    summary: "An autoscaler has no target, or cannot get its metrics",
    doc: DOC,
    remedies: &[],
    check: |checkup| alone(checkup, wiring::autoscaler),
};

const DOC: Doc = Doc {
    details: "
The rule finds a HorizontalPodAutoscaler or KEDA ScaledObject whose target is absent, and a
HorizontalPodAutoscaler that reports it cannot get its metrics. It names a container that lacks the resource
request. The finding is a warning.",
    why: "
The workload keeps its current number of replicas, which you may first notice under load.",
    example: "
`kubectl get hpa` shows `<unknown>` as the current value. Find the cause, and check that metrics are served:

```text
$ kubectl lifecycle doctor shop -n shop
$ kubectl top pods -n shop
```",
};
