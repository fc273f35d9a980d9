//! What people type or paste by mistake.

use crate::support::Sandbox;

#[test]
fn connection_flags_that_cannot_be_meant_are_refused_before_any_request() {
    let app = Sandbox::new();
    app.lifecycle("list -n ''").exits(2).says("-n is empty");
    app.lifecycle("list -n Prod_DB").exits(2).says("`Prod_DB` is not a valid namespace");
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let list = format!("list --server http://{}", server.local_addr().unwrap());
    for flag in ["--as-group ops", "--as-uid 7"] {
        app.lifecycle(&format!("{list} {flag}")).exits(2).says("add --as USER");
    }
}

#[test]
fn a_phase_or_helms_word_typed_as_a_command_points_to_run() {
    let app = Sandbox::new();
    app.plan("init: [], update: []");
    app.lifecycle("init").exits(2).says("kubectl lifecycle run init");
    app.lifecycle("-n data install db").exits(2).says("kubectl lifecycle run init").never_says("'list'");
    app.lifecycle("run install").exits(2).says("did you mean `init`?");
    app.lifecycle("hooks delete").exits(2).never_says("run delete");
}

#[test]
fn yaml_copied_from_a_web_page_is_refused_with_the_cause() {
    let app = Sandbox::new();
    app.write("lifecycle.yaml", "name:\u{a0}db\n\nmanifest_plan:\n  init: []\n");
    app.lifecycle("plan").exits(2).says("line 1 has a no-break space");
    app.write("lifecycle.yaml", "```yaml\nmanifest_plan: {init: []}\n```\n");
    app.lifecycle("plan").exits(2).says("remove the ``` lines");
}
