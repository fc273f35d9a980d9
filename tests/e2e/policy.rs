//! One safety policy for every command: what counts as data, what goes along with a change, and harm short of data loss.

use kubectl_lifecycle::Fields;
use serde_json::json;

use crate::setups::{idle_set, pvc_of_set};
use crate::support::manifests::{Manifest, config_map, deployment, job, object, pvc, widget, widget_crd};
use crate::support::{Cluster, eventually};

fn generated(name: &str, key: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData:\n  {key}: {{{{ randAlpha 16 }}}}\n"
    )
}

fn with_crd(crd: Manifest) -> Cluster {
    let app = Cluster::new();
    app.on_cleanup("delete crds --selector test=$NS --wait=false");
    app.apply(crd.set("metadata.labels.test", "$NS"));
    app.kubectl("wait crds --selector test=$NS --for condition=Established").succeeds();
    app
}

fn owner_reference(app: &Cluster, owner: &str) -> String {
    let owner = app.get(owner);
    json!([{"apiVersion": owner.api_version(), "kind": owner.kind_name(), "name": owner.name(), "uid": owner.uid()}])
        .to_string()
}

#[test]
fn a_resource_with_a_finalizer_is_found_under_an_owner_of_a_built_in_kind() {
    let app = with_crd(widget_crd());
    app.on_cleanup(r#"patch widgets.$NS.example.com/disk --type merge -p '{"metadata": {"finalizers": null}}'"#);
    app.chart(config_map("anchor")).lifecycle("run init").succeeds();
    let disk = widget("disk").set("metadata.finalizers", "[example.com/hold]");
    app.apply(disk.set("metadata.ownerReferences", &owner_reference(&app, "configmap/anchor")));
    app.lifecycle("run delete --yes").exits(3).says("widget/disk would be deleted with configmap/anchor");
    assert!(app.exists("configmap/anchor") && !app.get("widgets.$NS.example.com/disk").is_terminating());
}

#[test]
fn a_custom_resource_is_data_if_it_has_a_finalizer() {
    let app = with_crd(widget_crd());
    let release = r#"patch widgets.$NS.example.com/disk --type merge -p '{"metadata": {"finalizers": null}}'"#;
    app.on_cleanup(release);
    let (disk, scratch) = (widget("disk").set("metadata.finalizers", "[example.com/hold]"), widget("scratch"));
    app.write("all.yaml", format!("{}{disk}{scratch}", config_map("main")))
        .lifecycle("run init -f all.yaml --release app --wait none")
        .succeeds();
    let pruned =
        app.write("all.yaml", config_map("main")).lifecycle("run update -f all.yaml --release app --yes").succeeds();
    pruned.says_in_order(&["Deletes", "widget/scratch", "Keeps", "widget/disk"]);
    assert_eq!(app.names("widgets.$NS.example.com"), ["disk"]);
    let mut purge = app.lifecycle("run delete --release app --purge --yes").spawn();
    crate::support::eventually("the widget is deleted", || app.get("widgets.$NS.example.com/disk").is_terminating());
    app.kubectl(release).succeeds();
    purge.expect("Destroys data");
    purge.finish().exited(0);
    assert_eq!(app.names("widgets.$NS.example.com"), [""; 0]);
}

#[test]
fn a_password_that_only_a_custom_resource_names_stays_with_the_operators_pvc() {
    let app = with_crd(widget_crd());
    app.chart(format!("{}{}", generated("login", "password"), widget("db").set("spec.auth.secret", "login")));
    app.lifecycle("run init --wait none").succeeds();
    app.apply(pvc_of_set(0));
    app.lifecycle("run delete --yes").succeeds().says_in_order(&["Keeps", "secret/login", "data-db-0"]);
    assert!(app.exists("secret/login"));
}

#[test]
fn an_owner_of_a_namespace_does_not_take_it_along() {
    let app = Cluster::new();
    app.on_cleanup("delete clusterrole/$NS namespace/$NS-tenant --wait=false");
    app.write("all.yaml", object("rbac.authorization.k8s.io/v1", "ClusterRole", "$NS"));
    app.lifecycle("run init -f all.yaml --release app").succeeds();
    app.apply(
        object("v1", "Namespace", "$NS-tenant")
            .set("metadata.ownerReferences", &owner_reference(&app, "clusterrole/$NS")),
    );
    app.lifecycle("run delete --release app --yes").exits(3).says("would be deleted with clusterrole/");
    assert!(app.exists("clusterrole/$NS"));
}

#[test]
fn a_stateful_set_created_over_orphaned_pods_does_not_scale_their_pvcs_away() {
    let app = Cluster::new();
    let set = idle_set().set("spec.persistentVolumeClaimRetentionPolicy.whenScaled", "Delete");
    app.write("all.yaml", set.set("spec.replicas", "1")).lifecycle("run init -f all.yaml --release app").succeeds();
    app.kubectl("delete statefulset db --cascade=orphan").succeeds();
    app.edit("all.yaml", r#""replicas": 1"#, r#""replicas": 0"#);
    app.lifecycle("run update -f all.yaml --release app --yes").exits(3).says("data-db-0 would be deleted by scaling");
}

#[test]
fn a_hook_secret_stays_while_a_volume_plugin_names_it_and_a_picked_password_needs_purge() {
    let app = Cluster::new();
    let hook =
        |name| object("v1", "Secret", name).set("stringData.password", "correct-horse").hook("pre-install", 0, "");
    let share = "[{name: share, azureFile: {secretName: share-key, shareName: s}}]";
    let web = deployment("web").set("spec.replicas", "0").pod("volumes", share);
    let db = idle_set().container("envFrom", "[{secretRef: {name: login}}]");
    app.chart(format!("{}{}{web}{db}", hook("share-key"), hook("login"))).lifecycle("run init").succeeds();
    app.apply(pvc_of_set(0));
    app.lifecycle("hooks clean --yes").succeeds().says("sparing secret/share-key");
    app.lifecycle("run delete --yes").succeeds();
    app.lifecycle("hooks clean --only secret/login --yes").exits(3).says("--purge");
    assert!(app.exists("secret/login") && !app.exists("secret/share-key"));
}

#[test]
fn an_update_that_renders_nothing_needs_allow_empty() {
    let app = Cluster::new();
    app.chart(format!("{{{{ if not .Values.off }}}}\n{}{{{{ end }}}}", config_map("main")))
        .lifecycle("run init")
        .succeeds();
    app.write("values.yaml", "{'off': true}").lifecycle("run update --yes").exits(3).says("--allow-empty");
    assert!(app.exists("configmap/main"));
    app.lifecycle("run update --yes --allow-empty").succeeds();
    assert!(!app.exists("configmap/main"));
}

#[test]
fn a_workload_that_someone_scaled_to_zero_is_a_conflict() {
    let app = Cluster::new();
    app.write("all.yaml", deployment("web").set("spec.replicas", "1"))
        .lifecycle("run init -f all.yaml --release app")
        .succeeds();
    app.kubectl("scale deployment/web --replicas 0").succeeds();
    app.lifecycle("run update -f all.yaml --release app").exits(3).says("scaled to 0");
    app.lifecycle("run update -f all.yaml --release app --force-conflicts").succeeds();
    assert_eq!(app.get("deployment/web").int("spec.replicas"), Some(1));
}

#[test]
fn a_fix_does_not_roll_back_a_revision_that_serves() {
    let app = Cluster::new();
    let apart = "{podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
        [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}";
    let web = deployment("web").pod("affinity", apart);
    app.write("all.yaml", &web).lifecycle("run init -f all.yaml --release app").succeeds();
    app.write("all.yaml", format!("{web}{}", config_map("feature")))
        .lifecycle("run update -f all.yaml --release app")
        .succeeds();
    app.kubectl("scale deployment/web --replicas 2").succeeds();
    eventually("the second pod is reported", || app.lifecycle("doctor app").run().contains("unready"));
    app.lifecycle("doctor app --fix unready --yes").exits(3);
    assert!(app.exists("configmap/feature"));
}

#[test]
fn a_service_account_hook_that_pods_use_is_recreated_only_if_it_changes() {
    let app = Cluster::new();
    let account = object("v1", "ServiceAccount", "runner").hook("pre-install,pre-upgrade", 0, "");
    let web = deployment("web").pod("serviceAccountName", "runner");
    app.chart(format!("{account}{web}")).lifecycle("run init").succeeds();
    let first = app.get("serviceaccount/runner");
    app.lifecycle("run update").succeeds();
    assert_eq!(app.get("serviceaccount/runner").uid(), first.uid());
    app.chart(format!("{}{web}", account.annotate("example.com/role", "new")));
    app.lifecycle("run update").succeeds().says("invalidates the tokens");
}

#[test]
fn a_revision_that_helm_adds_during_a_run_fails_that_run() {
    let app = Cluster::new();
    let gate =
        job("gate", "until [ -e /gate/open ]; do sleep 0.2; done").pod("volumes", "[{name: gate, emptyDir: {}}]");
    let gate = gate.container("volumeMounts", "[{name: gate, mountPath: /gate}]").hook("pre-upgrade", 0, "");
    app.chart(format!("{}{gate}", config_map("main"))).lifecycle("run init").succeeds();
    let mut update = app.lifecycle("run update").spawn();
    update.expect("job/gate");
    app.helm("rollback app 1 --no-hooks").succeeds();
    eventually("the hook ends", || {
        app.kubectl("exec job/gate -- touch /gate/open").run().code == Some(0) || !update.is_running()
    });
    update.finish().exited(1).says("added revision 3");
    let history = app.lifecycle("history app -o json").succeeds().json();
    assert_eq!(history.as_array().unwrap().iter().filter(|row| row["status"] == "deployed").count(), 1);
}

#[test]
fn a_killed_first_install_carries_on_with_the_password_that_it_generated() {
    let app = Cluster::new();
    let db = deployment("db").mounting("data").container("envFrom", "[{secretRef: {name: login}}]");
    app.chart(format!("{}{}{}", generated("login", "password"), pvc("data"), db.set("spec.minReadySeconds", "300")));
    let mut first = app.lifecycle("run init").spawn();
    eventually("the PVC has a volume", || {
        app.find("pvc/data").is_some_and(|pvc| pvc.filled("spec.volumeName").is_some())
    });
    first.signal("KILL").finish();
    let password = app.secret("login", "password");
    app.lifecycle("run init --wait none").succeeds();
    assert_eq!(app.secret("login", "password"), password);
}

#[test]
fn the_lock_is_renewed_while_more_watches_are_open_than_one_connection_carries() {
    let app = Cluster::new();
    app.on_cleanup("delete namespaces --selector test=$NS --wait=false");
    let namespace =
        |index| object("v1", "Namespace", &format!("$NS-{index}")).set("metadata.labels.test", "$NS").to_string();
    app.apply((0..30).map(namespace).collect::<String>());
    let unbound = |index| {
        pvc("a")
            .set("metadata.namespace", &format!("$NS-{index}"))
            .set("spec.storageClassName", "''")
            .set("spec.selector.matchLabels.never", "x")
    };
    app.write("all.yaml", (0..30).map(|index| unbound(index).to_string()).collect::<String>());
    let mut run = app.lifecycle("run init -f all.yaml --release app").spawn();
    run.expect("wait-ready");
    for _ in 0..3 {
        let renewed = || app.get("lease/kubectl-lifecycle.app").text("spec.renewTime").to_owned();
        let before = renewed();
        eventually("the lock is renewed", || renewed() != before);
    }
    assert!(run.is_running(), "{}", run.so_far());
}

#[test]
fn events_name_their_step_and_release_and_the_preview_lists_what_was_not_checked() {
    let app = Cluster::new();
    app.grant("ann", "edit");
    app.write("all.yaml", object("v1", "Secret", "login"))
        .plan(crate::setups::INIT_AND_DELETE)
        .lifecycle("run init")
        .succeeds();
    let events = app.lifecycle("run delete --yes -o json --as ann").succeeds().json_lines();
    let of = |name: &str| events.iter().find(|event| event["event"] == name).unwrap();
    assert_eq!([of("object").text("stepId"), of("object").text("release")], ["delete[0]", "app"]);
    assert!(of("preview").texts("summary.notChecked").iter().any(|read| read.contains("PVs")), "{}", of("preview"));
    assert!(!app.exists("secret/login"));
}
