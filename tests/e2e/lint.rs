//! Each lint error is real: the flagged chart fails or hangs, and with the suggested fix it installs.

use crate::support::manifests::{Manifest, config_map, deployment, job, object, widget, widget_crd};
use crate::support::{Cluster, Fields, Outcome, eventually};

const HOOK: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";
/// Each test also looks at why Helm was stuck, so that a slow machine cannot pass for a hang.
const GIVE_UP: &str = "--timeout 3s";

fn chart(manifests: &[&Manifest]) -> Cluster {
    let app = Cluster::new();
    app.write("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    app.write("templates/all.yaml", manifests.iter().map(ToString::to_string).collect::<String>());
    app
}

/// Asserts that the one error is of this rule, and that its fix starts so.
#[track_caller]
fn flagged(app: &Cluster, source: &str, rule: &str, fix: &str) {
    let outcome = app.lifecycle(&format!("lint -f {source} -o json")).exits(1);
    let findings = outcome.json();
    let errors: Vec<_> = findings.as_array().unwrap().iter().filter(|found| found["severity"] == "error").collect();
    assert!(errors.len() == 1 && errors[0]["rule"] == rule && errors[0].text("fix").starts_with(fix), "{outcome}");
}

#[track_caller]
fn installs(app: &Cluster) -> Outcome {
    app.lifecycle("lint").succeeds();
    app.helm3("install app . --wait --wait-for-jobs").succeeds()
}

fn polling(job: &str) -> String {
    format!(
        "until kubectl get job {job} -o jsonpath={{.status.succeeded}} | grep 1; do echo no {job} yet; sleep 1; done"
    )
}

fn reader() -> Manifest {
    object("rbac.authorization.k8s.io/v1", "RoleBinding", "reader")
        .set("roleRef", "{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}")
        .set("subjects", "[{kind: ServiceAccount, name: runner, namespace: $NS}]")
}

fn runner() -> Manifest {
    object("v1", "ServiceAccount", "runner")
}

fn early(manifest: Manifest) -> Manifest {
    manifest.annotate(HOOK, "pre-install").annotate(WEIGHT, "-5")
}

fn job_as_runner(name: &str, script: &str) -> Manifest {
    job(name, script).pod("serviceAccountName", "runner")
}

fn logs_say(app: &Cluster, source: &str, text: &str) {
    eventually(&format!("{source} says {text:?}"), || app.kubectl(&format!("logs {source}")).run().contains(text));
}

fn events_say(app: &Cluster, text: &str) {
    eventually(&format!("an event says {text:?}"), || app.kubectl("get events").run().contains(text));
}

#[test]
fn a_hook_that_waits_for_a_later_hook_hangs() {
    let rights = [early(runner()), early(reader())];
    let first = job_as_runner("first", &polling("second")).annotate(HOOK, "pre-install");
    let second = job("second", "true").annotate(HOOK, "pre-install");
    let app = chart(&[&rights[0], &rights[1], &first, &second]);
    flagged(&app, ".", "wait-deadlock", r#"on Job/second: set helm.sh/hook-weight: "-1""#);
    app.lifecycle("run init").exits(3).says("Job/first waits for Job/second");
    assert!(!app.exists("serviceaccount/runner"));

    app.helm3(&format!("install app . {GIVE_UP}")).exits(1);
    logs_say(&app, "job/first", "no second yet");
    assert!(!app.exists("job/second"));
    drop(app);

    installs(&chart(&[&rights[0], &rights[1], &first, &second.annotate(WEIGHT, "-1")]));
}

#[test]
fn what_wait_auto_resolves_hangs_helm_until_the_annotations_change() {
    let init =
        serde_json::json!([{"name": "wait", "image": "localhost/tools:1", "command": ["sh", "-c", polling("sync")]}]);
    let api = deployment("api").pod("serviceAccountName", "runner").pod("initContainers", &init.to_string());
    let sync = job_as_runner("sync", "true");
    let app = chart(&[&runner(), &reader(), &api, &sync.clone().annotate(HOOK, "post-install")]);
    app.lifecycle("lint").succeeds().says("wait-deadlock").says("on Job/sync: remove helm.sh/hook");
    app.helm3(&format!("install app . --wait {GIVE_UP}")).exits(1);
    logs_say(&app, "deployment/api -c wait", "no sync yet");
    assert!(!app.exists("job/sync"));
    drop(app);

    installs(&chart(&[&runner(), &reader(), &api, &sync]));
}

#[test]
fn jobs_that_wait_for_each_other_hang() {
    let a = job_as_runner("a", &polling("b"));
    let app = chart(&[&runner(), &reader(), &a, &job_as_runner("b", &polling("a"))]);
    flagged(&app, ".", "wait-cycle", "remove one of these waits");
    app.lifecycle(&format!("run init --skip-lint {GIVE_UP}")).exits(1);
    logs_say(&app, "job/a", "no b yet");
    logs_say(&app, "job/b", "no a yet");
    drop(app);

    installs(&chart(&[&runner(), &reader(), &a, &job("b", "true")]));
}

fn reading_settings(event: &str) -> Manifest {
    job("task", "true").container("envFrom", "[{configMapRef: {name: settings}}]").annotate(HOOK, event)
}

#[test]
fn a_hook_that_needs_an_ordinary_object_hangs_unless_the_cluster_has_it() {
    let task = reading_settings("pre-install,pre-upgrade");
    let app = chart(&[&task, &config_map("settings")]);
    let fix = r#"on ConfigMap/settings: set helm.sh/hook: "pre-install,pre-upgrade" and set helm.sh/hook-weight: "-1""#;
    flagged(&app, ".", "late-dependency", fix);
    app.helm3(&format!("install app . {GIVE_UP}")).exits(1);
    events_say(&app, r#"configmap "settings" not found"#);

    let installed = chart(&[&task, &config_map("settings")]);
    installed.lifecycle("run init --no-hooks").succeeds();
    installed.lifecycle("run update").succeeds();

    installs(&chart(&[
        &task,
        &config_map("settings").annotate(HOOK, "pre-install,pre-upgrade").annotate(WEIGHT, "-1"),
    ]));
}

#[test]
fn a_hook_whose_binding_comes_later_is_forbidden() {
    let task = job_as_runner("task", "kubectl get pods").annotate(HOOK, "pre-install");
    let app = chart(&[&early(runner()), &reader(), &task]);
    flagged(&app, ".", "late-dependency", r#"on RoleBinding/reader: set helm.sh/hook: "pre-install""#);
    app.helm3("install app .").exits(1);
    logs_say(&app, "job/task", "forbidden");

    installs(&chart(&[&early(runner()), &reader().annotate(HOOK, "pre-install").annotate(WEIGHT, "-1"), &task]));
}

#[test]
fn a_hook_whose_crd_comes_later_cannot_be_created() {
    let hook = widget("seed").annotate(HOOK, "pre-install");
    let app = chart(&[&widget_crd(), &hook]);
    flagged(&app, ".", "late-dependency", "move CustomResourceDefinition/widgets.");
    app.helm3("install app .").exits(1).says("no matches for kind");

    let cured = chart(&[&hook]);
    cured.write("crds/widget.yaml", widget_crd());
    cured.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    installs(&cured);
}

#[test]
fn a_post_delete_hook_that_needs_the_release_hangs_the_delete_alone() {
    let app = chart(&[&reading_settings("post-delete"), &config_map("settings")]);
    flagged(&app, ".", "missing-dependency", r#"on Job/task: set helm.sh/hook: "pre-delete""#);
    app.lifecycle("run init").succeeds();
    app.lifecycle("run delete --yes").exits(3).says("--no-hooks");
    app.helm3(&format!("uninstall app {GIVE_UP}")).exits(1);
    events_say(&app, r#"configmap "settings" not found"#);

    let cured = chart(&[&reading_settings("pre-delete"), &config_map("settings")]);
    installs(&cured);
    cured.helm3("uninstall app").succeeds();
}

#[test]
fn two_objects_with_one_identity_collide() {
    let app = chart(&[&config_map("settings"), &config_map("settings").set("data.key", "other")]);
    flagged(&app, ".", "duplicate-object", "rename one of them");
    app.helm3("install app .").exits(1).says("already exists");

    installs(&chart(&[&config_map("settings"), &config_map("other")]));
}

#[test]
fn a_removed_api_version_is_not_served() {
    let app = Cluster::new();
    app.write("budget.yaml", object("policy/v1beta1", "PodDisruptionBudget", "api").set("spec.minAvailable", "1"));
    flagged(&app, "budget.yaml", "removed-api", "move it to policy/v1");
    app.kubectl("apply -f budget.yaml").exits(1).says("no matches for kind");

    app.edit("budget.yaml", "policy/v1beta1", "policy/v1");
    app.lifecycle("lint -f budget.yaml --strict").succeeds();
    app.kubectl("apply -f budget.yaml").succeeds();
}

#[test]
fn kubectl_delete_needs_list_and_watch_only_when_it_may_get() {
    let app = |verbs: &str| {
        let role = object("rbac.authorization.k8s.io/v1", "Role", "reader")
            .set("rules", &format!("[{{apiGroups: [''], resources: [configmaps], verbs: [{verbs}]}}]"));
        let binding = reader().set("roleRef.kind", "Role").set("roleRef.name", "reader");
        let task = job_as_runner("task", "kubectl delete configmap held").annotate(HOOK, "post-install");
        let app = chart(&[&runner(), &role, &binding, &task]);
        app.apply(config_map("held").set("metadata.finalizers", "[example.com/hold]"));
        app.on_cleanup(r#"patch configmap held --type merge -p '{"metadata": {"finalizers": null}}'"#);
        app
    };
    let hanging = app("get, delete");
    hanging.lifecycle("lint --strict").exits(1).says("may not list or watch configmaps, so it hangs");
    hanging.helm3(&format!("install app . {GIVE_UP}")).exits(1);
    logs_say(&hanging, "job/task", "forbidden");

    let returning = app("delete");
    returning.lifecycle("lint --strict").succeeds().says("returns before the object is gone");
    installs(&returning);
    assert!(returning.exists("configmap/held"));
}
