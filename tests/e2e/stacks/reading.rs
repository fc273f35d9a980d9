//! `status` and `doctor` read a stack's namespace once, and tell of each release what they would of it alone.

use super::{chart, of_config_maps};
use crate::support::manifests::config_map;
use crate::support::{Cluster, Fields, Outcome};

/// A stack's releases are sought in every namespace, so a damaged record would stop the other tests of `shop`.
fn stack(app: &Cluster, releases: &str) {
    app.write("lifecycle.yaml", format!("name: $NS\nreleases:\n{releases}\n"));
}

fn requests(outcome: &Outcome) -> usize {
    outcome.to_string().matches("GET /").count()
}

#[test]
fn a_stack_takes_about_the_requests_of_its_namespace() {
    let app = Cluster::new();
    let members: Vec<_> = (1..=24).map(|index| format!("  r{index}: {{path: r{index}.yaml}}")).collect();
    for index in 1..=24 {
        app.write(&format!("r{index}.yaml"), config_map(&format!("c{index}")));
    }
    stack(&app, &members.join("\n"));
    app.lifecycle("run init").succeeds();

    let whole = requests(&app.alone("doctor -v").succeeds());
    assert!(whole > 0);
    for command in ["status -v", "doctor -v"] {
        let taken = requests(&app.lifecycle(command).succeeds().says("r24"));
        assert!(taken * 2 <= whole * 3, "`{command}` took {taken} requests, and the namespace {whole}");
    }
}

#[test]
fn each_release_is_told_as_if_it_were_named_alone() {
    let members = "  a: {path: a.yaml}\n  b: {chart: ./b}";
    let app = of_config_maps(&["a", "absent", "stranger"], "");
    stack(&app, members);
    chart(&app, "b", config_map("b"));
    app.lifecycle("run init").succeeds();
    app.write("a.yaml", config_map("a").set("data.key", "other"));
    chart(&app, "b", config_map("b").set("data.key", "other"));
    app.lifecycle("run update --yes").succeeds();
    app.lifecycle("run init -f stranger.yaml --release stranger").succeeds();
    app.kubectl("delete configmap b stranger").succeeds();
    stack(&app, &format!("{members}\n  absent: {{path: absent.yaml}}"));

    let status = app.lifecycle("status -o json").succeeds().never_says("stranger").json();
    for name in ["a", "b"] {
        let alone = app.alone(&format!("status {name} -o json")).succeeds().json();
        let among = status.items("releases").iter().find(|one| one.text("name") == name).unwrap();
        assert_eq!(alone.items("runs").len(), 2);
        for (key, value) in alone.as_object().unwrap() {
            assert_eq!(among[key], *value, "{key} of {name}");
        }
    }
    let found = app.lifecycle("doctor -o json").exits(1).says("absent is not installed").json();
    assert_eq!(found, app.alone("doctor b -o json").exits(1).json());

    app.kubectl(r#"patch secret kubectl-lifecycle.a.v2 -p '{"data": {"spec": "AAAA"}}'"#).succeeds();
    app.lifecycle("status").exits(1).says("cannot read the record");
}
