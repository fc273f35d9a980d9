//! `examples/stack` through its whole life.

use super::results;
use crate::support::manifests::IMAGE;
use crate::support::{Cluster, Fields};

#[test]
fn the_example_goes_from_an_empty_cluster_to_a_delete_that_keeps_the_data() {
    let app = Cluster::without_namespace();
    app.copy("examples").edit("stack/lifecycle.yaml", "shop-staging", "$NS");
    // It would take the `db` of another test's stack of that name for its own, from before a move.
    app.edit("stack/lifecycle.yaml", "name: shop", "name: $NS");
    app.edit("stack/operator/values.yaml", "alpine/kubectl:1.34.1", IMAGE);
    for file in ["operator/crds/topics.yaml", "operator/templates/operator.yaml", "app/templates/app.yaml"] {
        app.edit(&format!("stack/{file}"), "events.example.com", "$NS.example.com");
    }
    app.on_cleanup(r#"patch topics.$NS.example.com/app-orders --type merge -p '{"metadata": {"finalizers": null}}'"#);
    app.on_cleanup("delete crd topics.$NS.example.com --wait=false");
    let shop = |words: &str| app.lifecycle(&format!("{words} -f stack -e staging"));

    shop("diff").exits(1).says("Topic/app-orders: create").says("app can be fully previewed only after operator, db");
    assert!(!app.exists("namespace/$NS"));

    assert_eq!(results(shop("run init -o json").succeeds()), "operator:changed:1 db:changed:1 app:changed:1");
    assert_eq!(app.helm("list --short").succeeds().stdout, "app\noperator\n");
    let (password, volume) = (app.secret("db-credentials", "password"), app.get("pvc/db-data").uid().to_owned());

    let unchanged = shop("run update -o json").succeeds().never_says("app-migrate");
    assert_eq!(results(unchanged), "operator:left-alone:1 db:left-alone:1 app:left-alone:1");
    shop("diff").succeeds();
    assert_eq!(shop("status -o json").succeeds().json()["healthy"], true);
    shop("doctor").succeeds().never_says("warning[");

    app.edit("stack/lifecycle.yaml", "Hello", "Ahoy").edit("stack/lifecycle.yaml", "256Mi", "300Mi");
    assert_eq!(results(shop("run update --only app -o json").succeeds()), "app:changed:2");
    assert!(app.get("deployment/app").json().to_string().contains("Ahoy"));
    assert!(app.get("statefulset/db").json().to_string().contains("256Mi"));

    app.edit("stack/lifecycle.yaml", "300Mi", "256Mi").edit("stack/app.yaml.j2", "name: shop", "name: absent");
    let failed = shop("run update").exits(1).says(r#"database "absent" does not exist"#);
    failed
        .says_in_order(&["operator", "left alone", "app", "failed"])
        .says("carry on with: kubectl lifecycle run update -f stack -e staging");

    app.edit("stack/app.yaml.j2", "name: absent", "name: shop").edit("stack/lifecycle.yaml", "Ahoy", "Again");
    shop("run update").spawn().expect("deployment/app configured").signal("KILL").finish();
    // This is quicker than waiting for the dead run's lock to expire.
    app.kubectl("delete lease kubectl-lifecycle.app").succeeds();
    assert_eq!(results(shop("run update -o json").succeeds()), "operator:left-alone:1 db:left-alone:1 app:changed:4");

    shop("run delete").exits(3).says_in_order(&[
        "app: deployment/app",
        "db: statefulset/db",
        "db: persistentvolumeclaim/db-data",
    ]);
    shop("run delete --yes").succeeds();
    assert_eq!(app.names("deployments,statefulsets,topics.$NS.example.com"), [""; 0]);
    assert_eq!(app.secret("db-credentials", "password"), password);
    assert_eq!((app.get("pvc/db-data").uid(), app.get("pvc/db-data").text("status.phase")), (volume.as_str(), "Bound"));
}
