//! The Services behind APIServices and webhooks, and whether anything answers for them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Checkup;
use crate::cluster::{Cluster, ListScope};
use crate::manifest::{Fields, Kind, Object, ObjectId, Selector};
use crate::report::Result;
use crate::snapshot::{ClusterSnapshot, Read};

pub struct Backend {
    pub service: ObjectId,
    /// Whether requests fail while it does not answer.
    pub fails_closed: bool,
}

/// Those of an APIService or a webhook configuration. Anything else has none.
pub fn backends_of(object: &Object) -> Vec<Backend> {
    let backend = |service: &Value, fails_closed| {
        Some(Backend {
            service: Kind::Service.named(service.filled("namespace")?, service.filled("name")?),
            fails_closed,
        })
    };
    match object.kind() {
        Kind::APIService => Vec::from_iter(backend(object.at("spec.service"), true)),
        Kind::MutatingWebhookConfiguration | Kind::ValidatingWebhookConfiguration => (object.items("webhooks").iter())
            .filter_map(|hook| backend(hook.at("clientConfig.service"), hook.text("failurePolicy") != "Ignore"))
            .collect(),
        _ => Vec::new(),
    }
}

impl Checkup {
    /// A named release is told only of the registrations that it has, or has the Service of.
    pub(in crate::doctor) fn may_report(&self, registration: &Object) -> bool {
        !self.reach.is_by_name()
            || self.release_of(registration).is_some()
            || backends_of(registration).iter().any(|backend| self.recorder(&backend.service).is_some())
    }

    /// An APIService reports on its own backend, so only those of webhooks are looked up.
    pub(super) async fn read_backends(&mut self, cluster: &Cluster) -> Result<()> {
        let webhooks = self
            .snapshot
            .seen_of_kind(Kind::MutatingWebhookConfiguration)
            .chain(self.snapshot.seen_of_kind(Kind::ValidatingWebhookConfiguration));
        let webhooks = webhooks.filter(|webhook| self.may_report(webhook));
        let services: BTreeSet<_> = webhooks.flat_map(backends_of).map(|backend| backend.service).collect();
        let faults = |snapshot: &ClusterSnapshot| Vec::from_iter(services.iter().map(|id| fault_of(snapshot, id)));
        self.snapshot.ask(cluster, faults).await?;
        Ok(())
    }
}

/// `None` if it answers, or if that is not known. The failed reads are reported with the others.
pub fn fault_of(snapshot: &ClusterSnapshot, id: &ObjectId) -> Option<&'static str> {
    let slices = ListScope::new(
        snapshot.catalog().preferred("discovery.k8s.io", "EndpointSlice").ok()?,
        id.namespace.as_deref(),
    )
    .labelled(Selector::equal("kubernetes.io/service-name", &id.name).validated().ok());
    let (Read::Known(service), Read::Known(slices)) = (snapshot.get(id), snapshot.list(&slices)) else { return None };
    let mut endpoints = slices.iter().flat_map(|slice| slice.items("endpoints"));
    match service {
        None => Some("does not exist"),
        Some(service) if service.text("spec.type") == "ExternalName" => None,
        Some(_) => endpoints.all(|endpoint| endpoint.at("conditions.ready") == false).then_some("has no ready pod"),
    }
}
