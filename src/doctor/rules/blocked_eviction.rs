use super::Rule;
use super::wiring::alone;
use crate::explanation::Doc;
use crate::lint::wiring;

pub const RULE: Rule = Rule {
    id: "blocked-eviction",
    summary: "A PodDisruptionBudget allows no disruption, although all its pods are ready",
    doc: DOC,
    remedies: &[],
    check: |checkup| alone(checkup, wiring::blocked_eviction),
};

const DOC: Doc = Doc {
    details: "
The rule reads the budget's live status. The finding is a warning, and gives the budget's limit and its number
of pods.",
    why: "
`kubectl drain` retries the eviction forever, so node upgrades and scale-downs hang.",
    example: "
A drain hangs on a budget with `minAvailable: 1` and one pod. Find the budget, then add a replica or allow one
pod to be unavailable:

```text
$ kubectl lifecycle doctor -A
```",
};
