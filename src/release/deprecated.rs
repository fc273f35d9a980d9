//! The public names of version 0.1 that the crate itself no longer uses.

use super::{History, set_ownership_label};
use crate::cluster::Cluster;
use crate::manifest::Object;
use crate::plan::ReleaseId;
use crate::report::Result;

#[deprecated(note = "kept for code written against 0.1")]
pub fn stamp(object: &mut Object, release: &ReleaseId) {
    set_ownership_label(object, release);
}

impl History {
    #[deprecated(note = "kept for code written against 0.1")]
    pub async fn survey(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Self>> {
        Self::list_latest(cluster, namespace).await
    }
}
