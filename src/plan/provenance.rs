//! Where the parts of a revision came from. A record stores this in its serialized form.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::manifest::SecretField;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Provenance {
    /// The fields that are made from decrypted values.
    pub secret_fields: Vec<SecretField>,
    pub value_files: ValueFiles,
}

/// The keys of the values that each file gave, by its path relative to the source.
pub type ValueFiles = BTreeMap<String, Vec<Vec<String>>>;

impl Provenance {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
