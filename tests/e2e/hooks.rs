//! Hooks: their order, policies, logs and leftovers.

use crate::releases::statuses;
use crate::support::charts::documents;
use crate::support::manifests::{Manifest, config_map, deployment, job, object, pod, pvc};
use crate::support::{Cluster, Fields};

fn chart(manifests: impl IntoIterator<Item = Manifest>) -> Cluster {
    let cluster = Cluster::new();
    cluster.chart(documents(manifests));
    cluster
}

#[test]
fn a_service_account_outlives_its_job_and_a_job_that_deletes_itself_shows_its_log() {
    let account = object("v1", "ServiceAccount", "runner").hook("pre-install", 1, "hook-succeeded");
    let quick =
        job("quick", "echo migrated").pod("serviceAccountName", "runner").set("spec.ttlSecondsAfterFinished", "0");
    let cluster = chart([account, quick.hook("pre-install", 2, "")]);
    cluster.lifecycle("run init").succeeds().says("quick | migrated");
    assert!(!cluster.exists("serviceaccount/runner"));
    crate::support::eventually("the Job has deleted itself", || !cluster.exists("job/quick"));
}

#[test]
fn a_failed_hook_shows_its_exit_code_and_log_and_the_policies_apply_to_all_that_ran() {
    let both = "hook-succeeded,hook-failed";
    let cluster = chart([
        job("first", "true").hook("pre-install", 1, both),
        job("second", "echo no disk; exit 7").hook("pre-install", 2, both),
        config_map("main"),
    ]);
    cluster.lifecycle("run init").exits(1).says("exit 7").says("log: no disk");
    assert_eq!((cluster.names("jobs").len(), cluster.exists("configmap/main")), (0, false));
    assert_eq!(statuses(&cluster), ["failed"]);
}

#[test]
fn a_resumed_run_repeats_no_finished_job_and_brings_back_what_the_failure_cleaned_up() {
    let settings = config_map("settings").hook("post-install", 0, "hook-succeeded");
    let gated =
        job("gated", "test -e /gate/key").pod("volumes", "[{name: gate, configMap: {name: gate, optional: true}}]");
    let gated = gated
        .container("volumeMounts", "[{name: gate, mountPath: /gate}]")
        .container("envFrom", "[{configMapRef: {name: settings}}]");
    let cluster = chart([
        settings,
        job("once", "echo ran once").hook("post-install", 1, "hook-succeeded"),
        gated.hook("post-install", 2, ""),
    ]);
    cluster.lifecycle("run init").exits(1).says("ran once");
    cluster.apply(config_map("gate"));
    cluster.lifecycle("run init --resume").succeeds().never_says("ran once");
    assert_eq!(statuses(&cluster), ["deployed"]);
}

#[test]
fn a_hook_that_is_deleted_while_it_runs_is_no_success() {
    let cluster = chart([job("slow", "echo begun; sleep 300").hook("post-install", 0, "")]);
    let mut run = cluster.lifecycle("run init").spawn();
    run.expect("begun");
    cluster.kubectl("delete job slow").succeeds();
    run.finish().exited(1).says("deleted before its result was seen");
}

#[test]
fn a_pod_left_by_an_interrupted_run_is_waited_out_by_the_next() {
    let slow = |script| {
        pod("slow").script(script).pod("restartPolicy", "Never").pod("terminationGracePeriodSeconds", "4").hook(
            "pre-install",
            0,
            "hook-succeeded",
        )
    };
    let cluster = chart([slow("echo begun; sleep 300")]);
    cluster.lifecycle("run init").spawn().expect("begun").signal("INT").finish().exited(130);
    cluster
        .chart(slow("echo again"))
        .lifecycle("run init")
        .succeeds()
        .says_in_order(&["pod/slow  terminating", "again"]);
}

#[test]
fn leftovers_go_with_the_release_but_not_what_is_kept_or_data() {
    let generated = job("x", "true").set("metadata", "{generateName: seed-}").hook("post-install", 0, "");
    let kept = config_map("kept").hook("pre-install", 0, "").annotate("helm.sh/resource-policy", "keep");
    let workload = deployment("server").hook("post-install", 1, "");
    let cluster = chart([
        config_map("left").hook("pre-install", 0, ""),
        kept,
        pvc("data").hook("pre-install", 0, ""),
        generated,
        workload,
    ]);
    cluster.lifecycle("run init").succeeds();
    assert_eq!(cluster.get("deployment/server").int("status.readyReplicas"), Some(1));
    let data = cluster.get("pvc/data");
    cluster.lifecycle("run delete --yes").succeeds().says("job/seed-");
    assert_eq!(cluster.names("configmaps,jobs,deployments,pvc"), ["data", "kept", "kube-root-ca.crt"]);
    cluster.lifecycle("hooks run pre-install app").succeeds().says("only with --purge");
    assert_eq!(cluster.get("pvc/data").uid(), data.uid());
}

