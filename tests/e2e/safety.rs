//! Nothing is destroyed unasked, and `--yes` alone never destroys data.

use crate::setups::{INIT_AND_DELETE, installed, snapshot};
use crate::support::manifests::{config_map, object, pod, pvc, stateful_set, widget, widget_crd};
use crate::support::{Cluster, Fields};

#[test]
fn delete_with_no_terminal_lists_what_would_go_and_changes_nothing() {
    let app = installed(config_map("settings"));
    let before = snapshot(&app);
    app.lifecycle("run delete")
        .exits(3)
        .says("configmap/settings")
        .says("--yes")
        .says(&app.server())
        .says(&app.namespace);
    app.lifecycle("run delete").stdin("y\n").exits(3);
    assert_eq!(snapshot(&app), before);
}

#[test]
fn the_question_comes_before_the_first_write_of_the_phase() {
    let app = installed(config_map("old"));
    app.write("new.yaml", config_map("new")).plan("swap: [{action: apply, file: new}, {action: delete, file: all}]");
    app.lifecycle("run swap").exits(3);
    assert_eq!(app.names("configmaps -l app"), ["old"]);
}

#[test]
fn a_dry_run_changes_nothing() {
    let app = installed(config_map("settings"));
    let before = snapshot(&app);
    app.write("all.yaml", config_map("settings").set("data.key", "changed"));
    for run in ["run init --dry-run", "run init --dry-run=server", "run delete --yes --dry-run=server"] {
        app.lifecycle(run).succeeds().says("settings");
    }
    assert_eq!(snapshot(&app), before);
}

#[test]
fn a_step_that_names_data_needs_purge() {
    let app = installed(format!("{}{}", pvc("data"), config_map("settings")));
    app.lifecycle("run delete --yes").exits(3).says("data").says("--purge");
    app.lifecycle("run delete --purge").exits(3);
    assert_eq!(app.names("pvc,configmaps -l app"), ["data", "settings"]);
    app.lifecycle("run delete --purge --yes").succeeds();
    assert_eq!(app.names("pvc,configmaps -l app"), [""; 0]);
}

#[test]
fn no_way_of_naming_data_gets_past_the_guard() {
    let app = installed(pvc("data"));
    app.write("namespace.yaml", object("v1", "Namespace", "$NS"));
    app.plan("init: [{action: create-credentials, params: {secret: login, keys: password}}]")
        .lifecycle("run init")
        .succeeds();
    for step in [
        "{action: recreate, file: all}",
        "{action: delete, params: {resources: pvc}}",
        "{action: delete, params: {resources: persistentvolumeclaims, selector: app}}",
        "{action: delete, params: {resources: secret/login}}",
        "{action: delete, file: namespace}",
        "{action: delete, params: {resources: ns/$NS}}",
    ] {
        app.plan(&format!("tidy: [{step}]"));
        app.lifecycle("run tidy --yes --take-ownership --force-conflicts").exits(3).says("--purge");
    }
    assert!(!app.get("pvc/data").is_terminating() && app.exists("secret/login"));
}

#[test]
fn a_protected_pvc_and_its_namespace_need_unprotect_as_well() {
    let app = Cluster::new();
    app.write("all.yaml", format!("{}{}", pvc("data"), pod("db").mounting("data"))).plan(
        "init: [{action: apply, file: all}, {action: protect-volume, file: all}],
         delete: [{action: delete, file: all}], flatten: [{action: delete, params: {resources: namespace/$NS}}]",
    );
    app.lifecycle("run init").succeeds();
    let volume = app.get("pvc/data").text("spec.volumeName").to_owned();
    for phase in ["delete", "flatten"] {
        app.lifecycle(&format!("run {phase} --purge --yes")).exits(3).says("--unprotect");
    }
    assert!(!app.get("pod/db").is_terminating());
    app.lifecycle("run delete --purge --unprotect --yes").succeeds();
    assert!(!app.exists("pvc/data") && !app.exists(&format!("pv/{volume}")));
}

#[test]
fn pvcs_that_a_stateful_set_would_take_along_are_data() {
    let templates =
        "[{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]";
    let db = stateful_set("db")
        .set("spec.volumeClaimTemplates", templates)
        .set("spec.persistentVolumeClaimRetentionPolicy", "{whenDeleted: Delete, whenScaled: Delete}");
    let app = Cluster::new();
    app.write("db.yaml", &db).write("none.yaml", db.set("spec.replicas", "0")).plan(
        "init: [{action: apply, file: db}, {action: wait-ready}], delete: [{action: delete, file: db}],
         stop: [{action: scale, file: db, params: {replicas: 0}}], update: [{action: apply, file: none}]",
    );
    app.lifecycle("run init").succeeds();
    for phase in ["stop", "update", "delete"] {
        app.lifecycle(&format!("run {phase} --yes")).exits(3).says("data-db-0").says("--purge");
    }
    assert!(!app.get("pvc/data-db-0").is_terminating());
}

#[test]
fn a_pvc_that_would_go_with_its_owner_is_data() {
    let app = installed(config_map("owner"));
    let owner =
        format!("[{{apiVersion: v1, kind: ConfigMap, name: owner, uid: {}}}]", app.get("configmap/owner").uid());
    app.apply(pvc("owned").set("metadata.ownerReferences", &owner));
    app.lifecycle("run delete --yes").exits(3).says("owned").says("--purge");
}

