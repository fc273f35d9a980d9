//! The rules that `doctor` shares with `lint`.

use serde_json::json;

use super::{NONE, autoscaler, findings, idle, ingress, install, installed, web_service};
use crate::support::manifests::{Manifest, deployment, object, pod, service, widget, widget_crd};
use crate::support::{Cluster, Fields, eventually};

fn tls(name: &str, pem: &str) -> Manifest {
    object("v1", "Secret", name)
        .set("type", "kubernetes.io/tls")
        .set("stringData", &json!({"tls.crt": pem, "tls.key": ""}).to_string())
}

fn budget(name: &str, limit: &str) -> Manifest {
    object("policy/v1", "PodDisruptionBudget", name)
        .set("spec", &format!("{{{limit}, selector: {{matchLabels: {{app: {name}}}}}}}"))
}

#[test]
fn a_selector_that_matches_nothing_is_an_error_with_the_nearest_labels() {
    let app =
        installed([idle("web"), web_service().set("spec.selector.app", "wbe"), ingress("shop", "web", "number: 80")]);
    assert_eq!(findings(&app), ["error no-endpoints Service/web"]);
    app.alone("doctor app").exits(1).says_in_order(&[
        "app=wbe",
        "deployment/web, with app=web",
        "effect: ingress/shop",
        "kubectl get pods",
    ]);
    app.lifecycle("lint").succeeds().says("warning[no-endpoints]");
}

#[test]
fn services_that_need_no_pod_of_the_release_raise_nothing() {
    let app = Cluster::new();
    app.on_cleanup("delete crd widgets.$NS.example.com --wait=false");
    app.apply(format!("{}{}", widget_crd(), pod("made-by-another")));
    app.kubectl("wait crd/widgets.$NS.example.com --for condition=Established").succeeds();
    let external = service("external").set("spec.type", "ExternalName").set("spec.externalName", "db.example");
    let manual = service("manual").set("spec", "{ports: [{port: 80}]}");
    install(
        &app,
        [idle("web"), web_service(), external, manual, service("made-by-another"), widget("db"), service("db")],
    );
    assert_eq!(findings(&app), NONE);
}

#[test]
fn a_port_that_nothing_offers_is_found_and_an_undeclared_one_is_only_a_warning() {
    let aimed = |name, target| service(name).set("spec.selector.app", "web").set("spec.ports.0.targetPort", target);
    let sound =
        [idle("web"), web_service(), aimed("number", "8080"), idle("quiet").container("ports", "[]"), service("quiet")];
    let app = installed(sound.clone().into_iter().chain([ingress("shop", "web", "number: 80")]));
    assert_eq!(findings(&app), NONE);
    install(
        &app,
        sound.into_iter().chain([
            aimed("named", "htpp"),
            aimed("other", "9090"),
            ingress("shop", "web", "number: 8080"),
        ]),
    );
    let expected =
        ["error wrong-port Ingress/shop", "error wrong-port Service/named", "warning wrong-port Service/other"];
    assert_eq!(findings(&app), expected);
    app.alone("doctor app").exits(1).says("deployment/web offers 8080 (http)");
    app.kubectl(r#"patch service number -p '{"spec": {"ports": [{"port": 80, "targetPort": 8081}]}}'"#).succeeds();
    assert!(findings(&app).contains(&"error wrong-port Service/number".to_owned()));
}

#[test]
fn an_ingress_needs_its_service_class_and_secret_unless_cert_manager_is_about_to_issue() {
    let secured = |name| ingress(name, "web", "number: 80").set("spec.tls", "[{secretName: tls}]");
    let issued = secured("issued").annotate("cert-manager.io/cluster-issuer", "acme");
    let app = installed([idle("web"), web_service(), issued, ingress("borrowed", "theirs", "number: 80")]);
    assert_eq!(findings(&app), ["error missing-backend Ingress/borrowed"]);
    app.apply(service("theirs"));
    assert_eq!(findings(&app), NONE);

    let classed = ingress("classed", "web", "number: 80").set("spec.ingressClassName", "$NS");
    install(&app, [idle("web"), web_service(), secured("bare"), classed]);
    assert_eq!(findings(&app), ["error missing-backend Ingress/bare", "error missing-backend Ingress/classed"]);

    app.grant("dev", "edit");
    let limited = app.alone("doctor app --as dev -o json").exits(1).json();
    assert_eq!(limited.as_array().unwrap().len(), 1, "a class that cannot be read is not absent");
    assert!(limited[0].texts("notChecked").concat().contains("get ingressclasses"), "{limited}");
    app.apply(tls("tls", ""));
    app.alone("doctor app --as dev").succeeds().says("app is healthy, as far as it could be checked");
}

#[test]
fn an_expired_certificate_is_an_error_whoever_made_its_secret() {
    let (expired, lasting) = (include_str!("expired.pem"), include_str!("lasting.pem"));
    let mounting = idle("web").pod("volumes", "[{name: tls, secret: {secretName: mounted}}]");
    let shop = ingress("shop", "web", "number: 80").set("spec.tls", "[{secretName: served}]");
    let release = |pem| [mounting.clone(), web_service(), shop.clone(), tls("own", pem)];
    let app = installed(release(lasting));
    app.apply(format!("{}{}{}", tls("mounted", lasting), tls("served", lasting), tls("unrelated", expired)));
    assert_eq!(findings(&app), NONE);

    install(&app, release(expired));
    app.apply(format!("{}{}", tls("mounted", expired), tls("served", expired)));
    assert_eq!(
        findings(&app),
        ["mounted", "own", "served"].map(|name| format!("error certificate-expiry Secret/{name}"))
    );
    app.alone("doctor app").exits(1).says("CN=shop.example is valid until 2020-04-01");
    app.lifecycle("lint").succeeds().says("warning[certificate-expiry]");
}

#[test]
fn a_budget_that_blocks_every_drain_is_a_warning() {
    let budgets =
        [budget("web", "minAvailable: 1"), budget("api", "maxUnavailable: 1"), budget("off", "minAvailable: 1")];
    let app = installed([deployment("web"), deployment("api"), idle("off")].into_iter().chain(budgets));
    app.kubectl("wait deployment --all --for condition=Available --timeout 100s").succeeds();
    app.kubectl("wait pdb/web pdb/api --for jsonpath={.status.currentHealthy}=1 --timeout 100s").succeeds();
    assert_eq!(findings(&app), ["warning blocked-eviction PodDisruptionBudget/web"]);
    app.alone("doctor app").succeeds().says("minAvailable is 1, with 1 pod");
}

#[test]
fn an_autoscaler_needs_a_target_and_metrics_and_its_replicas_are_no_drift() {
    let scalers = [autoscaler("lost", "gone", 1), autoscaler("off", "off", 1), autoscaler("web", "web", 2)];
    let app = installed([deployment("web").set("spec.replicas", "1"), idle("off")].into_iter().chain(scalers));
    eventually("the autoscalers have had their say", || {
        let has_spoken = |name| app.get(name).condition("ScalingActive").is_some();
        has_spoken("hpa/web")
            && has_spoken("hpa/off")
            && app.get("deployment/web").int("status.availableReplicas") == Some(2)
    });
    assert_eq!(
        findings(&app),
        ["lost", "web"].map(|name| format!("warning autoscaler HorizontalPodAutoscaler/{name}"))
    );
    app.alone("doctor app").succeeds().says("deployment/gone, which does not exist").says("FailedGetResourceMetric");
}
