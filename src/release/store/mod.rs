//! How a version is laid out in Secrets or ConfigMaps. [`History`](super::History) does the reading and writing.

mod helm;
mod own;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{Read, Write};

use anyhow::{Context, ensure};
pub use helm::version_from as helm_version;
use serde::Serialize;
use serde_json::Value;

use super::{ReleaseVersion, StatusCode};
use crate::cluster::{ApiError, Cluster, ListScope};
use crate::manifest::yaml::{MAX_COST, has_too_many_values};
use crate::manifest::{Fields, Kind, Object, Selector};
use crate::plan::ReleaseId;
use crate::report::Result;

/// The most that a record may unpack to. The largest charts come to about 10 MB.
const MAX_UNPACKED: usize = 128 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StoreKind {
    #[default]
    Own,
    HelmSecrets,
    HelmConfigMaps,
}

impl StoreKind {
    pub const ALL: [Self; 3] = [Self::Own, Self::HelmSecrets, Self::HelmConfigMaps];

    /// Where Helm would put a new release.
    pub fn helm_default() -> Self {
        let driver = std::env::var("HELM_DRIVER").unwrap_or_default();
        if ["configmap", "configmaps"].contains(&driver.as_str()) { Self::HelmConfigMaps } else { Self::HelmSecrets }
    }

    pub fn is_helm(self) -> bool {
        self != Self::Own
    }

    /// Those of its records that have these labels.
    pub(super) fn scope(
        self,
        cluster: &Cluster,
        namespace: Option<&str>,
        labels: Selector,
    ) -> Result<ListScope, ApiError> {
        Ok(cluster.scope(self.store().holder(), namespace)?.labelled(labels))
    }

    pub fn store(self) -> &'static dyn Store {
        match self {
            Self::Own => &own::OwnStore,
            Self::HelmSecrets => &helm::HelmStore(Self::HelmSecrets),
            Self::HelmConfigMaps => &helm::HelmStore(Self::HelmConfigMaps),
        }
    }
}

/// What the labels of a stored object say, which is known without unpacking it.
#[derive(Clone, Debug)]
pub struct Label {
    pub release: ReleaseId,
    pub revision: u32,
    /// `None` on the further parts of a split record.
    pub code: Option<StatusCode>,
}

pub trait Store: Sync {
    /// The kind of the objects that hold its records.
    fn holder(&self) -> Kind;

    /// Selects all the records of one release, or those of every release that are not superseded.
    fn selector(&self, release: Option<&str>) -> Selector;

    fn superseded(&self) -> Selector;

    fn label(&self, object: &Object) -> Option<Label>;

    /// The objects to create, in order. The version exists only once the last of them does.
    fn encode(&self, version: &ReleaseVersion) -> Result<Vec<Object>>;

    fn decode(&self, head: &Object, parts: &[Object]) -> anyhow::Result<ReleaseVersion>;

    /// The merge patch that gives a stored version's head this version's status.
    fn status_patch(&self, version: &ReleaseVersion) -> Result<Value>;

    /// The field manager of the release's objects.
    fn manager(&self) -> &'static str;

    /// Marks one of the release's ordinary objects as its own.
    fn stamp(&self, object: &mut Object, release: &ReleaseId);
}

pub(super) fn labels_of(head: &Object) -> BTreeMap<String, String> {
    let labels = head.at("metadata.labels").as_object().into_iter().flatten();
    labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

/// What the labels say of a record that turned out to hold `revision`.
fn checked_label(store: &impl Store, head: &Object, revision: u32) -> anyhow::Result<Label> {
    let label = store.label(head).context("its labels are damaged")?;
    ensure!(revision == label.revision, "it holds revision {revision}, not the one it is labelled with");
    Ok(label)
}

pub(super) fn gzip(bytes: &[u8]) -> anyhow::Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

/// Unpacks gzip, and passes anything else through as Helm does.
pub(super) fn unpack(bytes: Vec<u8>) -> anyhow::Result<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut plain = Vec::new();
    let mut decoder = flate2::read::GzDecoder::new(bytes.as_slice()).take(MAX_UNPACKED as u64 + 1);
    decoder.read_to_end(&mut plain).context("it does not unpack")?;
    ensure!(plain.len() <= MAX_UNPACKED, "it unpacks to more than {} MiB", MAX_UNPACKED >> 20);
    Ok(plain)
}

/// serde's message may quote the record, which holds secrets, so only the position is kept.
pub(super) fn parse<T: serde::de::DeserializeOwned>(json: &[u8]) -> anyhow::Result<T> {
    ensure!(!has_too_many_values(json), "it holds too many values: they would take over {} MiB", MAX_COST >> 20);
    serde_json::from_slice(json).map_err(|error| anyhow::anyhow!("its JSON is damaged at byte {}", error.column()))
}
