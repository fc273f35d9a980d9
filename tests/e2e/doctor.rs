//! `doctor` and `unlock`, on releases that the real Helm left stuck.

use crate::support::manifests::{
    MISSING_IMAGE, config_map, deployment, job, object, pvc, stateful_set, widget, widget_crd,
};
use crate::support::{Cluster, Fields, eventually};

#[test]
fn a_healthy_release_gets_one_line_and_drift_is_applied_again() {
    let app = Cluster::new();
    app.chart(config_map("settings"));
    app.helm("install app .").succeeds();
    let healthy = app.alone("doctor app").succeeds().says("app is healthy");
    assert_eq!(healthy.stdout.lines().count(), 1);
    app.alone("doctor ap").exits(1).says("did you mean `app`?");
    app.alone("doctor app --fix stuck").exits(2).says("there is no rule");
    app.alone("unlock app").succeeds().says("not locked");
    app.grant("dev", "edit");
    app.alone("doctor app --as dev").succeeds().says("not checked: you lack permission").says("PVs");

    app.kubectl("delete configmap settings").succeeds();
    assert_eq!(app.finding("", "missing-object").texts("objects"), ["ConfigMap/settings"]);
    app.alone("doctor app --fix missing-object --dry-run").succeeds();
    assert!(!app.exists("configmap/settings"));
    let left = app.alone("doctor app --fix missing-object -o json --as dev").succeeds().json();
    assert_eq!(left, serde_json::json!([]));
    assert!(app.exists("configmap/settings"));
    assert_eq!(app.statuses("app"), ["deployed"]);
}

#[test]
fn after_helm_is_killed_in_a_hook_only_the_record_changes_and_helm_upgrades_again() {
    let app = Cluster::new();
    app.kill_helm_in_a_hook();
    app.helm("upgrade app . --set script=true").exits(1).says("in progress");
    let versions = || ["deployment/web", "job/migrate"].map(|name| app.get(name).at("metadata.generation").clone());
    let (before, secrets) = (versions(), app.names("secrets"));

    app.alone("doctor app").exits(1).says_in_order(&[
        "stuck-pending",
        "job/migrate (pre-upgrade): recorded as running, now still running",
        "log: migrating",
        "kubectl lifecycle unlock app",
    ]);
    assert_eq!(app.statuses("app"), ["deployed", "pending-upgrade"]);
    app.alone("doctor app --fix stuck-pending").succeeds();
    assert_eq!(app.statuses("app"), ["deployed", "failed"]);
    assert_eq!((versions(), app.names("secrets"), app.names("leases")), (before, secrets, Vec::new()));
    app.helm("upgrade app . --set script=true").succeeds();
}

#[test]
fn finishing_a_revision_waits_for_its_running_hook_and_does_not_repeat_it() {
    let app = Cluster::new();
    app.kill_helm_in_a_hook();
    let migration = app.get("job/migrate").uid().to_owned();
    app.alone("doctor app --fix stuck-pending --remedy finish").exits(3).says("--yes");
    let mut finish = app.alone("doctor app --fix stuck-pending --remedy finish --yes").spawn();
    finish.expect("wait-ready");
    app.alone("unlock app").exits(3).says("is locked by");
    assert_eq!(app.get("deployment/web").int("metadata.generation"), Some(1));
    app.end_the_hook();
    finish.finish().exited(0);
    assert_eq!(app.statuses("app"), ["superseded", "deployed"]);
    assert_eq!(app.get("job/migrate").uid(), migration);
    assert_eq!(app.get("deployment/web").int("metadata.generation"), Some(2));
}

#[test]
fn finishing_again_does_not_repeat_the_hooks_that_succeeded_the_first_time() {
    let app = Cluster::new();
    let gated = job("second", "true").container("envFrom", "[{configMapRef: {name: gate}}]");
    app.chart(format!("{}{}", job("first", "true").hook("post-install", 0, ""), gated.hook("post-install", 0, "")));
    app.write("templates/late.yaml", deployment("late").container("envFrom", "[{configMapRef: {name: gate}}]"));
    app.helm("install app . --wait --timeout 1s").exits(1);
    let mut finish = app.alone("doctor app --fix failed-revision --remedy finish").spawn();
    finish.expect("job/second created").signal("INT").finish().exited(130);
    let first = app.get("job/first").uid().to_owned();
    app.apply(config_map("gate"));
    app.kubectl("wait job/second --for condition=Complete --timeout 90s").succeeds();
    app.alone("doctor app --fix failed-revision --remedy finish").succeeds();
    assert_eq!((app.get("job/first").uid(), app.statuses("app")), (first.as_str(), vec!["deployed".to_owned()]));
}

