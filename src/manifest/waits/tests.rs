use super::*;
use crate::manifest::{Kind, fixtures};

const RELEASE: &str = "
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {selector: {app: db}}}
---
{apiVersion: v1, kind: Service, metadata: {name: peers}, spec: {clusterIP: None, selector: {app: db}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  template:
    metadata: {labels: {app: db}}
    spec: {initContainers: [{image: k8s-wait-for, args: [job, migrate]}], containers: []}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, labels: {step: migrate}}
spec:
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{command: [kubectl, create, secret, generic, token, --from-literal, a=b]}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: bin}, data: {HOST: db, w.sh: 'until nc -z $HOST 1; do :; done'}}";

/// The graph of the release and a Deployment `app` whose pod has these fields.
fn graph(pod: &str) -> WaitGraph {
    let app = format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: app}}, spec: {{template: {{spec: {{{pod}}}}}}}}}"
    );
    WaitGraph::of(&fixtures(&format!("{RELEASE}\n---\n{app}")))
}

fn init(container: &str) -> WaitGraph {
    graph(&format!("containers: [], initContainers: [{{{container}}}]"))
}

fn script(text: &str) -> WaitGraph {
    init(&format!("command: [sh, -c, {}]", serde_json::Value::from(text)))
}

fn app() -> ObjectId {
    Kind::Deployment.named("ns", "app")
}

