//! The record of a swap. It is written once the new volumes are proved and the workloads have stopped, and holds all
//! that it takes to finish. Before it there is nothing to finish: what was made is thrown away.

use serde::{Deserialize, Serialize};

use crate::manifest::Object;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Transfer {
    pub run: String,
    /// "the restore of before-2".
    pub title: String,
    /// The checkpoint that the outgoing volumes become.
    pub checkpoint: Option<String>,
    pub outgoing: Vec<Handover>,
    pub incoming: Vec<Handover>,
    /// Whether the data comes with passwords of its own.
    pub brings_keys: bool,
    pub keys: Vec<KeyWrite>,
    /// The volumes are in place, and the workloads wait for their manifests.
    pub is_swapped: bool,
}

/// A PV goes from one PVC to another.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handover {
    pub pv: String,
    /// Only its identity.
    pub from: Object,
    /// What the new PVC has beyond its manifest.
    pub to: Object,
    /// As the release applies it. A StatefulSet's PVCs have none.
    pub manifest: Option<Object>,
    pub keeping: PvKeeping,
}

/// What becomes of the PV's reclaim policy once it is bound again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PvKeeping {
    AsItWas,
    Retained,
    Protected,
}

/// A Secret gets the values that open the incoming data.
#[derive(Clone, Serialize, Deserialize)]
pub struct KeyWrite {
    /// With the keys that its manifest does not set.
    pub secret: Object,
    pub manifest: Option<Object>,
}

/// It holds passwords.
impl std::fmt::Debug for Transfer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Transfer").field(&self.title).finish()
    }
}
