//! `hooks list` and `hooks clean`.

use crate::support::charts::documents;
use crate::support::manifests::{Manifest, config_map, deployment, job, object, pod, pvc, widget, widget_crd};
use crate::support::{Cluster, Fields, eventually};

/// Each hook as `Kind/name state`, in the order listed.
#[track_caller]
fn states(app: &Cluster, arguments: &str) -> Vec<String> {
    let rows = app.alone(&format!("hooks list {arguments} -o json")).succeeds().json();
    let state = |row: &serde_json::Value| format!("{}/{} {}", row.text("kind"), row.text("name"), row.text("state"));
    rows.as_array().unwrap().iter().map(state).collect()
}

#[test]
fn services_that_are_hooks_are_spared_with_the_job_that_they_wait_for() {
    let app = Cluster::new();
    app.copy("tests/fixtures/charts/block-storage");
    app.helm("install cinder . --set servicesAsHooks=true").succeeds();
    let deployed = [
        "Job/db-init finished",
        "Job/db-sync in-use",
        "Deployment/api running",
        "Deployment/scheduler running",
        "Deployment/volume running",
        "Job/bootstrap finished",
    ];
    assert_eq!(states(&app, "cinder"), deployed);
    app.alone("hooks clean").exits(3).says("job/db-init");
    app.alone("hooks clean --dry-run").succeeds().says("db-init");
    app.alone("hooks clean --older-than 1h --yes").succeeds().says("nothing to clean");
    assert_eq!(app.names("jobs"), ["bootstrap", "db-init", "db-sync"]);
    app.alone("hooks clean cinder --yes").succeeds().says("sparing job/db-sync (in-use): deployment/api waits for it");
    assert_eq!(app.names("deployments,jobs"), ["api", "db-sync", "scheduler", "volume"]);
    assert_eq!(states(&app, "cinder")[0], "Job/db-init absent");
}

#[test]
fn after_an_uninstall_all_six_leftovers_are_listed_and_go_when_picked() {
    let app = Cluster::new();
    app.copy("tests/fixtures/charts/block-storage");
    app.helm("install cinder . --set servicesAsHooks=true").succeeds();
    app.helm("uninstall cinder").succeeds();
    assert_eq!(states(&app, "").len(), 6);
    assert_eq!(app.finding("", "leftover-hooks")["release"], serde_json::Value::Null);
    app.alone("hooks clean cinder --yes").exits(3).says("there is no release cinder");
    app.alone("hooks clean --yes --only deploy/api --only Deployment/scheduler --only deployments/volume").succeeds();
    assert_eq!(app.names("deployments,jobs"), ["bootstrap", "db-init", "db-sync"]);
    app.alone("hooks clean --yes").succeeds();
    assert_eq!(app.names("deployments,jobs"), [""; 0]);
}

#[test]
fn naming_a_deleted_release_takes_its_running_hooks_but_not_its_data() {
    let app = Cluster::new();
    let kept = config_map("kept").annotate("helm.sh/resource-policy", "keep");
    let hooks =
        [deployment("worker"), pvc("scratch"), kept].map(|manifest| manifest.hook("pre-install", 0, "").to_string());
    app.chart(hooks.concat());
    app.helm("install app .").succeeds();
    app.apply(deployment("templated").hook("post-install", 0, ""));
    app.helm("uninstall app --keep-history").succeeds();

    app.alone("hooks clean --yes").succeeds().says("nothing was deleted");
    app.alone("hooks clean app --yes").succeeds();
    assert_eq!(app.names("deployments,pvc"), ["scratch", "templated"]);
    app.alone("hooks clean --only pvc/scratch --yes").exits(3).says("--purge");
    app.alone("hooks clean app --purge --yes").succeeds();
    assert_eq!(states(&app, ""), ["Deployment/templated running", "ConfigMap/kept data"]);
}

