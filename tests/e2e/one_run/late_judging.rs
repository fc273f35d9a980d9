//! The guards are asked again just before a deletion.

use std::fmt::Display;

use super::{open_gate, write_gate};
use crate::support::manifests::{config_map, deployment, pvc, widget, widget_crd};
use crate::support::{Cluster, Outcome};

/// Installs the manifests, and deletes them with `flags`. `meanwhile` happens after the preview.
fn delete_after(app: &Cluster, manifests: impl Display, flags: &str, meanwhile: impl FnOnce()) -> Outcome {
    app.plan("init: [{action: apply, file: all}], delete: [{action: gate}, {action: delete, file: all}]");
    write_gate(app, ".");
    app.write("all.yaml", manifests).lifecycle("run init").succeeds();
    let mut run = app.lifecycle(&format!("run delete --yes {flags}")).spawn();
    run.expect("gate | waiting");
    meanwhile();
    open_gate(app);
    run.finish()
}

#[test]
fn an_object_that_has_come_to_be_kept_or_used_stays_and_the_rest_go() {
    let app = Cluster::new();
    let all = ["marked", "used", "plain"].map(|name| config_map(name).to_string()).concat();
    let run = delete_after(&app, all, "", || {
        app.kubectl("annotate configmap/marked helm.sh/resource-policy=keep").succeeds();
        app.apply(
            deployment("theirs").set("spec.replicas", "0").container("envFrom", "[{configMapRef: {name: used}}]"),
        );
    });
    run.exited(0).says("configmap/marked stays after all").says("deployment/theirs needs it");
    assert_eq!(app.names("configmaps"), ["kube-root-ca.crt", "marked", "used"]);
}

#[test]
fn data_that_has_gained_an_owner_stops_the_run_with_or_without_purge() {
    for flags in ["", "--purge"] {
        let app = Cluster::new();
        let run = delete_after(&app, config_map("owner"), flags, || {
            let owner = format!(
                "[{{apiVersion: v1, kind: ConfigMap, name: owner, uid: {}}}]",
                app.get("configmap/owner").uid()
            );
            app.apply(pvc("data").set("metadata.ownerReferences", &owner));
        });
        run.exited(1).says("persistentvolumeclaim/data");
        assert!(app.exists("configmap/owner") && !app.get("pvc/data").is_terminating());
    }
}

#[test]
fn a_pvc_that_has_been_protected_stays() {
    let app = Cluster::new();
    let protect = || _ = app.kubectl("label pvc/data kubectl-lifecycle.dev/protected=true").succeeds();
    delete_after(&app, pvc("data"), "--purge", protect).exited(1).says("is protected");
    assert!(!app.get("pvc/data").is_terminating());
}

#[test]
fn a_crd_that_has_gained_an_instance_stays() {
    let app = Cluster::new();
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    delete_after(&app, widget_crd(), "--purge", || app.apply(widget("new"))).exited(1).says("was not shown");
    assert!(app.exists("widgets.$NS.example.com/new"));
}
