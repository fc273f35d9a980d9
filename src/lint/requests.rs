//! The API requests behind a pod's kubectl commands.

use super::release::Inventory;
use crate::manifest::waits::{Kubectl, Operand, Repeat, ShellCommand, is_known};
use crate::manifest::{ApiResource, Object};

#[derive(Clone, Debug)]
pub struct KubectlRequest<'a> {
    /// The kubectl verb that sends it.
    pub action: String,
    pub verb: &'static str,
    pub resource: &'a ApiResource,
    pub subresource: Option<&'static str>,
    pub name: Option<&'a str>,
    pub reach: RequestScope<'a>,
    /// It is part of the wait that follows `kubectl delete`.
    pub awaits_deletion: bool,
    /// The pod cannot succeed if it is refused.
    pub is_essential: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestScope<'a> {
    Cluster,
    Namespace(&'a str),
    UnknownNamespace,
}

impl KubectlRequest<'_> {
    /// `deployments/scale`, as a Role lists it.
    pub fn path(&self) -> String {
        [self.resource.plural.as_str()].into_iter().chain(self.subresource).collect::<Vec<_>>().join("/")
    }
}

/// Only requests on kinds that are known are listed.
pub fn of<'a>(object: &'a Object, release: &'a Inventory<'_>) -> Vec<KubectlRequest<'a>> {
    let commands = &release.graph.conduct_of(object).kubectl;
    commands.iter().flat_map(|command| of_command(command, object.namespace().unwrap_or_default(), release)).collect()
}

fn of_command<'a>(command: &'a ShellCommand, home: &'a str, release: &'a Inventory<'_>) -> Vec<KubectlRequest<'a>> {
    let is_local = |call: &Kubectl<'_>| call.flag(&["--dry-run", "--local"]).is_some_and(|mode| mode != "none");
    let Some(call) = Kubectl::parse(command).filter(|call| !is_local(call)) else { return Vec::new() };
    let targets = match call.verb.as_str() {
        "exec" | "logs" => vec![Operand { kind: "pods", name: Some("$") }],
        _ => call.targets(),
    };
    let mut requests = Vec::new();
    for target in targets {
        let Some(resource) = release.index.resources.named(target.kind) else { continue };
        let reach = match call.namespace(home) {
            _ if !resource.is_namespaced || call.spans_namespaces() => RequestScope::Cluster,
            Some(namespace) => RequestScope::Namespace(namespace),
            None => RequestScope::UnknownNamespace,
        };
        let request = |(verb, subresource), awaits_deletion: bool| KubectlRequest {
            action: call.verb.clone(),
            verb,
            resource,
            subresource,
            name: target.name.filter(|name| is_known(name)),
            reach,
            awaits_deletion,
            // A loop that waits for something to go takes a failure for its answer.
            is_essential: command.is_essential && !awaits_deletion && command.repeat != Repeat::UntilGone,
        };
        requests.extend(verbs(&call, target.name.is_some()).into_iter().map(|verb| request(verb, false)));
        if call.verb == "delete" && call.flag(&["--wait"]) != Some("false") {
            requests.extend(["get", "list", "watch"].map(|verb| request((verb, None), true)));
        }
    }
    requests
}

/// Each verb, with its subresource.
fn verbs(call: &Kubectl<'_>, is_named: bool) -> Vec<(&'static str, Option<&'static str>)> {
    let read = if is_named { "get" } else { "list" };
    let plain: &[&str] = match call.verb.as_str() {
        _ if call.flag(&["--subresource"]).is_some() => &[],
        "exec" => return vec![("get", None), ("create", Some("exec"))],
        "logs" => return vec![("get", Some("log"))],
        "scale" => return vec![(read, None), ("patch", Some("scale"))],
        "get" if call.flag(&["-w", "--watch"]).is_some() => &[read, "watch"],
        "get" | "describe" => &[read],
        "wait" | "rollout status" => &[read, "list", "watch"],
        "create" => &["create"],
        "delete" if is_named => &["delete"],
        "delete" => &["list", "delete"],
        "patch" | "label" | "annotate" | "rollout restart" | "set image" | "set env" => &[read, "patch"],
        _ => &[],
    };
    plain.iter().map(|verb| (*verb, None)).collect()
}
