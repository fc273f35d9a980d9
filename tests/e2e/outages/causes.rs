//! Root causes, what changed, and the report.

use super::{findings, ingress, installed, web_service};
use crate::support::charts::documents;
use crate::support::manifests::{config_map, deployment, job, object, service};
use crate::support::{Cluster, Fields, eventually};

#[test]
fn a_missing_object_is_reported_once_with_all_that_it_breaks() {
    let web = deployment("web").container("envFrom", "[{configMapRef: {name: settings}}]");
    let web = web.container("ports", "[{name: http, containerPort: 8080}]");
    let routes = [ingress("shop", "web", "number: 80"), ingress("admin", "admin", "number: 80")];
    let admin = service("admin").set("spec", "{ports: [{port: 80}]}");
    let app = installed([web, web_service(), admin, config_map("settings")].into_iter().chain(routes));
    app.kubectl("delete configmap/settings service/admin").succeeds();
    app.kubectl("delete pods --all").succeeds();
    eventually("the new pod cannot start", || app.kubectl("get pods").run().contains("CreateContainerConfigError"));
    assert_eq!(findings(&app).len(), 1);
    let effects = app.finding("app", "missing-object").texts("effects").join("\n");
    for effect in ["deployment/web is 0/1 ready", "service/web has no ready pod", "ingress/shop", "ingress/admin"] {
        assert!(effects.contains(effect), "{effect} is not in:\n{effects}");
    }
}

#[test]
fn a_broken_release_shows_what_changed_and_its_report_has_no_secret() {
    let app = Cluster::new();
    let login = object("v1", "Secret", "login").set("stringData.password", "'{{ .Values.password }}'");
    let web = deployment("web").crashing("{{ .Values.script }}").container("envFrom", "[{secretRef: {name: login}}]");
    let check = job("check", "echo {{ .Values.password }}").hook("test", 0, "");
    app.chart(documents([login, web, check, config_map("settings")]));
    app.helm("install app . --set password=first-password --set 'script=sleep 999'").succeeds();
    app.helm("upgrade app . --set password=second-password --set 'script=echo denied $password; exit 7'").succeeds();
    app.kubectl(r#"patch configmap/settings -p '{"data": {"key": "edited"}}'"#).succeeds();

    let told = ["What changed in revision 2", "the value password changed", "deployment/web: spec.template"];
    let parts = [
        "## Findings",
        "What changed",
        "kubectl-patch",
        "### Timeline",
        "revision 1",
        "### Events",
        "### Logs",
        "denied ***",
    ];
    for reach in ["app", ""] {
        eventually("the report has the crash and its log", || {
            let outcome = app.alone(&format!("doctor {reach} --report incident.md")).run().never_says("-password");
            let report = app.read("incident.md");
            assert!(!report.contains("-password"), "{report}");
            let is_whole = outcome.contains("log: denied") && parts.iter().all(|part| report.contains(part));
            if is_whole {
                outcome.exited(1).says_in_order(&told);
            }
            is_whole
        });
    }
    eventually("the edit is in the JSON", || {
        app.finding("app", "unready").at("whatChanged.edits")[0]["manager"] == "kubectl-patch"
    });
    app.alone("doctor app --report no/such/folder.md").exits(2).says("cannot write");

    let diff = app.alone("diff --release app --revisions 1..2").exits(1).never_says("-password\"");
    diff.says_in_order(&["Values", "+script:", "Objects", "*** (after)", "Hooks", "Job/check"]).never_says("second-");
    assert_eq!(app.alone("diff --release app --revisions 2..1 -o json").exits(1).json().int("objects.update"), Some(2));
    app.alone("diff --release app --revisions 2..").succeeds().says("No value, object or hook differs");
    app.alone("diff --release app --revisions 1..9").exits(2).says("no revision 9");
    app.alone("diff --release app --revisions one").exits(2).says("such as 3..4");
}

#[test]
fn a_finding_names_the_revision_that_brought_the_fault_though_helm_called_later_ones_deployed() {
    let app = Cluster::new();
    let web = |selector: &str| format!("{}{}", deployment("web"), service("web").set("spec.selector.app", selector));
    app.chart(web("web"));
    app.helm3("install app .").succeeds();
    app.chart(web("other"));
    for _ in 0..2 {
        app.helm3("upgrade app .").succeeds();
    }
    app.lifecycle("doctor app").exits(1).says("last changed in revision 2; a rollback to revision 1");
}
