//! A pod does not start without its account, or the Secrets, ConfigMaps and claims that it names.

use crate::manifest::waits::{Awaited, Via, Wait};
use crate::manifest::{Object, needs};

pub fn detect(object: &Object) -> Vec<Wait> {
    needs::required(object).map(|need| Wait::on(need.id, Awaited::Exists, Via::Reference)).collect()
}
