//! The tree and the verdict, and which changes are taken in without a read.

use super::cached::{CachedCheckup, Impact};
use super::samples::{self, CRASHED, WEB, pod, web};
use super::{Assessment, HealthVerdict, Node};
use crate::health::State;
use crate::manifest::{Object, fixture};
use crate::plan::Bundle;
use crate::release::StatusCode;

fn cached(code: StatusCode, live: &[Object]) -> CachedCheckup {
    let bundle = Bundle::fixture(&format!("{{{WEB}, metadata: {{name: web, namespace: ns}}}}"));
    samples::cached(vec![samples::history("app", code, &[bundle])], live)
}

fn assessment(code: StatusCode, live: &[Object]) -> Assessment {
    (*cached(code, live).assessments[0]).clone()
}

#[test]
fn a_crash_is_traced_down_to_its_container_and_leads_the_cause() {
    let assessment = assessment(StatusCode::Deployed, &[web(1, 0), pod("ns", CRASHED), pod("other", CRASHED)]);
    let nodes: Vec<_> =
        assessment.tree.iter().flat_map(Node::all).map(|node| (&*node.name, node.health.state)).collect();
    let failing = |name| (name, State::Failing);
    assert_eq!(nodes, [failing("deployment/web"), failing("pod/web-1-a"), ("proxy", State::Ready), failing("main")]);
    assert_eq!(Vec::from_iter(assessment.containers().map(|one| one.source.previous)), [false, true]);
    assert_eq!((assessment.verdict, assessment.is_healthy), (HealthVerdict::Unhealthy, false));
    assert_eq!(assessment.cause, "container main: CrashLoopBackOff, exit 1 (deployment/web)");
}

#[test]
fn a_release_is_healthy_only_if_it_is_ready_and_has_no_error() {
    let of = |code, live: &[Object]| (assessment(code, live).verdict, assessment(code, live).is_healthy);
    assert_eq!(of(StatusCode::Deployed, &[web(1, 1)]), (HealthVerdict::Healthy, true));
    assert_eq!(of(StatusCode::Deployed, &[web(1, 0)]), (HealthVerdict::NotReady, false));
    assert_eq!(of(StatusCode::Deployed, &[]), (HealthVerdict::Unhealthy, false));
    assert_eq!(of(StatusCode::PendingUpgrade, &[web(1, 1)]), (HealthVerdict::Stuck, false));
    assert_eq!(of(StatusCode::PendingInstall, &[]), (HealthVerdict::Unhealthy, false));
    assert_eq!(of(StatusCode::Failed, &[web(1, 1)]), (HealthVerdict::Unhealthy, false));
    assert_eq!(of(StatusCode::Uninstalled, &[]), (HealthVerdict::Uninstalled, false));
}

#[test]
fn a_failed_read_qualifies_the_verdict_and_leaves_it_healthy() {
    let healthy = assessment(StatusCode::Deployed, &[web(1, 1)]);
    let assessment = Assessment { not_checked: vec!["no pods".into()], ..healthy }.concluded();
    assert_eq!((assessment.verdict, assessment.is_healthy), (HealthVerdict::Unverified, true));
}

#[test]
fn statuses_and_pods_are_taken_in_and_only_edits_take_a_read() {
    let named =
        |kind, name| fixture(&format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}, namespace: ns}}}}"));
    for (object, is_gone, expected) in [
        (web(1, 1), false, Impact::None),
        (web(1, 0), false, Impact::TakenIn),
        (web(2, 1), false, Impact::Unclear),
        (web(1, 1), true, Impact::Unclear),
        (pod("ns", CRASHED), false, Impact::TakenIn),
        (pod("ns", CRASHED), true, Impact::TakenIn),
        (pod("other", CRASHED), false, Impact::None),
        (named("ConfigMap", "leader"), false, Impact::None),
        (named("ConfigMap", "sh.helm.release.v1.app.v2"), false, Impact::Unclear),
        (named("Service", "backend"), false, Impact::Unclear),
        (named("Event", "e"), false, Impact::TakenIn),
    ] {
        let impact = cached(StatusCode::Deployed, &[web(1, 1)]).take_in(&object, is_gone);
        assert_eq!(impact, expected, "{}, gone: {is_gone}", object.id());
    }
}
