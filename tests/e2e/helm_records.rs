//! What Helm's own records say, where that cannot be taken at its word or shown as it is.

use crate::support::manifests::{config_map, job, object};
use crate::support::{Cluster, Fields};

#[test]
fn a_failed_revision_that_helm_calls_superseded_is_not_rolled_back_to() {
    let app = Cluster::new();
    app.chart(job("setup", "false").hook("post-install", 0, ""));
    app.helm3("install app .").exits(1);
    app.chart(config_map("main"));
    app.helm3("upgrade app .").succeeds();
    assert_eq!(app.statuses("app"), ["superseded", "deployed"]);
    assert_ne!(app.alone("rollback app --yes").run().code, Some(0));
    assert_eq!(app.get("configmap/main").text("data.key"), "value");
}

#[test]
fn a_secret_that_the_server_quotes_in_a_refusal_is_not_shown() {
    let app = Cluster::new();
    let secret = |data| object("v1", "Secret", "login").set("stringData", data);
    app.chart(secret("{password: the-old-one}"));
    app.helm3("install app .").succeeds();
    app.chart(secret("{password: the-new-one, pin: 123456}"));
    app.helm3("upgrade app .").exits(1).says("the-new-one");
    let commands = ["status app", "history app", "list -o json", "doctor app", "get version app"];
    for command in commands {
        let shown = app.lifecycle(command).run().says("cannot unmarshal");
        shown.never_says("the-new-one").never_says("dGhlLW9sZC1vbmU").never_says("123456");
    }
}
