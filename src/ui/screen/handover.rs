//! The `kubectl` commands that a session hands the terminal to.

use crate::health::ContainerRef;
use crate::manifest::{Kind, ObjectId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Handover {
    Describe(ObjectId),
    Exec { container: ContainerRef, command: Vec<String> },
    Forward { target: ObjectId, ports: Vec<String> },
}

impl Handover {
    /// Those of `kubectl`. Each name follows its kind or its flag, so none can be taken for a flag itself.
    pub fn arguments(&self) -> Vec<String> {
        match self {
            Self::Describe(id) => addressed("describe", id),
            Self::Forward { target, ports } => [addressed("port-forward", target), ports.clone()].concat(),
            Self::Exec { container: ContainerRef { namespace, pod, container, .. }, command } => {
                let mut all = addressed("exec", &Kind::Pod.named(namespace, pod));
                all.extend(["-c", container, "-it", "--"].map(str::to_owned));
                [all, command.clone()].concat()
            }
        }
    }
}

/// The group tells a kind from another of the same name.
fn addressed(verb: &str, id: &ObjectId) -> Vec<String> {
    let kind = format!("{}.{}", id.kind.to_lowercase(), id.group);
    let object = format!("{}/{}", kind.trim_end_matches('.'), id.name);
    let namespace = id.namespace.iter().flat_map(|namespace| ["-n".to_owned(), namespace.clone()]);
    [verb.to_owned(), object].into_iter().chain(namespace).collect()
}
