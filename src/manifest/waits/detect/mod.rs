//! The ways that one object waits for another, one to a file.

mod address;
mod annotation;
mod entrypoint;
mod kubectl;
pub(super) mod migration;
mod network;
mod operator;
mod service;
mod wait_for;

pub use address::is_in;
pub use annotation::unreadable as unreadable_annotation;
pub use kubectl::made_by;
pub use network::names_a_service;
pub use operator::made_for;

use super::container::PodContainer;
use super::shell::ShellCommand;
use super::{Firmness, Index, Via, WaitEdge, WaitGoal};
use crate::manifest::references::priority_class;
use crate::manifest::{Fields, Kind, Object, needs};

/// The waits that an object's own fields declare.
pub fn in_object(object: &Object, index: &Index<'_>) -> Vec<WaitEdge> {
    // A pod does not start without its priority class, or what it names.
    let class = object.pod_template().and_then(|pod| pod.filled("spec.priorityClassName")).map(priority_class);
    let needed = needs::required(object).map(|need| need.id).chain(class);
    let mut waits: Vec<_> = needed.map(|id| WaitEdge::on(id, WaitGoal::Exists, Via::Reference)).collect();
    if !waits.is_empty() {
        waits = weakened(waits, pods_hold(object));
    }
    waits.extend(service::detect(object, index));
    waits.extend(annotation::detect(object, index));
    waits
}

/// The waits in a container's variables and in the commands that it runs.
pub fn in_container(container: &PodContainer<'_>, commands: &[ShellCommand]) -> Vec<WaitEdge> {
    let mut waits = entrypoint::detect(container);
    waits.extend(network::in_variables(container));
    for command in commands {
        for detect in [wait_for::detect, kubectl::detect, network::detect] {
            waits.extend(detect(command, container));
        }
    }
    weakened(waits, container.hold().max(pods_hold(container.owner)))
}

/// Whether the object's readiness depends on its pods at all.
fn pods_hold(object: &Object) -> Firmness {
    let is_idle = object.int("spec.replicas") == Some(0) || object.flag("spec.suspend") || object.flag("spec.paused");
    match object.kind() {
        kind if is_idle || kind == Kind::CronJob => Firmness::Never,
        kind if kind.has_pods() => Firmness::Certain,
        _ => Firmness::Likely,
    }
}

fn hold_of(command: &ShellCommand) -> Firmness {
    if command.is_essential { Firmness::Certain } else { Firmness::Likely }
}

fn weakened(waits: impl IntoIterator<Item = WaitEdge>, hold: Firmness) -> Vec<WaitEdge> {
    waits.into_iter().map(|wait| WaitEdge { hold: wait.hold.max(hold), ..wait }).collect()
}
