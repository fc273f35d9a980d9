use super::*;
use crate::plan::WaitMode;

fn order(documents: &[String]) -> Vec<Finding> {
    of_rules(&plan(documents), is_of_order)
}

fn service(name: &str, app: &str) -> String {
    object(&format!("Service/{name}"), "", &format!("spec: {{selector: {{app: {app}}}}}"))
}

fn waits_for_a_post_hook() -> [String; 4] {
    [
        pods("Deployment/api", "", &awaiting("sync")),
        service("api", "api"),
        pods("Deployment/web", "", &running("until nc -z api 80; do sleep 1; done")),
        pods("Job/sync", "hook: 'post-install,post-upgrade'", ""),
    ]
}

#[test]
fn what_wait_auto_resolves_is_one_warning_with_its_chains() {
    let findings = order(&waits_for_a_post_hook());
    assert_eq!(brief(&findings), ["Warning wait-deadlock Deployment/api Deployment/web Job/sync Service/api"]);
    assert!(
        findings[0].message.starts_with("Deployment/api waits for Job/sync, which starts only after Deployment/api")
    );
    assert!(findings[0].evidence[0].contains("web waits for Service/api, which waits for Deployment/api, which waits"));
    assert_eq!(findings[0].fix, r#"on Job/sync: set helm.sh/hook: "pre-install,pre-upgrade""#);
}

#[test]
fn the_same_wait_is_an_error_when_the_run_keeps_helms_order() {
    let how = Derivation { wait: WaitMode::BeforeHooks, ..Derivation::default() };
    let plan = Plan::new(Bundle::fixture(&waits_for_a_post_hook().concat()), how);
    assert_eq!(refusals(&plan, "init", &[]).len(), 1);
    for phase in ["update", "restart", "delete", "test"] {
        assert_eq!(refusals(&plan, phase, &["Deployment/api", "Deployment/web", "Service/api"]), NONE, "{phase}");
    }
}

#[test]
fn the_repair_is_the_one_that_changes_fewest_objects() {
    let findings = order(&[
        pods("Deployment/api", "", &awaiting("sync")),
        pods("Job/sync", "hook: post-install", MOUNTS),
        object("Secret/login", "", ""),
    ]);
    assert!(findings[0].fix.starts_with("on Job/sync: remove helm.sh/hook"), "{findings:?}");
}

#[test]
fn a_hook_that_waits_for_a_later_one_is_an_error_that_a_weight_cures() {
    let hooks = |weight| {
        let second = format!("hook: pre-install, weight: '{weight}'");
        order(&[pods("Job/a", "hook: pre-install", &awaiting("b")), pods("Job/b", &second, "")])
    };
    assert_eq!(brief(&hooks(0)), ["Error wait-deadlock Job/a Job/b"]);
    assert_eq!(hooks(0)[0].fix, r#"on Job/b: set helm.sh/hook-weight: "-1""#);
    assert_eq!(brief(&hooks(-1)), NONE);
}

#[test]
fn a_pre_hook_that_needs_a_workload_is_told_to_run_after_it() {
    let findings = order(&[
        pods("Job/sync", "hook: 'pre-install,pre-upgrade'", &running("until pg_isready -h db; do sleep 1; done")),
        service("db", "db"),
        pods("StatefulSet/db", "", ""),
    ]);
    assert_eq!(brief(&findings), ["Error wait-deadlock Job/sync Service/db"]);
    assert_eq!(findings[0].fix, r#"on Job/sync: set helm.sh/hook: "post-install,post-upgrade""#);
}

#[test]
fn a_wait_that_can_give_up_is_only_a_warning() {
    let script = running("for i in $(seq 9); do nc -z db 1 && break; sleep 1; done");
    let findings = order(&[pods("Job/sync", "hook: pre-install", &script), service("db", "db")]);
    assert_eq!(brief(&findings), ["Warning wait-deadlock Job/sync Service/db"]);
}

#[test]
fn a_cycle_is_reported_as_such_even_among_hooks() {
    for annotations in ["", "hook: pre-install"] {
        let findings = order(&[pods("Job/a", annotations, &awaiting("b")), pods("Job/b", annotations, &awaiting("a"))]);
        assert_eq!(brief(&findings), ["Error wait-cycle Job/a Job/b"]);
    }
}

#[test]
fn one_ready_workload_is_enough_for_a_service() {
    let probe = running("until nc -z db 1; do sleep 1; done");
    let replica = pods("Deployment/db", "", &probe);
    assert_eq!(brief(&order(&[service("db", "db"), replica.clone(), pods("StatefulSet/db", "", "")])), NONE);
    assert_eq!(order(&[service("db", "db"), replica])[0].rule, "wait-cycle");
}

#[test]
fn a_late_secret_stops_only_the_run_that_lacks_it() {
    let job = pods("Job/sync", "hook: 'pre-install,pre-upgrade'", MOUNTS);
    let plan = plan(&[job.clone(), object("Secret/login", "", "")]);
    let error = ["Error late-dependency Job/sync Secret/login"];
    assert_eq!(brief(&of_rules(&plan, is_of_order)), error);
    assert_eq!(
        (refusals(&plan, "init", &[]), refusals(&plan, "update", &[]).len()),
        (error.map(String::from).into(), 1)
    );
    assert_eq!(refusals(&plan, "update", &["Secret/login"]), NONE);
    assert_eq!(refusals(&plan, "delete", &[]), NONE);
    assert_eq!(brief(&order(&[job])), NONE, "something else may supply what the release never defines");
}

#[test]
fn hooks_that_share_a_name_are_judged_each_by_its_own_pod() {
    let hooks = [pods("Job/sync", "hook: pre-install", ""), pods("Job/sync", "hook: pre-upgrade", MOUNTS)];
    assert_eq!(brief(&order(&[hooks.concat(), object("Secret/login", "", "")])), NONE);
}

#[test]
fn a_post_delete_hook_cannot_use_the_release_but_the_install_is_not_refused() {
    let plan = plan(&[pods("Job/clean", "hook: post-delete", MOUNTS), object("Secret/login", "", "")]);
    assert_eq!(refusals(&plan, "delete", &["Secret/login"]), ["Error missing-dependency Job/clean Secret/login"]);
    assert_eq!(refusals(&plan, "init", &[]), NONE);
}

#[test]
fn what_a_broken_install_lacks_does_not_refuse_later_phases() {
    let hooks = pods("Job/clean", "hook: 'pre-delete,test'", MOUNTS);
    let plan = plan(&[hooks, pods("Deployment/api", "", MOUNTS), object("Secret/login", "", "")]);
    for phase in ["delete", "test", "restart"] {
        assert_eq!(refusals(&plan, phase, &["Deployment/api"]), NONE, "{phase}");
    }
}

#[test]
fn a_policy_deletes_only_once_the_event_is_over() {
    let secret = object("Secret/login", "hook: pre-install, weight: '-1', policy: hook-succeeded", "");
    assert_eq!(brief(&order(&[secret.clone(), pods("Job/sync", "hook: pre-install", MOUNTS)])), NONE);
    let findings = order(&[secret, pods("Deployment/api", "", MOUNTS)]);
    assert_eq!(brief(&findings), ["Error missing-dependency Deployment/api Secret/login"]);
    assert_eq!(findings[0].fix, r#"on Secret/login: set helm.sh/hook-delete-policy: "before-hook-creation""#);
}

#[test]
fn a_hook_needs_its_crd_its_namespace_and_its_role() {
    let crd = object("CustomResourceDefinition/w", "", "spec: {group: example.com, names: {kind: Widget}}");
    let findings = order(&[crd, object("Widget/a", "hook: pre-install", "")]);
    assert_eq!(brief(&findings), ["Error late-dependency Widget/a CustomResourceDefinition/w"]);

    let elsewhere = object("Secret/a", "hook: pre-install", "").replace("name: a", "name: a, namespace: other");
    let findings = order(&[object("Namespace/other", "", ""), object("Namespace/ns", "", ""), elsewhere]);
    assert_eq!(brief(&findings), ["Error late-dependency Secret/a Namespace/other"]);

    let findings = order(&[
        object("ServiceAccount/a", "hook: pre-install", ""),
        object(
            "RoleBinding/b",
            "",
            "roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: a}]",
        ),
        pods("Job/c", "hook: pre-install", &format!("serviceAccountName: a, {}", running("kubectl get pods"))),
    ]);
    assert_eq!(brief(&findings), ["Error late-dependency Job/c RoleBinding/b"]);
}

#[test]
fn a_secret_that_a_hook_creates_must_come_before_the_wait() {
    let with = |event: &str| {
        let maker = pods("Job/make", &format!("hook: {event}"), &running("kubectl create secret generic login"));
        brief(&order(&[maker, pods("Deployment/api", "", MOUNTS)]))
    };
    assert_eq!(with("pre-install"), NONE);
    assert_eq!(with("post-install"), ["Warning wait-deadlock Deployment/api Secret/login Job/make"]);
}

#[test]
fn the_ignore_annotation_silences_one_rule_on_one_object() {
    let with = |rules: &str| {
        let annotations = format!("hook: pre-install, kubectl-lifecycle.dev/lint-ignore: '{rules}'");
        order(&[pods("Job/sync", &annotations, MOUNTS), object("Secret/login", "", "")]).len()
    };
    assert_eq!(["hook-rbac", "hook-rbac, late-dependency", "all"].map(with), [1, 0, 0]);
}

#[test]
fn a_job_that_names_a_service_is_not_moved_ahead_of_it() {
    let findings = order(&[
        pods("Deployment/api", "", &awaiting("sync")),
        pods(
            "Job/sync",
            "hook: post-install",
            "initContainers: [{env: [{name: URL, value: 'postgres://db:5432/shop'}]}]",
        ),
        service("db", "db"),
    ]);
    assert!(findings[0].fix.starts_with("on Job/sync: remove helm.sh/hook"), "{findings:?}");
}

#[test]
fn a_secret_that_workloads_use_stays_a_hook_of_upgrades_too() {
    let users = [pods("Job/sync", "hook: pre-install", MOUNTS), pods("Deployment/api", "", MOUNTS)];
    let findings = order(&[users.concat(), object("Secret/login", "", "")]);
    assert!(findings[0].fix.contains(r#"helm.sh/hook: "pre-install,pre-upgrade""#), "{findings:?}");

    let plan = plan(&[users.concat(), object("Secret/login", "hook: pre-install", "")]);
    let leaks = of_rules(&plan, |rule| rule == "hook-outlives-uninstall");
    assert!(leaks[0].fix.starts_with("workloads use it"), "{leaks:?}");
}

#[test]
fn a_pre_hook_cannot_use_what_an_operator_makes_from_an_ordinary_object() {
    let certificate = object("Certificate/tls", "", "spec: {secretName: login}").replace("v1", "cert-manager.io/v1");
    let findings = order(&[pods("Job/sync", "hook: pre-install", MOUNTS), certificate]);
    assert_eq!(brief(&findings), ["Warning wait-deadlock Job/sync Secret/login Certificate/tls"]);
}

#[test]
fn a_hook_needs_its_priority_class() {
    let class = object("PriorityClass/high", "", "").replace("v1", "scheduling.k8s.io/v1");
    let findings = order(&[pods("Job/sync", "hook: pre-install", "priorityClassName: high"), class]);
    assert_eq!(brief(&findings), ["Error late-dependency Job/sync PriorityClass/high"]);
}

#[test]
fn a_wait_for_migrations_is_a_likely_deadlock_only_with_a_post_hook_that_runs_them() {
    let found = |init: &str, job: &str, annotations: &str| {
        let web = pods("Deployment/web", "", &format!("initContainers: [{{{init}}}]"));
        brief(&of_rules(&plan(&[web, pods(job, annotations, "")]), is_of_order))
    };
    let (post, waiting) = ("hook: 'post-install,post-upgrade'", "name: wait-for-db-migrations");
    for init in [waiting, "name: init, args: [airflow, db, check-migrations]"] {
        assert_eq!(found(init, "Job/db-migrations", post), ["Warning wait-deadlock Deployment/web Job/db-migrations"]);
    }
    assert_eq!(found(waiting, "Job/db-migrations", "hook: 'pre-install,pre-upgrade'"), NONE);
    assert_eq!(found(waiting, "Job/db-migrations", ""), NONE);
    assert_eq!(found(waiting, "Job/create-user", post), NONE);
    assert_eq!(found("name: wait-for-db, args: [wait-for-db && migrate]", "Job/db-migrations", post), NONE);
}
