//! The public names of version 0.1 that the crate itself no longer uses.

use super::{Object, ObjectId, keys, needs, uses};

#[deprecated(note = "kept for code written against 0.1")]
pub const CLAIM: &str = keys::PVC;

#[deprecated(note = "filter `needs::required` by kind")]
pub fn claims(object: &Object) -> impl Iterator<Item = ObjectId> {
    needs::mounted_pvcs(object)
}

#[deprecated(note = "filter `needs::references` by kind")]
pub fn secrets_beside_volume(workload: &Object) -> Vec<ObjectId> {
    needs::secrets_beside_pvc(workload)
}

#[deprecated(note = "kept for code written against 0.1")]
pub fn accounts_of(binding: &Object) -> impl Iterator<Item = ObjectId> {
    uses::service_accounts_of(binding)
}

impl Object {
    #[deprecated(note = "kept for code written against 0.1")]
    pub fn claim_ordinal(&self, pvc: &str) -> Option<i64> {
        self.pvc_ordinal(pvc)
    }

    #[deprecated(note = "kept for code written against 0.1")]
    pub fn deletes_claims(&self, when: &str) -> bool {
        self.deletes_pvcs(when)
    }
}