#[test]
fn a_hook_does_not_replace_an_object_that_is_someone_elses() {
    let cluster = chart([config_map("settings").hook("pre-install", 0, "")]);
    cluster.apply(config_map("settings").set("data.key", "theirs"));
    cluster.lifecycle("run init --yes").exits(3).says("--take-ownership");
    cluster.lifecycle("run init --no-hooks").succeeds();
    assert_eq!(cluster.get("configmap/settings").text("data.key"), "theirs");
}

#[test]
fn a_failed_post_delete_hook_keeps_the_history_and_only_it_runs_again() {
    let before = config_map("before").hook("pre-delete", 0, "hook-succeeded");
    let after = job("after", "test -n \"$key\"").container("envFrom", "[{configMapRef: {name: gate, optional: true}}]");
    let cluster = chart([config_map("main"), before, after.hook("post-delete", 0, "")]);
    cluster.lifecycle("run init").succeeds();
    cluster.lifecycle("run delete --purge --yes").exits(1).says("configmap/before");
    assert_eq!((statuses(&cluster), cluster.exists("configmap/main")), (vec!["uninstalled".to_owned()], false));
    cluster.apply(config_map("gate"));
    cluster.lifecycle("run delete --yes").succeeds().says("job/after").never_says("configmap/before");
    cluster.lifecycle("run delete --yes").succeeds().never_says("job/after");
}

#[test]
fn test_and_rollback_hooks_run_and_an_unknown_event_is_a_warning() {
    let marker = |name, events| config_map(name).hook(events, 0, "");
    let cluster = chart([
        marker("tested", "test-success"),
        marker("rolled", "pre-rollback"),
        marker("odd", "pre-install,bogus"),
        config_map("main"),
    ]);
    cluster.lifecycle("run init").succeeds().says("bogus");
    cluster.lifecycle("run update").succeeds();
    cluster.lifecycle("run test").succeeds();
    cluster.lifecycle("rollback app").succeeds();
    assert_eq!(cluster.names("configmaps"), ["kube-root-ca.crt", "main", "rolled", "tested"]);
    assert_eq!(statuses(&cluster), ["superseded", "superseded", "deployed"]);
}

#[test]
fn a_plans_event_runs_the_hooks_among_its_manifests_and_delete_events_ask_first() {
    let cluster = Cluster::new();
    cluster.write(
        "manifests/hooks.yaml",
        documents([
            job("seed", "echo seeded").hook("post-install", 0, ""),
            config_map("bye").hook("pre-delete", 0, ""),
        ]),
    );
    cluster.plan("init: [{action: post-install}]").lifecycle("run init").succeeds().says("seeded");
    cluster.lifecycle("hooks run pre-delete app").exits(3);
    cluster.lifecycle("hooks run pre-delete app --yes").succeeds();
    assert!(cluster.exists("configmap/bye"));
}

#[test]
fn a_wait_that_lint_cannot_see_is_named_as_a_likely_deadlock() {
    let hidden = "[{name: wait, image: 'localhost/tools:1', command: [sh, -c, 'trap exit TERM; sleep 300 & wait']}]";
    let cluster =
        chart([deployment("api").pod("initContainers", hidden), config_map("late").hook("post-install", 0, "")]);
    let mut run = cluster.lifecycle("run init").spawn();
    run.expect("likely deadlock").expect("--wait after-hooks");
    run.signal("TERM").finish().exited(130);
}

#[test]
fn a_deadline_missed_for_want_of_a_hook_does_not_fail_the_run_that_brings_it() {
    let needy = deployment("api")
        .set("spec.progressDeadlineSeconds", "2")
        .container("envFrom", "[{configMapRef: {name: late}}]");
    let cluster = chart([needy, config_map("late").hook("post-install", 0, "")]);
    cluster.lifecycle("run init --no-hooks --skip-lint").exits(1).says("ProgressDeadlineExceeded");
    cluster.lifecycle("run init").succeeds();
}

#[test]
fn a_pod_hook_without_its_service_account_is_refused_before_the_first_write() {
    let app = Cluster::new();
    let hook = crate::support::manifests::pod("late").set("spec.serviceAccountName", "absent");
    app.chart(documents([config_map("main"), hook.hook("post-install", 0, "before-hook-creation")]));
    app.lifecycle("run init").exits(3).says("needs serviceaccount/absent");
    assert!(!app.exists("configmap/main"));
}
