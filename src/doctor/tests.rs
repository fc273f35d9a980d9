//! The rules and the states of hooks, on inline objects.

use super::{Checkup, LoadedRelease, Reach, diagnose};
use crate::manifest::fixtures;
use crate::plan::Bundle;
use crate::release::{ReleaseVersion, StatusCode};
use crate::snapshot::fake::FakeCluster;

const HOOK: &str = "annotations: {helm.sh/hook: post-install}";
const DONE: &str = "status: {conditions: [{type: Complete, status: 'True'}]}";

fn checkup(live: &[String]) -> Checkup {
    let mut checkup = Checkup::default();
    checkup.reach = Reach::Namespace("ns".into());
    let cluster = FakeCluster { objects: fixtures(&live.join("\n---\n")), ..FakeCluster::default() };
    checkup.snapshot = FakeCluster::snapshot();
    for object in &cluster.objects {
        checkup.snapshot.put(object);
    }
    checkup.leftovers();
    while cluster.load(&mut checkup.snapshot) {
        checkup.leftovers();
    }
    checkup.assess();
    checkup
}

fn hook(api_version: &str, kind: &str, name: &str, rest: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}, {HOOK}}}, {rest}}}")
}

fn web(pod: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}},
          spec: {{template: {{metadata: {{labels: {{app: web}}}}, spec: {{{pod}}}}}}}}}"
    )
}

fn states(live: &[String]) -> Vec<String> {
    checkup(live).leftovers().iter().map(|row| format!("{} {}", row.name, row.state)).collect()
}

#[test]
fn what_a_workload_mounts_runs_as_or_is_served_by_is_in_use() {
    let live = [
        web("containers: [{name: c, envFrom: [{secretRef: {name: login}}]}], serviceAccountName: runner"),
        hook("v1", "Secret", "login", ""),
        hook("v1", "Secret", "old", ""),
        hook("v1", "ServiceAccount", "runner", ""),
        hook("v1", "Service", "served", "spec: {selector: {app: web}}"),
        hook("v1", "Service", "stale", "spec: {selector: {app: gone}}"),
    ];
    assert_eq!(states(&live), ["login in-use", "old unused", "runner in-use", "served in-use", "stale unused"]);
}

#[test]
fn a_job_that_has_ended_needs_nothing_and_one_that_has_not_is_running() {
    let runs_as = |service_account| {
        format!("spec: {{template: {{spec: {{containers: [], serviceAccountName: {service_account}}}}}}}")
    };
    let live = [
        hook("v1", "ServiceAccount", "a", ""),
        hook("v1", "ServiceAccount", "b", ""),
        hook("batch/v1", "Job", "ended", &format!("{}, {DONE}", runs_as("a"))),
        hook("batch/v1", "Job", "going", &runs_as("b")),
    ];
    assert_eq!(states(&live), ["a unused", "b in-use", "ended finished", "going running"]);
}

#[test]
fn what_cannot_be_shown_to_be_idle_is_never_safe() {
    let to_people = "roleRef: {kind: Role, name: role}, subjects: [{kind: Group, name: ops}]";
    let live = [
        hook("rbac.authorization.k8s.io/v1", "RoleBinding", "binding", to_people),
        hook("v1", "Secret", "certificate", ""),
        "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i}, spec: {tls: [{secretName: certificate}]}}".into(),
        hook("v1", "PersistentVolumeClaim", "claim", ""),
        hook("example.com/v1", "Database", "custom", ""),
        hook("rbac.authorization.k8s.io/v1", "Role", "role", ""),
    ];
    assert_eq!(states(&live), ["binding in-use", "certificate in-use", "claim data", "custom in-use", "role in-use"]);
}

#[test]
fn neither_a_record_nor_what_a_controller_made_is_a_hook() {
    let live = [
        format!("{{apiVersion: apps/v1, kind: ReplicaSet, metadata: {{name: a, {HOOK}, ownerReferences: [{{controller: true}}]}}}}"),
        "{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.a.v1, annotations: {kubectl-lifecycle.dev/run: x}}}".into(),
    ];
    assert_eq!(states(&live), [""; 0]);
}

#[test]
fn a_finalizer_is_matched_to_a_live_controller_by_name() {
    let held = "{apiVersion: example.com/v1, kind: Pool, metadata:
        {name: p, uid: u, deletionTimestamp: '2999-01-01T00:00:00Z', finalizers: [storageos.com/teardown]}}";
    let operator = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: storageos-operator}}";
    let evidence = |live: &[String]| diagnose(&checkup(live)).remove(0).evidence.concat();
    assert!(evidence(&[held.into(), operator.into()]).contains("may be deployment/storageos-operator"));
    assert!(evidence(&[held.into()]).contains("no controller"));
}

#[test]
fn a_run_on_a_pending_revision_is_printed_after_the_unlock_that_it_needs() {
    let mut version = ReleaseVersion::draft(&Bundle::fixture("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"));
    version.status.code = StatusCode::PendingUpgrade;
    let history = crate::release::History::empty(version.id.clone());
    let loaded = LoadedRelease {
        history,
        version,
        objects: Vec::new(),
        hooks: Vec::new(),
        holder: None,
        ever_run: Default::default(),
        earlier_specs: Default::default(),
        all_sets: Default::default(),
    };
    let diagnosis = super::Diagnosis::by_hand(Some(&loaded), None);
    assert_eq!(
        super::Fix::RollBack.command(&diagnosis, " --context prod"),
        "kubectl lifecycle unlock app -n ns --context prod && kubectl lifecycle rollback app -n ns --context prod"
    );
}

#[test]
fn our_own_release_object_uses_none_of_the_hooks_that_it_lists() {
    let release =
        "{apiVersion: kubectl-lifecycle.dev/v1, kind: Release, metadata: {name: a}, spec: {hooks: [Secret/login]}}";
    assert_eq!(states(&[release.into(), hook("v1", "Secret", "login", "")]), ["login unused"]);
}
