//! Stacks: several releases from one file.

mod belonging;
mod deleting;
mod example;
mod moving;
mod pinning;
mod previewing;
mod reading;
mod running;
mod undoing;
mod variables;

use std::fmt::Display;

use crate::support::manifests::config_map;
use crate::support::{Cluster, Fields, Outcome};

/// Writes the stack `shop`. `rest` follows `releases:`.
fn stack(app: &Cluster, rest: &str) {
    app.write("lifecycle.yaml", format!("name: shop\nreleases:\n{rest}\n"));
}

/// A stack in which each of `names` is a file with one ConfigMap of that name.
fn of_config_maps(names: &[&str], rest: &str) -> Cluster {
    let app = Cluster::new();
    names.iter().for_each(|name| _ = app.write(&format!("{name}.yaml"), config_map(name)));
    stack(&app, rest);
    app
}

fn chart(app: &Cluster, name: &str, template: impl Display) {
    app.write(&format!("{name}/Chart.yaml"), format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
    app.write(&format!("{name}/templates/all.yaml"), template);
}

/// Adds the context `other`, which leads to the same cluster and has the namespace `$NS-other`.
fn add_context(app: &Cluster) {
    let mut config = app.kubeconfig();
    let mut other = config["contexts"][0].clone();
    (other["name"], other["context"]["namespace"]) = ("other".into(), format!("{}-other", app.namespace).into());
    config["contexts"].as_array_mut().unwrap().push(other);
    std::fs::write(app.home().join(".kube/config"), config.to_string()).unwrap();
    app.on_cleanup("delete namespace $NS-other --wait=false");
}

/// `name:result:revision` for each release, from the last table of a run with `-o json`.
#[track_caller]
fn results(run: Outcome) -> String {
    let events = run.json_lines();
    let last = events.iter().find(|event| event["event"] == "stack-finished").unwrap_or_else(|| panic!("{run}"));
    let result =
        |one: &serde_json::Value| format!("{}:{}:{}", one.text("release"), one.text("result"), one["revision"]);
    last.items("releases").iter().map(result).collect::<Vec<_>>().join(" ")
}
