//! Charts and hooks, written into a sandbox.

use std::fmt::Display;

use super::Sandbox;
use super::manifests::Manifest;

impl Sandbox {
    /// Makes the sandbox the chart `app`, with this one template.
    pub fn chart(&self, template: impl Display) -> &Self {
        self.write("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}").write("templates/all.yaml", template)
    }
}

impl Manifest {
    /// Makes it a hook. An empty `policy` leaves Helm's default.
    #[must_use]
    pub fn hook(self, events: &str, weight: i32, policy: &str) -> Self {
        let hook = self.annotate("helm.sh/hook", events).annotate("helm.sh/hook-weight", &weight.to_string());
        if policy.is_empty() { hook } else { hook.annotate("helm.sh/hook-delete-policy", policy) }
    }
}

/// The documents, one after another.
pub fn documents(manifests: impl IntoIterator<Item = Manifest>) -> String {
    manifests.into_iter().map(|manifest| manifest.to_string()).collect()
}
