//! Deleting and pruning, and what must outlive what.

use super::{chart, of_config_maps, results, stack};
use crate::support::Cluster;
use crate::support::manifests::{config_map, deployment, object, pvc, widget, widget_crd};

#[test]
fn a_release_is_not_deleted_or_pruned_while_another_needs_it() {
    let app = of_config_maps(&["db"], "  db: {path: db.yaml}\n  web: {path: web.yaml, needs: [db]}");
    let web = deployment("web").set("spec.replicas", "0");
    app.write("web.yaml", web.clone().container("envFrom", "[{configMapRef: {name: db}}]"))
        .lifecycle("run init")
        .succeeds();
    app.lifecycle("run delete --only db --yes").exits(3).says("db cannot be deleted while web");
    app.lifecycle("run delete --release db --yes").exits(3).says("db is needed by web");

    stack(&app, "  web: {path: web.yaml, enabled: false}");
    app.lifecycle("run update --prune --yes").exits(3).says("db cannot be pruned while web");
    stack(&app, "  web: {path: web.yaml}");
    app.lifecycle("run update --prune --yes").exits(3).says("deployment/web uses configmap/db");
    app.write("web.yaml", web).lifecycle("run update --prune").exits(3).says("db: configmap/db").says("--yes");
    assert_eq!(results(app.lifecycle("run update --prune --yes -o json").succeeds()), "web:changed:2 db:changed:1");
    assert!(!app.exists("configmap/db"));
}

#[test]
fn a_prune_stays_in_its_environment_and_spares_the_disabled_and_the_objects_of_plans() {
    let environments = "\nenvironments: {one: {}, two: {namespace: $NS-other}}";
    let all = "  old: {path: old.yaml, create_namespace: true}\n  off: {path: off.yaml}\n  plan: {path: plan}";
    let app = of_config_maps(&["old", "off"], &format!("{all}{environments}"));
    app.on_cleanup("delete namespace $NS-other $NS-copy --wait=false");
    app.write("plan/lifecycle.yaml", "manifest_plan: {init: &all [{action: apply, file: map}], update: *all}");
    app.write("plan/map.yaml", config_map("first"));
    ["-e one", "-e two", "-e one -n $NS-copy"]
        .iter()
        .for_each(|at| _ = app.lifecycle(&format!("run init {at}")).succeeds());

    stack(
        &app,
        &format!("  off: {{path: gone, enabled: false}}\n  plan: {{path: plan, needs: ['off']}}{environments}"),
    );
    app.write("plan/map.yaml", config_map("second")).lifecycle("run update -e one --prune --yes").succeeds();
    assert_eq!(app.names("configmaps"), ["first", "kube-root-ca.crt", "off", "second"]);
    assert!(app.exists("configmap/old -n $NS-other") && app.exists("configmap/old -n $NS-copy"));

    app.edit("lifecycle.yaml", "{path: plan,", "{path: plan, prune: true,")
        .lifecycle("run update -e one --yes")
        .succeeds();
    assert_eq!(app.names("configmaps"), ["kube-root-ca.crt", "off", "second"]);
}

#[test]
fn an_operator_outlives_what_it_has_to_finalize() {
    let app = Cluster::new();
    let release = r#"patch widgets.$NS.example.com/main --type merge -p '{"metadata": {"finalizers": null}}'"#;
    app.on_cleanup(release);
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    chart(&app, "operator", deployment("operator").set("spec.replicas", "0"));
    let held = widget("main")
        .set("metadata.finalizers", "[example.com/hold]")
        .annotate("kubectl-lifecycle.dev/data", "false")
        .annotate("kubectl-lifecycle.dev/skip-wait", "true");
    app.write("operator/crds/widgets.yaml", widget_crd()).write("web.yaml", &held);
    stack(&app, "  operator: {path: operator}\n  web: {path: web.yaml}");
    app.lifecycle("run init").exits(2).says("needs: [operator]");
    app.lifecycle("run init --only operator").succeeds();

    app.apply(&held);
    app.lifecycle("run delete --yes").exits(3).says("operator cannot be deleted while it has to finalize");
    app.write("web.yaml", held.clone().annotate("helm.sh/resource-policy", "keep"));
    app.lifecycle("run init --take-ownership").succeeds();
    app.lifecycle("run delete --yes").succeeds().says("kept, to finalize");

    app.write("web.yaml", &held).lifecycle("run init").succeeds();
    let mut delete = app.lifecycle("run delete --yes").spawn();
    delete.expect("example.com/hold");
    assert!(app.exists("deployment/operator"));
    app.kubectl(release).succeeds();
    delete.finish().exited(0);
    assert!(!app.exists("deployment/operator"));
}

#[test]
fn a_namespace_that_was_shown_as_kept_stays_though_another_release_empties_it() {
    let app = Cluster::without_namespace();
    app.write("a.yaml", config_map("a")).write("b.yaml", config_map("b"));
    stack(&app, "  a: {path: a.yaml}\n  b: {path: b.yaml, create_namespace: true}");
    app.lifecycle("run init --only b").succeeds();
    app.lifecycle("run init").succeeds();
    app.lifecycle("run delete --purge --yes --parallel 1").succeeds().says("= b: namespace/");
    assert_eq!(app.names("configmaps,secrets"), ["kube-root-ca.crt"]);
}

#[test]
fn a_purge_takes_what_only_the_other_releases_held_and_asks_for_the_stacks_name() {
    let app = Cluster::without_namespace();
    stack(&app, "  db: {path: db.yaml, create_namespace: true}\n  web: {path: web.yaml, needs: [db]}");
    let web = deployment("web")
        .set("spec.replicas", "0")
        .mounting("data")
        .container("envFrom", "[{secretRef: {name: login}}]");
    app.write("db.yaml", format!("{}{}", pvc("data"), object("v1", "Secret", "login"))).write("web.yaml", web);
    app.lifecycle("run init --wait none").succeeds();
    let mut purge = app.lifecycle("run delete --purge").in_terminal();
    purge
        .expect("Destroys data in")
        .expect("db: persistentvolumeclaim/data")
        .expect("Type the stack's name, shop,")
        .press("shop\r");
    purge.finish().exited(0);
    assert_eq!(app.names("deployments,pvc,secrets"), [""; 0]);
}
