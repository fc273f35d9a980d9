//! An Ingress, Gateway or route whose Service, class, Gateway or TLS Secret is absent.

use itertools::Itertools;
use jiff::SignedDuration;
use serde_json::Value;

use super::{Flaw, WiringRule, WiringWorld, is};
use crate::manifest::waits::made_for;
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::report::Severity;

pub const RULE: WiringRule = WiringRule {
    id: "missing-backend",
    summary: "An Ingress, Gateway or route names a Service, class, Gateway or TLS Secret that is absent",
    why: "
Kubernetes accepts an Ingress whose backend does not exist. The application is healthy inside the cluster, but
visitors get an error page or the wrong certificate.",
    lint_details: "
The rule looks for each Service and TLS Secret among the release's own objects. A missing Service is a
warning. A missing Secret is info, because it is often created separately.",
    lint_example: "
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
    doctor_details: "
The finding is an error, and `status` then reports `healthy: false`.

For the first 15 minutes it does not report a Secret that cert-manager or another operator of the release is
to create. It does not report the class of an Ingress that already has an address.",
    doctor_example: "
The Ingress names the TLS Secret `shop-tls`, which nobody created in this namespace:

```text
$ kubectl lifecycle doctor shop -n shop
$ kubectl create secret tls shop-tls -n shop --cert tls.crt --key tls.key
```",
};

const NETWORKING: &str = "networking.k8s.io";
const GATEWAYS: &str = "gateway.networking.k8s.io";
/// Each has cert-manager issue the certificates that the object names.
const ISSUERS: [&str; 3] = ["cert-manager.io/issuer", "cert-manager.io/cluster-issuer", "kubernetes.io/tls-acme"];
/// An ACME order with a DNS challenge takes some minutes.
const TIME_TO_ISSUE: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RouteLink {
    pub target: ObjectId,
    /// Of a Service: a number or a name.
    pub port: Option<Value>,
}

pub(super) fn is_router(object: &Object) -> bool {
    is(object, NETWORKING, "Ingress")
        || object.group() == GATEWAYS && (object.kind_name() == "Gateway" || object.kind_name().ends_with("Route"))
}

/// What the object cannot route without.
pub fn links_of(object: &Object) -> Vec<RouteLink> {
    let links = match object.kind_name() {
        _ if !is_router(object) => return Vec::new(),
        "Ingress" => of_ingress(object),
        _ => of_gateway_api(object),
    };
    links.into_iter().unique().collect()
}

fn of_ingress(ingress: &Object) -> Vec<RouteLink> {
    let namespace = ingress.namespace().unwrap_or_default();
    let paths = ingress.items("spec.rules").iter().flat_map(|rule| rule.items("http.paths"));
    let backends = paths.map(|path| path.at("backend.service")).chain([ingress.at("spec.defaultBackend.service")]);
    // With this port name, AWS's controller reads the backend from an annotation.
    let services = backends.filter(|backend| backend.text("port.name") != "use-annotation").filter_map(|backend| {
        let port = [backend.at("port.number"), backend.at("port.name")].into_iter().find(|port| !port.is_null());
        Some(RouteLink { target: Kind::Service.named(namespace, backend.filled("name")?), port: port.cloned() })
    });
    let secrets = ingress.items("spec.tls").iter().filter_map(|tls| tls.filled("secretName"));
    let class =
        ingress.filled("spec.ingressClassName").map(|name| ObjectId::new(NETWORKING, "IngressClass", None, name));
    let others = secrets.map(|name| Kind::Secret.named(namespace, name)).chain(class);
    services.chain(others.map(|target| RouteLink { target, port: None })).collect()
}

fn of_gateway_api(object: &Object) -> Vec<RouteLink> {
    // A reference to anything but the default kind is an implementation's own affair.
    let link = |reference: &Value, group: &str, kind: &str| {
        let is_default = reference.filled("kind").is_none_or(|given| given == kind)
            && reference["group"].as_str().is_none_or(|given| given == group);
        let target =
            ObjectId::new(group, kind, reference.filled("namespace").or(object.namespace()), reference.filled("name")?);
        let port = reference.get("port").filter(|_| kind == "Service").cloned();
        (is_default && reference["weight"] != 0).then_some(RouteLink { target, port })
    };
    let backends = object.items("spec.rules").iter().flat_map(|rule| rule.items("backendRefs"));
    let certificates = object.items("spec.listeners").iter().flat_map(|listener| listener.items("tls.certificateRefs"));
    let class = object.filled("spec.gatewayClassName").map(|name| ObjectId::new(GATEWAYS, "GatewayClass", None, name));
    (backends.filter_map(|backend| link(backend, "", "Service")))
        .chain(certificates.filter_map(|certificate| link(certificate, "", "Secret")))
        .chain(object.items("spec.parentRefs").iter().filter_map(|parent| link(parent, GATEWAYS, "Gateway")))
        .chain(class.map(|target| RouteLink { target, port: None }))
        .collect()
}

pub fn check(router: &Object, world: &WiringWorld<'_>) -> Vec<Flaw> {
    let targets = links_of(router).into_iter().map(|link| link.target).unique();
    targets.filter(|target| world.lacks(target)).filter_map(|target| flaw(router, target, world)).collect()
}

fn flaw(router: &Object, target: ObjectId, world: &WiringWorld<'_>) -> Option<Flaw> {
    let (mut evidence, kind) = (None, target.known_kind());
    let use_of_it = match kind {
        Kind::Service => "sends requests to",
        Kind::Secret => {
            let maker = world.release.iter().copied().find(|own| made_for(own).as_ref() == Some(&target));
            if let Some(maker) = maker.or(ISSUERS.iter().any(|key| router.annotation(key).is_some()).then_some(router))
            {
                let edits = maker.items("metadata.managedFields").iter().filter(|entry| entry["subresource"].is_null());
                let since =
                    edits.map(|entry| entry.time("time")).chain([maker.time("metadata.creationTimestamp")]).max();
                since.flatten().filter(|since| world.now.duration_since(*since) > TIME_TO_ISSUE)?;
                let maker = world.name(&maker.id(), router);
                evidence = Some(format!("an operator should have made it for {maker} by now, and has not"));
            }
            "takes its TLS certificate from"
        }
        // These are all but always the cluster's. And some controllers serve a class that has no object.
        _ if !world.is_live || !router.items("status.loadBalancer.ingress").is_empty() => return None,
        _ if target.namespace.is_some() => "is attached to",
        _ => "is of the class",
    };
    let advice = match world.is_live {
        true => {
            let place = target.namespace.as_ref().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
            format!("Create it, or name one that exists: kubectl get {}{place}", target.kind.to_lowercase())
        }
        false => "correct the name, unless another release or a person supplies it".to_owned(),
    };
    let predicate = format!("{use_of_it} {}, which {}", world.name(&target, router), world.absence());
    let flaw = Flaw::new(Severity::Error, predicate, advice).evidence(evidence);
    Some(Flaw { lacks: Some(target), is_often_supplied: kind == Kind::Secret, ..flaw })
}
