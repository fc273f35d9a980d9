//! `kubectl wait`, `kubectl rollout status`, and `kubectl get` in a loop.

use super::{hold_of, weakened};
use crate::manifest::waits::container::Container;
use crate::manifest::waits::shell::{Command, Repeat, is_known};
use crate::manifest::waits::{Awaited, Hold, Kubectl, Via, Wait};
use crate::manifest::{Kind, Object, ObjectId, Selector};

pub fn detect(command: &Command, container: &Container<'_>) -> Vec<Wait> {
    let Some(call) = Kubectl::parse(command).filter(|_| command.repeat != Repeat::UntilGone) else { return Vec::new() };
    let goal = call.flag(&["--for"]).unwrap_or_default().to_lowercase();
    let reads_status = call.flag(&["-o", "--output", "--template"]).is_some_and(|output| output != "name");
    let (until, hold) = match call.verb.as_str() {
        "wait" if goal == "delete" => return Vec::new(),
        "wait" if goal == "create" || goal.ends_with("=false") || goal.contains("podscheduled") => {
            (Awaited::Exists, Hold::Certain)
        }
        "wait" if goal.starts_with("jsonpath") || goal.contains("initialized") || goal.contains("progressing") => {
            (Awaited::Ready, Hold::Likely)
        }
        "wait" | "rollout status" => (Awaited::Ready, Hold::Certain),
        "get" if command.is_polled() && reads_status => (Awaited::Ready, hold_of_output(command)),
        // A list succeeds even when it is empty.
        "get" if command.is_polled() && call.selector().is_some() => (Awaited::Exists, Hold::Likely),
        "get" if command.is_polled() => (Awaited::Exists, Hold::Certain),
        _ => return Vec::new(),
    };
    let mut waits = on_targets(&call, container, until, Via::Kubectl);
    for wait in waits.iter_mut().filter(|_| call.verb == "get") {
        let is_service = wait.targets.iter().all(|target| target.known_kind() == Kind::Service);
        let reads_endpoints = call.targets().iter().any(|target| is_endpoints(target.kind));
        if is_service && !reads_endpoints {
            wait.until = Awaited::Exists;
        }
    }
    weakened(waits, hold.max(hold_of(command)))
}

/// Only some fields say that an object is ready or done. Any other may be set long before.
fn hold_of_output(command: &Command) -> Hold {
    let fields = ["succeeded", "Complete", "Ready", "readyReplicas", "availableReplicas", "Available", ".addresses"];
    if command.words().any(|word| fields.iter().any(|field| word.contains(field))) {
        Hold::Certain
    } else {
        Hold::Likely
    }
}

/// A wait for each object that the call names or selects.
pub fn on_targets(call: &Kubectl<'_>, container: &Container<'_>, until: Awaited, via: Via) -> Vec<Wait> {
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
                waits.extend(Wait::on_any(index.pod_owner(namespace, pod), until, via));
            }
            (Some(name), _) => waits.push(Wait::on(resource.id(namespace, name), until, via)),
            (None, Some(selector)) => {
                let scope = if resource.is_namespaced { namespace } else { "" };
                let mut selected = index.select(&resource.kind, scope, selector);
                selected.extend(job_of_pods(call, namespace).and_then(|job| index.get(&job)));
                let (itself, others): (Vec<&Object>, _) =
                    selected.into_iter().partition(|object| std::ptr::eq(*object, container.owner));
                // A selector that finds the waiter itself never comes up empty.
                let hold = if itself.is_empty() { Hold::Certain } else { Hold::Likely };
                waits.extend(weakened(Wait::on_any(others, until, via), hold));
            }
            (None, None) => {}
        }
    }
    weakened(waits, if known_namespace.is_some() { Hold::Certain } else { Hold::Likely })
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
pub fn made_by(command: &Command, container: &Container<'_>) -> Option<ObjectId> {
    let call = Kubectl::parse(command).filter(|call| call.verb == "create")?;
    let target = call.targets().pop()?;
    let (resource, name) = (container.index.resources.named(target.kind)?, target.name?);
    is_known(name).then(|| resource.id(call.namespace(container.namespace()).unwrap_or(container.namespace()), name))
}
