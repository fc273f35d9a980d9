use super::Rule;
use super::wiring::among_pods;
use crate::explanation::Doc;
use crate::lint::wiring;

pub const RULE: Rule = Rule {
    id: "wrong-port",
    summary: "A Service, Ingress or route names a port that nothing offers",
    doc: DOC,
    remedies: &[],
    check: |checkup| among_pods(checkup, wiring::wrong_port),
};

const DOC: Doc = Doc {
    details: "
A named `targetPort` that no pod declares is an error. So is a port of an Ingress or a Gateway API route that
its Service lacks. `status` then reports `healthy: false`.

A numeric `targetPort` that the pods do not declare is a warning, because pods need not declare their ports.
It is not reported if the pods declare and probe no port at all.",
    why: "
Readiness probes go straight to the pod, so they pass while traffic through the Service fails.",
    example: "
The Service targets the port `http`, and the container calls it `web`. `doctor` lists the ports that the pods
offer. Correct the name in the source, then update:

```text
$ kubectl lifecycle doctor shop -n shop
$ kubectl lifecycle run update -f ./shop -n shop
```",
};
