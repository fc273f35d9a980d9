//! Edits by hand, and the differences that nobody made.

use serde_json::{Value, json};

use super::{NONE, findings, idle, installed, web_service};
use crate::support::charts::documents;
use crate::support::manifests::{Manifest, config_map, object};
use crate::support::{Cluster, Fields};

fn release() -> [Manifest; 4] {
    let web = idle("web").container("resources", "{limits: {cpu: '0.5', memory: 1024Mi}}").container("args", "[]");
    let login = object("v1", "Secret", "login").set("stringData.password", "first-password");
    [web, web_service(), config_map("settings").set("data.other", "kept"), login]
}

#[test]
fn edits_are_named_with_their_manager_and_undone() {
    for installer in ["helm", "helm3", "plugin"] {
        let app = Cluster::new();
        app.write("all.yaml", documents(release())).write(".helmignore", "/all.yaml").chart(documents(release()));
        match installer {
            "plugin" => app.lifecycle("run init -f all.yaml --release app").succeeds(),
            helm => app.program(helm, "install app .").succeeds(),
        };
        app.kubectl("rollout restart deployment/web").succeeds();
        app.kubectl("label service/web team=shop").succeeds();
        app.kubectl("rollout status deployment/web").succeeds();
        assert_eq!(findings(&app), NONE, "{installer}");

        app.kubectl("set image deployment/web main=localhost/other:2").succeeds();
        app.kubectl(r#"patch configmap/settings -p '{"data": {"other": null}}'"#).succeeds();
        app.kubectl(r#"patch secret/login -p '{"stringData": {"password": "second-password"}}'"#).succeeds();
        app.kubectl("rollout status deployment/web").succeeds();
        assert_eq!(findings(&app).len(), 1, "{installer}");
        (app.alone("doctor app").succeeds().says("warning[drift]"))
            .says(r#"to "localhost/other:2", by kubectl-set at 20"#)
            .says("configmap/settings: data.other was removed")
            .says("secret/login: data.password changed, by kubectl-patch")
            .never_says("-password")
            .never_says("c2Vjb25k");

        app.alone("doctor app --fix drift").succeeds().says("app is healthy");
        assert_eq!(app.get("configmap/settings").text("data.other"), "kept");
        assert_eq!(app.secret("login", "password"), "first-password");
    }
}

#[test]
fn added_fields_and_a_scale_to_zero_are_drift_and_the_fix_removes_only_those() {
    let app = installed([idle("web"), idle("api").set("spec.replicas", "1")]);
    app.kubectl("set env deployment/web DEBUG=1").succeeds();
    app.kubectl("scale deployment/api --replicas 0").succeeds();
    let pod =
        json!({"hostNetwork": true, "serviceAccountName": "default", "containers": [{"name": "side", "image": "a"}]});
    let patch = json!({"metadata": {"labels": {"team": "shop"}}, "spec": {"template": {"spec": pod}}});
    app.kubectl("patch deployment/web -p").arg(patch.to_string()).succeeds();
    let evidence = app.finding("app", "drift").texts("evidence").join("\n");
    assert!(evidence.contains("env was added") && evidence.contains("spec.replicas changed from 1 to 0"), "{evidence}");
    assert!(evidence.contains("hostNetwork was added") && evidence.contains("containers[side]"), "{evidence}");

    app.alone("doctor app --fix drift").succeeds().says("app is healthy");
    let web = app.get("deployment/web");
    let pod = web.at("spec.template.spec").to_string();
    assert!(["DEBUG", "hostNetwork", "serviceAccount", "side"].iter().all(|added| !pod.contains(added)), "{pod}");
    assert_eq!(web.label("team"), Some("shop"));
}

#[test]
fn removing_a_key_that_was_added_to_a_secret_asks_first() {
    let app = installed(release());
    app.kubectl(r#"patch secret/login -p '{"stringData": {"token": "only-copy"}}'"#).succeeds();
    app.alone("doctor app --fix drift").exits(3).says("drops the key `token`");
    app.alone("doctor app --fix drift --yes").succeeds();
    assert_eq!(app.get("secret/login").secret_value("token"), None);
}

/// The test image has no TLS server, so this leaves the object as a mutating webhook does: rewritten, and with the
/// field managers that the server had worked out before it called the webhook.
#[test]
fn what_a_webhook_rewrites_or_a_controller_adds_is_no_drift() {
    let app = installed(release());
    let managers = app.get("configmap/settings").at("metadata.managedFields").clone();
    let patch = |path: &str, value: &Value| {
        let patch = json!([{"op": "replace", "path": path, "value": value}]);
        app.kubectl("patch configmap/settings --type json -p").arg(patch.to_string()).succeeds();
    };
    patch("/data", &json!({"key": "rewritten"}));
    assert_eq!(findings(&app), ["warning drift ConfigMap/settings"]);
    patch("/metadata/managedFields", &managers);
    app.kubectl(r#"patch secret/login --field-manager operator -p '{"stringData": {"extra": "x"}}'"#).succeeds();
    assert_eq!(app.get("configmap/settings").at("data"), &json!({"key": "rewritten"}));
    assert_eq!(findings(&app), NONE);
}
