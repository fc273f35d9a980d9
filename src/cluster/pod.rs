//! What a pod knows of its own cluster.

use std::path::Path;

use super::config::Chosen;
use super::kubeconfig::{ClusterEntry, UserEntry};
use super::variable;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// `None` outside a pod, or in one with no ServiceAccount token.
pub(super) fn detect() -> Option<Chosen> {
    let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
    let file = |name| Some(format!("{SERVICE_ACCOUNT}/{name}")).filter(|path| Path::new(path).is_file());
    let user = UserEntry { token_file: file("token")?, ..UserEntry::default() };
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let cluster = ClusterEntry {
        server: format!("https://{host}:{port}"),
        certificate_authority: file("ca.crt").unwrap_or_default(),
        ..ClusterEntry::default()
    };
    let written = file("namespace").and_then(|path| std::fs::read_to_string(path).ok());
    let service_account_namespace =
        written.as_deref().map(str::trim).filter(|name| !name.is_empty()).unwrap_or("default");
    let namespace = variable("POD_NAMESPACE").unwrap_or_else(|| service_account_namespace.to_owned());
    Some(Chosen { context: "in-cluster".to_owned(), cluster, user, namespace })
}
