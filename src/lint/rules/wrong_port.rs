use super::Rule;
use super::wiring::faults;
use crate::explanation::Doc;
use crate::lint::wiring;

pub const RULE: Rule = Rule {
    id: "wrong-port",
    summary: "A Service, Ingress or route names a port that nothing offers",
    doc: DOC,
    check: |scene| faults(scene, wiring::wrong_port),
};

const DOC: Doc = Doc {
    details: "
The rule compares a Service's `targetPort` with the ports of its pods, and the port of an Ingress or a Gateway
API route with the ports of its Service. This is a warning.",
    why: "
Kubernetes does not check that these ports agree. The pods become ready, and connections to them fail.",
    example: "
The Service targets the port `http`, which the container calls `web`.

```yaml
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          ports: [{name: web, containerPort: 8080}]
```

Use the same port name in both.",
};
