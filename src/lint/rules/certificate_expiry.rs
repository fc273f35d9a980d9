use super::Rule;
use super::wiring::faults;
use crate::explanation::Doc;
use crate::lint::wiring;

pub const RULE: Rule = Rule {
    id: "certificate-expiry",
    summary: "A TLS Secret has expired, or soon will",
    doc: DOC,
    check: |scene| faults(scene, wiring::certificate_expiry),
};

const DOC: Doc = Doc {
    details: "
The rule reads `tls.crt` in the Secrets of the release. It warns of a certificate that has expired or has
under 30 days left.",
    why: "
A certificate that is committed with the manifests is not renewed by anything. Clients refuse to connect from
the moment it expires.",
    example: "
This Secret holds a certificate whose end date has passed.

```yaml
apiVersion: v1
kind: Secret
metadata: {name: web-tls}
type: kubernetes.io/tls
data:
  tls.crt: EXPIRED_CERTIFICATE_IN_BASE64
```

Replace the certificate, or have cert-manager issue and renew it.",
};
