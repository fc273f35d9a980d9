use super::Rule;
use super::wiring::alone;
use crate::explanation::Doc;
use crate::lint::wiring;

pub const RULE: Rule = Rule {
    id: "missing-backend",
    summary: "An Ingress, Gateway or route names a Service, class, Gateway or TLS Secret that is absent",
    doc: DOC,
    remedies: &[],
    check: |checkup| alone(checkup, wiring::missing_backend),
};

const DOC: Doc = Doc {
    details: "
The finding is an error, and `status` then reports `healthy: false`.

For the first 15 minutes it does not report a Secret that cert-manager or another operator of the release is
to create. It does not report the class of an Ingress that already has an address.",
    why: "
The application is healthy inside the cluster, but visitors get an error page or the wrong certificate.",
    example: "
The Ingress names the TLS Secret `shop-tls`, which nobody created in this namespace:

```text
$ kubectl lifecycle doctor shop -n shop
$ kubectl create secret tls shop-tls -n shop --cert tls.crt --key tls.key
```",
};
