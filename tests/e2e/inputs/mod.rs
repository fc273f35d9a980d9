//! What is read from the user's files and from Helm, and what is written back.

mod against_helm;
mod canaries;
mod encrypted;
mod exact;
mod helm;
mod output;
mod sources;
mod values;

use crate::support::{Cluster, Fields};

/// A ConfigMap `shown` whose key `text` holds this.
fn showing(text: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shown\ndata:\n  text: {text}\n")
}

fn shown(app: &Cluster) -> String {
    app.get("configmap/shown").text("data.text").to_owned()
}
