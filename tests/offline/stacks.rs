//! Stacks with no cluster: `plan`, `lint`, and bad input.

use crate::support::manifests::{config_map, deployment, object};
use crate::support::{Fields, Sandbox};

fn shop() -> Sandbox {
    let app = Sandbox::new();
    let stack = "name: shop\nreleases:\n  db: {path: db.yaml}\n  cache: {path: cache.yaml}\n  web:\n    path: web.yaml\n    needs: [cache]\n";
    app.write("lifecycle.yaml", stack)
        .write("db.yaml", object("v1", "Secret", "login"))
        .write("cache.yaml", config_map("cache"));
    app.write("web.yaml", deployment("web").container("envFrom", "[{secretRef: {name: login}}]"));
    app
}

#[test]
fn lint_prints_the_line_to_add_and_places_each_fault() {
    let app = shop();
    app.lifecycle("lint").succeeds().says("web uses Secret/login, which db provides").says("needs: [cache, db]");
    app.lifecycle("lint --strict").exits(1).says("lifecycle.yaml:7");
    app.edit("lifecycle.yaml", "[cache]", "[cache, db]").lifecycle("lint --strict").succeeds();
    app.write("cache.yaml", object("v1", "Secret", "login"))
        .lifecycle("lint")
        .exits(1)
        .says("db and cache both define Secret/login");

    app.edit("lifecycle.yaml", "[cache, db]", "[cahce]");
    let found = app.lifecycle("lint -o json").exits(1).json();
    assert_eq!(
        (found[0].text("rule"), found[0].text("file"), found[0].int("line")),
        ("unknown-need", "lifecycle.yaml", Some(7))
    );
    app.lifecycle("run init").exits(2).says("lifecycle.yaml:7: web needs `cahce`").says("did you mean `cache`?");
    app.edit("lifecycle.yaml", "[cahce]", "[web]")
        .lifecycle("plan")
        .exits(2)
        .says("lifecycle.yaml:7: `needs` has a cycle");
}

#[test]
fn plan_shows_the_order_and_draws_it() {
    let app = shop();
    app.lifecycle("plan").succeeds().says_in_order(&["Stage 1", "db", "cache", "Stage 2", "web", "needs: cache"]);
    app.lifecycle("plan delete").succeeds().says_in_order(&["web", "delete", "Stage 2", "cache"]);
    app.lifecycle("plan -o mermaid").succeeds().says("r1[\"cache\"]").says("r1 --> r2");
    app.lifecycle("plan -o dot").succeeds().says("r1 -> r2;");
    let plan = app.lifecycle("plan init --only web -o json").succeeds().json();
    assert_eq!(plan.items("releases").iter().map(|one| one.text("name")).collect::<Vec<_>>(), ["web"]);
}

#[test]
fn tab_offers_the_releases_and_the_environments() {
    let app = shop();
    app.edit("lifecycle.yaml", "name: shop", "environments: {prod: {}}");
    app.lifecycle("__complete run update --only ''").succeeds().says("db\ncache\nweb\n");
    app.lifecycle("__complete diff -e ''").succeeds().says("prod\n");
}

#[test]
fn flags_that_do_not_fit_are_refused_by_name() {
    let app = shop();
    app.write("envs.yaml", "{releases: {db: {path: db.yaml}}, environments: {prod: {context: prod, namespace: shop}}}");
    app.write("nested.yaml", "releases: {inner: {path: .}}").write("absent.yaml", "releases: {a: {path: nowhere}}");
    let cases = [
        ("run init -f envs.yaml", "with one of: prod"),
        ("status -f envs.yaml -e prd", "did you mean `prod`?"),
        ("doctor -e prod", "has no environment `prod`"),
        ("run init -f envs.yaml -e prod -n other", "runs in shop, but -n says other"),
        ("diff -f envs.yaml -e prod --context dev", "runs in prod, but --context says dev"),
        ("run init --only wbe", "has no release `wbe`"),
        ("run init --set a=1", "takes its values from its file"),
        ("run init -f . --release db", "choose among them with --only"),
        ("run init --parallel 0", "--parallel"),
        ("run init -f db.yaml -e prod", "--environment is for a stack"),
        ("run init -f db.yaml --release db --parallel 2", "--parallel is for a stack"),
        ("plan -f nested.yaml", "is a stack, and only a single release"),
        ("run init -f absent.yaml", "a (absent.yaml:1): nowhere: cannot read it"),
    ];
    for (line, expected) in cases {
        app.lifecycle(line).exits(2).says(expected);
    }
}
