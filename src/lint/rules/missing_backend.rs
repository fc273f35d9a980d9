use super::Rule;
use super::wiring::faults;
use crate::explanation::Doc;
use crate::lint::wiring;

pub const RULE: Rule = Rule {
    id: "missing-backend",
    summary: "An Ingress or route names a Service or TLS Secret that is absent",
    doc: DOC,
    check: |scene| faults(scene, wiring::missing_backend),
};

const DOC: Doc = Doc {
    details: "
The rule looks for each Service and TLS Secret among the release's own objects. A missing Service is a
warning. A missing Secret is info, because it is often created separately.",
    why: "
Kubernetes accepts an Ingress whose backend does not exist. Visitors then get an error page or the wrong
certificate.",
    example: "
The release has no Service named `web`.

```yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  defaultBackend:
    service: {name: web, port: {number: 80}}
```

Correct the name, or add the Service.",
};
