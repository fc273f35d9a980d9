use super::Rule;
use super::wiring::diagnose;
use crate::explanation::Doc;
use crate::lint::wiring::{self, Pods};

pub const RULE: Rule = Rule {
    id: "certificate-expiry",
    summary: "A TLS Secret has expired, or soon will",
    doc: DOC,
    remedies: &[],
    check: |checkup| {
        diagnose(checkup, &Pods::default(), wiring::certificate_expiry, |loaded| checkup.secrets_of(loaded))
    },
};

const DOC: Doc = Doc {
    details: "
The rule reads `tls.crt` in each Secret that the release has, mounts or serves. An expired certificate is an
error, and `status` then reports `healthy: false`.

A certificate with under 30 days left is a warning, and so is an expired issuer in the chain. A certificate
that cert-manager renews is reported only when a tenth of its life is left.",
    why: "
Clients refuse the connection from the moment of expiry, although nothing was deployed and every pod is ready.",
    example: "
Check every namespace on a schedule. The command exits 1 if a certificate has expired, or if it finds any
other error:

```text
$ kubectl lifecycle doctor -A
```",
};
