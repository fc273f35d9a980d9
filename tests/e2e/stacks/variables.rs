//! Variables, secrets from the environment, labels, and the keys that stand for flags.

use super::{chart, results, stack};
use crate::support::{Cluster, Fields};

const SETTINGS: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Values.name | default .Release.Name | trunc 5 }}}
data: {tag: {{ .Values.tag | quote }}, login: {{ .Values.login | b32enc | quote }}, post: plain}";

#[test]
fn what_env_gives_is_deployed_and_never_shown() {
    let app = Cluster::new();
    chart(&app, "web", SETTINGS);
    app.write_executable("post", "#!/bin/sh\nexec sed \"s/plain/$1/\"");
    let values = r#"{tag: "{{ variables.tag }}", login: "{{ env('TOKEN') | reverse }}"}"#;
    stack(
        &app,
        &format!("  web: {{path: web, labels: {{tier: web}}, post_renderer: [./post, one], values: [{values}]}}"),
    );
    let shop = |words: &str| app.lifecycle(&format!("{words} --var tag=1234567")).env("TOKEN", "hunter2");
    let encoded = "GJZGK5DOOVUA====";

    shop("diff -o markdown").exits(1).says("1234567").says("web 1.0.0").never_says(encoded);
    shop("run update -l tier=web").succeeds();
    let data = app.get("configmap/web").at("data").clone();
    assert_eq!([data.text("tag"), data.text("login"), data.text("post")], ["1234567", encoded, "one"]);
    app.helm("list --selector tier=web").succeeds().says("web");
    app.lifecycle("status").succeeds();

    app.edit("lifecycle.yaml", "one]", "two]");
    assert_eq!(results(shop("run update -o json").succeeds()), "web:changed:2");
    shop("diff").env("TOKEN", "other-token").exits(1).says("login").never_says(encoded);

    app.edit("lifecycle.yaml", "{tag:", r#"{name: "{{ env('TOKEN') }}", tag:"#);
    for command in ["run update --yes", "plan init"] {
        shop(command).exits(3).says("a secret reaches the name of a ConfigMap").never_says("hunte");
    }
}
