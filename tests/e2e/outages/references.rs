//! What a workload refers to, workloads that no readable record has, and what a verdict costs.

use super::{NONE, findings, installed};
use crate::support::charts::documents;
use crate::support::manifests::{Manifest, config_map, deployment, job, object, service};
use crate::support::{Cluster, Fields, eventually, once_it_says};

fn client(name: &str, host: &str) -> Manifest {
    deployment(name).container("env", &format!("[{{name: DB_HOST, value: {host}}}]"))
}

fn ready(manifests: impl IntoIterator<Item = Manifest>) -> Cluster {
    let app = installed(manifests);
    app.kubectl("wait deployment --all --for condition=Available --timeout 90s").succeeds();
    app
}

#[test]
fn a_changed_value_is_stale_until_the_fix_restarts_its_reader_and_a_new_label_is_not() {
    let reading = |name| deployment(name).container("envFrom", &format!("[{{configMapRef: {{name: {name}}}}}]"));
    let settings =
        |name, value| config_map(name).set("data.key", value).set("metadata.labels.at", "r{{ .Release.Revision }}");
    let app =
        ready([reading("web"), reading("api"), settings("web", "r{{ .Release.Revision }}"), settings("api", "same")]);
    let api = app.names("pods -l app=api");
    // The server's times are in whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    app.helm("upgrade app .").succeeds();
    assert_eq!(findings(&app), ["warning stale-config Deployment/web"]);
    app.alone("doctor app --fix stale-config").succeeds().says("app is healthy");
    assert_eq!(app.names("pods -l app=api"), api);
}

#[test]
fn a_policy_or_a_wrong_name_cuts_a_client_off_and_the_session_shows_it() {
    let app = ready([deployment("db"), service("db"), client("web", "db"), client("mail", "smtp.example.com")]);
    let admit = |label: &str| {
        let from = format!("[{{from: [{{podSelector: {{matchLabels: {{app: {label}}}}}}}]}}]");
        let spec = format!("{{podSelector: {{matchLabels: {{app: db}}}}, ingress: {from}}}");
        app.apply(object("networking.k8s.io/v1", "NetworkPolicy", "lockdown").set("spec", &spec));
    };
    admit("web");
    assert_eq!(findings(&app), NONE);
    let mut watched = app.lifecycle("status app -w -o json").spawn();
    watched.expect("\"healthy\":true");
    admit("frontend");
    watched.expect("deployment/web cannot reach service/db, because of networkpolicy/lockdown");
    assert_eq!(findings(&app), ["error blocked-traffic Deployment/web"]);

    app.kubectl("delete networkpolicy lockdown").succeeds();
    app.kubectl("set env deployment/web DB_HOST=dbs").succeeds();
    let missing = app.finding("app", "missing-reference");
    assert_eq!((missing.text("severity"), missing.texts("evidence")), ("warning", vec!["there is a service/db"]));
}

#[test]
fn a_crash_is_traced_to_a_release_in_another_namespace_and_is_found_without_the_records() {
    let (data, app) = (Cluster::new(), Cluster::new());
    let trace = "echo panic: bad page; for n in `seq 20`; do echo \"  at step $n\"; done; echo no licence >/dev/termination-log; exit 2";
    data.chart(documents([deployment("pg").crashing(trace), service("pg")]));
    data.helm("install warehouse .").succeeds();
    let web =
        client("web", &format!("pg.{}.svc", data.namespace)).crashing("echo $DB_HOST: connection refused; exit 1");
    app.chart(documents([web, job("migrate", "true").hook("pre-install", 0, "")]));
    app.helm("install app .").succeeds();
    let told =
        ["root cause: deployment/pg", "of the release warehouse", "no licence", "panic: bad page", "doctor warehouse"];
    once_it_says(&told, || app.alone("doctor app").run());

    app.apply(deployment("stray").crashing("exit 4"));
    eventually("the stray has crashed", || app.alone("doctor").run().contains("exit 4"));
    app.alone("doctor app").exits(1).never_says("stray");
    app.grant("oncall", "view");
    app.alone("doctor --as oncall").exits(1).says("deployment/stray").says("records").never_says("deleted release");
    once_it_says(&["error[unready]: deployment/web"], || app.alone("doctor app --as oncall").exits(1));
    let status = app.lifecycle("status app --as oncall -o json").succeeds().json();
    assert_eq!((status.flag("healthy"), status["tree"][0].text("object")), (false, "deployment/web"));
}

#[test]
fn a_service_that_selects_a_strangers_pods_is_wrong_and_a_verdict_lists_no_other_kinds() {
    let web = client("web", "web").container("ports", "[{containerPort: 80}]");
    let hooks = [job("migrate", "true"), config_map("setup")].map(|hook| hook.hook("pre-install", 0, ""));
    let app = ready([web, service("web"), config_map("settings")].into_iter().chain(hooks));
    for command in ["doctor app -v", "status app -v"] {
        let told = app.alone(command).succeeds().never_says("customresourcedefinitions").never_says("limitranges");
        assert!(told.stderr.lines().filter(|line| line.starts_with("GET ")).count() <= 40, "{told}");
    }
    app.apply(
        deployment("mailer")
            .set("spec.selector.matchLabels.app", "web")
            .set("spec.template.metadata.labels.app", "web"),
    );
    app.alone("doctor app").exits(1).says("service/web also sends requests to deployment/mailer");
}
