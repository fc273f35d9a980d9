//! A stack leaves the releases of another alone.

use crate::support::Cluster;
use crate::support::manifests::config_map;

/// Writes a stack with no name in `team/deploy`. Each release is a ConfigMap of its own name.
fn unnamed(app: &Cluster, team: &str, names: &[&str]) -> String {
    let mut text = "releases:\n".to_owned();
    for name in names {
        app.write(&format!("{team}/deploy/{name}.yaml"), config_map(name));
        text += &format!("  {name}: {{path: {name}.yaml}}\n");
    }
    app.write(&format!("{team}/deploy/lifecycle.yaml"), text);
    format!("-f {team}/deploy")
}

#[test]
fn stacks_in_like_folders_prune_only_their_own_from_any_checkout() {
    let app = Cluster::new();
    app.lifecycle(&format!("run init {}", unnamed(&app, "shop", &["cart", "old", "web"]))).succeeds();
    let billing = unnamed(&app, "billing", &["ledger"]);
    app.lifecycle(&format!("run update {billing} --prune --yes")).succeeds().says("is not pruned");
    app.lifecycle(&format!("run update {billing} --prune --yes")).succeeds().never_says("cart");
    app.lifecycle(&format!("run update {} --prune --yes", unnamed(&app, "ci", &["cart", "web", "new"]))).succeeds();
    assert_eq!(app.names("configmaps"), ["cart", "kube-root-ca.crt", "ledger", "new", "web"]);

    let billing = unnamed(&app, "billing", &["cart", "ledger"]);
    app.lifecycle(&format!("run update {billing} --prune --yes")).exits(3).says("cart belongs to the stack deploy");
    app.lifecycle(&format!("run delete {billing} --only cart --yes")).succeeds().says("it belongs to the stack");
    app.lifecycle(&format!("run update {billing} --prune --yes --take-ownership")).succeeds();
    app.lifecycle(&format!("run delete {} --prune --yes", unnamed(&app, "ci", &["web"]))).succeeds();
    assert_eq!(app.names("configmaps"), ["cart", "kube-root-ca.crt", "ledger"]);
}

#[test]
fn records_with_no_id_are_pruned_only_beside_a_member() {
    let app = Cluster::new();
    app.on_cleanup("delete namespace $NS-other --wait=false");
    app.lifecycle(&format!("run init {}", unnamed(&app, "shop", &["old", "web"]))).succeeds();
    let billing = unnamed(&app, "billing", &["ledger"]);
    app.edit("billing/deploy/lifecycle.yaml", "{path", "{namespace: $NS-other, create_namespace: true, path");
    app.lifecycle(&format!("run init {billing}")).succeeds();
    let labels = ["id", "source", "place"].map(|key| format!("stack.kubectl-lifecycle.dev/{key}-")).join(" ");
    for namespace in ["$NS", "$NS-other"] {
        app.kubectl(&format!("label secrets --all -n {namespace} {labels}")).succeeds();
    }
    let shop = unnamed(&app, "shop", &["web"]);
    app.lifecycle(&format!("run update {shop}")).succeeds().says("old has left the stack file");
    app.lifecycle(&format!("run update {shop} --prune --yes")).succeeds();
    assert!(!app.exists("configmap/old") && app.exists("configmap/ledger -n $NS-other"));
}

#[test]
fn an_unchanged_release_moves_between_stacks_only_with_the_flag() {
    let app = Cluster::new();
    app.write("db.yaml", config_map("db")).write("web.yaml", config_map("web"));
    app.write("old.yaml", "{name: old, releases: {db: {path: db.yaml}, web: {path: web.yaml}}}");
    app.lifecycle("run init -f old.yaml").succeeds();
    app.write("new.yaml", "{name: new, releases: {db: {path: db.yaml}}}").edit("old.yaml", "db: {path: db.yaml}, ", "");
    app.lifecycle("run update -f new.yaml").exits(3).says("db belongs to the stack old");
    app.lifecycle("run update -f new.yaml --take-ownership").succeeds();
    app.lifecycle("run update -f old.yaml --prune --yes").succeeds();
    assert!(app.exists("configmap/db"));
}
