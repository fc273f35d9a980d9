//! Faults that every namespace feels. The module's name sorts it last, when the other tests are done.

use crate::support::manifests::{config_map, object};
use crate::support::{Cluster, Fields};

#[test]
fn a_dead_api_group_does_not_get_in_the_way_and_says_why_it_is_dead() {
    let app = Cluster::exclusive();
    let dead = object("apiregistration.k8s.io/v1", "APIService", "v1.$NS.example.com").set(
        "spec",
        "{group: $NS.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {name: gone, namespace: $NS}}",
    );
    app.on_cleanup("delete apiservice v1.$NS.example.com");
    app.apply(dead);
    app.write("all.yaml", config_map("settings")).plan(
        "init: [{action: apply, file: all}, {action: require-absent, params: {resources: sts}}],
         await: [{action: wait-ready, params: {resources: apiservice/v1.$NS.example.com}}],
         check: [{action: require-absent, params: {resources: widgets.$NS.example.com}}]",
    );
    app.lifecycle("run init").succeeds();
    assert_eq!(app.get("configmap/settings").text("data.key"), "value");
    crate::support::eventually("discovery shows it as dead", || app.lifecycle("list").run().contains("do not answer"));
    app.lifecycle("run check").exits(3).says("cannot tell whether there are any");
    app.lifecycle("run await").spawn().expect("service/gone");
}
