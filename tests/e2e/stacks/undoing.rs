//! `rollback --stack`, and the key `rollback_on_failure`.

use super::{of_config_maps, results};
use crate::support::manifests::{config_map, object};
use crate::support::{Cluster, Fields};

const THREE: &str = "  db: {path: db.yaml}\n  idle: {path: idle.yaml}\n  web: {path: web.yaml, needs: [db]}";

fn set(app: &Cluster, name: &str, value: &str) {
    app.write(&format!("{name}.yaml"), config_map(name).annotate("value", value));
}

fn value(app: &Cluster, name: &str) -> String {
    app.get(&format!("configmap/{name}")).at("metadata.annotations").text("value").to_owned()
}

#[test]
fn the_last_run_is_undone_in_reverse_unless_a_release_has_changed_since() {
    let app = of_config_maps(&["db", "idle", "web", "new"], THREE);
    app.lifecycle("rollback --stack").exits(3).says("tells of a run to undo");
    app.lifecycle("run update").succeeds();
    set(&app, "idle", "earlier");
    app.lifecycle("run update").succeeds();
    set(&app, "db", "last");
    set(&app, "web", "last");
    app.edit("lifecycle.yaml", "  idle:", "  new: {path: new.yaml}\n  idle:").lifecycle("run update").succeeds();
    app.lifecycle("run update").succeeds();

    app.edit("lifecycle.yaml", "new.yaml}", "new.yaml, enabled: false}");
    app.lifecycle("rollback --stack --yes").exits(3).says("changed new, which is disabled now");
    app.edit("lifecycle.yaml", ", enabled: false", "")
        .lifecycle("rollback --stack")
        .exits(3)
        .says("new: configmap/new");
    let undone = app.lifecycle("rollback --stack --yes --only web,db -o json").succeeds();
    assert_eq!(results(undone), "web:changed:3 db:changed:3 idle:left-alone:null new:left-alone:null");
    assert_eq!(["db", "web", "idle"].map(|name| value(&app, name)), ["", "", "earlier"]);
    app.lifecycle("rollback --stack --yes").succeeds().says("already rolled back");
    assert!(!app.exists("configmap/new"));

    app.lifecycle("run update").succeeds();
    set(&app, "db", "by hand");
    app.lifecycle("run update -f db.yaml --release db -n $NS").succeeds();
    app.lifecycle("rollback --stack --yes").exits(3).says("db has been changed since the stack's last run");
    assert_eq!(value(&app, "web"), "last");
}

#[test]
fn a_prune_is_undone_and_a_release_may_ask_to_be_rolled_back() {
    let app = of_config_maps(
        &["db", "idle", "web"],
        &format!("{THREE}\ndefaults: {{rollback_on_failure: true, timeout: 1s}}"),
    );
    app.lifecycle("run update").succeeds();
    app.edit("lifecycle.yaml", "  idle: {path: idle.yaml}\n", "").lifecycle("run update --prune --yes").succeeds();
    assert!(!app.exists("configmap/idle"));
    app.lifecycle("rollback --stack").succeeds();
    assert!(app.exists("configmap/idle"));

    let never_ready = object("v1", "ConfigMap", "web").annotate("kubectl-lifecycle.dev/ready-when", "condition=Ready");
    app.write("web.yaml", never_ready.annotate("value", "broken"));
    app.lifecycle("run update").exits(1).says("rolled back to revision 1");
    assert_eq!(value(&app, "web"), "");
}
