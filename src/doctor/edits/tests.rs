//! Which differences are worth asking the field managers about.

use super::may_be_edited;
use crate::manifest::fixture;

fn is_suspect(recorded: &str, live: &str, was_edited_by_hand: bool) -> bool {
    let [recorded, mut live] = [recorded, live].map(|container| {
        let spec = format!("{{template: {{spec: {{containers: [{{name: main, {container}}}]}}}}}}");
        fixture(&format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: a}}, spec: {spec}}}"))
    });
    live.was_edited_by_hand = was_edited_by_hand;
    may_be_edited(&recorded, &live)
}

#[test]
fn what_the_server_fills_in_tidies_or_drops_is_no_edit() {
    for (recorded, live) in [
        ("image: a", "image: a, imagePullPolicy: Always, resources: {}"),
        ("resources: {limits: {cpu: 0.5, memory: 1024Mi}}", "resources: {limits: {cpu: 500m, memory: 1Gi}}"),
        ("env: [{name: A, value: ''}], args: [], stdin: false", "env: [{name: A}]"),
        ("ports: [{containerPort: 80}]", "ports: [{containerPort: 80, protocol: TCP}]"),
        ("replicas: 3", ""),
    ] {
        assert!(!is_suspect(recorded, live, false), "{recorded}");
    }
}

#[test]
fn a_changed_added_or_removed_field_may_be_one() {
    for (recorded, live) in [
        ("image: a", "image: b"),
        ("resources: {limits: {cpu: 1}}", "resources: {limits: {cpu: 100m}}"),
        ("", "env: [{name: DEBUG, value: '1'}]"),
        ("", "securityContext: {runAsUser: 0}"),
        ("readinessProbe: {tcpSocket: {port: 1}}", ""),
    ] {
        assert!(is_suspect(recorded, live, true), "{recorded}");
    }
}
