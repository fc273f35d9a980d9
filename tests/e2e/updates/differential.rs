//! An update from A to B gives what a fresh install of B gives, whoever installed A. So does a rollback.
//!
//! `LIFECYCLE_UPDATE_SEEDS=0..200` runs more seeds.

use std::collections::BTreeMap;

use kubectl_lifecycle::Fields;
use serde_json::Value;

use super::generate::Dice;
use crate::support::Cluster;

const KINDS: &str =
    "configmaps,secrets,serviceaccounts,services,deployments,statefulsets,daemonsets,cronjobs,ingresses,pdb,roles";

fn write(app: &Cluster, manifests: &[Value]) {
    app.chart(manifests.iter().map(|manifest| format!("---\n{manifest:#}\n")).collect::<String>());
}

/// The objects, without what differs between any two installs.
fn state(app: &Cluster) -> BTreeMap<String, Value> {
    let comparable = |live: kubectl_lifecycle::Object| {
        let mut object = live.essence();
        for field in ["clusterIP", "clusterIPs"] {
            object.remove(&["spec", field]);
        }
        object.remove(&["metadata", "namespace"]);
        for key in [
            "deployment.kubernetes.io/revision",
            "deprecated.daemonset.template.generation",
            "meta.helm.sh/release-namespace",
        ] {
            object.remove(&["metadata", "annotations", key]);
        }
        let mut json = object.json().clone();
        for port in json.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten() {
            port.get_mut("nodePort").into_iter().for_each(|number| *number = "allocated".into());
        }
        (live.id().to_string(), json)
    };
    app.list(&format!("{KINDS} --field-selector metadata.name=app")).into_iter().map(comparable).collect()
}

fn fresh(manifests: &[Value]) -> BTreeMap<String, Value> {
    let app = Cluster::new();
    write(&app, manifests);
    app.lifecycle("run init --wait none").succeeds();
    state(&app)
}

#[track_caller]
fn assert_same(found: &BTreeMap<String, Value>, wanted: &BTreeMap<String, Value>, when: &str) {
    let [found, wanted] = [found, wanted].map(|state| serde_yaml::to_string(state).unwrap());
    assert!(
        found == wanted,
        "{when}:\n{}",
        similar::TextDiff::from_lines(&wanted, &found).unified_diff().header("fresh", "found")
    );
}

fn check(seed: u64) {
    let mut dice = Dice::new(seed);
    let (a, b) = (dice.manifests(), dice.manifests());
    // One after another, since a test holds only one turn on the cluster.
    let (fresh_a, fresh_b, app) = (fresh(&a), fresh(&b), Cluster::new());
    write(&app, &a);
    match seed % 4 {
        0 => app.lifecycle("run init --wait none").succeeds(),
        1 => app.helm3("install app .").succeeds(),
        2 => app.helm("install app .").succeeds(),
        _ => {
            app.kubectl("apply -f templates/all.yaml").succeeds();
            app.lifecycle("run init --wait none --take-ownership").succeeds()
        }
    };
    write(&app, &b);
    let promised = app.lifecycle("diff -o json").run().json();
    let before = state(&app);
    app.lifecycle("run update --wait none --yes").succeeds();
    let after = state(&app);
    assert_same(&after, &fresh_b, &format!("seed {seed}, after the update"));
    let changed: Vec<_> = before.keys().chain(after.keys()).filter(|id| before.get(*id) != after.get(*id)).collect();
    let listed: Vec<_> = promised.items("objects").iter().map(|object| object.text("object")).collect();
    assert!(
        changed.iter().all(|id| listed.contains(&id.as_str())),
        "seed {seed}: the diff listed {listed:?}, and {changed:?} changed"
    );
    app.lifecycle("diff").succeeds();
    app.lifecycle("rollback app --wait none --yes").succeeds();
    assert_same(&state(&app), &fresh_a, &format!("seed {seed}, after the rollback"));
}

fn check_seeds(remainder: u64) {
    crate::support::seeds("LIFECYCLE_UPDATE_SEEDS", 0..8).filter(|seed| seed % 4 == remainder).for_each(check);
}

#[test]
fn from_our_own_install() {
    check_seeds(0);
}

#[test]
fn from_helm_3() {
    check_seeds(1);
}

#[test]
fn from_helm_4() {
    check_seeds(2);
}

#[test]
fn from_kubectl_apply() {
    check_seeds(3);
}
