mod examples;
mod hooks;
mod order;
mod plans;

use super::*;
use crate::manifest::fixtures;
use crate::plan::{Bundle, Derivation};

/// `Kind/name`, with annotations (`hook`, `weight` and `policy` stand for Helm's) and further fields.
fn object(id: &str, annotations: &str, fields: &str) -> String {
    let (kind, name) = id.split_once('/').unwrap();
    let version = match kind {
        "Job" => "batch/v1",
        "Deployment" | "StatefulSet" => "apps/v1",
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        "Widget" => "example.com/v1",
        _ if kind.contains("Role") => "rbac.authorization.k8s.io/v1",
        _ => "v1",
    };
    let annotations = (annotations.replace("hook:", "helm.sh/hook:"))
        .replace("weight:", "helm.sh/hook-weight:")
        .replace("policy:", "helm.sh/hook-delete-policy:");
    format!(
        "---\n{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}, annotations: {{{annotations}}}}}, {fields}}}\n"
    )
}

/// A workload or Job with these pod fields, whose pods have the label `app=NAME`.
fn pods(id: &str, annotations: &str, pod: &str) -> String {
    let (_, name) = id.split_once('/').unwrap();
    let template = format!("metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [], {pod}}}");
    object(id, annotations, &format!("spec: {{template: {{{template}}}}}"))
}

fn running(script: &str) -> String {
    format!("initContainers: [{{command: [sh, -c, '{script}']}}]")
}

fn awaiting(job: &str) -> String {
    running(&format!("kubectl wait --for=condition=complete job/{job}"))
}

const MOUNTS: &str = "initContainers: [{envFrom: [{secretRef: {name: login}}]}]";

fn plan(documents: &[String]) -> Plan {
    Plan::new(Bundle::fixture(&documents.concat()), Derivation::default())
}

/// Each finding as its severity, rule and objects.
fn brief(findings: &[Finding]) -> Vec<String> {
    findings.iter().map(|found| format!("{:?} {} {}", found.severity, found.rule, found.objects.join(" "))).collect()
}

fn of_rules(plan: &Plan, is_wanted: impl Fn(&str) -> bool) -> Vec<Finding> {
    check(plan).into_iter().filter(|finding| is_wanted(finding.rule)).collect()
}

fn is_of_order(rule: &str) -> bool {
    rule.starts_with("wait-") || rule.ends_with("-dependency")
}

/// The errors that would refuse the phase, on a cluster that holds the objects `existing`.
fn refusals(plan: &Plan, phase: &str, existing: &[&str]) -> Vec<String> {
    let existing = existing.iter().map(|id| fixtures(&object(id, "", ""))[0].id()).collect();
    let mut findings = check_phase(plan, &plan.phases[phase], &existing);
    findings.retain(|finding| finding.severity == crate::report::Severity::Error);
    brief(&findings)
}

const NONE: [&str; 0] = [];
