//! A result arrives whole and harmless, or the command says that it did not.

use crate::support::manifests::{config_map, job};
use crate::support::{Cluster, Fields};

#[test]
fn a_result_that_cannot_be_written_is_a_failure_and_does_not_stop_a_run() {
    let app = Cluster::new();
    app.write("all.yaml", config_map("main"));
    for command in
        ["run init -f all.yaml --release app -o json", "get manifest app", "list", "history app -o yaml", "schema"]
    {
        let script = format!("kubectl-lifecycle {command} >/dev/full");
        app.program("sh", "-c").arg(script).exits(1).says("cannot write the result");
    }
    app.program("sh", "-c 'kubectl-lifecycle diff --release app -o json >/dev/full'").exits(2);
    assert_eq!(app.lifecycle("history app -o json").succeeds().json()[0].text("status"), "deployed");
}

#[test]
fn a_long_log_keeps_its_end_and_json_carries_no_control_character() {
    let app = Cluster::new();
    app.write(
        "all.yaml",
        job("talk", "yes $(printf %0999d 0) | head -n 5000; printf \"\\302\\2332J the-cause\\n\"").hook(
            "post-install",
            0,
            "",
        ),
    );
    app.lifecycle("run init -f all.yaml --release app -o json").succeeds().never_says("\u{9b}");
    let logs = app.lifecycle("hooks logs app -o json").succeeds().says("left out at its start").never_says("\u{9b}");
    assert_eq!(logs.json()[0].texts("lines").last(), Some(&"\u{9b}2J the-cause"));
    app.lifecycle("hooks logs app --tail 2").succeeds().says("the-cause").never_says("left out");
}
