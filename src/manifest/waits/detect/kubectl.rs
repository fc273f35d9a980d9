//! `kubectl wait`, `kubectl rollout status`, and `kubectl get` in a loop.

use super::{hold_of, weakened};
use crate::manifest::waits::container::PodContainer;
use crate::manifest::waits::shell::{Repeat, ShellCommand, is_known};
use crate::manifest::waits::{Firmness, Kubectl, Via, WaitEdge, WaitGoal};
use crate::manifest::{Kind, Object, ObjectId, Selector};

pub fn detect(command: &ShellCommand, container: &PodContainer<'_>) -> Vec<WaitEdge> {
    let Some(call) = Kubectl::parse(command).filter(|_| command.repeat != Repeat::UntilGone) else { return Vec::new() };
    let goal = call.flag(&["--for"]).unwrap_or_default().to_lowercase();
    let reads_status = call.flag(&["-o", "--output", "--template"]).is_some_and(|output| output != "name");
    let (until, hold) = match call.verb.as_str() {
        "wait" if goal == "delete" => return Vec::new(),
        "wait" if goal == "create" || goal.ends_with("=false") || goal.contains("podscheduled") => {
            (WaitGoal::Exists, Firmness::Certain)
        }
        "wait" if goal.starts_with("jsonpath") || goal.contains("initialized") || goal.contains("progressing") => {
            (WaitGoal::Ready, Firmness::Likely)
        }
        "wait" | "rollout status" => (WaitGoal::Ready, Firmness::Certain),
        "get" if command.is_polled() && reads_status => (WaitGoal::Ready, hold_of_output(command)),
        // A list succeeds even when it is empty.
        "get" if command.is_polled() && call.selector().is_some() => (WaitGoal::Exists, Firmness::Likely),
        "get" if command.is_polled() => (WaitGoal::Exists, Firmness::Certain),
        _ => return Vec::new(),
    };
    let mut waits = on_targets(&call, container, until, Via::Kubectl);
    for wait in waits.iter_mut().filter(|_| call.verb == "get") {
        let is_service = wait.targets.iter().all(|target| target.known_kind() == Kind::Service);
        let reads_endpoints = call.targets().iter().any(|target| is_endpoints(target.kind));
        if is_service && !reads_endpoints {
            wait.until = WaitGoal::Exists;
        }
    }
    weakened(waits, hold.max(hold_of(command)))
}

/// Only some fields say that an object is ready or done. Any other may be set long before.
fn hold_of_output(command: &ShellCommand) -> Firmness {
    let fields = ["succeeded", "Complete", "Ready", "readyReplicas", "availableReplicas", "Available", ".addresses"];
    if command.words().any(|word| fields.iter().any(|field| word.contains(field))) {
        Firmness::Certain
    } else {
        Firmness::Likely
    }
}

/// A wait for each object that the call names or selects.
pub fn on_targets(call: &Kubectl<'_>, container: &PodContainer<'_>, until: WaitGoal, via: Via) -> Vec<WaitEdge> {
    // A namespace that a script works out for itself is nearly always its own.
    let known_namespace = call.namespace(container.namespace());
    let (namespace, index) = (known_namespace.unwrap_or(container.namespace()), container.index);
    let everything = call.flag(&["--all"]).map(|_| Selector::default());
    let selector = call.selector().map_or(everything, |selector| selector.parse().ok());
    let mut waits = Vec::new();
    for target in call.targets() {
        let kind = if is_endpoints(target.kind) { "service" } else { target.kind };
        let Some(resource) = index.resources.named(kind) else { continue };
        match (target.name.filter(|name| is_known(name)), &selector) {
            (Some(pod), _) if resource.known_kind() == Kind::Pod => {
                waits.extend(WaitEdge::on_any(index.pod_owner(namespace, pod), until, via));
            }
            (Some(name), _) => waits.push(WaitEdge::on(resource.id(Some(namespace), name), until, via)),
            (None, Some(selector)) => {
                let scope = if resource.is_namespaced { namespace } else { "" };
                let mut selected = index.select(&resource.kind, scope, selector);
                selected.extend(job_of_pods(call, namespace).and_then(|job| index.get(&job)));
                let (itself, others): (Vec<&Object>, _) =
                    selected.into_iter().partition(|object| std::ptr::eq(*object, container.owner));
                // A selector that finds the waiter itself never comes up empty.
                let hold = if itself.is_empty() { Firmness::Certain } else { Firmness::Likely };
                waits.extend(weakened(WaitEdge::on_any(others, until, via), hold));
            }
            (None, None) => {}
        }
    }
    weakened(waits, if known_namespace.is_some() { Firmness::Certain } else { Firmness::Likely })
}

/// The Job whose pods are selected by the label that its controller adds.
fn job_of_pods(call: &Kubectl<'_>, namespace: &str) -> Option<ObjectId> {
    let name = call.selector()?.trim_start_matches("batch.kubernetes.io/").strip_prefix("job-name=")?;
    Some(Kind::Job.named(namespace, name))
}

fn is_endpoints(kind: &str) -> bool {
    matches!(kind, "ep" | "endpoints" | "endpoint")
}

/// What the command makes with `kubectl create KIND NAME`.
pub fn made_by(command: &ShellCommand, container: &PodContainer<'_>) -> Option<ObjectId> {
    let call = Kubectl::parse(command).filter(|call| call.verb == "create")?;
    let target = call.targets().pop()?;
    let (resource, name) = (container.index.resources.named(target.kind)?, target.name?);
    is_known(name).then(|| resource.id(call.namespace(container.namespace()).or(Some(container.namespace())), name))
}