#[test]
fn a_vetoed_uninstall_shows_the_jobs_message_and_returns_to_deployed() {
    let app = Cluster::new();
    app.copy("tests/fixtures/charts/guarded-operator");
    app.on_cleanup("delete crd clonesets.$NS.example.com");
    app.helm("install op .").succeeds();
    app.kubectl("wait crd/clonesets.$NS.example.com --for condition=Established").succeeds();
    app.apply(object("$NS.example.com/v1", "CloneSet", "shop"));
    app.helm("uninstall op").exits(1);
    assert_eq!(app.statuses("op"), ["uninstalling"]);

    app.alone("doctor op").exits(1).says_in_order(&["stuck-uninstalling", "job/guard failed", "log: still in use"]);
    app.alone("doctor op --fix stuck-uninstalling").succeeds();
    assert_eq!(app.statuses("op"), ["deployed"]);
    app.helm("upgrade op .").succeeds();
}

#[test]
fn a_deadlock_under_helms_wait_is_named_and_resolved() {
    let app = Cluster::new();
    app.copy("tests/fixtures/charts/block-storage");
    let mut helm = app.helm("install cinder . --wait").spawn();
    eventually("Helm has applied the chart", || app.exists("deployment/volume") && app.exists("job/bootstrap"));
    let deadlock = app.finding("cinder", "hook-deadlock");
    assert!(deadlock.texts("objects").contains(&"Deployment/api"), "{deadlock}");
    assert!(deadlock.texts("evidence").contains(&"deployment/api waits for job/db-sync"), "{deadlock}");
    helm.signal("KILL").finish();
    // As after ten minutes in the deadlock.
    app.kubectl(r#"patch deployment api -p '{"spec": {"progressDeadlineSeconds": 1}}'"#).succeeds();
    app.kubectl("wait deployment/api --for condition=Progressing=False --timeout 90s").succeeds();
    app.alone("doctor cinder --fix hook-deadlock --yes").succeeds().never_says("error[");
    assert_eq!(app.statuses("cinder"), ["deployed"]);
}

#[test]
fn a_failed_hook_is_shown_with_its_log_and_without_its_password() {
    let app = Cluster::new();
    app.kubectl("create secret generic login --from-literal password=hunter2hunter2").succeeds();
    let login = job("login", "echo denied: $password; exit 7").container("envFrom", "[{secretRef: {name: login}}]");
    app.chart(login.hook("post-install", 0, ""));
    app.helm("install app .").exits(1);
    app.alone("doctor app")
        .exits(1)
        .says_in_order(&["failed-hook", "exit 7", "log: denied: ***", "hooks run post-install app"])
        .never_says("hunter2");
}

#[test]
fn a_namespace_held_by_a_dead_operators_finalizer_goes_once_the_object_is_named() {
    let app = Cluster::new();
    app.on_cleanup(r#"patch widgets.$NS.example.com/main --type merge -p '{"metadata":{"finalizers":null}}'"#);
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    app.chart(widget("main").set("metadata.finalizers", "[widgetry.example.com/teardown]"));
    app.write("crds/widget.yaml", widget_crd());
    app.helm("install app .").succeeds();
    app.kubectl("delete namespace $NS --wait=false").succeeds();
    eventually("only the widget is left", || {
        app.names("secrets").is_empty() && app.get("widgets.$NS.example.com/main").is_terminating()
    });

    app.alone("doctor").exits(1).says("held up by widget/main").says("its controller seems to be gone");
    app.alone("doctor --fix stuck-terminating").exits(3);
    app.alone("doctor --fix stuck-terminating --yes").exits(3).says("--only widget/main");
    app.alone("doctor --fix stuck-terminating --yes --only widget/other").exits(2);
    let mut terminal = app.lifecycle("doctor --fix stuck-terminating").in_terminal();
    terminal.expect("Type main to go ahead").press("y\r").finish().exited(3);
    assert!(app.exists("widgets.$NS.example.com/main"));
    app.alone("doctor --fix stuck-terminating --yes --only widget/main").succeeds();
    eventually("the namespace is gone", || !app.exists("namespace/$NS"));
}

#[test]
fn a_stateful_set_stuck_on_a_bad_revision_gets_its_pod_deleted() {
    let app = Cluster::new();
    app.chart(stateful_set("db").container("image", "'{{ .Values.image }}'"));
    app.helm("install app . --wait --set image=localhost/tools:1").succeeds();
    app.helm(&format!("upgrade app . --set image={MISSING_IMAGE}")).succeeds();
    eventually("the image is blamed", || app.finding("app", "unready").text("fix").contains("rollback app"));
    app.helm("rollback app").succeeds();

    assert_eq!(app.finding("app", "stuck-pod").texts("objects"), ["Pod/db-0", "StatefulSet/db"]);
    app.alone("doctor app --fix stuck-pod").exits(3).says("pod/db-0");
    app.alone("doctor app --fix stuck-pod --yes").succeeds();
    app.kubectl("rollout status statefulset/db --timeout 90s").succeeds();
}

#[test]
fn a_deleted_pvc_in_use_has_its_pv_retained_and_rebound() {
    let app = Cluster::new();
    app.chart(format!("{}{}", pvc("data"), deployment("db").mounting("data")));
    app.helm("install app . --wait").succeeds();
    app.kubectl("exec deployment/db -- sh -c 'echo precious > /data/file'").succeeds();
    app.kubectl("delete pvc data --wait=false").succeeds();

    app.alone("doctor app").exits(1).says("volume-at-risk").says("its data will be destroyed");
    app.alone("doctor app --fix volume-at-risk").succeeds().says("its PV will outlive it");
    app.kubectl("delete pod -l app=db").succeeds();
    app.finding("app", "released-volume");
    app.alone("doctor app --fix missing-object").exits(3).says("would be empty");
    app.alone("doctor app --fix released-volume").succeeds();
    app.kubectl("rollout status deployment/db --timeout 90s").succeeds();
    app.kubectl("exec deployment/db -- cat /data/file").succeeds().says("precious");
}

#[test]
fn a_record_that_names_a_removed_api_is_rewritten_so_that_helm_can_upgrade() {
    let app = Cluster::new();
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    let schema = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}";
    let serve = |has_beta: bool| {
        let versions = format!(
            "[{{name: v1, served: true, storage: true, {schema}}}, {{name: v1beta1, served: {has_beta}, storage: false, {schema}}}]"
        );
        app.apply(widget_crd().set("spec.versions", &versions));
        let is_served =
            |version| app.kubectl("api-versions").run().contains(&format!("{}.example.com/{version}\n", app.namespace));
        eventually("discovery has it", || is_served("v1") && is_served("v1beta1") == has_beta);
    };
    serve(true);
    app.chart(widget("main").set("apiVersion", "$NS.example.com/v1beta1"));
    app.helm3("install app .").succeeds();
    serve(false);
    app.chart(widget("main"));
    app.helm3("upgrade app .").exits(1).says("no matches for kind");

    let before = app.get("widgets.$NS.example.com/main");
    app.alone("doctor app").exits(1).says("removed-api").says("v1beta1").never_says("missing-object");
    app.alone("doctor app --fix removed-api").succeeds();
    assert_eq!(app.get("widgets.$NS.example.com/main"), before);
    app.helm3("upgrade app .").succeeds();
}

#[test]
fn a_webhook_with_no_backend_is_named() {
    let app = Cluster::new();
    app.on_cleanup("delete validatingwebhookconfiguration $NS");
    let webhook = "[{name: none.example.com, admissionReviewVersions: [v1], sideEffects: None, rules: [],
                     clientConfig: {service: {namespace: $NS, name: gone}}}]";
    app.chart(
        object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "$NS").set("webhooks", webhook),
    );
    app.helm("install app .").succeeds();
    app.alone("doctor app").exits(1).says_in_order(&["dead-api", "service/gone", "does not exist"]);
}
