//! Checkups of inline objects, for the tests here and for those of the screens.

use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use super::Assessment;
use super::cached::CachedCheckup;
use crate::doctor::hooks::HookRow;
use crate::doctor::{Checkup, LoadedRelease, Reach};
use crate::manifest::{Object, fixture};
use crate::plan::{Bundle, Hook};
use crate::release::{History, ReleaseVersion, StatusCode};
use crate::snapshot::ClusterSnapshot;

pub const PASSWORD: &str = "hunter22";
pub const WEB: &str = "apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {containers: [{name: main}]}}}";
pub const CRASHED: &str =
    "restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}";

pub fn web(generation: u32, ready: u32) -> Object {
    let mut web = fixture(&format!(
        "{{{WEB}, metadata: {{name: web, namespace: ns, uid: w, generation: {generation}, resourceVersion: '{generation}{ready}'}},
          status: {{observedGeneration: {generation}, replicas: 1, updatedReplicas: 1, readyReplicas: {ready}, availableReplicas: {ready}}}}}"
    ));
    web.set(&["spec", "replicas"], 1);
    web
}

pub fn pod(namespace: &str, status: &str) -> Object {
    fixture(&format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: web-1-a, namespace: {namespace}, uid: p, labels: {{pod-template-hash: '1'}},
            ownerReferences: [{{apiVersion: apps/v1, kind: ReplicaSet, name: web-1, controller: true}}]}},
          spec: {{nodeName: node, containers: [{{name: proxy, ports: [{{containerPort: 80}}]}}, {{name: main}}]}},
          status: {{phase: Running, containerStatuses: [{{name: proxy, ready: true, state: {{running: {{}}}}}}, {{name: main, {status}}}]}}}}"
    ))
}

/// A release with these revisions, the last of which has the `code`.
pub fn history(name: &str, code: StatusCode, revisions: &[Bundle]) -> History {
    let of = |(bundle, revision): (&Bundle, u32)| {
        let mut version = ReleaseVersion::draft(bundle);
        std::sync::Arc::make_mut(&mut version.spec).version = revision;
        (version.id.name, version.status.version) = (name.into(), revision);
        version.status.code = if revision as usize == revisions.len() { code } else { StatusCode::Superseded };
        version.status.deployed = Some(Timestamp::now() - SignedDuration::from_hours(72));
        version.status.details = if revision == 1 { "Install complete" } else { "Upgrade complete" }.into();
        History::fixture(&version)
    };
    let joined = |mut all: History, next: History| {
        all.records.extend(next.records);
        all
    };
    revisions.iter().zip(1..).map(of).reduce(joined).unwrap()
}

pub(super) fn cached(histories: Vec<History>, live: &[Object]) -> CachedCheckup {
    CachedCheckup::new(checkup_of(histories, live))
}

pub fn checkup_of(histories: Vec<History>, live: &[Object]) -> Checkup {
    let kinds = [("apps/v1", "Deployment"), ("batch/v1", "Job"), ("v1", "ConfigMap"), ("v1", "Secret")];
    let catalog = crate::cluster::Catalog::serving_only(kinds.map(|(api, kind)| (api, kind, true))).into();
    let mut checkup =
        Checkup { reach: Reach::Namespace("ns".into()), snapshot: ClusterSnapshot::new(catalog), ..Checkup::default() };
    histories
        .into_iter()
        .for_each(|history| checkup.add_release(LoadedRelease::open(history, checkup.snapshot.catalog()).unwrap()));
    for object in live {
        checkup.snapshot.put(object);
    }
    checkup.assess();
    checkup
}

/// `shop` crashes since its second revision, `billing` is stuck, and `docs` is healthy.
fn fleet() -> CachedCheckup {
    let login = format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: login, namespace: ns}}, stringData: {{password: {PASSWORD}}}}}"
    );
    let migrate = "{apiVersion: batch/v1, kind: Job,
        metadata: {name: migrate, namespace: ns, annotations: {helm.sh/hook: pre-upgrade}}}";
    let shop = |port: u16| {
        let mut bundle = Bundle::fixture(&format!("{{{WEB}, metadata: {{name: web, namespace: ns}}}}\n---\n{login}"));
        bundle.values = serde_json::json!({"db": {"port": port, "password": PASSWORD}}).as_object().cloned().unwrap();
        bundle.hooks = vec![Hook::recognise(&fixture(migrate)).unwrap().unwrap()];
        bundle
    };
    let settings = |name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: ns}}}}");
    let histories = vec![
        history("docs", StatusCode::Deployed, &[Bundle::fixture(&settings("docs"))]),
        history("billing", StatusCode::PendingInstall, &[Bundle::fixture(&settings("billing"))]),
        history("shop", StatusCode::Deployed, &[shop(5432), shop(5433)]),
    ];
    let others = [login.clone(), settings("docs"), settings("billing")].map(|text| fixture(&text));
    let ago = |hours| (Timestamp::now() - SignedDuration::from_hours(hours)).to_string();
    let mut crashed = pod("ns", &CRASHED.replace("exitCode", &format!("finishedAt: '{}', exitCode", ago(5))));
    crashed.set(&["metadata", "creationTimestamp"], ago(72));
    cached(histories, &[&[web(1, 0), crashed], &others[..]].concat())
}

pub fn assessments() -> Vec<Rc<Assessment>> {
    fleet().assessments
}

pub fn checkup() -> Checkup {
    fleet().checkup
}

/// Those of `shop`.
pub fn hooks() -> Vec<HookRow> {
    let checkup = checkup();
    checkup.hooks_of(checkup.loaded_releases().last().unwrap())
}
