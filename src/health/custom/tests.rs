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

#[test]
fn a_log_of_states_counts_by_its_last_entry() {
    for (status, state) in [
        ("conditions: [ initializing=True ready=True Error=True initializing=True ready=True ]", State::Ready),
        ("state: ready, conditions: [ tls=enabled Error=True initializing=True ready=True ]", State::Ready),
        ("conditions: [ ready=True initializing=True ready=True Warning=True ]", State::Ready),
        ("conditions: [ initializing=True ready=True initializing=True ]", State::Progressing),
        ("conditions: [ ready=True initializing=True ready=True Error=True ]", State::Blocked),
        // These are no logs.
        ("state: ready, conditions: [ Degraded=True Ready=True ]", State::Blocked),
        ("state: ready, conditions: [ Upgrading=True Ready=True ]", State::Progressing),
        ("conditions: [ DiskError=True DiskError=True Ready=True ]", State::Blocked),
        ("conditions: [ Ready=True Synced=False Ready=True ]", State::Progressing),
    ] {
        assert_eq!(judged("a.io/Widget", status).state, state, "{status}");
    }
}

#[test]
fn a_counter_an_idle_part_and_an_empty_list_hold_nothing_up_unless_there_is_a_fault() {
    let free = "{type: a.io/SlotsAvailable, status: Unknown, message: '12'},";
    for (status, state) in [
        (format!("conditions: [ Conflict=False {free} ]"), State::Ready),
        (format!("conditions: [ Conflict=True {free} ]"), State::Blocked),
        (format!("conditions: [ Ready=Unknown {free} ]"), State::Progressing),
        ("conditions: [ SlotsAvailable=Unknown ]".into(), State::Progressing),
        ("conditions: [ Ready=True LaunchHealthy=Unknown:AwaitingReconciliation ]".into(), State::Ready),
        (
            "conditions: [ Ready=True BackupReady=False:Disabled MetricsAvailable=False:NotEnabled ]".into(),
            State::Ready,
        ),
        ("conditions: [ Ready=True LaunchHealthy=False ]".into(), State::Progressing),
        ("conditions: [ Ready=True LaunchHealthy=Unknown:ProbeFailed ]".into(), State::Blocked),
        ("conditions: [ Ready=True Synced=Unknown ]".into(), State::Progressing),
        ("conditions: [ Available=True MembersReady=Unknown ]".into(), State::Progressing),
        ("conditions: [], observedGeneration: 2".into(), State::Ready),
        ("conditions: [], observedGeneration: 1".into(), State::Progressing),
        ("conditions: [], observedGeneration: 0".into(), State::Progressing),
        ("conditions: [], observedGeneration: 2, phase: Pending".into(), State::Progressing),
    ] {
        assert_eq!(judged("a.io/Widget", &status).state, state, "{status}");
    }
}

#[test]
fn what_runs_on_a_schedule_is_ready_unless_its_last_run_failed() {
    let complete = |reason| format!("{{conditions: [{{type: Complete, status: 'False', reason: {reason}}}]}}");
    for (spec, status, state) in [
        ("{schedule: {cron: '@daily'}}", complete("Scheduled"), State::Ready),
        ("{}", complete("CronJobRunning"), State::Ready),
        ("{schedule: '@daily'}", "{phase: Running}".into(), State::Ready),
        ("{schedule: '@daily'}", complete("CronJobFailed"), State::Blocked),
        ("{schedule: '@daily'}", complete("NotScheduled"), State::Progressing),
        ("{}", complete("JobScheduled"), State::Progressing),
        ("{schedule: ''}", complete("JobRunning"), State::Progressing),
    ] {
        let object =
            format!("{{apiVersion: a.io/v1, kind: Backup, metadata: {{name: a}}, spec: {spec}, status: {status}}}");
        assert_eq!(health(&object, &[]).state, state, "{spec} {status}");
    }
}

#[test]
fn the_table_follows_its_operators_options() {
    let lasting = "BroadcastJob, spec: {completionPolicy: {type: Never}}";
    let (set, all) = ("CloneSet, spec: {replicas: 5}", "replicas: 5, readyReplicas: 5, expectedUpdatedReplicas: 2");
    for (kind, status, state) in [
        (lasting, "phase: running, desired: 3, succeeded: 3".into(), State::Ready),
        (lasting, "phase: running, desired: 3, succeeded: 2".into(), State::Progressing),
        ("BroadcastJob", "phase: running, desired: 3, succeeded: 3".into(), State::Progressing),
        (set, format!("{all}, updatedReplicas: 2, updatedReadyReplicas: 2"), State::Ready),
        (set, format!("{all}, updatedReplicas: 1, updatedReadyReplicas: 1"), State::Progressing),
    ] {
        let object =
            format!("{{apiVersion: apps.kruise.io/v1, metadata: {{name: a}}, kind: {kind}, status: {{{status}}}}}");
        assert_eq!(health(&object, &[]).state, state, "{kind} {status}");
    }
    let unread = "health: {status: Healthy}, conditions: [{type: ComparisonError, message: no such repository}]";
    assert_eq!(judged("argoproj.io/Application", unread).state, State::Blocked);
}
