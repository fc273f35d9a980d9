//! The rules about workloads, on inline objects. Each has a sound look-alike.

use crate::doctor::checkup::live::samples::{CRASHED, WEB, checkup_of, history, pod, web};
use crate::doctor::diagnose;
use crate::manifest::{Object, fixture};
use crate::plan::Bundle;
use crate::release::StatusCode;

/// Each as its rule, its release and its message, for a release `app` that records `manifests`.
fn findings(manifests: &str, live: &[Object]) -> Vec<String> {
    let checkup = checkup_of(vec![history("app", StatusCode::Deployed, &[Bundle::fixture(manifests)])], live);
    let release = |one: &crate::doctor::Diagnosis| one.release.as_ref().map_or("-".into(), |id| id.name.clone());
    diagnose(&checkup).iter().map(|one| format!("{} {} {}", one.rule, release(one), one.message)).collect()
}

fn set(replicas: u8) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db, namespace: ns}},
          spec: {{replicas: {replicas}, template: {{spec: {{containers: []}}}}, volumeClaimTemplates:
            [{{metadata: {{name: data}}, spec: {{storageClassName: fast, resources: {{requests: {{storage: 1Gi}}}}}}}}]}}}}"
    )
}

fn pvc(name: &str, size: &str, class: &str, labels: &str) -> Object {
    fixture(&format!(
        "{{apiVersion: v1, kind: PersistentVolumeClaim, status: {{phase: Bound}},
          metadata: {{name: {name}, labels: {{kubectl-lifecycle.dev/release: app, {labels}}},
            annotations: {{kubectl-lifecycle.dev/release-namespace: ns}}}},
          spec: {{storageClassName: {class}, resources: {{requests: {{storage: {size}}}}}}}}}"
    ))
}

#[test]
fn a_pvc_is_held_to_its_template_unless_it_is_scaled_away_or_a_checkpoints() {
    let live = [
        fixture(&set(3)),
        pvc("data-db-0", "1024Mi", "fast", ""),
        pvc("data-db-1", "500Mi", "fast", ""),
        pvc("data-db-2", "1Gi", "slow", ""),
        pvc("data-db-3", "500Mi", "slow", ""),
        pvc("forgotten", "1Gi", "fast", ""),
        pvc("saved", "1Gi", "fast", "kubectl-lifecycle.dev/checkpoint: one"),
    ];
    let mut found = findings(&set(3), &live);
    found.retain(|one| one.starts_with("volume-mismatch"));
    let expected = [
        "volume-mismatch app the PVC data-db-1 of statefulset/db has 500Mi, and its template 1Gi",
        "volume-mismatch app the PVC data-db-2 of statefulset/db has the class slow, and its template fast",
        "volume-mismatch app no workload mounts the PVC forgotten any more",
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_workload_is_judged_whoever_made_it() {
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: ns}}";
    let with = |web: Object| findings(settings, &[fixture(settings), web, pod("ns", CRASHED)]);
    assert_eq!(with(web(1, 1)), [""; 0]);
    assert!(with(web(1, 0))[0].starts_with("unready - deployment/web is 0/1 ready"));

    let mut made = web(1, 0);
    let owner = serde_json::json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "settings", "controller": true}]);
    made.set(&["metadata", "ownerReferences"], owner);
    assert!(with(made)[0].starts_with("unready app deployment/web"));
}

#[test]
fn an_evicted_pod_that_was_replaced_is_past_and_no_finding() {
    let mut evicted = pod("ns", "state: {terminated: {exitCode: 137}}");
    evicted.set(&["status", "phase"], "Failed");
    let bundle = Bundle::fixture(&format!("{{{WEB}, metadata: {{name: web, namespace: ns}}}}"));
    let checkup = checkup_of(vec![history("app", StatusCode::Deployed, &[bundle])], &[web(1, 1), evicted]);
    let assessment = checkup.assessments(&diagnose(&checkup)).remove(0);
    let row = &assessment.tree[0].children[0];
    assert!(assessment.is_healthy && row.is_past && !row.all().any(|node| node.is_unready()));
}
