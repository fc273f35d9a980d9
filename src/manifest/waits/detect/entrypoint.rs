//! kubernetes-entrypoint, which reads what to wait for from `DEPENDENCY_*` variables.

use serde_json::Value;

use crate::manifest::waits::container::PodContainer;
use crate::manifest::waits::shell::{ScriptContext, is_known};
use crate::manifest::waits::{Via, WaitEdge, WaitGoal};
use crate::manifest::{Fields, Kind, Selector};

/// Each is a comma list of `[namespace:]name`.
const LISTS: [(&str, Kind); 3] =
    [("DEPENDENCY_JOBS", Kind::Job), ("DEPENDENCY_SERVICE", Kind::Service), ("DEPENDENCY_DAEMONSET", Kind::DaemonSet)];

pub fn detect(container: &PodContainer<'_>) -> Vec<WaitEdge> {
    let value = |name: &str| container.substitute(container.variable(name).unwrap_or_default());
    let entries = |name: &str| serde_json::from_str::<Vec<Value>>(&value(name)).unwrap_or_default();
    let ready = |id| WaitEdge::on(id, WaitGoal::Ready, Via::Entrypoint);
    let mut waits = Vec::new();
    for (variable, kind) in LISTS {
        for entry in value(variable).split(',').map(str::trim).filter(|entry| !entry.is_empty() && is_known(entry)) {
            let (namespace, name) = entry.split_once(':').unwrap_or((container.namespace(), entry));
            waits.push(ready(kind.named(namespace, name)));
        }
    }
    for (variable, kind) in [("DEPENDENCY_JOBS_JSON", Kind::Job), ("DEPENDENCY_POD_JSON", Kind::Pod)] {
        for entry in entries(variable) {
            let namespace = entry.filled("namespace").unwrap_or(container.namespace());
            waits.extend(entry.filled("name").map(|name| ready(kind.named(namespace, name))));
            if let Some(selector) = Selector::from_labels(&entry["labels"]) {
                let selected = container.index.select(kind.name(), namespace, &selector);
                waits.extend(WaitEdge::on_any(selected, WaitGoal::Ready, Via::Entrypoint));
            }
        }
    }
    waits
}
