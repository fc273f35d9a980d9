//! The Services behind APIServices and webhooks, and whether anything answers for them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Survey;
use crate::cluster::{ApiError, Cluster, Scope};
use crate::manifest::{Fields, Kind, Object, ObjectId, Selector};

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

impl Survey {
    /// An APIService reports on its own backend, so only those of webhooks are looked up.
    pub(super) async fn read_backends(&mut self, cluster: &Cluster) {
        let webhooks =
            self.of_kind(Kind::MutatingWebhookConfiguration).chain(self.of_kind(Kind::ValidatingWebhookConfiguration));
        let services: BTreeSet<_> = webhooks.flat_map(backends_of).map(|backend| backend.service).collect();
        for (service, fault) in services.iter().zip(cluster.each(&services, |service| fault_of(cluster, service)).await)
        {
            match fault {
                Ok(fault) => self.dead_services.extend(fault.map(|fault| (service.clone(), fault))),
                Err(error) => self.note_gap("the backends of webhooks", &error),
            }
        }
    }
}

async fn fault_of(cluster: &Cluster, id: &ObjectId) -> Result<Option<&'static str>, ApiError> {
    let slices = Scope::new(cluster.catalog().preferred("discovery.k8s.io", "EndpointSlice")?, id.namespace.as_deref())
        .labelled(Selector::equal("kubernetes.io/service-name", &id.name).validated().ok());
    let (service, slices) = tokio::try_join!(cluster.get(id), cluster.list(&slices))?;
    let mut endpoints = slices.iter().flat_map(|slice| slice.items("endpoints"));
    Ok(match service {
        None => Some("does not exist"),
        Some(service) if service.text("spec.type") == "ExternalName" => None,
        Some(_) => endpoints.all(|endpoint| endpoint.at("conditions.ready") == false).then_some("has no ready pod"),
    })
}
