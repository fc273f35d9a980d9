//! A wait says why it waits, and gives up only on what cannot heal.

use crate::setups::awaiting;
use crate::support::manifests::{
    IMAGE, MISSING_IMAGE, SERVE, config_map, deployment, job, object, pod, pvc, service, stateful_set, workload,
};

#[test]
fn a_bad_image_is_named_and_is_final_after_a_while() {
    let app = awaiting(
        deployment("web").set("spec.strategy.rollingUpdate.maxUnavailable", "1").container("image", MISSING_IMAGE),
    );
    app.lifecycle("run init --fail-after 1s --timeout 1h")
        .exits(1)
        .says("deployment/web")
        .says(&format!("cannot pull {MISSING_IMAGE}"));
}

#[test]
fn an_image_that_can_never_arrive_is_final_at_once() {
    let never = workload("DaemonSet", "agent").container("image", MISSING_IMAGE).container("imagePullPolicy", "Never");
    for (manifest, reason) in
        [(stateful_set("db").container("image", "'Not An:Image'"), "InvalidImageName"), (never, "ErrImageNeverPull")]
    {
        awaiting(manifest).lifecycle("run init --fail-after never --timeout 1h").exits(1).says(reason);
    }
}

#[test]
fn a_crash_loop_shows_its_exit_code_and_log_without_escapes() {
    let crashing = stateful_set("db").crashing(r"printf '\033[2Jbad config %s\n' 42; exit 3");
    let app = awaiting(crashing);
    app.lifecycle("run init --fail-after 3s --timeout 1h")
        .exits(1)
        .says("db-0")
        .says("exit 3")
        .says("bad config 42")
        .never_says("\x1b");
}

#[test]
fn a_crash_loop_with_no_probe_is_not_ready_for_having_started() {
    // A kubelet that the other tests keep busy can take longer to notice the exit than a wait allows it.
    let attempt =
        || awaiting(deployment("web").script("sleep 0.5; exit 3")).lifecycle("run init --fail-after 1ms").run();
    let failed = std::iter::repeat_with(attempt).take(4).find(|outcome| outcome.code != Some(0));
    failed.expect("each wait took the crash loop for ready").exited(1).says("exit 3");
}

#[test]
fn a_missing_secret_is_named_and_the_wait_goes_on_once_it_exists() {
    let app = awaiting(
        deployment("web")
            .pod("volumes", "[{name: tls, secret: {secretName: tls}}]")
            .container("volumeMounts", "[{name: tls, mountPath: /tls}]"),
    );
    let mut run = app.lifecycle("run init --skip-lint").spawn();
    run.expect(r#"secret "tls" not found"#);
    app.apply(object("v1", "Secret", "tls"));
    run.finish().exited(0);
}

#[test]
fn a_missing_secret_key_or_service_account_is_final_after_a_while() {
    let from_secret = "[{name: A, valueFrom: {secretKeyRef: {name: login, key: password}}}]";
    for (manifest, cause) in [
        (deployment("web").container("env", from_secret), r#"secret "login" not found"#),
        (deployment("web").pod("serviceAccountName", "runner"), r#"serviceaccount "runner" not found"#),
        (job("once", "true").pod("serviceAccountName", "runner"), r#"serviceaccount "runner" not found"#),
    ] {
        awaiting(manifest).lifecycle("run init --skip-lint --fail-after 1s --timeout 1h").exits(1).says(cause);
    }
}

#[test]
fn a_quota_is_named() {
    let app = awaiting(stateful_set("db"));
    app.apply(object("v1", "ResourceQuota", "no-pods").set("spec.hard.pods", "'0'"));
    app.lifecycle("run init --fail-after 1s --timeout 1h").exits(1).says("quota").says("no-pods");
}

#[test]
fn what_the_cluster_may_yet_provide_is_shown_and_left_to_the_timeout() {
    let huge = deployment("huge").container("resources.requests.cpu", "'9000'");
    let (slow, public) =
        (pvc("slow").set("spec.storageClassName", "absent"), service("public").set("spec.type", "LoadBalancer"));
    let app = awaiting(format!("{huge}{slow}{public}"));
    let mut run = app.lifecycle("run init --fail-after 1ms --timeout 1h").spawn();
    run.expect("Insufficient cpu").expect(r#""absent" not found"#).expect("no load balancer");
    assert!(run.is_running(), "{}", run.so_far());
    run.signal("INT").finish().exited(130);
    app.lifecycle("run init --timeout 1s").exits(1).says("timed out").says("deployment/huge").says("service/public");
}

#[test]
fn one_object_can_be_left_out_of_the_wait() {
    let public = service("public").set("spec.type", "LoadBalancer").annotate("kubectl-lifecycle.dev/skip-wait", "true");
    awaiting(format!("{public}{}", config_map("c"))).lifecycle("run init --timeout 1h").succeeds();
}

#[test]
fn a_pod_that_crashes_until_its_database_is_up_is_given_time() {
    let script = format!("[ -e /state/tried ] || {{ touch /state/tried; exit 1; }}; touch /tmp/up; {SERVE}");
    let flaky = pod("flaky")
        .script(&script)
        .pod("volumes", "[{name: state, emptyDir: {}}]")
        .container("volumeMounts", "[{name: state, mountPath: /state}]")
        .container("readinessProbe", "{exec: {command: [test, -e, /tmp/up]}, periodSeconds: 1}");
    let app = awaiting(flaky);
    app.lifecycle("run init").succeeds();
    assert!(app.get("pod/flaky").holding("Ready").is_some());
}

#[test]
fn a_missed_progress_deadline_is_final_and_does_not_outlive_the_fix() {
    let web = || deployment("web").set("spec.progressDeadlineSeconds", "5");
    let app = awaiting(web().pod("nodeSelector.none", "none"));
    app.lifecycle("run init --fail-after never --timeout 1h")
        .exits(1)
        .says("ProgressDeadlineExceeded")
        .says("Unschedulable");
    app.write("all.yaml", web().set("spec.progressDeadlineSeconds", "600")).lifecycle("run init").succeeds();
}

#[test]
fn a_slow_init_container_is_named() {
    let init = format!("[{{name: wait-for-db, image: '{IMAGE}', command: [sleep, '999']}}]");
    let app = awaiting(deployment("web").pod("initContainers", &init));
    app.lifecycle("run init").spawn().expect("init container wait-for-db is running");
}