#[test]
fn permissions_stay_while_a_workload_runs_as_their_service_account_and_then_go_with_the_cluster_scoped_ones() {
    let app = Cluster::new();
    app.on_cleanup("delete clusterrole,clusterrolebinding $NS --ignore-not-found");
    let rbac = |kind| object("rbac.authorization.k8s.io/v1", kind, "$NS");
    let binding = rbac("ClusterRoleBinding")
        .set("roleRef", "{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}")
        .set("subjects", "[{kind: ServiceAccount, name: runner, namespace: $NS}]");
    let hooks = [object("v1", "ServiceAccount", "runner"), rbac("ClusterRole"), binding];
    let web = deployment("web").pod("serviceAccountName", "runner").set("spec.replicas", "0");
    app.chart(hooks.map(|manifest| manifest.hook("pre-install", 0, "").to_string()).concat() + &web.to_string());
    app.helm("install app .").succeeds();
    let all_are = |state: &str| {
        let states = states(&app, "");
        assert!(states.len() == 3 && states.iter().all(|line| line.ends_with(state)), "{states:?}");
    };
    all_are("in-use");
    app.helm("uninstall app").succeeds();
    all_are("unused");
    assert!(states(&app, "-A").contains(&format!("ClusterRole/{} unused", app.namespace)));
    app.alone("hooks clean --yes").succeeds();
    assert!(!app.exists("clusterrole/$NS") && !app.exists("clusterrolebinding/$NS") && !app.exists("sa/runner"));
}

#[test]
fn on_a_terminal_the_safe_ones_are_ticked_and_the_others_can_be() {
    let app = Cluster::new();
    let worker = deployment("worker").set("spec.replicas", "0");
    app.chart(format!("{}{}", config_map("spent").hook("pre-install", 0, ""), worker.hook("pre-install", 0, "")));
    app.helm("install app .").succeeds();

    let mut terminal = app.lifecycle("hooks clean").in_terminal();
    terminal.expect("[x] configmap/spent").expect("[ ] deployment/worker").expect("running: a workload");
    terminal.press("\r").expect("Go ahead?").press("\r").finish().exited(3);
    assert!(app.exists("configmap/spent"));

    let mut terminal = app.lifecycle("hooks clean").in_terminal();
    terminal.expect("deployment/worker").press(" ").expect("[ ] configmap/spent");
    terminal.press("\x1b[B").expect("> [ ] deployment/worker").press(" ").expect("[x] deployment/worker");
    terminal.press("\r").expect("Go ahead?").press("y\r").finish().exited(0);
    assert!(app.exists("configmap/spent") && !app.exists("deployment/worker"));
}

fn password(name: &str) -> Manifest {
    object("v1", "Secret", name).set("stringData.password", "hunter2hunter2").hook("pre-install", 0, "")
}

#[test]
fn what_a_later_hook_needs_or_another_object_names_is_in_use() {
    let app = Cluster::new();
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    let reads = |manifest: Manifest, secret: &str| {
        manifest.container("envFrom", &format!("[{{secretRef: {{name: {secret}}}}}]"))
    };
    let migrate = reads(job("migrate", "true"), "a").hook("pre-upgrade", 0, "");
    let web = deployment("web").set("spec.replicas", "0").container("args", "[--tls-secret=b]");
    app.write("crds/widget.yaml", widget_crd());
    app.chart(documents(["a", "b", "c", "d"].map(password)) + &documents([migrate, web]));
    app.helm("install app .").succeeds();
    app.apply(widget("someone-elses").set("spec.login.secret", "c"));
    assert_eq!(states(&app, ""), ["Secret/a in-use", "Secret/b in-use", "Secret/c in-use", "Secret/d unused"]);
}

#[test]
fn the_password_of_a_volume_that_an_uninstall_left_is_data() {
    let app = Cluster::new();
    let data = pvc("data").annotate("helm.sh/resource-policy", "keep");
    let db = deployment("db").mounting("data").container("envFrom", "[{secretRef: {name: login}}]");
    app.chart(documents([password("login"), data, db]));
    app.helm("install app . --wait").succeeds();
    app.helm("uninstall app --keep-history --wait").succeeds();
    eventually("the pod is gone", || app.names("pods").is_empty());
    assert_eq!(states(&app, ""), ["Secret/login data"]);
    app.helm("uninstall app").succeeds();
    app.alone("hooks clean --yes").succeeds().says("it may hold the password of persistentvolumeclaim/data");
    assert!(app.exists("secret/login"));
}

