use super::*;

fn found(rule: &str, documents: &[String]) -> Vec<Finding> {
    of_rules(&plan(documents), |id| id == rule)
}

#[test]
fn kubectl_commands_are_checked_against_the_roles_of_the_service_account() {
    let refused = |command: &str, verbs: &str| {
        let rules =
            format!("rules: [{{apiGroups: ['', apps], resources: [pods, deployments, nodes], verbs: [{verbs}]}}]");
        let binding = "roleRef: {kind: Role, name: r}, subjects: [{kind: ServiceAccount, name: a}]";
        let findings = found(
            "hook-rbac",
            &[
                object("ServiceAccount/a", "", ""),
                object("Role/r", "", &rules),
                object("RoleBinding/b", "", binding),
                pods("Job/j", "hook: pre-delete", &format!("serviceAccountName: a, {}", running(command))),
            ],
        );
        let what =
            |found: &Finding| format!("{:?} {}", found.severity, found.message.split("may not ").nth(1).unwrap());
        findings.iter().map(what).collect::<String>()
    };
    let cases = [
        ("kubectl delete deploy/a", "get, delete", "Warning list or watch deployments, so it hangs"),
        ("kubectl delete deploy/a", "delete", "Info get, list or watch deployments, so it returns"),
        ("kubectl wait --for=delete pod a", "get", "Warning list or watch pods"),
        ("kubectl scale deploy a --replicas 0", "'*'", "Warning patch deployments/scale"),
        ("kubectl get pods -n other", "list", "Warning list pods"),
        ("kubectl get nodes", "list", "Warning list nodes"),
    ];
    for (command, verbs, expected) in cases {
        assert!(refused(command, verbs).starts_with(expected), "{command}: {}", refused(command, verbs));
    }
    for allowed in ["delete pod a --wait=false", "get pods -n $NS", "get gadgets", "create cm a --dry-run=client"] {
        assert_eq!(refused(&format!("kubectl {allowed}"), "list, delete"), "", "{allowed}");
    }
}

#[test]
fn each_leak_is_told_from_the_policy_that_avoids_it() {
    let cases = [
        ("hook-outlives-uninstall", "Secret/a", "hook: pre-install", "hook: pre-install, policy: hook-succeeded"),
        ("hook-workload", "Deployment/a", "hook: post-upgrade", "hook: post-install"),
        ("hook-data", "PersistentVolumeClaim/a", "hook: pre-install", ""),
        (
            "hook-not-retryable",
            "Job/a",
            "hook: test, policy: hook-succeeded",
            "hook: test, policy: 'hook-succeeded,hook-failed'",
        ),
        ("unknown-hook-event", "Job/a", "hook: 'pre-instal'", "hook: test-success"),
        ("unknown-hook-policy", "Job/a", "hook: test, policy: hook-succeded", "hook: test, policy: ' Hook-Failed'"),
        ("hook-weight", "Job/a", "hook: test, weight: ' 5'", "hook: test, weight: '-5'"),
        ("hook-weight", "Job/a", "hook: test, weight: 010", "hook: test, weight: '010'"),
        (
            "unreadable-annotation",
            "Job/a",
            "kubectl-lifecycle.dev/waits-for: b",
            "kubectl-lifecycle.dev/waits-for: job/b",
        ),
        (
            "unreadable-annotation",
            "Job/a",
            "kubectl-lifecycle.dev/lint-ignore: x",
            "kubectl-lifecycle.dev/lint-ignore: all",
        ),
    ];
    for (rule, id, faulty, sound) in cases {
        assert_eq!(brief(&found(rule, &[object(id, faulty, "")])), [format!("Warning {rule} {id}")]);
        assert_eq!(brief(&found(rule, &[object(id, sound, "")])), NONE);
    }
}

#[test]
fn a_job_that_pods_wait_for_must_stay() {
    let waiter = pods("Deployment/api", "", &awaiting("sync"));
    let by_policy = object("Job/sync", "hook: post-install, policy: hook-succeeded", "");
    for job in [by_policy, object("Job/sync", "", "spec: {ttlSecondsAfterFinished: 60}")] {
        let findings = found("awaited-job-deleted", &[waiter.clone(), job]);
        assert_eq!(brief(&findings), ["Warning awaited-job-deleted Deployment/api Job/sync"]);
    }
}

#[test]
fn duplicates_stop_an_install_but_not_a_delete() {
    let job = object("Job/a", "hook: pre-delete", "");
    let step = |weight| object("Job/a", &format!("hook: pre-install, weight: '{weight}'"), "");
    assert_eq!(refusals(&plan(&[step(1), step(2)]), "init", &[]), NONE, "the second replaces the first");
    let twice = plan(&[job.clone(), job.clone()]);
    assert_eq!(refusals(&twice, "init", &[]), ["Error duplicate-object Job/a"]);
    assert_eq!(refusals(&twice, "delete", &[]), NONE);
    assert_eq!(brief(&found("duplicate-object", &[job, object("Job/a", "hook: post-delete", "")])), NONE);

    let secret = |fields| object("Secret/a", "", fields);
    assert_eq!(
        brief(&found("duplicate-object", &[secret(""), secret("type: x")])),
        ["Error duplicate-object Secret/a"]
    );
    assert_eq!(brief(&found("duplicate-object", &[secret(""), secret("")])), ["Warning duplicate-object Secret/a"]);
}

#[test]
fn a_removed_api_is_left_to_the_cluster_when_there_is_one() {
    let old = ["{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}".to_owned()];
    assert_eq!(brief(&found("removed-api", &old)), ["Error removed-api CronJob/a"]);
    assert_eq!(refusals(&plan(&old), "init", &[]), NONE);

    let mut rendering = plan(&old);
    rendering.bundle.is_rendering = true;
    assert_eq!(brief(&check(&rendering)), ["Warning removed-api CronJob/a"]);
}

#[test]
fn a_misspelt_or_misplaced_hook_annotation_is_named() {
    let on_pods =
        pods("Job/b", "", "").replace("metadata: {labels", "metadata: {annotations: {helm.sh/hook: test}, labels");
    let plan = plan(&[pods("Job/a", "hook: test, helm.sh/hook-weights: '1'", ""), on_pods]);
    let fixes: Vec<_> =
        of_rules(&plan, |rule| rule == "unreadable-annotation").into_iter().map(|found| found.fix).collect();
    assert_eq!(fixes, ["move it to the object's own metadata", "write helm.sh/hook-weight"]);
}
