//! A Service answers once any one of the workloads that it selects is ready.

use crate::manifest::waits::container::is_long_running;
use crate::manifest::waits::{Awaited, Index, Via, Wait};
use crate::manifest::{Fields, Kind, Object};

/// The older spelling of `publishNotReadyAddresses`.
const TOLERATE_UNREADY: &str = "service.alpha.kubernetes.io/tolerate-unready-endpoints";

pub fn detect(object: &Object, index: &Index<'_>) -> Option<Wait> {
    let selector = (object.kind() == Kind::Service).then(|| object.pod_selector())??;
    let selected = index.select("Pod", object.namespace()?, &selector);
    // Charts often give their Jobs the labels of their servers, but a Job serves nothing.
    let servers = selected.into_iter().filter(|selected| is_long_running(selected));
    let takes_unready = object.flag("spec.publishNotReadyAddresses") || object.annotation(TOLERATE_UNREADY).is_some();
    let until = if takes_unready { Awaited::Exists } else { Awaited::Ready };
    Wait::on_any(servers, until, Via::Selector)
}
