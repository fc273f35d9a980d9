//! A pod does not start without its ServiceAccount, its priority class, or the Secrets, ConfigMaps and PVCs that it names.

use crate::manifest::waits::{Via, WaitEdge, WaitGoal};
use crate::manifest::{Fields, Object, ObjectId, needs};

pub fn detect(object: &Object) -> Vec<WaitEdge> {
    let class = object.pod_template().and_then(|pod| pod.filled("spec.priorityClassName"));
    let class = class.map(|name| ObjectId::new("scheduling.k8s.io", "PriorityClass", None, name));
    needs::required(object)
        .map(|need| need.id)
        .chain(class)
        .map(|id| WaitEdge::on(id, WaitGoal::Exists, Via::Reference))
        .collect()
}