fn waits(graph: &WaitGraph) -> String {
    let describe = |wait: &WaitEdge| {
        let targets: Vec<_> = wait.targets.iter().map(|target| target.seen_from("ns")).collect();
        format!("{} {:?} {:?}", targets.join("|"), wait.until, wait.hold)
    };
    graph.waits_of(&app()).iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn chain_to_the_job(graph: &WaitGraph) -> Option<String> {
    let is_job = |id: &ObjectId| id.known_kind() == Kind::Job;
    let chain = graph.chain(&app(), is_job);
    assert_eq!(graph.next_links(is_job).get(&app()).copied(), chain.as_ref().map(|chain| &chain[1]));
    Some(chain?.iter().map(ObjectId::short).collect::<Vec<_>>().join(" "))
}

#[test]
fn kubernetes_entrypoint_takes_names_and_labels() {
    let cases = [
        ("JOBS", "a, other:b", "job/a Ready Certain, job/b (in other) Ready Certain"),
        ("SERVICE", "ns:db", "service/db Ready Certain"),
        ("DAEMONSET", "", ""),
        ("JOBS_JSON", r#"[{"labels": {"step": "migrate"}}]"#, "job/migrate Ready Certain"),
        ("POD_JSON", r#"[{"labels": {"app": "db"}}]"#, "statefulset/db|job/migrate Ready Certain"),
    ];
    for (name, value, expected) in cases {
        assert_eq!(waits(&init(&format!("env: [{{name: DEPENDENCY_{name}, value: '{value}'}}]"))), expected);
    }
}

#[test]
fn wait_hosts_is_a_likely_wait_for_the_releases_services() {
    let graph = init("env: [{name: WAIT_HOSTS, value: 'sql.example.com:1, db:5432'}]");
    assert_eq!(waits(&graph), "service/db Ready Likely");
}

#[test]
fn k8s_wait_for_is_known_by_its_image_or_its_arguments() {
    assert_eq!(waits(&init("image: a/k8s-wait-for:2, args: [service, db]")), "service/db Ready Certain");
    assert_eq!(waits(&init("image: mirror, args: [job-wr, -lstep=migrate]")), "job/migrate Ready Certain");
}

#[test]
fn kubectl_and_network_waits_are_found_in_scripts() {
    let cases = [
        ("kubectl wait --for condition=complete --timeout 1m job/migrate", "job/migrate Ready Certain"),
        ("kubectl -n ns rollout status sts db || true", "statefulset/db Ready Likely"),
        ("kubectl wait --for=condition=Ready pod/db-0", "statefulset/db Ready Certain"),
        ("kubectl wait --for=condition=Ready pod -l job-name=migrate", "job/migrate Ready Certain"),
        ("until kubectl get secret tls; do sleep 1; done", "secret/tls Exists Certain"),
        ("until kubectl get svc db -o yaml; do sleep 1; done", "service/db Exists Likely"),
        ("until kubectl get ep db -ojsonpath={..addresses} | grep ip; do :; done", "service/db Ready Certain"),
        ("until pg_isready -U peers -h db.ns.svc.cluster.local; do :; done", "service/db Ready Certain"),
        ("while ! curl -s http://me@db.ns:80/up; do :; done", "service/db Ready Certain"),
        ("until nslookup db; do :; done", "service/db Exists Certain"),
        ("until ping -c 1 db-0.peers; do :; done", "service/peers Ready Certain"),
        ("until nslookup db-0.peers; do :; done", "service/peers Ready Certain"),
        ("until (echo > /dev/tcp/db/5432) 2>/dev/null; do :; done", "service/db Ready Certain"),
        ("until timeout -s TERM 1 bash -c '</dev/tcp/db/5432'; do :; done", "service/db Ready Certain"),
        ("wait-for-it db:5432 --strict -- peers serve", "service/db Ready Certain"),
        ("wait-for-it db:5432 -- serve", "service/db Ready Likely"),
        ("psql -h db -f migration.sql", "service/db Ready Likely"),
        ("kubectl wait --for=condition=PodScheduled pod/db-0", "statefulset/db Exists Certain"),
        ("until psql -h sql.example.com db; do :; done; wait4x tcp db:1 --invert-check", ""),
        ("until kubectl get sts db 2>&1 | grep -q NotFound; do :; done", ""),
        ("kubectl wait --for=delete job/migrate; kubectl get job migrate; curl db || true", ""),
        ("while kubectl get job migrate; do sleep 1; done", ""),
        ("until nc db.example.com 1; do :; done; until nc db.other 1; do :; done", ""),
        ("kubectl --context other wait --for=condition=complete job/migrate", ""),
    ];
    for (text, expected) in cases {
        assert_eq!(waits(&script(text)), expected, "{text}");
    }
}

#[test]
fn a_script_in_a_config_map_is_read() {
    for mount in ["mountPath: /s", "mountPath: /s/w.sh, subPath: w.sh"] {
        let graph = graph(&format!(
            "containers: [], volumes: [{{name: v, configMap: {{name: bin}}}}], initContainers: [{{command: [/s/w.sh], \
             envFrom: [{{configMapRef: {{name: bin}}}}], volumeMounts: [{{name: v, {mount}}}]}}]"
        ));
        assert_eq!(waits(&graph), "configmap/bin Exists Certain, service/db Ready Certain");
    }
}

#[test]
fn a_service_is_a_hop_only_for_those_who_need_it_to_answer() {
    let through = chain_to_the_job(&script("until nc -z db 5432; do sleep 1; done"));
    assert_eq!(through.as_deref(), Some("deployment/app service/db statefulset/db job/migrate"));
    assert_eq!(chain_to_the_job(&script("until nslookup db; do sleep 1; done")), None);
}

#[test]
fn a_main_container_holds_readiness_only_through_a_probe() {
    let main =
        |extra: &str| graph(&format!("containers: [{{command: [sh, -c, 'until nc db 1; do :; done'], {extra}}}]"));
    assert_eq!((waits(&main("")), chain_to_the_job(&main(""))), ("service/db Ready Never".into(), None));
    assert!(chain_to_the_job(&main("readinessProbe: {}")).is_some());
}

#[test]
fn a_secret_that_a_script_creates_leads_to_its_maker() {
    let chain = chain_to_the_job(&init("envFrom: [{secretRef: {name: token}}]"));
    assert_eq!(chain.as_deref(), Some("deployment/app secret/token job/migrate"));
}

#[test]
fn the_annotation_takes_any_name_of_a_kind() {
    let objects = fixtures(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app, annotations: \
         {kubectl-lifecycle.dev/waits-for: 'Job/a, sts/b, nonsense'}}}",
    );
    assert_eq!(waits(&WaitGraph::of(&objects)), "statefulset/b Ready Certain, job/a Ready Certain");
    assert_eq!(unreadable_annotation(&objects[0], &Index::of(&[])), ["nonsense"]);
}
