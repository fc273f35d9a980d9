//! A Service answers once any one of the workloads that it selects is ready.

use crate::manifest::waits::container::is_long_running;
use crate::manifest::waits::{Index, Via, WaitEdge, WaitGoal};
use crate::manifest::{Fields, Kind, Object};

/// The older spelling of `publishNotReadyAddresses`.
const TOLERATE_UNREADY: &str = "service.alpha.kubernetes.io/tolerate-unready-endpoints";

pub fn detect(object: &Object, index: &Index<'_>) -> Option<WaitEdge> {
    let selector = (object.kind() == Kind::Service).then(|| object.pod_selector())??;
    let selected = index.select("Pod", object.namespace()?, &selector);
    // Charts often give their Jobs the labels of their servers, but a Job serves nothing.
    let servers = selected.into_iter().filter(|selected| is_long_running(selected));
    let takes_unready = object.flag("spec.publishNotReadyAddresses") || object.annotation(TOLERATE_UNREADY).is_some();
    let until = if takes_unready { WaitGoal::Exists } else { WaitGoal::Ready };
    WaitEdge::on_any(servers, until, Via::Selector)
}
