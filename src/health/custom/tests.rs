//! The conventions, on statuses of kinds that no table knows.

use super::*;
use crate::health::fixtures::health;

#[test]
fn reads_the_usual_conventions() {
    for (status, expected) in [
        ("null", State::NoStatus),
        ("{}", State::NoStatus),
        ("{endpoint: here}", State::NoStatus),
        ("{observedGeneration: 1}", State::Progressing),
        ("{conditions: [{type: Ready, status: 'True'}]}", State::Ready),
        ("{conditions: [{type: Available, status: 'True'}]}", State::Ready),
        ("{conditions: [{type: Ready, status: Unknown}], phase: Running}", State::Progressing),
        ("{conditions: [{type: Ready, status: 'True'}], observedGeneration: 1}", State::Progressing),
        ("{conditions: [{type: Ready, status: 'True'}], observedGeneration: '1'}", State::Progressing),
        ("{conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}", State::Progressing),
        ("{conditions: [{type: Ready, status: 'True'}, {type: Reconciling, status: 'True'}]}", State::Progressing),
        ("{conditions: [{type: Stalled, status: 'True'}]}", State::Failing),
        ("{conditions: [{type: Stalled, status: 'True', observedGeneration: 1}]}", State::Progressing),
        ("{readyReplicas: 1}", State::Progressing),
        ("{readyReplicas: 2}", State::Ready),
        ("{readyToUse: false}", State::Progressing),
        ("{phase: Running}", State::Ready),
        ("{phase: Pending}", State::Progressing),
        ("{phase: Failed}", State::Failing),
        ("{phase: Purple}", State::NoStatus),
        ("{conditions: 7, phase: []}", State::NoStatus),
    ] {
        let object = format!(
            "{{apiVersion: example.com/v1, kind: StatefulSet, metadata: {{name: a, generation: 2}},
                  spec: {{replicas: 2}}, status: {status}}}"
        );
        assert_eq!(health(&object, &[]).state, expected, "{status}");
    }
}

/// `Ready=True:Reason` stands for a condition.
fn judged(kind: &str, status: &str) -> Health {
    let condition = |word: &str| match word.split_once('=') {
        Some((kind, rest)) => {
            let (status, reason) = rest.split_once(':').unwrap_or((rest, ""));
            format!("{{type: {kind}, status: '{status}', reason: '{reason}'}},")
        }
        None => word.to_owned(),
    };
    let status = status.split(' ').map(condition).collect::<Vec<_>>().join(" ");
    let (group, kind) = kind.split_once('/').unwrap();
    health(
        &format!(
            "{{apiVersion: {group}/v1, kind: {kind}, metadata: {{name: a, generation: 2}}, status: {{{status}}}}}"
        ),
        &[],
    )
}

#[test]
fn any_sign_of_trouble_outweighs_a_sign_of_success() {
    for (status, state, rule) in [
        ("phase: Degraded, conditions: [ Available=True ]", State::Blocked, ReadinessRule::Phase),
        ("phase: Failed, replicas: 1, readyReplicas: 1", State::Failing, ReadinessRule::Phase),
        ("phase: Ready, health: yellow", State::Progressing, ReadinessRule::Phase),
        ("phase: Ready, shards: [{state: FAILED}]", State::Blocked, ReadinessRule::Phase),
        ("phase: Ready, healthy: false", State::Progressing, ReadinessRule::Flag),
        ("ready: true, failureMessage: no quota", State::Blocked, ReadinessRule::ErrorField),
        ("ready: true, replicas: 3, readyReplicas: 3, updatedReplicas: 2", State::Progressing, ReadinessRule::Replicas),
        ("conditions: [ Ready=True Synced=False:ReconcileError ]", State::Blocked, ReadinessRule::Conditions),
        ("conditions: [ Ready=True DiskFailure=True ]", State::Blocked, ReadinessRule::Conditions),
        ("conditions: [ Ready=True RollingOut=True ]", State::Progressing, ReadinessRule::Conditions),
        (
            "conditions: [ Available=True Progressing=False:DeadlineExceeded ]",
            State::Blocked,
            ReadinessRule::Conditions,
        ),
        ("phase: Running, replicas: 1, updatedReplicas: 1", State::Progressing, ReadinessRule::Replicas),
        ("conditions: [ NotReady=True ]", State::Progressing, ReadinessRule::Conditions),
        ("conditions: []", State::Progressing, ReadinessRule::Conditions),
        (
            "conditions: [ Ready=True ], ports: [{conditions: [ Accepted=False ]}]",
            State::Progressing,
            ReadinessRule::Conditions,
        ),
        ("phase: Failed, observedGeneration: 1", State::Progressing, ReadinessRule::ObservedGeneration),
    ] {
        let found = judged("a.io/Widget", status);
        assert_eq!((found.state, found.rule), (state, rule), "{status}");
    }
}

#[test]
fn what_only_looks_like_trouble_holds_nothing_up() {
    for status in [
        "conditions: [ Ready=True Active=False Degraded=False Progressing=False ]",
        "conditions: [ Available=True Progressing=True:NewReplicaSetAvailable ]",
        "conditions: [ Ready=True UpgradeAvailable=False LastBackupSucceeded=False:Failed Warning=True ]",
        "conditions: [ Ready=True ScalingLimited=True FailureDomainsReady=True NoErrors=True ]",
        "conditions: [ Ready=False Ready=True ]",
        "conditions: [ Ready=True ], observedGeneration: 0",
        "parents: [{conditions: [ Accepted=True ]}]",
        "phase: Ready, history: [{phase: Failed}], lastState: Error, errors: []",
        "phase: Succeeded, attempts: [{phase: Failed}]",
    ] {
        assert_eq!(judged("a.io/Widget", status).state, State::Ready, "{status}");
    }
}

#[test]
fn a_step_on_the_way_is_not_success() {
    for status in [
        "conditions: [ Scheduled=True Initialized=True ]",
        "members: [{state: Ready}]",
        "replicas: 0, readyReplicas: 0",
    ] {
        assert_eq!(judged("a.io/Widget", status).state, State::NoStatus, "{status}");
    }
    assert_eq!(judged("a.io/DatabaseBackup", "phase: Running").state, State::Progressing);
}

#[test]
fn the_table_corrects_the_conventions() {
    for (kind, status, state) in [
        ("argoproj.io/Workflow", "phase: Running", State::Progressing),
        ("argoproj.io/Application", "health: {status: Healthy}, sync: {status: OutOfSync}", State::Ready),
        ("argoproj.io/CronWorkflow", "conditions: []", State::Ready),
        ("gateway.networking.k8s.io/Gateway", "conditions: [ Accepted=True ]", State::Progressing),
        ("s3.aws.upbound.io/Bucket", "atProvider: {}, conditions: [ Synced=True ]", State::Progressing),
        ("minio.min.io/Tenant", "currentState: Initialized", State::Ready),
    ] {
        let found = judged(kind, status);
        assert_eq!((found.state, found.rule), (state, ReadinessRule::KnownKind), "{kind}");
    }
}
