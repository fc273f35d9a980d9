//! A pod does not start without its ServiceAccount, its priority class, or the Secrets, ConfigMaps and PVCs that it names.

use crate::manifest::waits::{Awaited, Via, Wait};
use crate::manifest::{Fields, Object, ObjectId, needs};

pub fn detect(object: &Object) -> Vec<Wait> {
    let class = object.pod_template().and_then(|pod| pod.filled("spec.priorityClassName"));
    let class = class.map(|name| ObjectId::new("scheduling.k8s.io", "PriorityClass", None, name));
    needs::required(object)
        .map(|need| need.id)
        .chain(class)
        .map(|id| Wait::on(id, Awaited::Exists, Via::Reference))
        .collect()
}
