//! A saved preview. The serialized form of these types is a stored format.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::engine::CrdMode;
use crate::plan::{ReleaseId, WaitMode};
use crate::release::{StatusCode, StoreKind, digest};
use crate::report::{Failure, Result};
use crate::workflow::stack::SavedStack;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope {
    format: u32,
    /// Of the JSON text of `preview`. It shows damage, and is no signature.
    sha256: String,
    preview: Value,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedPreview {
    pub release: ReleaseId,
    pub phase: String,
    pub(super) cluster: ClusterIdentity,
    pub(super) standing: Standing,
    pub(super) input: Input,
    pub(super) outcome: Outcome,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClusterIdentity {
    pub server: String,
    /// The UID of the Namespace `kube-system`, if it may be read.
    pub uid: Option<String>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Standing {
    pub latest: Option<(u32, StatusCode)>,
    /// For a phase that adds no revision, by which its second use would show.
    pub last_run: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Input {
    pub store: Store,
    /// The rendered source, as a record would hold it. The head is last.
    pub record: Vec<Value>,
    pub crds: Vec<Value>,
    pub ignored: Vec<Value>,
    pub wait: WaitMode,
    pub no_hooks: bool,
    pub recreate: bool,
    pub crd_mode: CrdMode,
    pub prune: bool,
    pub description: Option<String>,
    /// The permission flags, other than those that let data go.
    pub flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Store {
    Own,
    HelmSecrets,
    HelmConfigMaps,
}

/// What the run would do. Each key is an object, or a step's number.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outcome {
    /// Of the source, the values and the arguments.
    pub fingerprint: String,
    pub steps: Vec<String>,
    /// A digest of each object that it touches and that exists, less its status.
    pub before: BTreeMap<String, String>,
    /// The same once the run is over, or `deleted`.
    pub after: BTreeMap<String, String>,
}

impl Store {
    pub(super) const ALL: [(Self, StoreKind); 3] = [
        (Self::Own, StoreKind::Own),
        (Self::HelmSecrets, StoreKind::HelmSecrets),
        (Self::HelmConfigMaps, StoreKind::HelmConfigMaps),
    ];
}

/// What `diff --save` wrote.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Saved {
    Release(Box<SavedPreview>),
    Stack(SavedStack),
}

impl Saved {
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read(path).map_err(|error| {
            Failure::usage(format!("cannot read {}: {error}", path.display()))
                .hint("--saved takes a file that `diff --save` wrote")
        })?;
        Self::parse(&text).map_err(|reason| {
            Failure::refused(format!("{} {reason}", path.display())).hint("save the preview again with `diff --save`")
        })
    }

    /// The reason follows the file's name. It quotes nothing, since the file holds Secrets.
    fn parse(text: &[u8]) -> Result<Self, String> {
        let damaged = |_| "is damaged, or is no saved preview".to_owned();
        let document: Value = serde_json::from_slice(text).map_err(damaged)?;
        if let Some(format) = document["format"].as_u64().filter(|format| *format != u64::from(FORMAT)) {
            return Err(format!("has the format {format}, and this version of the plugin reads {FORMAT}"));
        }
        let Envelope { sha256, preview, .. } = serde_json::from_value(document).map_err(damaged)?;
        if sha256 != checksum(&preview) {
            return Err("has been changed since it was saved".into());
        }
        serde_json::from_value(preview).map_err(damaged)
    }
}

impl SavedPreview {
    pub fn write(&self, path: &Path) -> Result<()> {
        write(self, path)
    }
}

/// Only its owner can read the file, and it appears whole or not at all.
pub fn write(preview: &impl Serialize, path: &Path) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let preview = serde_json::to_value(preview)?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec_pretty(&Envelope { format: FORMAT, sha256: checksum(&preview), preview })?)?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| {
        Failure::usage(format!("cannot write {}: {error}", path.display()))
            .hint("check that its folder exists and that you may write to it")
    })
}

fn checksum(preview: &Value) -> String {
    digest(preview.to_string().as_bytes(), 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../../tests/samples/saved-preview-format-1.json");

    #[test]
    fn format_1_opens_whole() {
        let Saved::Release(saved) = Saved::parse(SAMPLE.as_bytes()).unwrap() else { panic!() };
        assert_eq!(serde_json::to_value(&saved).unwrap(), serde_json::from_str::<Value>(SAMPLE).unwrap()["preview"]);
        assert_eq!(super::super::loaded(&saved.input).unwrap().bundle.objects[0].name(), "settings");
    }

    #[test]
    fn a_file_that_is_cut_edited_or_newer_is_refused() {
        let fault = |text: &str| Saved::parse(text.as_bytes()).unwrap_err();
        assert!(fault(&SAMPLE[..SAMPLE.len() / 2]).contains("damaged"));
        assert!(fault(&SAMPLE.replace("\"prune\": false", "\"prune\": true")).contains("changed since"));
        assert!(fault(&SAMPLE.replacen("\"format\": 1", "\"format\": 2", 1)).contains("format 2"));
    }
}