#[test]
fn the_last_pod_of_a_terminating_pvc_is_not_restarted() {
    let app = Cluster::new();
    app.write("data.yaml", pvc("data")).write("db.yaml", stateful_set("db").mounting("data")).plan(
        "init: [{action: apply, file: data}, {action: apply, file: db}, {action: wait-ready}],
         restart: [{action: rollout-restart, file: db}]",
    );
    app.lifecycle("run init").succeeds();
    app.kubectl("delete pvc/data --wait=false").succeeds();
    app.lifecycle("run restart --yes").exits(3).says("data");
    assert_eq!(app.get("statefulset/db").int("metadata.generation"), Some(1));
}

#[test]
fn a_crd_with_instances_of_others_is_data() {
    let app = installed(format!("{}{}", widget_crd(), widget("ours")));
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false --ignore-not-found");
    app.apply(widget("theirs"));
    app.lifecycle("run delete --yes").exits(3).says("theirs").says("--purge");
    app.kubectl("delete widgets.$NS.example.com/theirs").succeeds();
    app.lifecycle("run delete --yes").succeeds();
    assert!(!app.exists("crd/widgets.$NS.example.com"));
}

#[test]
fn an_object_marked_keep_is_never_deleted() {
    let app =
        installed(format!("{}{}", config_map("kept").annotate("helm.sh/resource-policy", "keep"), config_map("plain")));
    app.lifecycle("run delete --purge --yes").succeeds().says("configmap/kept");
    assert_eq!(app.names("configmaps -l app"), ["kept"]);
}

#[test]
fn an_object_of_another_release_is_neither_taken_nor_deleted() {
    let app = installed(config_map("shared"));
    let before = app.get("configmap/shared");
    app.lifecycle("run init --release other").exits(3).says("configmap/shared");
    app.lifecycle("run delete --release other --purge --yes").run().says("configmap/shared");
    assert_eq!(app.get("configmap/shared"), before);
}

#[test]
fn a_plan_runs_only_against_the_clusters_it_names() {
    let app = Cluster::new();
    app.write("all.yaml", config_map("settings"));
    let pinned = |cluster: &str| {
        app.write("lifecycle.yaml", format!("clusters: ['{cluster}']\nmanifest_plan: {{{INIT_AND_DELETE}}}"));
        app.lifecycle("run init --yes")
    };
    pinned("staging").exits(3).says("staging");
    assert_eq!(snapshot(&app), [""; 0]);
    pinned("test").succeeds();
    pinned(&app.server()).succeeds();
}

#[test]
fn missing_permissions_are_found_before_the_first_write() {
    let app = Cluster::new();
    app.grant("dev", "edit");
    app.write("first.yaml", config_map("first"))
        .write("role.yaml", object("rbac.authorization.k8s.io/v1", "Role", "r"));
    app.plan("init: [{action: apply, file: first}, {action: apply, file: role}]");
    app.lifecycle("run init --as dev").exits(3).says("role");
    assert_eq!(snapshot(&app), [""; 0]);
}

#[test]
fn a_missing_namespace_is_created_only_on_request() {
    let app = Cluster::without_namespace();
    app.write("all.yaml", config_map("settings")).plan(INIT_AND_DELETE);
    app.lifecycle("run init").exits(3).says("--create-namespace");
    assert!(!app.exists("namespace/$NS"));
    app.lifecycle("run init --create-namespace").succeeds();
    assert!(app.exists("configmap/settings"));
}

#[test]
fn a_namespace_that_will_not_go_is_explained_and_not_reported_deleted() {
    let app = installed(object("v1", "Namespace", "$NS-inner"));
    app.on_cleanup(r#"patch configmap/held -n $NS-inner --type merge -p '{"metadata": {"finalizers": null}}'"#);
    app.on_cleanup("delete namespace $NS-inner --wait=false");
    app.apply(
        config_map("held").set("metadata.namespace", "$NS-inner").set("metadata.finalizers", "[example.com/hold]"),
    );
    let mut run = app.lifecycle("run delete --purge --yes --timeout 20s").spawn();
    assert!(run.expect("example.com/hold").is_running());
    run.finish().exited(1).says("timed out").never_says("-inner deleted");
    assert!(app.exists("namespace/$NS-inner"));
}

#[test]
fn secret_values_stay_out_of_previews_and_errors() {
    let secret = |value| object("v1", "Secret", "login").set("stringData.password", value);
    let app = installed(secret("first-hunter2"));
    // Each row names what shows that the output had occasion to quote the value.
    for (manifest, run, code, occasion) in [
        (secret("second-hunter2"), "run init --dry-run=server", 0, "+  password: "),
        (secret("second-hunter2"), "diff init -o markdown", 1, "+  password: "),
        (secret("second-hunter2"), "diff init --client -o json", 1, "+  password: "),
        (secret("second-hunter2"), "run init -o json", 0, "configured"),
        (secret("second-hunter2").set("unknown", "field"), "run init", 2, "secret/login"),
        (secret("[second-hunter2]"), "run init", 2, "password"),
        (secret("2222222222"), "run init", 2, "password"),
        (secret("a").set("data.other", "not base64 hunter2"), "run init", 2, "other"),
    ] {
        let mut outcome = app.write("all.yaml", manifest).lifecycle(run).exits(code).says(occasion);
        for value in ["hunter2", "Zmlyc3QtaHVudGVyMg", "c2Vjb25kLWh1bnRlcjI", "2222222222"] {
            outcome = outcome.never_says(value);
        }
    }
}
