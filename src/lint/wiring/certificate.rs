//! A TLS Secret that has expired, or soon will.

use jiff::{SignedDuration, Timestamp};
use x509_parser::pem::Pem;

use super::{Flaw, WiringRule, WiringWorld};
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::report::{Severity, short_duration};

pub const RULE: WiringRule = WiringRule {
    id: "certificate-expiry",
    summary: "A TLS Secret has expired, or soon will",
    why: "
Clients refuse the connection from the moment of expiry, although nothing was deployed and every pod is ready.
A certificate that is committed with the manifests is not renewed by anything.",
    lint_details: "
The rule reads `tls.crt` in the Secrets of the release. It warns of a certificate that has expired or has
under 30 days left.",
    lint_example: "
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
    doctor_details: "
The rule reads `tls.crt` in each Secret that the release has, mounts or serves. An expired certificate is an
error, and `status` then reports `healthy: false`.

A certificate with under 30 days left is a warning, and so is an expired issuer in the chain. A certificate
that cert-manager renews is reported only when a tenth of its life is left.",
    doctor_example: "
Check every namespace on a schedule. The command exits 1 if a certificate has expired, or if it finds any
other error:

```text
$ kubectl lifecycle doctor -A
```",
};

const KEY: &str = "tls.crt";
const SOON: SignedDuration = SignedDuration::from_hours(30 * 24);
/// cert-manager marks the Secrets that it renews.
const RENEWED_BY: &str = "cert-manager.io/certificate-name";

struct Certificate {
    subject: String,
    start: Timestamp,
    end: Timestamp,
}

pub(super) fn holds_certificate(object: &Object) -> bool {
    object.kind() == Kind::Secret && ["data", "stringData"].iter().any(|field| object.at(field).get(KEY).is_some())
}

/// The Secrets that the object's pods get as files, which is how they get certificates.
pub fn mounted_secrets(object: &Object) -> impl Iterator<Item = ObjectId> {
    let volumes = object.pod_template().into_iter().flat_map(|pod| pod.items("spec.volumes"));
    let names = volumes.flat_map(|volume| {
        let projected = volume.items("projected.sources").iter().filter_map(|source| source.filled("secret.name"));
        projected.chain(volume.filled("secret.secretName"))
    });
    names.map(|name| Kind::Secret.named(object.namespace().unwrap_or_default(), name))
}

/// `None` for an empty placeholder.
fn pem_of(secret: &Object) -> Option<Vec<u8>> {
    let plain = secret.at("stringData")[KEY].as_str().map(|text| text.as_bytes().to_vec());
    plain.or_else(|| secret.secret_value(KEY)).filter(|pem| holds_certificate(secret) && !pem.is_empty())
}

/// The server's own certificate comes first.
fn chain(pem: &[u8]) -> Vec<Certificate> {
    let read = |block: Pem| {
        let certificate = block.parse_x509().ok()?;
        let validity = certificate.validity();
        let [start, end] = [validity.not_before, validity.not_after].map(|time| {
            // "No expiry" is written as the last second of 9999, which is a little beyond what can be held.
            Timestamp::from_second(time.timestamp()).unwrap_or(if time.timestamp() > 0 {
                Timestamp::MAX
            } else {
                Timestamp::MIN
            })
        });
        Some(Certificate { subject: certificate.subject().to_string(), start, end })
    };
    Pem::iter_from_buffer(pem)
        .map_while(Result::ok)
        .filter(|block| block.label == "CERTIFICATE")
        .map_while(read)
        .collect()
}

pub fn is_unreadable_certificate(secret: &Object) -> bool {
    pem_of(secret).is_some_and(|pem| chain(&pem).is_empty())
}

pub fn check(secret: &Object, world: &WiringWorld<'_>) -> Vec<Flaw> {
    let chain = pem_of(secret).map(|pem| chain(&pem)).unwrap_or_default();
    let flaw = |(index, certificate): (usize, &Certificate)| flaw(secret, certificate, index == 0, world);
    Vec::from_iter(chain.iter().enumerate().find_map(flaw))
}

fn flaw(secret: &Object, certificate: &Certificate, is_leaf: bool, world: &WiringWorld<'_>) -> Option<Flaw> {
    let (Certificate { subject, start, end }, renewer) = (certificate, secret.annotation(RENEWED_BY));
    let left = end.duration_since(world.now);
    // cert-manager renews with a third of the life left, so an end that is near is its routine.
    let soon = if renewer.is_some() { SOON.min(end.duration_since(*start) / 10) } else { SOON };
    let (span, date) = (short_duration(left.unsigned_abs()), end.strftime("%Y-%m-%d %H:%M UTC"));
    let what = if is_leaf { "a certificate" } else { "an issuer's certificate" };
    let (severity, predicate) = match left {
        _ if left > soon => return None,
        _ if left.is_positive() => (Severity::Warning, format!("holds {what} that expires in {span}")),
        // Clients may find another path to a root.
        _ => {
            (if is_leaf { Severity::Error } else { Severity::Warning }, format!("holds {what} that expired {span} ago"))
        }
    };
    let namespace = secret.namespace().unwrap_or_default();
    let advice = match renewer {
        _ if !world.is_live => "renew the certificate".to_owned(),
        Some(_) => {
            format!("cert-manager has not renewed it. To see why: kubectl get certificates -n {namespace} -o wide")
        }
        None => format!(
            "Renew it where the Secret is made, and restart the pods that read it only at their start. \
             To see who wrote it: kubectl get {} -n {namespace} -o jsonpath='{{.metadata.managedFields[*].manager}}'",
            secret.id().short()
        ),
    };
    Some(Flaw::new(severity, predicate, advice).evidence([format!("{subject} is valid until {date}")]))
}
