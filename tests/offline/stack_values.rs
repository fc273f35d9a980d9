//! A stack's variables and labels with no cluster.

use serde_json::json;

use crate::support::manifests::config_map;
use crate::support::{Fields, Sandbox};

const STACK: &str = r#"variables: {tag: latest}
defaults: {values: [{region: eu}]}
releases:
  db: {path: db.yaml, labels: {tier: data}}
  web:
    path: db.yaml
    labels: {tier: web}
    values: [plain.yaml, web.yaml.j2, {image: {tag: "{{ variables.tag }}"}}]
"#;

fn shop() -> Sandbox {
    let app = Sandbox::new();
    app.write("lifecycle.yaml", STACK).write("db.yaml", config_map("db")).write("motd.txt", "hello");
    app.write("plain.yaml", "image:\n  tag: old\n  name: '{{ variables.tag }}'\n");
    app.write("web.yaml.j2", "motd: {{ file('motd.txt') }}\nlogin: {{ env('API_TOKEN') | reverse }}\n");
    app
}

#[test]
fn plan_shows_each_final_value_with_its_origin_and_no_secret() {
    let app = shop();
    let plan = |flags: &str| app.lifecycle(&format!("plan --show-values {flags}")).env("API_TOKEN", "hunter2-secret");
    let web = &plan("-l tier=web --var tag=1.10 -o json").succeeds().json()["releases"][0];
    let image = json!({"name": "{{ variables.tag }}", "tag": "1.10"});
    assert_eq!(web["values"], json!({"region": "eu", "image": image, "motd": "hello", "login": "***"}));
    let origins = json!({"region": "lifecycle.yaml:2", "image.name": "plain.yaml:3", "image.tag": "lifecycle.yaml:8",
        "motd": "web.yaml.j2", "login": "web.yaml.j2"});
    assert_eq!(web["origins"], origins);
    plan("")
        .succeeds()
        .says_in_order(&["db", "web", "image.tag", "\"latest\"", "lifecycle.yaml:8"])
        .never_says("retnuh");
}

#[test]
fn a_release_that_is_not_chosen_needs_none_of_its_inputs() {
    let app = shop();
    app.lifecycle("plan --show-values").exits(2).says("web.yaml.j2:2: the environment variable API_TOKEN is not set");
    let chosen = app.lifecycle("plan -l tier!=web -o json").succeeds().json();
    assert_eq!(chosen.items("releases").iter().map(|one| one.text("name")).collect::<Vec<_>>(), ["db"]);
}

#[test]
fn file_reads_nothing_outside_the_folder_and_slips_in_flags_are_refused() {
    let app = shop();
    app.write("../outside.txt", "not ours").write(".git/config", "not ours");
    std::os::unix::fs::symlink("../outside.txt", app.path("link.txt")).unwrap();
    for name in ["../outside.txt", "link.txt", ".git/config", app.path("../outside.txt").to_str().unwrap()] {
        app.write("web.yaml.j2", format!("a: {{{{ file('{name}') }}}}"));
        app.lifecycle("plan --show-values").exits(2).says("web.yaml.j2:1: `file` reads only").never_says("not ours");
    }
    let cases = [
        ("run delete -l tier=wbe", "no release of the stack app matches tier=wbe"),
        ("run update --var tga=1", "neither declares nor uses"),
        ("run update --var tag", "NAME=VALUE"),
        ("plan -f db.yaml --var a=1", "--var is for a stack"),
        ("plan -f db.yaml -l a=1", "--selector is for a stack"),
        ("rollback db --stack", "cannot be used with"),
    ];
    for (line, expected) in cases {
        app.lifecycle(line).exits(2).says(expected);
    }
}
