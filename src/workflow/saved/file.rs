//! A saved preview. The serialized form of these types is a stored format.

use std::io::Read;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::engine::{CrdMode, Reviewed};
use crate::manifest::yaml::has_too_many_values;
use crate::plan::{ReleaseId, WaitMode};
use crate::release::{StatusCode, StoreKind, digest};
use crate::report::{Failure, Result};
use crate::workflow::outline::Heading;
use crate::workflow::run::StackRole;

const FORMAT: u32 = 1;
const MAX_BYTES: usize = 128 << 20;

#[derive(Serialize, Deserialize)]
struct Envelope {
    format: u32,
    /// Of the JSON text of `preview`. It shows damage, and is no signature.
    sha256: String,
    preview: Value,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SavedRun {
    #[serde(flatten)]
    pub heading: Heading,
    /// A stack's own, where its file names them.
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub(super) environments: Vec<String>,
    pub(super) releases: Vec<SavedPart>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SavedPart {
    pub name: String,
    pub context: Option<String>,
    /// Indexes into the releases.
    pub after: Vec<usize>,
    #[serde(flatten)]
    pub member: Option<StackRole>,
    pub timeout: Option<Duration>,
    pub preview: Rc<SavedRelease>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SavedRelease {
    pub release: ReleaseId,
    pub phase: String,
    pub(super) cluster: ClusterIdentity,
    pub(super) standing: Standing,
    pub(super) input: SavedInput,
    pub(super) outcome: Reviewed,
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
pub(super) struct SavedInput {
    pub store: StoreKind,
    /// The rendered source, as a record would hold it. The head is last.
    pub record: Vec<Value>,
    pub crds: Vec<Value>,
    pub ignored: Vec<Value>,
    pub wait: WaitMode,
    pub no_hooks: bool,
    pub recreate: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub test: bool,
    pub crd_mode: CrdMode,
    pub prune: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checkpoint: bool,
    pub description: Option<String>,
    /// The permission flags, other than those that let data go.
    pub flags: Vec<String>,
}

impl SavedRun {
    pub fn read(path: &Path) -> Result<Self> {
        let unusable = |reason: String| {
            Failure::usage(format!("cannot read {}: {reason}", path.display()))
                .hint("--saved takes a file that `diff --save` wrote")
        };
        let mut text = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut text));
        if read.map_err(|error| unusable(error.to_string()))? > MAX_BYTES || has_too_many_values(&text) {
            return Err(unusable(format!("it is larger than {} MiB, or holds too many values", MAX_BYTES >> 20)));
        }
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
        if preview.get("releases").is_some() {
            return serde_json::from_value(preview).map_err(damaged);
        }
        let alone: SavedRelease = serde_json::from_value(preview).map_err(damaged)?;
        let (name, phase) = (alone.release.name.clone(), alone.phase.clone());
        let part =
            SavedPart { name, context: None, after: Vec::new(), member: None, timeout: None, preview: alone.into() };
        let heading = Heading { stack: None, environment: None, phase };
        Ok(Self { heading, context: None, namespace: None, environments: Vec::new(), releases: vec![part] })
    }

    /// The release, if it is run alone. It is then stored without the rest.
    pub fn alone(&self) -> Option<&SavedRelease> {
        self.releases.first().filter(|_| self.heading.stack.is_none()).map(|part| &*part.preview)
    }

    fn to_value(&self) -> serde_json::Result<Value> {
        self.alone().map_or_else(|| serde_json::to_value(self), serde_json::to_value)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let wrapped = |preview| Envelope { format: FORMAT, sha256: checksum(&preview), preview };
        let bytes = self.to_value().and_then(|preview| serde_json::to_vec_pretty(&wrapped(preview)));
        bytes.map_err(|error| Failure::failed(format!("cannot save the preview: {error}")))
    }

    /// Whether the text starts with the three fields of an [`Envelope`], in any format.
    pub fn is_start_of_file(text: &str) -> bool {
        let dense: String = text.split_whitespace().collect();
        let parts: Vec<_> = dense.split('"').collect();
        matches!(parts[..], ["{", "format", _, "sha256", ":", _, ",", "preview", ":{", ..])
    }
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
        let saved = SavedRun::parse(SAMPLE.as_bytes()).unwrap();
        assert_eq!(saved.to_value().unwrap(), serde_json::from_str::<Value>(SAMPLE).unwrap()["preview"]);
        assert!(SavedRun::is_start_of_file(SAMPLE) && !SavedRun::is_start_of_file(r#"{"format": 1}"#));
        assert_eq!(saved.alone().unwrap().loaded(&Default::default()).unwrap().bundle.objects[0].name(), "settings");
    }

    #[test]
    fn a_file_that_is_cut_edited_or_newer_is_refused() {
        let fault = |text: &str| SavedRun::parse(text.as_bytes()).unwrap_err();
        assert!(fault(&SAMPLE[..SAMPLE.len() / 2]).contains("damaged"));
        assert!(fault(&SAMPLE.replace("\"prune\": false", "\"prune\": true")).contains("changed since"));
        assert!(fault(&SAMPLE.replacen("\"format\": 1", "\"format\": 2", 1)).contains("format 2"));
    }
}