#[test]
fn a_delete_spares_a_hook_that_another_release_shares() {
    let app = Cluster::new();
    app.chart(password("common"));
    for name in ["a", "b"] {
        app.helm(&format!("install {name} .")).succeeds();
    }
    app.alone("run delete --release a --yes").succeeds().says("a hook of the release b too");
    app.apply(deployment("web").set("spec.replicas", "0").container("envFrom", "[{secretRef: {name: common}}]"));
    app.alone("run delete --release b --yes").succeeds().says("deployment/web needs it");
    assert!(app.exists("secret/common"));
}

#[test]
fn the_ownership_label_of_a_deleted_release_does_not_take_a_shared_hook_from_the_other() {
    let app = Cluster::new();
    app.chart(password("common").annotate("helm.sh/hook", "pre-install,pre-upgrade"));
    app.helm("install a .").succeeds();
    app.lifecycle("run init --release b").succeeds();
    app.alone("run delete --release b --yes").succeeds();
    app.alone("hooks clean b --yes").succeeds();
    assert!(app.exists("secret/common"));
    app.lifecycle("run update --release a").succeeds();
}

#[test]
fn a_delete_spares_the_permissions_of_a_service_account_that_stays_and_a_role_that_others_grant() {
    let app = Cluster::new();
    app.on_cleanup("delete clusterrole $NS --ignore-not-found");
    let rbac = |kind, name| object("rbac.authorization.k8s.io/v1", kind, name);
    let binding = |name, kind, role| {
        rbac("RoleBinding", name)
            .set("roleRef", &format!("{{apiGroup: rbac.authorization.k8s.io, kind: {kind}, name: {role}}}"))
            .set("subjects", &format!("[{{kind: ServiceAccount, name: {name}}}]"))
    };
    let account = |name| [object("v1", "ServiceAccount", name), rbac("Role", name), binding(name, "Role", name)];
    let hooks = ["busy", "idle"].into_iter().flat_map(account).chain([rbac("ClusterRole", "$NS")]);
    app.chart(documents(hooks.map(|manifest| manifest.hook("pre-install", 0, ""))));
    app.helm("install app .").succeeds();
    app.apply(documents([pod("user").pod("serviceAccountName", "busy"), binding("others", "ClusterRole", "$NS")]));
    app.alone("run delete --release app --yes").succeeds();
    assert_eq!(app.names("sa,roles,rolebindings -l app"), ["busy", "busy", "busy", "others"]);
    assert!(app.exists("clusterrole/$NS"));
}

#[test]
fn a_damaged_record_does_not_make_litter_of_its_hooks_nor_its_deletion_hide_the_release() {
    let app = Cluster::new();
    app.chart(password("login"));
    app.helm("install app .").succeeds();
    app.helm("upgrade app .").succeeds();
    app.kubectl(r#"patch secret sh.helm.release.v1.app.v2 -p '{"data": {"release": "AAAA"}}'"#).succeeds();
    assert_eq!(states(&app, ""), ["Secret/login in-use"]);
    app.alone("doctor --context test").exits(1).says("kubectl delete --context test");
    app.kubectl("delete secret sh.helm.release.v1.app.v2").succeeds();
    app.alone("list").succeeds().says("superseded");
    app.alone("doctor").succeeds().says("rollback app 1");
}

#[test]
fn a_post_delete_hook_that_failed_under_helm_is_still_owed() {
    let app = Cluster::new();
    let last = job("last", "test $key = value").container("envFrom", "[{configMapRef: {name: gate}}]");
    app.chart(documents([
        config_map("gate").set("data.key", "shut").hook("pre-install", 0, ""),
        last.hook("post-delete", 0, ""),
    ]));
    app.helm("install app .").succeeds();
    app.helm("uninstall app --keep-history").exits(1);
    assert_eq!(states(&app, ""), ["ConfigMap/gate in-use", "Job/last failed"]);
    app.kubectl(r#"patch configmap gate -p '{"data": {"key": "value"}}'"#).succeeds();
    app.alone("run delete --release app --yes").succeeds().says("job/last created");
}
